import pytest

from tests.support.history import HOUR, RECORDING, Site, reserved, with_fields
from tests.support.logs import ended, line, started


@pytest.fixture
def site(store_location, tmp_path):
    return Site(store_location, tmp_path)


def test_usage_counts_reruns_and_subjobs_once(site):
    site.load(RECORDING / "accounting")
    assert site.values("user jobs runs cpu_seconds", "usage") == [("bob", 5, 5, 248), ("alice", 10, 12, 61)]
    assert site.text("usage").splitlines()[-1].split()[:4] == ["(total)", "15", "17", "0.09"]


def test_a_run_is_split_at_the_sites_midnight(site):
    site.load(ended(16 * HOUR, "1.mars", 12 * HOUR))  # 22:00 to 02:00 UTC
    by_day = ("day cpu_hours node_hours runs", "usage", "--by", "day")
    assert site.values(*by_day) == [("2026-03-02", 8, 2, 1), ("2026-03-03", 8, 2, 0)]
    assert site.values(*by_day, "--timezone", "Europe/Oslo") == [
        ("2026-03-02", 4, 1, 1),
        ("2026-03-03", 12, 3, 0),
    ]
    assert site.values(*by_day, "--timezone", "America/Denver") == [("2026-03-02", 16, 4, 1)]


def test_only_the_part_within_the_period_counts(site):
    site.load(ended(40 * 24 * HOUR, "1.mars", 0, cpus=1))
    period = ("--since", "2026-03-29", "--until", "2026-03-30")
    assert site.values("cpu_hours", "usage", *period) == [(24,)]
    assert site.values("cpu_hours", "usage", *period, "--timezone", "Europe/Oslo") == [(23,)]
    assert site.values("month cpu_hours", "usage", "--by", "month") == [("2026-03", 710), ("2026-04", 250)]
    assert site.rows("usage", "--since", "2026-05") == []


def test_waits_gpus_and_efficiency(site):
    site.load(
        with_fields(ended(HOUR + 100, "1.mars", 100), "Resource_List.ngpus=2 resources_used.cput=01:00:00"),
        ended(HOUR + 300, "2.mars", 300),
        ended(HOUR + 300, "3.mars", 300, user="bob", queue="long"),
        started(HOUR + 400, "4.mars"),
    )
    figures = "queue project gpu_hours mean_wait_seconds max_wait_seconds efficiency"
    assert site.values(figures, "usage", "--by", "queue,project") == [
        ("workq", "p", 2, 200, 300, 0.25),
        ("long", "p", 0, 300, 300, None),
    ]
    assert site.values("user cpu_hours", "usage", "--queue", "long") == [("bob", 4)]


def test_idle_reserved_time_is_its_owners_and_is_split_too(site):
    site.load(
        reserved("R1", 13 * HOUR, 15 * HOUR),
        with_fields(ended(14 * HOUR, "2.mars", 13 * HOUR, user="bob", queue="R1"), "resvID=R1.mars"),
        line(15 * HOUR, "K", "R1.mars", "requestor=root@mars"),
    )
    assert site.values("day user cpu_hours idle_reserved_cpu_hours", "usage", "--by", "day,user") == [
        ("2026-03-02", "bob", 4, 0),
        ("2026-03-02", "alice", 0, 4),
        ("2026-03-03", "alice", 0, 8),
    ]


def test_unknown_grouping_lists_the_choices(site):
    assert "choose from cluster, user" in site.load(ended(9, "1.mars", 0)).error("usage", "--by", "week")


def test_by_node_a_run_is_shared_by_what_each_host_gave(site):
    placed = "exec_host=n1/0*6+n2/0*2 exec_vnode=(n1:ncpus=6)+(n2:ncpus=2:ngpus=1) Resource_List.ngpus=1"
    one_host = "exec_host=n1/0*8 exec_vnode=(n1:ncpus=8)"
    site.load(
        started(0, "1.mars", cpus=8).replace(one_host, placed),
        started(0, "2.mars", cpus=1, host="n2"),
        ended(HOUR, "1.mars", 0, cpus=8).replace(one_host, placed),
        ended(HOUR, "2.mars", 0, cpus=1, host="n2"),
    )
    assert site.values("node jobs cpu_hours gpu_hours node_hours", "usage", "--by", "node") == [
        ("n1", 1, 6, 0, 1),
        ("n2", 1, 3, 1, 2),
    ]


@pytest.mark.parametrize("by", ["node", "group", "year", "node,day,group,account,cluster"])
def test_every_grouping_adds_up_to_the_same(site, by):
    site.load(RECORDING / "accounting").load(RECORDING.with_name("several-nodes") / "accounting")
    for figure in ("jobs", "runs", "cpu_seconds", "node_seconds"):
        totals = [sum(row[figure] for row in site.rows("usage", "--by", keys)) for keys in (by, "user")]
        assert totals[0] == totals[1] > 0


def test_a_run_over_new_year_is_split_by_year(site):
    new_year = (305 * 24 - 10) * HOUR
    site.load(started(new_year - HOUR, "1.mars"), ended(new_year + 2 * HOUR, "1.mars", new_year - HOUR))
    assert site.values("year group cpu_hours", "usage", "--by", "year,group") == [
        ("2026", "staff", 4),
        ("2027", "staff", 8),
    ]


def test_what_is_still_running_is_counted_apart(site):
    site.load(started(0, "1.mars", cpus=8), started(HOUR, "2.mars"), ended(2 * HOUR, "2.mars", HOUR))
    assert site.values("jobs cpu_hours running_jobs running_cpu_seconds", "usage") == [(1, 4, 1, 16 * HOUR)]
    assert site.text("usage").split()[-2:] == ["1", "16.00"]


def test_users_are_ranked_by_what_they_left_idle(site):
    site.load(
        with_fields(ended(HOUR, "1.mars", 0, cpus=8), "resources_used.cput=07:00:00"),
        with_fields(ended(HOUR, "2.mars", 0, user="bob"), "resources_used.cput=01:00:00"),
        ended(HOUR, "3.mars", 0, user="carol", cpus=64),
    )
    lines = [text.split() for text in site.text("usage", "--sort", "-idle_cpu_hours").splitlines()[:4]]
    assert [(words[0], words[-1]) for words in lines] == [
        ("USER", "IDLE_CPU_HOURS"),
        ("bob", "3.00"),
        ("alice", "1.00"),
        ("carol", "-"),
    ]
    assert "unknown column to sort by" in site.error("usage", "--sort", "waste")
