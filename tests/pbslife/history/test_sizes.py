import pytest

from tests.support.history import Site
from tests.support.logs import DATA, ended, line, queued, started

REPORTED = DATA / "reported"
ID = "1.mars"
GB = 2**30


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path / "store.db", tmp_path)


@pytest.mark.parametrize(
    ("name", "columns", "expected"),
    [
        ("cray-mppwidth", "cpus nodes cpu_seconds", [(64, 16, 64 * 3600)]),
        ("torque-bare-rerun", "state runs", [("queued", 1), ("queued", 0)]),
        ("torque-cpus-column", "cpus cpu_seconds", [(4, 4 * 3600)]),
        ("torque-gpus", "gpus gpu_seconds", [(4, 4 * 3600)] * 2),
        ("torque-pmem", "cpus memory_bytes", [(4, 8 * GB)]),
    ],
)
def test_other_sites_logs(site, name, columns, expected):
    assert site.load(REPORTED / name / "log").values(columns, "jobs") == expected
    assert "No anomalies" in site.imported


def test_a_trace_has_what_a_torque_job_asked_for(site):
    (record,) = site.load(REPORTED / "torque-pmem/log").swf()[1]
    assert (record[7], record[9]) == ("4", "2097152")


@pytest.mark.parametrize(
    ("asked", "expected"),
    [
        ("nodes=2:ppn=4:gpus=1:fast+n7:ppn=2+n8", (11, 2, None)),
        ("nodes=3#excl pmem=1gb", (3, None, 3 * GB)),
        ("procs=12 mem=1gb pmem=4gb", (12, None, GB)),
        ("nodes=1 ncpus=8 gpus=2", (8, 2, None)),
        ("ncpus=1 mppwidth=8 mppdepth=4 mppmem=1gb", (32, None, 8 * GB)),
        ("ncpus=2 select=1:ncpus=2 pmem=1gb", (2, None, None)),
    ],
)
def test_the_ways_to_ask_for_cpus(site, asked, expected):
    resources = " ".join(f"Resource_List.{one}" for one in asked.split())
    site.load(line(0, "Q", ID, f"user=alice {resources}"))
    assert site.values("cpus gpus memory_bytes", "jobs") == [expected]


@pytest.mark.parametrize(
    ("first", "then", "expected"),
    [
        ("1:mem=1gb", "2:mem=1gb", (8, 2 * GB)),
        ("1:ncpus=1+1:host=a", "2:ncpus=2+3:host=b", (13, None)),
        ("1:ncpus=4", "2:mem=1gb", (None, 2 * GB)),
        ("1:ncpus=4", "2:ncpus=3+1:ncpus=1:mem=1gb", (7, GB)),
    ],
)
def test_a_new_select_has_only_the_totals_that_the_records_support(site, first, then, expected):
    site.load(
        queued(0, ID, f"Resource_List.select={first}", cpus=4),
        line(1, "a", ID, "Resource_List.select=5:ncpus=5"),
        line(2, "a", ID, f"Resource_List.select={then}"),
    )
    assert site.values("cpus memory_bytes", "jobs") == [expected]
    assert site.rows("events")[-1]["data"]["resources"].get("ncpus") == expected[0]


def test_an_earlier_run_does_not_tell_the_size_of_a_new_select(site):
    site.load(started(0, ID), ended(9, ID, 0, "R"), line(10, "a", ID, "Resource_List.select=2:mem=1gb"))
    assert site.values("cpus", "jobs") == [(None,)]


def test_gpus_that_a_new_select_dropped_are_not_used_though_pbs_keeps_their_sum(site):
    stale = "Resource_List.ngpus=2 Resource_List.select=1:ncpus=4"
    site.load(
        queued(0, ID, "Resource_List.ngpus=2 Resource_List.select=2:ncpus=2:ngpus=1"),
        line(1, "a", ID, "Resource_List.select=1:ncpus=4"),
        queued(2, ID, stale, created=0),
        started(3, ID, f"{stale} resource_assigned.ncpus=4"),
        ended(13, ID, 3),
    )
    assert site.values("cpu_seconds gpu_seconds", "jobs") == [(40, 0)]
