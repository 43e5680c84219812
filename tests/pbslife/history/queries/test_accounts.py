"""The history puts a job under the account that the bank charges."""

import pytest

from pbslife.bank import management
from pbslife.events import types
from tests.support.bank import HOUR, START, Bank, whole_job
from tests.support.history import Site
from tests.support.serving import asked, reservation


@pytest.fixture
def bank(store):
    made = Bank(store)
    made.create("Bio", 100)
    return made


@pytest.fixture
def site(bank, store_location, tmp_path):
    return Site(store_location, tmp_path)


def test_an_account_is_one_in_any_case(bank, site):
    bank.feed(
        *reservation("R9.mars", START, "alice", "bIO"),
        *whole_job("1.mars", START, 1, account="BIO", more="project=x"),
        *whole_job("2.mars", START + 9 * HOUR, 2, account="bio", more="project=X"),
    )
    assert site.ids("jobs", "--account", "bio") == ["1", "2"]
    assert site.ids("reservations", "--account", "BIO") == ["R9"]
    assert site.values("account cpu_hours idle_reserved_cpu_hours", "usage", "--by", "account") == [
        ("Bio", 3, 8)
    ]
    assert "1 account<" in site.text("report", "-o", "-", "--account", "bio")
    assert site.ids("jobs", "--project", "x") == ["1"]


def test_where_the_bank_takes_accounts_from_projects_so_does_the_history(bank, site):
    bank.do(management.set_up_cluster, bank.act, account_field="project")
    bank.feed(
        *reservation("R9.mars", START, "alice", "bio"),
        *whole_job("1.mars", START, 1, account=None, more="project=BIO"),
        *whole_job("2.mars", START, 2, account="other", more="project=bio"),
        *whole_job("3.mars", START + 9 * HOUR, 4, account=None, more="project=_pbs_project_default"),
    )
    for key in ("account", "project"):
        assert site.ids("jobs", f"--{key}", "bio") == ["1", "2"]
        figures = site.values(
            f"{key} cpu_hours idle_reserved_cpu_hours", "usage", "--by", key, f"--{key}", "bio"
        )
        assert figures == [("Bio", 3, 8)]
    assert site.ids("jobs", "--account", "other") == []
    assert ">Bio<" in site.text("report", "-o", "-")


def test_a_reservation_that_was_made_from_a_job_has_its_account(bank, site):
    seen = asked(
        types.RESERVATION_CONFIRM_OBSERVED, "R9.mars", START + 1, "Scheduler", {"reserve_job": "1.mars"}
    )
    booked, *rest = reservation("R9.mars", START, "alice", None)
    bank.feed(*whole_job("1.mars", START, 1, account="BIO"), booked, seen, *rest)
    bank.feed(*whole_job("2.mars", START + 9 * HOUR, 2, account="bio"))
    assert site.values("id account", "reservations", "--account", "bio") == [("R9.mars", "BIO")]
    assert site.values("account idle_reserved_cpu_hours", "usage", "--by", "account") == [("Bio", 8)]
