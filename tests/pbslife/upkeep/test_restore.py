"""A store is put back, by `pbslife store restore` and by hand."""

import json
import shutil
import sqlite3
import sys
import threading
import time
from contextlib import closing
from pathlib import Path

import pytest

from pbslife.admin.doctor import examine
from pbslife.admin.doctor.findings import Status
from pbslife.collector.safeguard import StorePutBackError
from pbslife.store import clusters, heartbeats, restores, schema
from pbslife.store.copy import copy_table
from pbslife.store.database import Store
from pbslife.store.stream import last_seq
from tests.support import cli
from tests.support.gate import DAY, HOUR, site
from tests.support.logs import DATA
from tests.support.receiver import Receiver, store_events, webhook_config, webhook_toml
from tests.support.serving import serving

__all__ = ["site"]

pytestmark = pytest.mark.fake_only
on_both_engines = pytest.mark.parametrize("site", ["sqlite", "postgresql"], indirect=True)


def typed(site, program, *arguments):
    reply = site.command(program, *arguments)
    assert reply.returncode == 0, reply.stderr
    return reply.stdout


def backed_up(site):
    backup = site.config_file.parent / "backups" / "monday.db"
    typed(site, "pbslife", "store", "copy", backup)
    return backup


def restore(site, backup):
    site.crash()
    return typed(site, "pbslife", "store", "restore", backup)


def put_back(site, backup):
    """As `cp` or `pg_restore --clean` would."""
    if site.store.is_sqlite:
        site.store.close()
        shutil.copyfile(backup, site.store_location)
        return
    with Store(backup) as source, source.read() as reading, site.store.write() as writing:
        schema.metadata.drop_all(writing)
        schema.metadata.create_all(writing)
        for table in schema.metadata.sorted_tables:
            copy_table(table, reading, writing)


def by_hand(site, backup):
    site.crash()
    put_back(site, backup)


def lost_and_restored(site, backup):
    site.crash()
    site.store.close()
    for path in site.config_file.parent.glob("pbslife.db*"):
        path.unlink()
    restore(site, backup)


def wrong(site):
    rows = json.loads(site.command("pbslife", "doctor", "--format", "json").stdout)
    return [f"{row['part']}: {row['message']}" for row in rows if row["status"] == "wrong"]


def red(site):
    site.collect()
    findings = examine(site.server, site.config, int(site.now()))
    return [found.message for found in findings if found.status is Status.WRONG]


@pytest.mark.parametrize(
    ("site", "method"),
    [
        *((engine, method) for engine in ("sqlite", "postgresql") for method in (restore, by_hand)),
        ("sqlite", lost_and_restored),
    ],
    indirect=["site"],
)
def test_all_that_the_server_did_since_the_backup_comes_back(site, method, tmp_path):
    with Receiver() as receiver, serving(site.store) as api:
        site.configure(webhook_toml(webhook_config(tmp_path, portal={"url": receiver.url})))
        site.crash()
        site.create("term", 10, end=site.now() + 16 * DAY)
        kept, revoked = (typed(site, "pbslife", "token", "create", name, "--admin").strip() for name in "ab")
        site.submit("-q parked -l walltime=1:00:00")
        site.collect()
        backup, before = backed_up(site), site.events("*")

        site.submit("-l walltime=80:00:00", seconds=80 * HOUR)
        for _ in range(8):
            site.collect(after=10 * HOUR)
        site.reserve("-D 5:00:00 -l select=1:ncpus=2", wait=DAY)
        for _ in range(150):  # More than one file of the gate's tally.
            site.submit("-q parked -l walltime=0:01:00")
        site.collect(after=60)
        site.crash()
        typed(site, "pbslife", "token", "revoke", "b")
        seen, balance = site.events("*"), site.balance("chem")
        assert {"pbs.account.threshold.passed", "pbs.account.expiring"} < {event["type"] for event in seen}
        assert site.committed() == 13.5

        method(site, backup)
        assert api.request("/v1/whoami", f"Bearer {revoked}").status_code == 401
        newer = site.submit("-q parked -l walltime=2:00:00")
        site.collect(after=60)
        assert (site.committed(), site.balance("chem").usage) == (15.5, balance.usage)
        assert "needs 5" in site.refusal("qsub -l walltime=5:00:00")
        site.run(f"qdel {newer}")
        site.collect(after=60)
        assert site.balance("chem") == balance

        after = int(seen[-1]["sequence"])
        page = api.request(f"/v1/events?after={after}&page_size=1000", f"Bearer {kept}").json()["items"]
        assert [event["id"] for event in site.events("*")] == [event["id"] for event in before + page]
        assert {event["id"] for event in seen} < {event["id"] for event in before + page}
        assert len(before + page) == len(seen) + 5
        assert api.request("/v1/whoami", f"Bearer {revoked}").status_code == 401
        assert receiver.numbers == sorted(set(receiver.numbers))
        assert receiver.numbers[-len(page) :] == [int(event["sequence"]) for event in page]
        assert site.findings() == []
        assert ["put back by hand" in message for message in red(site)] == [True] * (method is by_hand)
        with site.store.read() as connection:
            assert restores.count_events(connection) == len(before + page)


