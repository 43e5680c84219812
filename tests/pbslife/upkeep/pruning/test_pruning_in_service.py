"""`pbslife store prune` beside the collector, subscribers, a restore and a kill."""

import shutil
import subprocess
import time

import pytest
from sqlalchemy import func, select

from pbslife.delivery.mail.outbox import MailState
from pbslife.delivery.webhooks.subscriptions import Subscription
from pbslife.history import updates
from pbslife.history.fold import fold
from pbslife.history.updates import add_events
from pbslife.sources.archive import ArchiveWriter
from pbslife.store.database import Store, save_row
from pbslife.store.tables.events import events
from pbslife.store.tables.mail import mail_states
from pbslife.store.tables.service import set_aside, subscriptions
from pbslife.upkeep.pruning import removal
from tests.benchmarks.bench_prune import write_array
from tests.benchmarks.generated_logs import write_logs
from tests.support.bank import units
from tests.support.collecting import PBSLIFE
from tests.support.gate import site
from tests.support.history import Site
from tests.support.logs import DATA, contents, import_paths, line, queued, read, rows, stored_events
from tests.support.receiver import wait_for

__all__ = ["site"]

on_both_engines = pytest.mark.parametrize("site", ["sqlite", "postgresql"], indirect=True)

POLICY = """
[units.cpu-hours]

[[tariffs]]
name = "all"
sum = { ncpus = 1, nice = 2 }
"""


def typed(site, *arguments):
    reply = site.command("pbslife", *arguments)
    assert reply.returncode == 0, reply.stderr
    return reply.stdout


def finished(site, options="", seconds=2):
    job = site.submit(f"-l select=1:ncpus=1 -l walltime=60 {options}", seconds=seconds)
    for _ in range(60):
        site.collect(1)
        if any(row.id == job and row.ended_at for row in rows(site.store, "jobs")):
            return job
    raise AssertionError(f"{job} did not end")


def prune(site, monkeypatch, name="old.gz"):
    site.collect(3)
    archive = site.config_file.with_name(name)
    with monkeypatch.context() as patch:
        if not site.is_real:
            patch.setattr("pbslife.cli.pruning.time.time", site.now)
        return typed(site, "store", "prune", "--before", site.iso(-1), "--archive", archive), archive


def job_ids(site):
    return {row.id for row in rows(site.store, "jobs") if not row.array_id}


def test_the_collector_and_the_gate_go_on_and_nothing_comes_back(site, monkeypatch):
    old = {finished(site), finished(site, "-J 1-3")}
    live = site.submit("-q parked -l select=1:ncpus=1 -l walltime=1:00:00")
    site.collect(1)
    balance, history = site.balance("chem"), contents(site.store)
    said, archive = prune(site, monkeypatch)
    assert "the detail of 2 jobs" in said
    assert not site.events("submit.requested")
    site.crash()
    site.collect(2 if site.is_real else 600)
    assert (job_ids(site), site.balance("chem"), site.findings()) == ({live}, balance, [])
    assert "chem" in site.refusal("qsub -l select=1:ncpus=1 -l walltime=200:00:00")
    typed(site, "import", site.server.accounting)
    assert site.balance("chem") == balance
    typed(site, "import", archive)
    assert (job_ids(site), site.balance("chem"), site.findings()) == ({live, *old}, balance, [])
    now = contents(site.store)
    assert now["runs"] == history["runs"]
    assert now["events"].items() >= history["events"].items()
    finished(site)
    assert site.balance("chem").usage > balance.usage
    assert site.findings() == []


@pytest.mark.fake_only
@on_both_engines
def test_what_subscribers_and_mail_have_yet_to_get_is_spared(site, monkeypatch):
    _, aside, unmailed, unsent = jobs = [finished(site) for _ in range(4)]
    last = {job: max(one.seq for one in stored_events(site.store) if one.subject == job) for job in jobs}
    site.collect(3)
    site.crash()
    monkeypatch.setattr(site, "collect", lambda _: None)
    with site.store.write() as connection:
        save_row(connection, subscriptions, Subscription("hub", "https://hub", "ended", None, last[unmailed]))
        save_row(connection, mail_states, MailState(site.server.cluster, 0, last[unmailed] - 1))
        row = {"subscriber": "hub", "seq": last[aside], "reason": "", "set_aside_at": 0, "resend": False}
        connection.execute(set_aside.insert().values(row))
    said = prune(site, monkeypatch)[0]
    assert job_ids(site) == {aside, unmailed, unsent}
    assert "set aside for a subscriber" in said
    assert "mail has yet to read" in said
    with site.store.write() as connection:
        connection.execute(mail_states.delete())
    assert "a subscriber has yet to get" in prune(site, monkeypatch, "more.gz")[0]
    assert job_ids(site) == {aside, unsent}


