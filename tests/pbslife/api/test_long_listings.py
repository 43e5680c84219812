"""A long listing takes little memory, waits for no reader, and never passes for whole when it is not."""

import json
import os
import pty
import resource
import select
import subprocess
import sys
import threading
import tracemalloc
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from unittest import mock
from uuid import uuid4

import pytest
from rich.cells import cell_len

from pbslife.api import pages, tokens
from pbslife.cli.main import main
from pbslife.history.queries import jobs as job_queries
from pbslife.outputs import spill
from pbslife.store.errors import StoreUnavailableError
from pbslife.web import downloads
from tests.support.bank import START, Bank, queued, whole_job
from tests.support.people import running_centre
from tests.support.portal import Reader
from tests.support.receiver import wait_for

SIZE = 3500
JOBS = "pbslife jobs --subjobs --format "


@pytest.fixture
def centre(store, store_location, tmp_path):
    with running_centre(store, store_location, tmp_path) as started:
        add_array(store, 100, SIZE)
        yield started


@pytest.fixture(params=["store", "api"])
def person(request, centre):
    return centre.admin if request.param == "store" else centre.user("alice")


def add_array(store, number, size):
    Bank(store).feed(queued(f"{number}[].mars", START, more=f"array_indices=1-{size}"))


def is_read(store):
    """Whether the listing's transaction is still open."""
    with store.write() as connection:
        tokens.create_token(connection, tokens.Token(uuid4().hex, "admin", None, START))
    with store.engine.connect() as connection:
        if store.is_sqlite:
            _, written, moved = connection.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)").one()
            return moved < written
        others = "SELECT count(xact_start) FROM pg_stat_activity WHERE application_name = 'listing'"
        return bool(connection.exec_driver_sql(others).scalar())


def command(line):
    program, *words = line.split()
    return [Path(sys.executable).with_name(program), *words]


@pytest.mark.parametrize("kind", [os.pipe, pty.openpty], ids=["pager", "terminal"])
def test_a_reader_that_stops_keeps_no_transaction_open(centre, store, kind):
    line, (ours, theirs) = JOBS + "json --user alice", kind()
    expected = centre.admin.run(line).stdout
    environment = os.environ | centre.admin.environment | {"PGAPPNAME": "listing"}
    with subprocess.Popen(command(line), stdout=theirs, env=environment) as process:
        try:
            assert select.select([ours], [], [], 120)[0]
            wait_for(lambda: not is_read(store), 60)
            assert process.poll() is None
            received = b""
            while len(received) < len(expected) and select.select([ours], [], [], 60)[0]:
                received += os.read(ours, 1 << 16).replace(b"\r", b"")
            assert process.wait(60) == 0
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)
    assert received.decode() == expected and len(json.loads(expected)) == SIZE


@pytest.mark.parametrize("form", ["table", "json"])
def test_a_reader_that_leaves_ends_the_listing_as_it_does_any_program(centre, form):
    environment, pipes = (
        os.environ | centre.admin.environment,
        dict.fromkeys(("stdout", "stderr"), subprocess.PIPE),
    )
    with subprocess.Popen(command(JOBS + form), env=environment, **pipes) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait(60)) == (b"", 141)


def test_a_caller_that_stops_keeps_no_transaction_open_and_loses_no_page(centre, store):
    admin = centre.api.caller("admin")
    page = admin("/v1/jobs?subjobs=true&users=alice&page_size=100").json()
    wait_for(lambda: not store.engine.pool.checkedout())
    add_array(store, 101, 5)
    count = len(page["items"])
    while page["next"]:
        page = admin(page["next"]).json()
        count += len(page["items"])
    assert count == SIZE


@contextmanager
def at_row(number, act):
    """Calls `act` when the store has given that many jobs of a listing."""
    read_jobs = job_queries.read_jobs

    def reading(*arguments):
        for place, row in enumerate(read_jobs(*arguments)):
            if place == number:
                act()
            yield row

    with mock.patch.object(job_queries, "read_jobs", reading):
        yield


def test_first_pages_do_not_wait_for_the_last_and_threads_are_bounded(centre):
    go_on, stopped, admin = threading.Event(), [], centre.api.caller("admin")
    target = "/v1/jobs?subjobs=true&page_size=10&limit=40"

    def stop():
        stopped.append(True)
        go_on.wait(60)

    with at_row(25, stop):
        links = [admin(target).json()["next"] for _ in range(pages.READING_AHEAD)]
        one_more = threading.Thread(target=admin, args=[target])
        one_more.start()
        wait_for(lambda: len(stopped) > pages.READING_AHEAD)
        assert one_more.is_alive()
        assert admin(links[0][:-1] + "3").status_code == 404
        go_on.set()
        one_more.join()
    assert [len(admin(link).json()["items"]) for link in links] == [10] * pages.READING_AHEAD


