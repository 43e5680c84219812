import json
import logging
import multiprocessing
import os
import random
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path
from unittest import mock

import pytest

from pbslife.collector import loop as collector_module
from pbslife.collector.loop import Collector
from pbslife.config import Config
from pbslife.errors import PbslifeError
from pbslife.events.cloudevent import event_data
from pbslife.server.pbs_server import PbsServer
from pbslife.store import clusters
from pbslife.store.database import Store, StoreUnavailableError
from pbslife.store.stream import events_after, last_seq
from pbslife.store.tables.events import log_files
from tests.support.busy_server import CPU_SECONDS_OF_A_JOB, BusyServer, stop
from tests.support.logs import DAY, import_paths, queued, rows


@pytest.fixture
def server(tmp_path):
    return BusyServer(tmp_path)


def collector_of(server, store, name="mars"):
    # Only its files are there: no server answers.
    session = mock.Mock(**{"jobs.side_effect": ConnectionError, "status.side_effect": ConnectionError})
    files = PbsServer(name, server.private.parent, None, lambda: session)
    return Collector(store, Config(cluster="mars", timezone="UTC"), files)


def drain(server, store):
    with collector_of(server, store) as collector:
        return collector.drain()


def stored(store):
    with store.read() as connection:
        events = events_after(connection, 0, limit=10**6)[0]
    return [(event.type, event.subject or event_data(event)["name"]) for event in events]


def run_jobs(server, count):
    for _ in range(count):
        server.run_job()


@pytest.mark.parametrize("batch_size", [1, 7, 1000])
def test_events_are_stored_in_the_order_they_happened(tmp_path, store, batch_size, monkeypatch):
    monkeypatch.setattr(collector_module, "BATCH_SIZE", batch_size)
    server = BusyServer(tmp_path, jobs_a_day=4)
    run_jobs(server, 10)
    assert drain(server, store) == 40
    assert stored(store) == server.expected()
    assert list((server.private / "pbslife/spool").glob("0*")) == []
    assert drain(server, store) == 0


def test_a_first_start_with_no_hook_events_reads_the_newest_day_that_has_come(server, store):
    for day, text in ((DAY, queued(0, "1.mars")), (DAY + 1, queued(86400, "2.mars")), (25000101, "")):
        (server.private / "accounting" / str(day)).write_text(text)
    drain(server, store)
    assert stored(store) == [("pbs.job.queued", "2.mars")]


def test_an_old_position_that_a_later_file_drew_ahead_goes_back_to_the_real_ones(tmp_path, store):
    server = BusyServer(tmp_path, jobs_a_day=2)
    run_jobs(server, 1)
    drain(server, store)
    (server.private / "accounting" / "25000101").touch()
    with store.write() as connection:
        connection.execute(log_files.delete())
        status = clusters.cluster_status(connection, "mars")
        clusters.save_cluster(connection, status._replace(log_cursor="25000101:0"))
    run_jobs(server, 4)
    drain(server, store)
    assert stored(store) == server.expected()


def test_a_batch_that_could_not_be_stored_is_tried_again(server, store, mocker):
    run_jobs(server, 3)
    with collector_of(server, store) as collector:
        failing = mocker.patch.object(clusters, "save_cluster", side_effect=StoreUnavailableError("away"))
        with pytest.raises(StoreUnavailableError):
            collector.step()
        assert stored(store) == []
        mocker.stop(failing)
        server.run_job()
        collector.drain()
    assert stored(store) == server.expected()


def test_an_idle_collector_writes_nothing(server, store, mocker):
    server.run_job()
    with collector_of(server, store) as collector:
        collector.drain()
        write = mocker.spy(store, "write")
        assert all(collector.step().caught_up for _ in range(5))
    write.assert_not_called()


def test_an_import_beside_the_collector_repeats_nothing(server, store):
    run_jobs(server, 2)
    drain(server, store)
    run_jobs(server, 2)
    assert import_paths(store, server.private / "accounting").new_events == 0
    drain(server, store)
    assert sorted(stored(store)) == sorted(server.expected())


