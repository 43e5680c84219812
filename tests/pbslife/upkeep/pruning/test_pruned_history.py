"""`pbslife store prune` on imported logs, with a bank that has charged them."""

import gzip
import json
import stat

import pytest

from pbslife.events import types
from pbslife.events.model import HookData, hook_event
from pbslife.history.queries.model import JobQuery, LifeQuery, ReportQuery
from pbslife.history.queries.overview import overview
from pbslife.history.queries.sql_history import SqlHistory
from pbslife.history.updates import add_events
from pbslife.store.database import Store
from tests.support import cli
from tests.support.erasure import own_database
from tests.support.history import HOUR, Site, reserved
from tests.support.logs import DATA, T0, contents, ended, line, queued, started, stored_events

__all__ = ["own_database"]

DAY = 86400
BEFORE = "2026-03-10"
LATER = 20 * DAY
TWO_HOSTS = "exec_host=n1/0*3+n2/0 exec_vnode=(n1:ncpus=3)+(n2:ncpus=1)"


def job(subject, at=0, hours=1, **more):
    run = {"created": at} | more
    return (
        queued(at, subject, **run)
        + started(at, subject, **run)
        + ended(at + hours * HOUR, subject, at, **run)
    )


def array(subject, count=4, ran=2):
    text = queued(0, subject, f"array_indices=1-{count}")
    for index in range(1, ran + 1):
        one = subject.replace("[]", f"[{index}]")
        text += started(10, one) + ended(10 + index * HOUR, one, 10)
    return text + line(DAY, "D", subject, "requestor=alice@mars")


RERUN = (
    queued(0, "2.mars"),
    started(5, "2.mars"),
    ended(HOUR, "2.mars", 5, "R"),
    started(2 * HOUR, "2.mars"),
    ended(3 * HOUR, "2.mars", 2 * HOUR, count=2),
)
LOG = (
    job("1.mars", hours=20)
    + "".join(RERUN)
    + array("3[].mars")
    + job("4.mars", user="bob").replace("exec_host=n1/0*4 exec_vnode=(n1:ncpus=4)", TWO_HOSTS)
    + queued(0, "5.mars")
    + job("6.mars", hours=24 * 15)
    + job("7.mars", LATER)
    + reserved("R8", HOUR, 2 * HOUR)
    + line(2 * HOUR, "F", "R8.mars")
)


class BankedSite(Site):
    def sbank(self, text):
        reply = cli.run("sbank", *text.split(), "--store", self.location)
        assert reply.returncode == 0, reply.stderr
        return reply.stdout

    def prune(self, *options, before=BEFORE, name="old.jsonl.gz"):
        self.archive = self.folder / name
        return self.text("store", "prune", "--before", before, "--archive", self.archive, *options)

    def totals(self):
        groupings = ("month,user", "day,group", "node", "account,queue,project")
        return [
            *(
                self.rows("usage", "--by", by, "--timezone", zone, "--until", "2026-04-01")
                for by in groupings
                for zone in ("UTC", "Asia/Kolkata")
            ),
            self.sbank("balance statement -a physics"),
            self.sbank("statement -a physics -p 2026-03 --format json"),
            self.sbank("audit"),
            self.ledger(),
        ]

    def ledger(self):
        with Store(self.location) as store, store.read() as connection:
            return connection.exec_driver_sql("SELECT * FROM bank_entries ORDER BY id").all()

    def everything(self):
        with Store(self.location) as store:
            return contents(store), stored_events(store)


@pytest.fixture
def site(store_location, tmp_path, monkeypatch):
    (tmp_path / "pbslife.toml").write_text('timezone = "UTC"')
    monkeypatch.setenv("PBSLIFE_CONFIG", str(tmp_path / "pbslife.toml"))
    monkeypatch.setenv("HOME", str(tmp_path))
    made = BankedSite(store_location, tmp_path).load(LOG)
    made.sbank("cluster create -c mars --mode charge")
    made.sbank("project create -a physics")
    made.sbank("deposit -a physics -t 100000 --start 2026-01-01")
    return made


def test_old_jobs_go_and_every_total_stays(site):
    before = site.totals()
    said = site.prune().splitlines()
    assert said == [
        "Pruned 17 events and the detail of 4 jobs from before 2026-03-10 00:00:00.",
        f"They are in {site.archive}, from which `pbslife import` brings them back.",
        "Events from before then that are spared:",
        "          1  of jobs that have not ended",
        "          2  of jobs that have a later end or event",
        "          4  of reservations, nodes, accounts and workload traces, which are always kept",
    ]
    assert sorted(site.ids("jobs", "--subjobs")) == ["5", "6", "7"]
    assert site.totals() == before
    assert stat.S_IMODE(site.archive.stat().st_mode) == 0o600