@pytest.mark.fake_only
def test_an_archive_comes_back_whole_after_the_clock_was_set_back(site, monkeypatch):
    finished(site)
    before = {event.id for event in stored_events(site.store)}
    archive = prune(site, monkeypatch)[1]
    site.cluster.step_clock(-3600)
    site.collect(1)
    assert "Left" not in typed(site, "import", archive)
    assert {event.id for event in stored_events(site.store)} >= before


@pytest.mark.fake_only
@on_both_engines
def test_a_backup_from_before_a_prune_can_be_restored(site, monkeypatch):
    first, backup = finished(site), site.config_file.with_name("backup.db")
    typed(site, "store", "copy", backup)
    second = finished(site)
    balance = site.balance("chem")
    archive = prune(site, monkeypatch)[1]
    site.crash()
    said = typed(site, "store", "restore", backup)
    assert "Nothing has to be entered again." in said
    assert f"pbslife import {archive}" in said
    site.collect(1)
    typed(site, "import", archive)
    assert (job_ids(site), site.balance("chem"), site.findings()) == ({first, second}, balance, [])


@pytest.mark.fake_only
@pytest.mark.parametrize("later_jobs", [0, 1])
@pytest.mark.parametrize("is_spool_kept", [True, False])
def test_after_a_restore_an_archive_waits_for_the_collector(site, monkeypatch, later_jobs, is_spool_kept):
    finished(site)
    site.collect(5)
    backup, old = site.config_file.with_name("backup.db"), {event.id for event in stored_events(site.store)}
    typed(site, "store", "copy", backup)
    site.collect(5)
    site.refusal("qsub -l select=1:ncpus=1 -l walltime=200:00:00")
    site.collect(1)
    for _ in range(later_jobs):
        finished(site)
    news = {event.id for event in stored_events(site.store)} - old
    archive = prune(site, monkeypatch)[1]
    site.crash()
    if not is_spool_kept:
        shutil.rmtree(site.server.spool)
    typed(site, "store", "restore", backup)

    early = site.command("pbslife", "import", archive)
    assert (early.returncode, "has yet to catch up" in early.stderr) == (1, True)
    assert {event.id for event in stored_events(site.store)} == old

    site.collect(1)
    typed(site, "import", archive)
    stored = {event.id: event.live for event in stored_events(site.store)}
    assert stored.keys() >= news
    assert all(stored[key] for key in news) == is_spool_kept


@pytest.mark.fake_only
def test_a_price_that_goes_by_the_request_is_the_same_for_a_pruned_job(site, monkeypatch):
    finished(site, "-l nice=3", seconds=36)
    finished(site, seconds=36)
    prune(site, monkeypatch)
    site.apply_policy(POLICY, "--start 2020-01-01")
    site.sbank("reprice --since 2020-01-01 --yes")
    assert site.balance("chem").usage == units(0.08)


@pytest.mark.fake_only
def test_the_collector_warns_of_a_late_record_and_charges_nothing(site, monkeypatch, caplog):
    job = finished(site)
    prune(site, monkeypatch)
    balance, log = site.balance("chem"), max(site.server.accounting.iterdir())
    end = next(line for line in log.read_text().splitlines(keepends=True) if f";E;{job};" in line)
    with log.open("a") as file:
        file.write(end.replace("run_count=1", "run_count=2"))
    site.collect(1)
    assert f"{job} was pruned, so its new record counts only once its archive is imported" in caplog.text
    assert (job_ids(site), site.balance("chem"), site.findings()) == (set(), balance, [])


@pytest.mark.parametrize("subject", ["1.mars", "1[].mars"])
def test_a_later_job_with_a_pruned_jobs_id_is_news_and_gets_no_warning(tmp_path, caplog, subject):
    site, size = Site(str(tmp_path / "pbslife.db"), tmp_path), "array_indices=1-2" * ("[" in subject)
    site.load(queued(0, subject, size) + line(60, "D", subject, "requestor=alice@mars"))
    assert "the detail of 1 job" in site.text("store", "prune", "--before", "0d")
    later = 30 * 86400
    with Store(site.location) as store:
        for record in queued(later, subject, size), line(later + 60, "D", subject, "requestor=alice@mars"):
            with store.write() as connection:
                add_events(connection, [event._replace(live=True) for event in read(record)])
        assert [(event.seq, event.live) for event in stored_events(store)] == [(3, True), (4, True)]
    assert site.values("state", "jobs") == [("terminated",)]
    assert "pruned" not in caplog.text


