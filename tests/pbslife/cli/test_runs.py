import pytest

from tests.support.history import HOUR, Site
from tests.support.logs import ended, started


def on(host, record):
    return f"{record.rstrip()} exec_host={host}/0*4\n"


@pytest.fixture
def site(store_location, tmp_path):
    """Only job 1 was on n17 at 13:00. Job 2 was there earlier, and job 3 waited then."""
    return Site(store_location, tmp_path).load(
        on("n17", ended(HOUR, "2.mars", 0)).replace(";E;", ";R;"),
        on("n17", ended(3 * HOUR, "1.mars", 2 * HOUR)).replace("Exit_status=0", "Exit_status=265"),
        on("n2", ended(4 * HOUR, "2.mars", 2 * HOUR)),
        on("n17", started(5 * HOUR, "3.mars")),
    )


def test_filters_hold_for_the_same_run(site):
    then = "--node", "n17", "--since", "2026-03-02T12:55", "--until", "2026-03-02T13:05"
    assert site.ids("jobs", *then) == ["1", "2", "3"]
    assert site.values("id outcome exit_status hosts", "runs", *then) == [("1.mars", "failed", 265, "n17")]
    assert site.ids("runs", "--node", "n2", "--outcome", "requeued") == []


def test_runs_are_listed_as_they_started(site):
    assert site.values("id run outcome", "runs") == [
        ("2.mars", 1, "requeued"),
        ("1.mars", 1, "failed"),
        ("2.mars", 2, "finished"),
        ("3.mars", 1, "running"),
    ]
    assert site.values("run", "runs", "2") == [(1,), (2,)]
    assert site.ids("runs", "--outcome", "running") == ["3"]
    assert site.ids("runs", "--exit-status", "265") == ["1"]
    assert site.ids("runs", "--limit", "1", "--user", "alice") == ["2"]
    assert site.text("runs", "1", "--columns", "id,elapsed").split()[-2:] == ["1.mars", "01:00:00"]
    assert "choose from running, finished" in site.error("runs", "--outcome", "queued")