def test_the_report_and_running_jobs_still_cover_the_period_that_was_logged(store_location, tmp_path):
    running = queued(3 * DAY, "9.mars") + started(3 * DAY, "9.mars", created=3 * DAY)
    site = BankedSite(store_location, tmp_path).load(job("1.mars"), running, job("2.mars", 4 * DAY))

    def figures():
        with Store(store_location) as store, store.read() as connection:
            report = overview(connection, ReportQuery(timezone="UTC"))
        return report._replace(calendar=None), site.rows("usage")

    before = figures()
    site.prune()
    assert site.ids("jobs") == ["9"]
    assert figures() == before


def test_a_dry_run_says_the_same_and_changes_nothing(site):
    before = site.everything()
    said = site.prune("--dry-run").splitlines()
    assert said[0].startswith("Would prune 17 events and the detail of 4 jobs")
    assert (site.everything(), site.archive.exists()) == (before, False)
    assert site.prune().splitlines()[2:] == said[1:]


@pytest.mark.parametrize("source", ["archive", "log"])
def test_an_import_brings_back_the_history_as_it_was(site, source):
    before = site.everything(), site.totals()
    site.prune()
    site.load(site.archive if source == "archive" else LOG)
    assert "Still pruned" not in site.imported
    assert (site.everything(), site.totals()) == before
    assert site.prune(name="again.gz").startswith("Pruned 17 events")


@pytest.mark.parametrize("part", [RERUN[:2], RERUN[3:], RERUN[2:3], [started(10, "3[1].mars")]])
def test_part_of_a_jobs_records_changes_nothing_and_the_archive_completes_it(site, part):
    before, totals = site.everything()[0], site.totals()
    site.prune()
    site.load(*part)
    assert "Still pruned, and counted as before: 1 job with only some events back" in site.imported
    site.text("store", "rebuild")
    assert sorted(site.ids("jobs", "--subjobs")) == ["5", "6", "7"]
    assert site.totals() == totals
    site.load(site.archive)
    assert (site.everything()[0], site.totals()) == (before, totals)


def test_an_array_with_some_of_its_records_back_counts_as_one_job(site):
    site.prune()
    site.load(array("3[].mars").rpartition("\n")[0].rpartition("\n")[0] + "\n")
    assert "Still pruned, and counted as before: 1 job with" in site.imported


def test_a_late_record_waits_for_the_archive(site):
    totals = site.totals()
    site.prune()
    site.load(ended(LATER, "1.mars", 0), line(LATER, "D", "3[4].mars", "requestor=root@mars"))
    assert sorted(site.ids("jobs", "--subjobs")) == ["5", "6", "7"]
    assert site.totals() == totals
    site.load(site.archive)
    assert len(site.rows("events", "--job", "1.mars")) == 4


def test_a_job_that_moved_away_is_spared_and_is_charged_if_it_comes_back(site):
    site.load(queued(0, "9.mars") + line(60, "M", "9.mars", "destination=workq@venus"))
    assert "2  of jobs that moved to another server" in site.prune()
    run = {"created": 0}
    site.load(queued(LATER, "9.mars", **run), started(LATER, "9.mars", **run))
    site.load(ended(LATER + HOUR, "9.mars", LATER, **run))
    assert [(row["state"], row["charged_hours"]) for row in site.rows("jobs", "9")] == [("finished", 4)]


def test_a_job_that_was_lost_is_spared_since_it_may_have_moved(site):
    about = {"cluster": "mars", "subject": "9.mars", "position": 0, "unique": b""}
    lost = hook_event(
        **about, type=types.JOB_LOST, time=T0 + 60, data=HookData(attributes={"ctime": str(T0)})
    )
    site.load(queued(0, "9.mars"))
    with Store(site.location) as store, store.write() as connection:
        add_events(connection, [lost])
    assert "2  of jobs that moved to another server or were lost" in site.prune()
    run = {"created": 0}
    site.load(queued(LATER, "9.mars", **run), started(LATER, "9.mars", **run))
    site.load(ended(LATER + HOUR, "9.mars", LATER, **run))
    assert [(row["state"], row["charged_hours"]) for row in site.rows("jobs", "9")] == [("finished", 4)]
    site.prune(before="2026-04-01", name="later.jsonl.gz")
    assert site.rows("jobs", "9") == []