def test_no_more_than_a_batch_of_a_large_array_is_held_at_once(tmp_path, monkeypatch):
    monkeypatch.setattr(removal, "BATCH_EVENTS", 10)
    write_array(tmp_path / "logs", 200)
    site, sizes, add = (
        Site(str(tmp_path / "pbslife.db"), tmp_path).load(tmp_path / "logs"),
        [],
        ArchiveWriter.add,
    )
    monkeypatch.setattr(ArchiveWriter, "add", lambda self, some: (sizes.append(len(some)), add(self, some)))
    assert "the detail of 1 job" in site.text("store", "prune", "--before", "0d")
    assert (sum(sizes), max(sizes)) == (402, 22)


def test_a_large_array_comes_back_without_being_folded_all_at_once(tmp_path, monkeypatch):
    write_array(tmp_path / "logs", 200)
    site, sizes = Site(str(tmp_path / "pbslife.db"), tmp_path).load(tmp_path / "logs"), []
    before = site.rows("jobs", "--subjobs"), site.rows("runs")
    site.text("store", "prune", "--before", "0d", "--archive", tmp_path / "old.gz")
    monkeypatch.setattr("pbslife.sources.files.BATCH_LINES", 30)
    monkeypatch.setattr("pbslife.history.array_changes.SUBJOBS_AT_ONCE", 10)
    monkeypatch.setattr(updates, "fold", lambda some, *more: sizes.append(len(some)) or fold(some, *more))
    site.text("import", tmp_path / "old.gz")
    assert (site.rows("jobs", "--subjobs"), site.rows("runs")) == before
    assert max(sizes) == 22


def test_recorded_logs_keep_their_totals_and_come_back(store, store_location, tmp_path, monkeypatch):
    """These have suspensions, released nodes, arrays and reservations, and every batch is tiny."""
    monkeypatch.setattr(removal, "BATCH_EVENTS", 3)
    site = Site(store_location, tmp_path)
    for number, folder in enumerate(sorted(DATA.glob("recordings/*/accounting"))):
        import_paths(store, folder, cluster=f"c{number}")

    def totals():
        groupings = ("cluster,node,day", "cluster,group,user,account")
        return [site.rows("usage", "--by", by) for by in groupings], rows(store, "runs")

    def unnumbered():
        """An event that was about no known job comes back with a new number."""
        return {event._replace(seq=0) for event in stored_events(store)}

    before = contents(store), unnumbered(), totals()
    for cluster in {row.cluster for row in before[0]["jobs"]}:
        archive = tmp_path / f"{cluster}.gz"
        site.text("store", "prune", "--before", "0d", "--cluster", cluster, "--archive", archive)
    assert len(rows(store, "jobs")) < len(before[0]["jobs"]) / 5
    site.text("store", "rebuild")
    assert totals() == before[2]
    monkeypatch.setattr("pbslife.sources.files.BATCH_LINES", 7)
    site.text("import", *tmp_path.glob("*.gz"))
    assert (contents(store), unnumbered(), totals()) == before


def test_a_killed_prune_loses_nothing_and_can_be_run_again(store, store_location, tmp_path):
    write_logs(tmp_path / "logs", 3000)
    import_paths(store, tmp_path / "logs")
    site, before = Site(store_location, tmp_path), (contents(store), stored_events(store))
    small = "from pbslife.upkeep.pruning import removal; removal.BATCH_EVENTS = 40; " + PBSLIFE[-1]

    def count():
        with store.read() as connection:
            return connection.scalar(select(func.count()).select_from(events))

    for number in range(3):
        left, options = count(), ("--store", store_location, "--archive", tmp_path / f"{number}.gz")
        words = [*PBSLIFE[:-1], small, "store", "prune", "--before", "2026-01-01", *options]
        with subprocess.Popen(words) as process:
            wait_for(lambda left=left: count() < left, 120)
            time.sleep(0.007 * number)
            process.kill()
        assert process.returncode == -9
        jobs, subjects = rows(store, "jobs"), [event.subject for event in stored_events(store)]
        ids = {job.id for job in jobs}
        assert subjects == [event.subject for event in before[1] if event.subject in ids]
        assert rows(store, "runs") == before[0]["runs"]
    site.text("store", "prune", "--before", "2026-01-01", "--archive", tmp_path / "last.gz")
    site.run("import", *tmp_path.glob("*.gz"))
    assert (contents(store), stored_events(store)) == before
