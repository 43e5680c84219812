"""Holds and reasons for waiting, from the commands that cause them to what a user reads."""

import gzip
import json
import re
import time

import pytest
from sqlalchemy import Engine, event

from pbslife.collector.watcher import job_conditions
from pbslife.collector.watcher.watcher import SURVEY_SECONDS
from pbslife.events import reasons, types
from pbslife.store.stream import EventFilter, events_after
from tests.support import cli
from tests.support.watching import job_row, listed

PARKED = "-q parked -l walltime=60"


def settle(site):
    for _ in range(2):
        site.collect(after=1 if site.is_real else SURVEY_SECONDS)


def holds_of(site, job):
    """Each as its verb, letters, author and cause."""
    settle(site)
    return [
        (one["type"].rpartition(".")[2], *map(one["data"].get, ("holds", "requestor", "cause")))
        for one in site.events(types.JOB_HELD, types.JOB_RELEASED, subject=job)
    ]


def waits_of(site, job):
    settle(site)
    return [one["data"]["waiting_for"] for one in site.events(types.JOB_WAITING, subject=job)]


def fields(site, job, *names):
    return tuple(map(job_row(site, job).get, names))


def write_in_server_log(site, job, message):
    stamp = time.strftime("%m/%d/%Y %H:%M:%S", time.localtime(site.now()))
    with max((site.server.home / "server_logs").iterdir()).open("a") as log:
        log.write(f"{stamp};0008;Server@mars;Job;{job};{message}\n")


def test_each_hold_and_release_is_one_event_with_its_author(site):
    job = site.submit(PARKED)
    site.run(f"qhold {job}")
    site.run(f"qhold -h so {job}", user="root")
    assert holds_of(site, job) == [("held", "u", "alice", None), ("held", "os", "root", None)]
    assert fields(site, job, "state", "holds", "waiting_for") == ("queued", "uos", "hold")
    assert job_row(site, job)["comment"].startswith("Job held by root on ")
    assert "operator and system holds, by root" in site.command("pbslife", "trace", job).stdout
    site.run(f"qrls -h uos {job}", user="root")
    assert holds_of(site, job)[2:] == [("released", "uos", "root", None)]
    assert job_row(site, job)["holds"] is None


def test_holds_within_one_second_keep_their_order_through_a_restart(site):
    job = site.submit(PARKED)
    for command in ("qhold", "qrls", "qhold"):
        site.run(f"{command} {job}")
        site.collect()
        site.crash()
    assert [verb for verb, *_ in holds_of(site, job)] == ["held", "released", "held"]
    assert site.command("pbslife", "store", "rebuild").returncode == 0
    assert job_row(site, job)["holds"] == "u"


def test_hold_at_submission_is_the_owners(site):
    job = site.submit(f"-h {PARKED}")
    assert holds_of(site, job) == [("held", "u", "alice", "submission")]


@pytest.mark.fake_only
def test_release_comes_before_the_start_that_it_allows(site):
    def story(job):
        rows = listed(site, "pbslife", "trace", job)
        in_events = listed(site, "pbslife", "events", "--job", job)
        assert [row["type"] for row in rows] == [event["type"] for event in in_events]
        return [row["type"].removeprefix("pbs.job.") for row in rows]

    first = site.submit("-h -l walltime=60", seconds=20)
    second = site.submit(f"-W depend=afterok:{first} -l walltime=600")
    settle(site)
    site.run(f"qrls {first}")
    site.collect(after=100)
    assert story(first) == ["queued", "held", "released", "started", "ended"]
    assert site.types(first) == [f"pbs.job.{kind}" for kind in story(first)]
    assert story(second) == ["queued", "held", "released", "started"]


def test_many_new_reasons_are_spread_over_surveys(site, monkeypatch):
    monkeypatch.setattr(job_conditions, "REASONS_PER_SURVEY", 2)
    for _ in range(3):
        site.submit(PARKED)
    site.cluster.advance(2)
    for count in 2, 3:
        assert len(site.events(types.JOB_WAITING)) == count


def test_hold_by_qalter_has_its_author(site):
    job = site.submit(PARKED)
    site.run(f"qalter -h o {job}", user="root")
    assert holds_of(site, job) == [("held", "o", "root", None)]
    site.run(f"qalter -h n {job}", user="root")
    assert holds_of(site, job)[1:] == [("released", "o", "root", None)]


def test_dependency_is_a_hold_until_it_is_met(site):
    first = site.submit(PARKED)
    job = site.submit(f"{PARKED} -W depend=after:{first}")
    assert holds_of(site, job) == [("held", "s", None, "dependency")]
    assert (job_row(site, job)["waiting_for"], job_row(site, first)["holds"]) == ("dependency", None)
    site.run(f"qrun {first}", user="root")
    site.started(first)
    assert holds_of(site, job)[1:] == [("released", "s", None, "dependency")]