@on_both_engines
def test_it_says_what_to_enter_again_and_keeps_the_replaced_store(site):
    site.collect()
    backup = backed_up(site)
    content = backup.read_bytes()
    site.deposit("chem", 25)
    site.create("new", members=["bob"])
    token = typed(site, "pbslife", "token", "create", "later", "--admin").strip()
    said = restore(site, backup)
    for line in ("deposit -a chem -t 25 ", "project create -a new", "useradd -a new -u bob"):
        assert line in said
    assert "-t 100" not in said
    assert backup.read_bytes() == content
    with serving(site.store) as api:
        assert api.request("/v1/whoami", f"Bearer {token}").ok

    kept = said.split("is kept as ")[1].partition(".\n")[0]
    if not site.store.is_sqlite:
        url = site.store.engine.url.update_query_dict({"options": f"-csearch_path={kept.split()[2]}"})
        kept = url.render_as_string(hide_password=False)
    assert "userdel -a new -u bob" in restore(site, kept)
    assert site.balance("chem").limit == 2.5 * site.balance("bio").limit


def test_it_refuses_while_the_collector_runs(site):
    site.collect()
    reply = site.command("pbslife", "store", "restore", backed_up(site))
    assert "the collector is running" in reply.stderr
    assert not list(site.config_file.parent.glob("*replaced*"))


@on_both_engines
def test_it_refuses_while_another_clusters_collector_writes(site, monkeypatch):
    backup, done = backed_up(site), threading.Event()
    site.crash()

    def beat(at):
        with site.store.write() as connection:
            clusters.save_cluster(connection, clusters.ClusterStatus("venus", seen_at=at))

    def keep_beating():
        while not done.wait(0.05):
            beat(int(time.time()))

    beat(int(time.time()))
    other = threading.Thread(target=keep_beating)
    other.start()
    try:
        assert (
            "the collector of venus is running" in site.command("pbslife", "store", "restore", backup).stderr
        )
    finally:
        done.set()
        other.join()
    monkeypatch.setattr(heartbeats, "HEARTBEAT_WAIT_SECONDS", 0.5)
    assert "Nothing has to be entered again" in restore(site, backup)


def spoil(path, table="ix_events_subject"):
    with closing(sqlite3.connect(path)) as database:
        (page,) = database.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", [table]).fetchone()
        (size,) = database.execute("PRAGMA page_size").fetchone()
    with Path(path).open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * size)


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (spoil, "the backup is damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:50_000]), "the backup is damaged"),
        (lambda path: path.write_text("-- PostgreSQL database dump"), "If it is from pg_dump"),
        (Path.unlink, "there is no backup at"),
        (lambda path: (path.unlink(), Store(path, create=True).close()), "no events and no bank"),
    ],
)
def test_a_bad_backup_changes_nothing(site, harm, message):
    backup = backed_up(site)
    site.submit("-q parked -l walltime=1:00:00")
    events = site.events()
    site.crash()
    harm(backup)
    assert message in site.command("pbslife", "store", "restore", backup).stderr
    assert site.events() == events
    assert not [*backup.parents[1].glob("*replaced*"), *backup.parents[1].glob("restoring*")]


def test_the_store_is_no_backup_of_itself(site):
    site.crash()
    assert "is the store itself" in site.command("pbslife", "store", "restore", site.store_location).stderr