def test_an_array_that_moved_away_is_spared_though_a_subjob_was_deleted(site):
    site.load(
        queued(0, "9[].mars", "array_indices=1-2"),
        line(30, "D", "9[1].mars", "requestor=alice@mars"),
        line(60, "M", "9[].mars", "destination=workq@venus"),
    )
    assert "3  of jobs that moved to another server" in site.prune()
    run = {"created": 0}
    site.load(queued(LATER, "9[].mars", "array_indices=1-2", **run), started(LATER, "9[2].mars", **run))
    site.load(ended(LATER + HOUR, "9[2].mars", LATER, **run))
    assert [row["charged_hours"] for row in site.rows("jobs", "9")] == [4]


def test_rebuilding_repairing_and_repricing_change_nothing(site):
    before = site.totals()
    site.prune()
    site.text("store", "rebuild")
    with Store(site.location) as store, store.write() as connection:
        connection.exec_driver_sql("INSERT INTO refolds VALUES ('')")
    site.sbank("audit --repair")
    site.sbank("reprice --since 2026-01-01 --yes")
    assert site.totals() == before


def test_the_bank_corrects_a_pruned_job_as_it_would_any_other(site, tmp_path):
    whole = BankedSite(str(tmp_path / "whole.db"), tmp_path)
    site.text("store", "copy", whole.location)
    site.prune()
    for one in (site, whole):
        one.sbank("project create -a chem")
        one.sbank("deposit -a chem -t 1000 --start 2026-01-01")
        one.sbank("refund job -j 2 --run 2")
        one.sbank("refund job -j 3")
        one.sbank("move -j 1 --to chem")
    assert site.sbank("balance statement") == whole.sbank("balance statement")
    assert len(site.ledger()) == len(whole.ledger())
    site.sbank("audit")


def test_an_id_that_is_used_again_keeps_both_jobs_charges(site):
    site.load(job("4.mars", LATER))
    before = site.totals()
    site.prune()
    assert site.values("user", "jobs", "4") == [("alice",)]
    site.text("store", "rebuild")
    assert site.totals() == before
    charges = len(site.ledger())
    site.load(job("1.mars", LATER), job("2.mars", -LATER))
    assert len(site.ledger()) == charges + 2
    assert site.prune(before="2026-04-01", name="second.gz").startswith("Pruned 15 events")
    after = site.totals()
    for name in ("old.jsonl.gz", "second.gz"):
        site.load(site.folder / name)
        assert site.totals() == after
    assert len(site.rows("jobs", "1", "2", "4")) == 6


def test_records_that_differ_only_in_their_time_come_back_each_as_it_was(site):
    asked = (line(at, "D", "9.mars", "requestor=alice@mars") for at in (HOUR - 20, HOUR - 10))
    site.load(queued(0, "9.mars"), started(0, "9.mars"), *asked, ended(HOUR, "9.mars", 0))
    before = site.everything()
    site.prune()
    site.load(site.archive)
    assert site.everything() == before


def test_an_erasures_preview_counts_what_was_pruned(site):
    preview = "store", "erase", "--user", "bob", "--dry-run"
    assert "pruned" not in site.text(*preview)
    site.prune()
    assert "bob has 0 jobs, 1 run of pruned jobs and 0 reservations in the store." in site.text(*preview)


def test_an_archive_does_not_bring_back_a_name_that_was_erased_since(site):
    site.prune()
    site.text("store", "erase", "--user", "bob", "--yes")
    totals = site.totals()
    site.load(site.archive)
    assert site.ids("jobs", "4") == ["4"]
    assert "bob" not in repr(site.everything())
    assert site.totals() == totals


def test_no_number_is_used_again(site):
    site.load(job("9.mars"))
    last = max(event.seq for event in site.everything()[1])
    site.prune()
    site.load(queued(LATER, "10.mars"))
    assert max(event.seq for event in site.everything()[1]) == last + 1


def test_a_pruned_job_is_told_from_one_that_never_was(site):
    site.prune()
    for command in ("trace", "why"):
        assert "job 3 has been pruned" in site.error(command, "3")
        assert "found no job" in site.error(command, "99")