@pytest.mark.parametrize("log_events", [511, 503])
def test_banks_hold_has_its_reason_and_no_balance(site, log_events):
    site.qmgr(f"set server log_events={log_events}")
    job = site.submit(PARKED)
    site.collect()
    site.deduct("chem", 100)
    assert [(verb, cause) for verb, _, _, cause in holds_of(site, job)] == [("held", "bank")]
    (held,) = site.events(types.JOB_HELD, subject=job)
    assert held["data"]["reason"] == "the allocation of chem no longer covers it. A deposit releases it."
    site.deposit("chem", 1)
    assert [verb for verb, *_ in holds_of(site, job)] == ["held", "released"]


def test_queued_subjobs_show_their_arrays_hold(site):
    array = site.submit("-J 1-3%1 -l walltime=600")
    site.started(array)
    site.run(f"qhold {array}")
    assert holds_of(site, array) == [("held", "u", "alice", None)]
    assert job_row(site, array)["holds"] == "u"
    rows = listed(site, "pbslife", "jobs", "--subjobs")
    assert [(row["state"], row["holds"]) for row in rows] == [("running", None), *[("queued", "u")] * 2]


def test_watcher_sees_what_log_events_hides_and_doctor_says_so(site):
    site.qmgr("set server log_events=503")
    job = site.submit(PARKED)
    site.run(f"qhold {job}")
    assert holds_of(site, job) == [("held", "u", "alice", None)]
    site.run(f"qhold -h o {job}", user="root")
    assert holds_of(site, job)[1:] == [("held", "o", None, None)]
    site.run(f"qrls -h uo {job}", user="root")
    assert holds_of(site, job)[2:] == [("released", "u", None, None), ("released", "o", None, None)]
    said = " ".join(site.command("pbslife", "doctor").stdout.split())
    assert "does not log who held or released a job" in said and "log_events=511" in said
    site.qmgr("set server log_events=0")
    assert " ".join(site.command("pbslife", "doctor").stdout.split()).count("log_events=270'") == 2


@pytest.mark.fake_only
def test_false_line_is_corrected_and_shows_its_author_nothing(site):
    job = site.submit(PARKED)
    for _ in range(2):
        write_in_server_log(site, job, "Holds u set at request of bob@mars")
        settle(site)
        assert job_row(site, job)["holds"] is None
    with site.store.read() as connection:
        for user, count in ("bob", 0), ("alice", 2):
            wanted = EventFilter(types=[types.JOB_HELD], user=user)
            assert len(events_after(connection, 0, wanted, limit=10)[0]) == count


@pytest.mark.fake_only
@pytest.mark.parametrize(
    "message",
    ["Holds n set at request of a@b", "Holds u set at request of a\0@b", "Holds u set at request of a"],
)
def test_line_that_is_no_hold_is_passed_over(site, message):
    job = site.submit(PARKED)
    write_in_server_log(site, job, message)
    assert holds_of(site, job) == []
    site.crash()
    assert site.complaints() == []


def test_only_a_new_kind_of_reason_is_an_event(site):
    running = [site.started(site.submit("-l ncpus=3 -l walltime=600")) for _ in range(2)]
    job = site.submit("-l ncpus=8 -l walltime=60")
    assert waits_of(site, job) == ["resources"]
    assert "(R: 8 A: 2 T: 8)" in job_row(site, job)["comment"]
    site.run(f"qdel {running[0]}")
    settle(site)
    assert waits_of(site, job) == ["resources"]
    assert "(R: 8 A: 5 T: 8)" in job_row(site, job)["comment"]
    site.run(f"qmove parked {job}")
    site.qmgr("set server scheduling=true")
    assert (waits_of(site, job), job_row(site, job)["waiting_for"]) == (["resources", "queue"], "queue")
    site.run(f"qdel {job}")
    settle(site)
    assert fields(site, job, "waiting_for", "comment") == (None, None)


