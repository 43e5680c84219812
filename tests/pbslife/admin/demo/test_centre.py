"""The centre has all that it promises, on whatever day and at whatever hour its visitor arrives.

For other times: PBSLIFE_TEST_ARRIVALS='2026-08-01T00:20 America/Chicago,2026-12-25T09:00 UTC' pytest ...
"""

import os
import shlex
import time
from collections import Counter
from datetime import datetime
from itertools import islice
from zoneinfo import ZoneInfo

import pytest
import time_machine

from pbslife.admin.demo.centre.play import open_centre
from pbslife.admin.demo.centre.settings import settings_file
from tests.support.cli import listing, run

DAY = 86400
# A month's last day, during a lesson, just after the clocks changed. Each arrival is a whole build.
ARRIVALS = "2026-03-31T14:30 Europe/Stockholm"

pytestmark = pytest.mark.allow_hook_failures


class Visitor:
    def __init__(self, folder, arrival):
        self.folder, self.arrival, self.now = folder, arrival, int(arrival.timestamp())

    def __call__(self, command):
        return listing(*shlex.split(command))

    def job(self, name):
        [job] = self(f"pbslife jobs --name {name}")
        return job

    def causes(self, name):
        return {row["cause"] for row in self(f"pbslife why {self.job(name)['id']}")}

    def balance(self, account):
        rows = self(f"sbank balance statement -a {account}")
        return next(row for row in rows if row["unit"] == "cpu-hours")