def test_a_listing_that_breaks_off_is_an_error(person):
    with at_row(SIZE - 1, mock.Mock(side_effect=StoreUnavailableError("the store has gone"))):
        for form in ("table", "csv", "json"):
            reply = person.run(JOBS + form)
            assert reply.returncode == 1 and "the store has gone" in reply.stderr
            assert not reply.stdout.endswith("]\n")
        reply = Reader(person).request("/jobs.csv?subjobs=1")
        assert reply.status_code >= 400 and reply.mimetype == "text/html"


def test_a_download_has_its_length_and_only_a_few_wait(person):
    reader = Reader(person)
    with mock.patch.dict(os.environ, person.environment):
        waiting = [reader.client.get("/jobs.csv") for _ in range(downloads.MAX_DOWNLOADS)]
    assert "downloads are under way" in reader("/jobs.csv", 503).text
    for reply in waiting:
        reply.close()
    reply = reader.request("/jobs.csv?subjobs=1")
    assert reply.text == person.run(JOBS + "csv").stdout
    assert int(reply.headers["Content-Length"]) == len(reply.data)


def test_a_table_on_disk_stays_aligned(centre, store, monkeypatch):
    Bank(store).feed(queued("999.mars", START + 1, more="jobname=" + "計算" * 9))
    line = "pbslife jobs --subjobs --columns name,cpus"
    in_memory = centre.admin.run(line).stdout
    monkeypatch.setattr(spill, "MEMORY_BYTES", 100)
    assert centre.admin.run(line).stdout == in_memory
    assert [cell_len(one) for one in in_memory.splitlines()] == [36 + 2 + 4] * (SIZE + 2)


def test_a_full_disk_is_explained(centre, monkeypatch):
    monkeypatch.setattr(spill, "MEMORY_BYTES", 0)
    monkeypatch.setattr("tempfile.TemporaryFile", lambda: open("/dev/full", "wb"))  # noqa: SIM115
    reply = centre.admin.run(JOBS + "table")
    assert (reply.returncode, reply.stdout) == (1, "")
    assert "No space left on device. Set TMPDIR" in reply.stderr


@contextmanager
def no_file_larger_than(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_the_api_pages_again_after_an_answer_has_filled_the_disk(monkeypatch):
    monkeypatch.setattr(pages, "READING_AHEAD", 0)
    held, caller = pages.Pages(), mock.Mock()
    caller.name = "alice"

    def ask(count):
        first = held.first(caller, {"rows": (os.urandom(50_000).hex() for _ in range(count))}, 1)
        return json.loads(first.body)["next"].split("/")[-2]

    with no_file_larger_than(1 << 20):
        keys = ask(10), ask(200), ask(10)
        assert [held.later(caller, key, 1).status_code for key in keys] == [
            503,
            503,
            200,
        ]


def test_a_full_disk_is_explained_in_an_export(centre, store, monkeypatch):
    monkeypatch.setattr("pbslife.outputs.swf.TemporaryFile", lambda mode: open("/dev/full", mode))  # noqa: SIM115
    Bank(store).feed(*whole_job("999.mars", START + 1, 1))
    reply = centre.admin.run("pbslife export swf")
    assert (reply.returncode, reply.stdout) == (1, "")
    assert "No space left on device. Set TMPDIR" in reply.stderr


def test_what_waits_on_disk_has_no_name_and_is_private(centre, monkeypatch):
    def unnamed():
        links = [link for link in Path("/proc/self/fd").iterdir() if link.is_file()]
        return {link.stat().st_ino: link.stat().st_mode & 0o777 for link in links if not link.stat().st_nlink}

    before = unnamed()
    page_file = centre.api.server.app.state.pages._file
    page_file.begin("key", "alice")
    page_file.add("key", os.urandom(8 << 20), True)
    with spill.Spill() as waiting:
        waiting.add(bytes(spill.MEMORY_BYTES))
        assert [mode for inode, mode in unnamed().items() if inode not in before] == [0o600, 0o600]


@pytest.mark.parametrize("form", ["table", "csv", "json"])
def test_memory_does_not_grow_with_the_rows(person, store, monkeypatch, form):
    """The server runs in this process, so its memory counts too."""

    def peak(line):
        monkeypatch.setattr(sys, "argv", f"{line} --columns id,user,state,submitted_at".split())
        with (
            mock.patch.dict(os.environ, person.environment),
            open(os.devnull, "w") as out,
            redirect_stdout(out),
        ):
            tracemalloc.start()
            try:
                with pytest.raises(SystemExit, match="0"):
                    main()
                return tracemalloc.get_traced_memory()[1]
            finally:
                tracemalloc.stop()

    monkeypatch.setattr(spill, "MEMORY_BYTES", 0)
    add_array(store, 101, 5 * SIZE)
    peak(JOBS + form + " --limit 1")
    assert peak(JOBS + form + " 101") < 2 * peak(JOBS + form + " 100")