@pytest.mark.parametrize("harm", [spoil, lambda path: Path(path).write_bytes(b"\xff" * 50_000)])
def test_a_damaged_store_is_reported_and_can_be_restored(site, harm):
    backup = backed_up(site)
    site.submit("-q parked -l walltime=7:00:00")
    site.collect()
    site.crash()
    site.store.close()
    harm(site.store_location)
    assert any(message.startswith("store: ") and "is damaged" in message for message in wrong(site))
    assert "is damaged" in site.command("pbslife", "collect", "--once").stderr
    assert "is damaged" in site.command("pbslife", "store", "copy", backup.with_stem("tuesday")).stderr
    assert not backup.with_stem("tuesday").exists()
    assert "is kept as" in restore(site, backup)
    assert site.committed() == 7
    assert red(site) == []


@pytest.mark.parametrize("jobs_in_wal", [0, 1, 30])
def test_a_copy_under_an_old_wal_file_is_whole_or_reported(site, jobs_in_wal):
    """What is in the -wal file decides whether the mixture is malformed, or sound and of two times."""
    site.submit("-q parked -l walltime=0:01:00")
    site.collect()
    backup, wal = backed_up(site), Path(site.store_location + "-wal")
    for _ in range(60):
        site.submit("-q parked -l walltime=0:01:00")
    site.collect()
    with closing(sqlite3.connect(site.store_location)) as database:
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    for _ in range(jobs_in_wal):
        site.submit("-q parked -l walltime=0:01:00")
    site.collect(after=60)
    ids, stale = [event["id"] for event in site.events()], wal.read_bytes()
    by_hand(site, backup)
    wal.write_bytes(stale)
    assert any("is damaged" in message for message in wrong(site))
    assert "is damaged" in site.command("pbslife", "collect", "--once").stderr
    assert "could not tell what is lost" in restore(site, backup)
    assert [event["id"] for event in site.events()] == ids


@pytest.mark.parametrize("is_plain_copy", [False, True])
def test_a_mixture_that_lacks_only_a_member_is_reported_too(site, is_plain_copy):
    site.crash()
    site.store.close()
    backup = shutil.copy(site.store_location, site.store_location + "~") if is_plain_copy else backed_up(site)
    typed(site, "sbank", "project", "useradd", "-a", "chem", "-u", "bob")
    site.collect(after=60)
    stale = Path(site.store_location + "-wal").read_bytes()
    by_hand(site, backup)
    Path(site.store_location + "-wal").write_bytes(stale)
    assert any("is damaged" in message for message in wrong(site))


@on_both_engines
def test_a_running_collector_notices_at_its_next_commit(site):
    backup = backed_up(site)
    site.submit("-q parked -l walltime=1:00:00")
    site.collect()
    put_back(site, backup)
    assert any("was put back" in message for message in wrong(site))
    site.submit("-q parked -l walltime=2:00:00")
    with pytest.raises(StorePutBackError):
        site.drain()
    site.crash()
    assert site.committed() == 3


@on_both_engines
def test_what_was_stored_before_the_collector_noticed_gets_new_numbers(site):
    backup = backed_up(site)
    site.submit("-q parked -l walltime=1:00:00")
    highest = int(site.events()[-1]["sequence"])
    by_hand(site, backup)
    assert store_events(site.store, 1, cluster="venus")[0] <= highest
    assert all(int(event["sequence"]) > highest for event in site.events())


def test_a_revocation_outlasts_the_loss_of_the_stores_folder(site):
    token = typed(site, "pbslife", "token", "create", "portal", "--admin").strip()
    backup = backed_up(site)
    typed(site, "pbslife", "token", "revoke", "portal")
    site.collect()
    by_hand(site, backup)
    (site.config_file.parent / "revoked-tokens").unlink()
    site.collect()
    with serving(site.store) as api:
        assert api.request("/v1/whoami", f"Bearer {token}").status_code == 401


@on_both_engines
def test_a_backup_of_an_older_schema_is_upgraded_on_the_way(site, tmp_path):
    with closing(sqlite3.connect(tmp_path / "old.db")) as database:
        database.executescript((DATA / "stores" / "0001.sql").read_text())
        (count,) = database.execute("SELECT count(*) FROM events").fetchone()
    assert f"backup of {count} events" in restore(site, tmp_path / "old.db")
    jobs = json.loads(typed(site, "pbslife", "jobs", "0", "--format", "json"))
    assert [job["cpu_seconds"] for job in jobs] == [8 * 2400]
    with site.store.read() as connection:
        assert last_seq(connection) > 10**15


