"""The store was collected by the release of schema 0001, from recordings/several-nodes with the bank on."""

import json
import os
import re
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy
from alembic import command

from pbslife.store import heartbeats, schema
from pbslife.store.database import Database, Store
from pbslife.store.errors import StoreFailedError
from pbslife.store.tables.events import clusters
from pbslife.upkeep import refold, upgrade
from tests.support import cli
from tests.support.collecting import PBSLIFE
from tests.support.logs import DATA
from tests.support.receiver import Receiver, webhook_config, webhook_toml
from tests.support.site import Site

pytestmark = pytest.mark.filterwarnings("ignore:Skipped unsupported reflection")

EXPECTED = json.loads((DATA / "recordings/several-nodes/expected.json").read_text())


@pytest.fixture
def old(store_location, tmp_path, monkeypatch, mocker):
    path = store_location if "://" not in store_location else tmp_path / "dump.db"
    with closing(sqlite3.connect(path)) as database:
        database.executescript((DATA / "stores/upgrades/0001-several-nodes.sql").read_text())
    if path != store_location:
        with Database(path) as dump, dump.read() as reading, Database(store_location) as target:
            migrate = command.upgrade
            only_first = mocker.patch.object(command, "upgrade", lambda config, _: migrate(config, "0001"))
            with target.write() as writing:
                schema.migrate(writing)
                tables = sqlalchemy.MetaData()
                tables.reflect(reading, only=lambda name, _: name != schema.VERSION_TABLE)
                for table in tables.sorted_tables:
                    if rows := reading.execute(table.select()).mappings().all():
                        writing.execute(table.insert(), [dict(row) for row in rows])
            mocker.stop(only_first)
    monkeypatch.setenv("PBSLIFE_STORE", store_location)
    return store_location


def assert_history_is_right():
    jobs = {job["id"]: job for job in cli.listing("pbslife", "jobs")}
    assert {
        number: {key: jobs[f"{number}.mars"][key] for key in right} for number, right in EXPECTED.items()
    } == EXPECTED


def ledger(location):
    with Database(location) as database, database.read() as connection:
        return connection.exec_driver_sql("SELECT kind, amount FROM bank_entries ORDER BY id").all()


def test_the_first_command_corrects_the_history_and_leaves_the_ledger_to_the_admin(old):
    before = ledger(old)
    assert_history_is_right()
    assert ledger(old) == before
    audit = cli.run("sbank", "audit")
    assert audit.returncode == 1
    assert all(f"{number}.mars" in audit.stdout for number in EXPECTED)
    cli.run("sbank", "audit", "--repair")
    assert cli.run("sbank", "audit").returncode == 0
    assert ledger(old)[: len(before)] == before
    deposit, *usage = (amount for _, amount in ledger(old))
    assert -sum(usage) * 100 * 3600 == deposit * sum(job["cpu_seconds"] for job in EXPECTED.values())


def test_an_interrupted_upgrade_shows_nothing_wrong_and_goes_on_where_it_stopped(old, mocker):
    mocker.patch.object(refold, "REFOLD_SUBJECTS", 1)
    refold_after, begun = refold.refold_after, []

    def killed_once(connection, after, size):
        begun.append(after)
        folded = refold_after(connection, after, size)
        if len(begun) == 3:
            raise KeyboardInterrupt
        return folded

    mocker.patch.object(refold, "refold_after", killed_once)
    with pytest.raises(KeyboardInterrupt):
        upgrade.open_store(old)
    with Store(old) as store:
        assert store.is_history_outdated()
    assert_history_is_right()
    assert begun[:4] == ["", "0.mars", "1.mars", "1.mars"]


@pytest.mark.parametrize("is_migrated", [False, True])
def test_one_who_may_only_read_is_told_what_to_do(old, is_migrated):
    if is_migrated:
        Store(old).close()

    def deny_writing(connection, _):
        if isinstance(connection, sqlite3.Connection):
            connection.execute("PRAGMA query_only = ON")
        else:
            connection.execute("SET ROLE pg_read_all_data")
            connection.commit()

    sqlalchemy.event.listen(sqlalchemy.Engine, "connect", deny_writing)
    try:
        with pytest.raises(StoreFailedError, match="`pbslife collect`"):
            upgrade.open_store(old)
    finally:
        sqlalchemy.event.remove(sqlalchemy.Engine, "connect", deny_writing)


@pytest.mark.fake_only
def test_doctor_is_red_until_the_charges_are_corrected(old, cluster, tmp_path):
    upgrade.open_store(old).close()
    with Site(cluster, tmp_path, store=old) as site:
        assert "such as that of 0.mars" in site.command("pbslife", "doctor", "--format", "json").stdout
        site.command("sbank", "audit", "--repair")
        assert "sbank audit" not in site.command("pbslife", "doctor", "--format", "json").stdout


@pytest.mark.fake_only
def test_a_replay_sends_the_hooks_stored_events_and_no_imported_one(old, cluster, tmp_path):
    upgrade.open_store(old).close()
    with Receiver() as receiver:
        settings = webhook_toml(webhook_config(tmp_path, portal={"url": receiver.url}))
        with Site(cluster, tmp_path, settings, store=old) as site:
            site.drain()
            assert site.command("pbslife", "webhooks", "replay", "portal", "--from", "1").returncode == 0
            site.drain()
    sent = [event for post in receiver.accepted for event in post.events]
    assert "pbs.job.submit.requested" in {event["type"] for event in sent}
    assert {event["source"] for event in sent} == {"/pbs/mars"}


def test_a_store_is_not_upgraded_under_an_old_collector(old, tmp_path, mocker):
    done = threading.Event()

    def beat():
        with Database(old) as database, database.write() as connection:
            connection.execute(clusters.update().values(seen_at=int(time.time())))

    def keep_beating():
        while not done.wait(0.05):
            beat()

    beat()
    collector = threading.Thread(target=keep_beating)
    collector.start()
    try:
        reply = cli.run("pbslife", "store", "copy", tmp_path / "backup.db")
    finally:
        done.set()
        collector.join()
    assert "an older pbslife is collecting mars" in reply.stderr
    with Database(old) as database, database.read() as connection:
        assert schema.stored_revision(connection) == "0001"
    mocker.patch.object(heartbeats, "HEARTBEAT_WAIT_SECONDS", 1)
    assert_history_is_right()


@pytest.mark.fake_only
def test_a_sites_own_program_can_be_the_first_to_open_it(old, cluster, tmp_path):
    script = Path(__file__).parents[3] / "examples" / "store_consumer.py"
    printed = subprocess.check_output([sys.executable, script, old, tmp_path / "position"])
    with Site(cluster, tmp_path, store=old) as site:
        assert "must be derived again" in site.command("pbslife", "doctor", "--format", "json").stdout
    ids = {json.loads(line)["id"] for line in printed.splitlines()}
    assert ids == {event["id"] for event in cli.listing("pbslife", "events")}
    assert_history_is_right()


@pytest.mark.fake_only
def test_the_collector_upgrades_without_the_migration_tools_chatter(old, cluster):
    environment = os.environ | {"PBS_CONF_FILE": str(cluster.conf_file)}
    reply = subprocess.run([*PBSLIFE, "collect", "--once"], env=environment, capture_output=True, text=True)
    assert "Stored" in reply.stdout, reply.stderr
    assert not re.search("alembic|DDL|Running upgrade", reply.stderr)