def test_damaged_lines_are_reported_with_their_place_and_skipped(server, store, caplog):
    server.run_job()
    log = next((server.private / "accounting").iterdir())
    for path in (log, next((server.private / "pbslife/spool").iterdir())):
        with path.open("a") as file:
            file.write("junk\n")
    server.run_job()
    with caplog.at_level(logging.WARNING):
        drain(server, store)
    assert stored(store) == server.expected()
    with store.read() as connection:
        assert len(clusters.problems_since(connection, "mars")) == 2
    assert f"{log}:4: damaged line" in caplog.text
    assert ".jsonl:2 " in caplog.text


def test_a_second_collector_refuses_to_start(server, store, tmp_path):
    with collector_of(server, store):
        second = server.collector(str(tmp_path / "other.db"), stderr=subprocess.PIPE, text=True)
        assert "another collector is already reading" in second.communicate(timeout=60)[1]
    assert second.returncode == 1


def test_two_servers_cannot_share_a_cluster_name(server, store):
    drain(server, store)
    with pytest.raises(PbslifeError, match="collected from server mars, not venus"):
        collector_of(server, store, "venus").__enter__()


def collect_for_ever(server, location, ready):
    with Store(location) as store, collector_of(server, store) as collector:
        ready.release()
        collector.run(threading.Event())


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_hundred_kills_under_load_lose_and_repeat_nothing(server, store_location, monkeypatch):
    monkeypatch.setattr(collector_module, "POLL_SECONDS", 0.001)
    monkeypatch.setattr(collector_module, "BATCH_SIZE", 10)
    rng, fork = random.Random(1), multiprocessing.get_context("fork")
    run_jobs(server, 1)
    with Store(store_location, create=True) as store:
        drain(server, store)
    for _ in range(100):
        ready = fork.Semaphore(0)
        process = fork.Process(target=collect_for_ever, args=(server, store_location, ready))
        process.start()
        assert ready.acquire(timeout=60)
        for _ in range(rng.randrange(1, 30)):
            server.run_job()
            time.sleep(rng.random() / 200)
        os.kill(process.pid, signal.SIGKILL)
        process.join()
        assert process.exitcode == -signal.SIGKILL
    with Store(store_location) as store:
        assert drain(server, store) < len(server.expected()) - 4, "the killed collectors stored nothing"
        assert stored(store) == server.expected()
        assert sum(job.cpu_seconds for job in rows(store, "jobs")) == server.jobs * CPU_SECONDS_OF_A_JOB


def test_the_commands_collect_and_follow(server, tmp_path):
    location = str(tmp_path / "db")
    with Store(location, create=True) as store:
        server.run_job()
        collector = server.collector(location)
        command = ["events", "--follow", "--type", "ended", "--format", "json", "--store", location]
        program = [sys.executable, "-c", "from pbslife.cli.main import main; main()"]
        with subprocess.Popen(program + command, stdout=subprocess.PIPE) as follower:
            try:
                assert json.loads(follower.stdout.readline())["subject"] == "0.mars"
                server.run_job()
                assert json.loads(follower.stdout.readline())["subject"] == "1.mars"
            finally:
                follower.kill()
                assert stop(collector) == 0
        with store.read() as connection:
            assert last_seq(connection) == 8


@pytest.mark.fake_only
@pytest.mark.parametrize("make", [Path.mkdir, os.mkfifo, lambda path: path.symlink_to(path.name)])
def test_what_is_named_like_a_day_and_is_no_file_is_passed_over(site, make):
    site.drain()
    for day in ("20010101", "21010101"):
        make(site.server.accounting / day)
    job = site.run("qsub -h -- /bin/true")
    reply = site.command("pbslife", "collect", "--once")
    assert "Stored 3 new events" in reply.stdout, reply.stderr
    assert "pbs.job.queued" in site.types(job)
    assert site.complaints() == []