@pytest.mark.parametrize("revision", ["0001", "0005"])
def test_a_store_that_was_never_upgraded_tells_what_is_lost_and_is_kept_as_it_was(tmp_path, revision):
    for name in "store.db", "backup.db":
        with closing(sqlite3.connect(tmp_path / name)) as database:
            database.executescript((DATA / "stores" / f"{revision}.sql").read_text())
    reply = cli.run("pbslife", "store", "restore", tmp_path / "backup.db", "--store", tmp_path / "store.db")
    assert "Nothing has to be entered again." in reply.stdout
    (kept,) = tmp_path.glob("store-replaced-*.db")
    with closing(sqlite3.connect(kept)) as database:
        assert database.execute("SELECT * FROM pbslife_version").fetchall() == [(revision,)]


@pytest.mark.parametrize(
    ("site", "method"),
    [("sqlite", restore), ("postgresql", restore), ("sqlite", lost_and_restored)],
    indirect=["site"],
)
def test_hooks_events_from_before_the_kept_spool_come_back_or_are_reported(site, method):
    site.submit("-q parked -l walltime=1:00:00")
    site.collect()
    backup = backed_up(site)
    site.reserve("-D 1:00:00 -l select=1:ncpus=2")
    for days in (1, 8, 8, 8):
        site.collect(after=days * DAY)
        site.submit("-l walltime=1:00:00", seconds=60)
    site.collect(after=HOUR)
    seen, balance = site.events(), site.balance("chem")
    method(site, backup)
    complaints = red(site)
    if method is restore:
        assert {event["id"]: event["data"] for event in site.events()} == {
            event["id"]: event["data"] for event in seen
        }
        assert (site.balance("chem"), site.findings(), complaints) == (balance, [], [])
    else:
        assert ["hooks' events between the two are missing" in message for message in complaints] == [True]


@on_both_engines
@pytest.mark.parametrize("is_noticed", [False, True])
def test_a_store_that_was_put_back_by_hand_does_not_claim_to_know_what_is_lost(site, is_noticed):
    site.submit("-q parked -l walltime=1:00:00")
    site.collect()
    backup = backed_up(site)
    site.deposit("chem", 3)
    site.collect(after=60)
    by_hand(site, backup)
    if is_noticed:
        site.collect()
    said = restore(site, backup)
    assert "could not tell what is lost" in said
    assert "--start" in said


def test_a_follower_waits_for_a_store_that_is_moved_aside(site, mocker):
    site.submit("-q parked -l walltime=1:00:00")
    site.collect()
    backup, later = backed_up(site), []

    def move_aside():
        site.crash()
        site.store.close()
        for path in site.config_file.parent.glob("pbslife.db*"):
            path.rename(path.with_name(f"aside-{path.name}"))

    def restore_and_submit():
        restore(site, backup)
        later.append(site.submit("-q parked -l walltime=1:00:00"))
        site.collect()

    steps = [move_aside, restore_and_submit, lambda: sys.exit(0)]
    mocker.patch("pbslife.history.following.time").sleep = lambda _: steps.pop(0)()
    printed = typed(site, "pbslife", "events", "--follow", "--type", "queued", "--format", "json")
    assert json.loads(printed.splitlines()[-1])["subject"] == later[0]


@pytest.mark.parametrize("deducted", [0, 10])
def test_the_gate_never_forgets_jobs_that_are_not_yet_eligible(site, deducted):
    site.collect()
    backup = backed_up(site)
    for _ in range(200):  # More than one file of the gate's tally.
        site.submit("-h -l walltime=0:30:00")
    if deducted:
        site.deduct("chem", deducted)
    site.collect(after=60)
    site.collect(after=60)
    before = site.enforced("chem")
    restore(site, backup)
    if deducted:
        site.deduct("chem", deducted)
    for _ in range(10):
        site.live_collector.step()
        assert site.enforced("chem") == before
    site.collect(after=60)
    assert site.enforced("chem") == before
