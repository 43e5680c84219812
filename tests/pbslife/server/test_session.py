"""The connection to the server. The same tests run on the fake's, and with --pbs-host on libpbs."""

import contextlib
import os
import threading

import pytest

from pbslife.server import worker
from tests.support.site import server_of


@pytest.fixture
def session(cluster):
    with contextlib.closing(server_of(cluster).session()) as opened:
        yield opened


def submit(cluster, options):
    return cluster.run(f"qsub {options} -- /bin/sleep 100").stdout.strip()


def test_jobs_are_listed_with_the_subjobs_that_are_on_nodes(cluster, session):
    held = submit(cluster, "-h -l walltime=60")
    cluster.advance(2)
    since = int(cluster.now)
    array = submit(cluster, "-J 1-40 -l select=1:ncpus=8")
    cluster.advance(2)
    listed = session.jobs(["job_state"])
    assert listed == {
        held: {"job_state": "H"},
        array: {"job_state": "B"},
        array.replace("[]", "[1]"): {"job_state": "R"},
    }
    assert session.jobs(["job_state"], since=since).keys() == listed.keys() - {held}
    assert session.jobs(["Resource_List"], 0, since - 1)[held]["Resource_List.walltime"] == "00:01:00"


def test_refusal_is_returned_and_the_next_request_works(cluster, session):
    job = submit(cluster, "-h")
    assert (session.hold("5.elsewhere", "o"), session.job("5.elsewhere", ["queue"])) == (
        "Unknown Job Id",
        None,
    )
    assert (session.hold(job, "o"), session.alter(job, {"comment": "a, 'b' = c"})) == (None, None)
    assert session.job(job, ["Hold_Types", "comment"]) == {"Hold_Types": "ou", "comment": "a, 'b' = c"}


def test_server_that_has_gone_gives_no_empty_answer(cluster, session):
    job = submit(cluster, "-h")
    assert list(session.jobs(["queue"])) == [job]
    cluster.stop_server()
    cluster.start_server()
    assert list(session.jobs(["queue"])) == [job]
    cluster.stop_server()
    for ask in (lambda: session.jobs(["queue"]), lambda: session.status("reservation")):
        with pytest.raises(ConnectionError):
            ask()
    cluster.start_server()
    assert list(session.jobs(["queue"])) == [job]


def test_missing_library_is_named(tmp_path):
    with pytest.raises(ConnectionError, match=r"libpbs\.so\.0: cannot open"):
        worker.WorkerSession(tmp_path / "libpbs.so.0", 60).jobs([])


def test_process_that_hangs_is_given_up(tmp_path):
    os.mkfifo(tmp_path / "libpbs.so.0")
    with pytest.raises(ConnectionError, match="has not answered"):
        worker.WorkerSession(tmp_path / "libpbs.so.0", 0.5).jobs([])


def test_closing_ends_a_call_that_waits(tmp_path):
    os.mkfifo(tmp_path / "libpbs.so.0")
    session = worker.WorkerSession(tmp_path / "libpbs.so.0", 60)
    threading.Timer(0.5, session.close).start()
    with pytest.raises(ConnectionError, match=r"has died|is closed"):
        session.jobs([])