@pytest.mark.fake_only
def test_a_busy_array_does_not_repeat_its_reason_at_every_survey(site):
    """A real scheduler can leave such a comment on an array while its subjobs come and go."""
    array = site.run("qsub -J 1-500%1 -l walltime=60 -- /bin/sleep 8")

    def go_on(comment, seconds):
        site.run(f"qalter -W comment='Not Running: {comment}' {array}", user="root")
        for _ in range(seconds // SURVEY_SECONDS):
            site.collect(after=SURVEY_SECONDS)
        return waits_of(site, array)

    site.started(array)
    limit = "Number of concurrent running subjobs limit reached"
    assert go_on(limit, 100) == ["limit"]
    assert go_on(limit, job_conditions.ARRAY_REPEAT_SECONDS) == ["limit"] * 2
    assert go_on("Not enough free nodes available", 30) == ["limit", "limit", "resources"]


@pytest.mark.fake_only
def test_a_busy_array_shows_its_reason_although_no_event_repeats_it(site):
    array = site.run("qsub -J 1-50%1 -l walltime=60 -- /bin/sleep 8")
    site.started(array)
    limit = "Not Running: Number of concurrent running subjobs limit reached"
    site.run(f"qalter -W comment='{limit}' {array}", user="root")
    for _ in range(60 // SURVEY_SECONDS):
        site.collect(after=SURVEY_SECONDS)
    assert waits_of(site, array) == ["limit"]

    def rows(*words):
        return json.loads(site.command("pbslife", *words, "--format", "json").stdout)

    assert fields(site, array, "waiting_for") == ("limit",)
    subjobs = {(one["state"], one["waiting_for"]) for one in rows("jobs", "--subjobs")}
    assert subjobs == {("finished", None), ("running", None), ("queued", "limit")}
    assert {one["cause"] for one in rows("why", array)} & {"limit", "other"} == {"limit"}
    assert [one["waiting_for"] for one in rows("queues", "--why")] == ["limit"]


def test_start_time_is_a_reason_with_an_estimate(site):
    stamp = site.stamp(3600)
    job = site.submit(f"-a {stamp} -l walltime=60")
    assert waits_of(site, job) == ["start_time"]
    assert job_row(site, job)["estimated_start_at"] == time.mktime(time.strptime(stamp, "%Y%m%d%H%M.%S"))


@pytest.mark.fake_only
def test_running_job_shows_its_use_so_far_until_it_ends(site):
    job = site.submit("-l walltime=2000", seconds=1000)
    site.collect(after=600)
    used = site.job(job)["resources_used.walltime"]
    assert used != "00:00:00"
    table = site.command("pbslife", "jobs", "--columns", "elapsed_so_far,elapsed").stdout
    assert table.split()[-2:] == [used, "00:00:00"]
    site.collect(after=600)
    assert fields(site, job, "elapsed_so_far_seconds", "run_seconds") == (None, 1000)


@pytest.mark.fake_only
def test_survey_with_no_change_writes_nothing(site):
    for options in ("", "-h", "-J 1-5", f"-a {site.stamp(3600)}"):
        site.submit(f"{options} {PARKED}")
    for _ in range(2):
        settle(site)
    site.crash()
    written = set()

    def note(_connection, _cursor, statement, *_):
        written.update(re.findall(r"^(?:INSERT (?:OR FAIL )?INTO|UPDATE|DELETE FROM) (\w+)", statement))

    event.listen(Engine, "before_cursor_execute", note)
    try:
        settle(site)
        assert not written & {"events", "jobs", "job_statuses", "server_log_positions"}
        site.run("qalter -W comment=wait 1", user="root")
        settle(site)
        assert "job_statuses" in written
    finally:
        event.remove(Engine, "before_cursor_execute", note)


@pytest.mark.fake_only
def test_import_gives_the_collectors_events_in_any_zone_and_order(site, tmp_path):
    job = site.submit(PARKED)
    for command in ("qhold", "qrls", "qhold"):
        site.run(f"{command} {job}")
    settle(site)
    collected = site.events(types.JOB_HELD, types.JOB_RELEASED)
    (log,) = (site.server.home / "server_logs").iterdir()
    copy = tmp_path / "old.gz"
    copy.write_bytes(gzip.compress(log.read_bytes()))
    again = site.command("pbslife", "import", str(copy), "--timezone", "Asia/Tokyo")
    assert "0 new events" in again.stdout and "No anomalies." in again.stdout

    store = "--store", str(tmp_path / "other.db")
    for path in copy, site.server.accounting:
        assert cli.run("pbslife", "import", str(path), *store).returncode == 0
    imported = json.loads(cli.run("pbslife", "events", "--format", "json", *store).stdout)
    holds = [(one["id"], one["time"], one["data"]) for one in imported if "holds" in one["data"]]
    assert holds == [(one["id"], one["time"], one["data"]) for one in collected]
    assert [row["holds"] for row in cli.listing("pbslife", "jobs", *store)] == ["u"]


@pytest.mark.fake_only
def test_import_leaves_a_new_line_to_the_collector(site):
    job = site.submit(PARKED)
    site.collect(after=5)
    site.run(f"qhold {job}")
    reply = site.command("pbslife", "import", str(site.server.home / "server_logs"))
    assert "Left 1 record to the collector" in reply.stdout


@pytest.mark.parametrize(
    ("comment", "kind"),
    [
        ("Not Running: Not enough free nodes available", "resources"),
        ("Not Running: Insufficient amount of queue resource: mem (R: 2gb A: 1gb T: 4gb)", "resources"),
        ("Not Running: Job would conflict with reservation or top job", "resources"),
        ("Not Running: User has reached server running job limit.", "limit"),
        ("Not Running: Job will run in primetime only", "time_window"),
        ("Not Running: Queue not started.", "queue"),
        ("Not Running: PBS Error: request rejected", "other"),
        ("Can Never Run: Insufficient amount of resource: ncpus (R: 80 A: 8 T: 8)", "never"),
        ("ask the help desk", None),
    ],
)
def test_kind_of_a_comment(comment, kind):
    assert reasons.kind_of(comment) == kind