def test_a_listing_that_reaches_into_pruned_time_says_so(site):
    site.prune()
    for command in ("jobs", "runs", "events"):
        said = site.run(command, "--since", "2026-03-01").stderr
        assert "jobs and events from before 2026-03-10 00:00:00 have been pruned" in said
        assert site.run(command, "--since", BEFORE).stderr == site.run(command).stderr == ""
    assert "job 1 has been pruned" in site.run("jobs", "1").stderr


def test_only_its_owner_learns_that_a_job_was_pruned(site):
    site.prune()
    with Store(site.location) as store:
        notes = [SqlHistory(store, user).pruned_note(JobQuery(ids=("4",))) for user in ("alice", "bob")]
        assert SqlHistory(store, "alice").trace(LifeQuery(id="4"))["candidates"] == []
    assert (notes[0], notes[1].partition(".")[0]) == (None, "job 4 has been pruned")


def test_bad_input_loses_nothing(site):
    before, taken = site.everything(), site.folder / "taken.gz"
    taken.write_text("mine")
    for options, message in {
        ("--archive", taken): "an archive is never overwritten",
        ("--archive", site.folder / "plain"): "its name must end in .gz",
        ("--archive", site.folder / "no" / "a.gz"): "there is no folder",
        ("--cluster", "venus"): "the store has no cluster venus; it has mars",
        ("--before", "2999-01-01"): "is in the future",
        ("--before", "soon"): "cannot read the time",
    }.items():
        date = () if "--before" in options else ("--before", BEFORE)
        assert message in site.error("store", "prune", *date, *options)
    assert (site.everything(), taken.read_text()) == (before, "mine")


def test_a_full_disk_loses_nothing(site, monkeypatch):
    def fail(_):
        raise OSError(28, "No space left on device")

    before = site.everything()
    monkeypatch.setattr("pbslife.sources.archive.os.fsync", fail)
    said = site.error("store", "prune", "--before", BEFORE, "--archive", site.folder / "a.gz")
    assert "No space left on device. What it lacks is still in the store" in said
    assert site.everything() == before


def test_an_interrupted_prune_says_to_keep_its_archive(site, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    before, archive = site.everything(), site.folder / "a.gz"
    words = "store", "prune", "--before", BEFORE, "--archive", archive
    monkeypatch.setattr(
        "pbslife.upkeep.pruning.removal._Pruner.prune_the_rest", lambda _: map(interrupt, [0])
    )
    stopped = site.run(*words)
    assert stopped.returncode
    assert f"Keep {archive}: it has what was removed so far" in stopped.stderr
    assert "even an interrupted one, keep it" in site.error(*words)
    assert site.everything() != before
    assert site.load(archive).everything() == before


def test_with_no_option_there_is_still_an_archive(site):
    before = site.everything()
    site.text("store", "prune", "--before", BEFORE)
    assert "nothing to prune" in site.text("store", "prune", "--before", BEFORE)
    (archive,) = site.folder.glob("pbslife-pruned-*.jsonl.gz")
    assert site.load(archive).everything() == before


def test_only_the_named_cluster_is_pruned(site):
    site.load(job("1.venus"))
    assert "choose one with --cluster" in site.error("store", "prune", "--before", BEFORE)
    site.prune("--cluster", "mars")
    assert site.values("cluster", "jobs", "1") == [("venus",)]


def test_a_log_goes_back_to_the_cluster_that_had_it(site):
    site.load(job("1.mars", HOUR), options=("--cluster", "peer"))
    before = site.totals()
    site.prune("--cluster", "peer")
    assert site.load(job("1.mars", HOUR)).totals() == before


def test_a_job_in_the_first_archives_format_is_read(store_location, tmp_path):
    site = Site(store_location, tmp_path).load(DATA / "archives" / "version-1.jsonl.gz")
    assert site.values("id user state cpu_seconds", "jobs") == [("1.mars", "alice", "finished", 4 * HOUR)]
    assert site.values("type", "events")[0] == ("pbs.job.submit.requested",)


def test_a_newer_or_damaged_archive_is_reported(site):
    site.prune()
    first, second, *rest = gzip.decompress(site.archive.read_bytes()).splitlines(keepends=True)
    other = site.folder / "other"
    other.write_bytes(first.replace(b"1", b"2") + second)
    assert "an archive of version 2; upgrade pbslife" in site.error("import", other)
    other.write_bytes(
        b"".join([first, json.dumps(json.loads(second) | {"time": str(T0)}).encode(), b"\n", *rest])
    )
    reply = site.run("import", other)
    assert "other:2: damaged" in reply.stderr
    assert "Still pruned, and counted as before: 1 job" in reply.stdout
