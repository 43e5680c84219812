"""OpenPBS's own tests pass on the shim, and go red on a broken cluster. OPENPBS_SOURCE names the checkout."""

import os

import pytest

from tests.support.upstream import listed, node_ids, outcomes


@pytest.fixture
def checkout():
    return os.environ.get("OPENPBS_SOURCE") or pytest.skip("OPENPBS_SOURCE names no OpenPBS checkout")


def with_fault(fault, tests):
    return outcomes("-p", "tests.support.broken_pbs", f"--fault={fault}", *tests)


def test_all_listed_tests_pass(checkout):
    rows = listed()
    assert outcomes(*node_ids(checkout, rows)) == {(row["file"], row["test"]): "PASSED" for row in rows}


@pytest.mark.parametrize(
    ("fault", "pattern", "count"),
    [
        (
            "without_resv_begin",
            r"resv_begin_hook.py::test_(begin_|server_down_case_1|set_|multiple|check)",
            6,
        ),
        ("without_a_records", r"acct_log.py::test_.*(alter_record|multiple_hook)", 10),
        ("losing_subjobs", r"job_array.py::test_((running|suspended)_subjob_survive|multiple_server)", 5),
    ],
)
def test_the_matching_tests_notice_a_fault(checkout, fault, pattern, count):
    assert list(with_fault(fault, node_ids(checkout, listed(pattern))).values()) == ["FAILED"] * count


@pytest.mark.parametrize("fault", sorted({row["fault"] for row in listed() if row["fault"]}))
def test_each_test_that_is_listed_with_a_fault_notices_it(checkout, fault):
    rows = [row for row in listed() if row["fault"] == fault]
    assert list(with_fault(fault, node_ids(checkout, rows)).values()) == ["FAILED"] * len(rows)


@pytest.mark.parametrize(
    ("fault", "test"),
    [("without_resv_begin", "test_begin_and_end"), ("without_a_records", "test_old_and_new_values")],
)
def test_the_projects_own_tests_notice_a_fault(fault, test):
    assert list(with_fault(fault, ["tests/ptl", "-k", test]).values()) == ["FAILED"]