@pytest.fixture(scope="module", params=os.environ.get("PBSLIFE_TEST_ARRIVALS", ARRIVALS).split(","))
def built(request, tmp_path_factory):
    typed, zone = request.param.split()
    visitor = Visitor(
        tmp_path_factory.mktemp("centre"), datetime.fromisoformat(typed).replace(tzinfo=ZoneInfo(zone))
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", zone)
        time.tzset()
        with open_centre(visitor.folder, visitor.now) as centre:
            assert list(centre.play_past())[-1] == 1
    time.tzset()
    return visitor


@pytest.fixture
def typed(built, monkeypatch):
    monkeypatch.setenv("PBSLIFE_CONFIG", str(settings_file(built.folder)))
    with time_machine.travel(built.arrival, tick=False):
        yield built


def test_dozens_of_nodes_are_busy_for_weeks_and_busier_on_weekdays(typed):
    nodes = typed("pbslife nodes")
    assert (len(nodes), sum(node["gpus"] for node in nodes)) == (42, 24)
    days = typed("pbslife nodes --capacity --by day")[:-1]
    assert 31 <= len(days) <= 39
    by_weekday = [[day["utilisation"] for day in days[weekday::7]] for weekday in range(7)]
    means = [sum(shares) / len(shares) for shares in by_weekday]
    assert 0.75 < sum(means) / 7 < 0.95
    assert means[3] > means[6] + 0.04


def test_jobs_come_to_every_queue_and_mostly_by_day(typed):
    jobs = typed("pbslife jobs")
    assert {"normal", "long", "short", "bigmem", "gpu"} <= {job["queue"] for job in jobs}
    hours = Counter(datetime.fromtimestamp(job["submitted_at"], typed.arrival.tzinfo).hour for job in jobs)
    assert hours[10] > 3 * hours[3] > 0


def test_some_use_what_they_ask_for_and_some_waste_it(typed):
    shares = {row["account"]: row["efficiency"] for row in typed("pbslife usage --by account")}
    assert shares["economics"] < 0.05
    assert shares["climate"] > 0.85
    assert max(
        job["gpu_efficiency"] or 0 for job in typed("pbslife jobs --account imaging")
    ) == pytest.approx(0.15, abs=0.05)
    assert "advice" in typed.causes("convert")


def test_the_user_has_jobs_that_run_wait_and_have_failed_each_for_its_own_cause(typed):
    causes = {
        "anode": "bank_hold",
        "rank-ligands": "dependency",
        "live-analysis": "reservation",
        "full-slab": "resources",
        "check-inputs-first": "user_hold",
        "nightly-backup": "start_time",
        "charges": "exit_status",
        "big-basis": "memory",
        "transition-state": "walltime",
        "adsorption": "node_failure",
    }
    for name, cause in causes.items():
        assert (typed.job(name)["user"], cause in typed.causes(name)) == ("alice", True), name
    assert typed.job("surface-md")["state"] == "running"
    assert typed.job("spectrum")["runs"] == 2
    assert {"refused", "hook_failed"} <= {row["cause"] for row in typed("pbslife why --user alice")}


def test_other_jobs_cannot_run(typed):
    assert "never" in typed.causes("whole-genome")
    assert "node_out" in typed.causes("rerun-benchmark")


def test_a_large_array_is_under_way_with_mixed_outcomes(typed):
    array = typed.job("screen-ligands")
    assert (array["subjobs"], array["state"]) == (400, "running")
    assert {"turn", "exit_status", "walltime", "memory"} <= typed.causes("screen-ligands")
    states = Counter(job["state"] for job in typed("pbslife jobs --subjobs --name screen-ligands"))
    assert min(states[state] for state in ("queued", "running", "finished", "failed")) >= 10


def test_the_pi_has_a_healthy_account_one_that_runs_out_and_an_exhausted_one(typed):
    [department], [healthy] = typed("sbank project show -a chem"), typed("sbank project show -a catalysis")
    assert (department["pi"], department["deputies"]) == (["carol"], ["dave"])
    assert department["sub_accounts"] == ["batteries", "catalysis", "polymers"]
    assert {cap["unit"] for cap in healthy["caps"] if cap["user"] == "alice"} == {"cpu-hours", "gpu-hours"}
    assert typed.balance("catalysis")["expires_first"]
    assert 2 * DAY < typed.balance("polymers")["runs_out_at"] - typed.now < 12 * DAY
    exhausted = typed.balance("batteries")
    assert exhausted["usage_hours"] > exhausted["limit_hours"]
    assert {(row["user"], row["account"]) for row in typed("sbank refusals")} == {("alice", "batteries")}


def test_last_month_has_a_finished_statement_with_prices(typed):
    rows = {row["unit"]: row for row in typed("sbank statement -a catalysis --period last")}
    assert set(rows) == {"cpu-hours", "gpu-hours"}
    assert rows["cpu-hours"]["complete"]
    assert rows["cpu-hours"]["cost"] > 0


def test_the_books_are_right(typed):
    reply = run("sbank", "audit")
    assert (reply.returncode, reply.stdout[:21]) == (0, "mars: OK. 21 accounts")
    assert typed("sbank uncharged") == []
    assert {"transfer", "refund"} <= {row["kind"] for row in typed("sbank transactions -a catalysis")}


def test_an_outage_ended_jobs_and_a_node_is_offline(typed):
    cut = [row for row in typed("pbslife nodes --outages") if "Power supply" in row["reason"]]
    assert len(cut) == 8
    assert all(row["ended_at"] for row in cut)
    assert sum(row["runs_ended"] for row in cut) >= 2
    [node] = typed("pbslife nodes --state down,offline")
    assert (node["state"], node["reason"][:13]) == ("offline", "Memory errors")
    assert typed(f"pbslife runs --node {node['node']} --outcome running") == []


def test_a_course_is_under_way_and_maintenance_is_ahead(typed):
    booked = {row["name"]: row for row in typed("pbslife reservations")}
    assert set(booked) == {"hpc101-lab", "driver-upgrade", "beamtime"}
    course = booked.pop("hpc101-lab")
    assert course["starts_at"] + 21 * DAY < typed.now < course["ends_at"] - 21 * DAY
    assert course["jobs"] >= 30
    assert course["utilisation"] > 0.3
    assert {(row["user"], row["state"]) for row in booked.values()} == {
        ("root", "confirmed"),
        ("alice", "confirmed"),
    }
    assert all(typed.now + DAY < row["starts_at"] < typed.now + 10 * DAY for row in booked.values())


def test_the_sites_hooks_are_watched_and_one_has_failed(typed):
    hooks = {
        row["hook"]: (row["watched"], row["rejections"], row["faults"])
        for row in typed("pbslife hooks status")
    }
    assert hooks == {"software_licence": (True, 1, 3), "short_bookings": (True, 1, 0)}


def test_no_hook_of_pbslife_has_failed(typed):
    logs = (typed.folder / "demo-pbs-home" / "server_logs").iterdir()
    assert [path.name for path in logs if "Traceback" in path.read_text()] == []


def test_the_subscriber_has_had_every_event(typed):
    [row] = typed("pbslife webhooks list")
    assert (row["state"], row["lag_events"], row["set_aside"], row["error"]) == ("current", 0, 0, None)
    assert row["delivered_at"]


def test_the_same_jobs_come_each_time(tmp_path):
    def first_days(arrival):
        with open_centre(tmp_path, int(datetime.fromisoformat(arrival).timestamp())) as centre:
            list(islice(centre.play_past(), 2))
        jobs = listing("pbslife", "jobs", "--store", tmp_path / "pbslife.db")
        return [(job["id"], job["name"], job["user"], job["cpu_seconds"], job["exit_status"]) for job in jobs]

    jobs = first_days("2026-06-16T10:00")
    assert len(jobs) > 80
    assert first_days("2026-09-15T10:00") == jobs
