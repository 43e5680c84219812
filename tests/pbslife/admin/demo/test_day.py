import shlex

import pytest

from pbslife.cli.demo import NEXT_STEPS
from tests.support.cli import listing, run


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo") / "a new folder"
    reply = run("pbslife", "demo", "--dir", folder)
    assert reply.returncode == 0, reply.stderr
    return reply.stdout, folder / "pbslife.db"


def test_the_day_has_jobs_of_every_fate(demo):
    jobs = {job["id"]: job for job in listing("pbslife", "jobs", "--store", demo[1])}
    assert {job["state"] for job in jobs.values()} == {
        "finished",
        "failed",
        "terminated",
        "running",
        "queued",
    }
    assert (jobs["7.mars"]["runs"], jobs["7.mars"]["cpu_seconds"]) == (2, 8 * (26 + 90) * 60)


def test_the_timeline_shows_alterations_refusals_and_a_reservation(demo):
    for text in ("walltime 02:00:00 -> 03:00:00, by alice", "this job needs 576", "reservation.began"):
        assert text in demo[0].partition("timeline")[2]


@pytest.mark.parametrize("command", [*dict(NEXT_STEPS), "sbank audit"])
def test_what_it_suggests_works(demo, monkeypatch, command):
    monkeypatch.setenv("PBSLIFE_STORE", str(demo[1]))
    reply = run(*shlex.split(command))
    assert reply.returncode == 0, reply.stderr
    assert reply.stdout.strip() not in ("", "[]")


def test_it_replaces_its_own_store_and_no_other(demo, tmp_path):
    count = len(listing("pbslife", "events", "--store", demo[1]))
    assert run("pbslife", "demo", "--dir", demo[1].parent).returncode == 0
    assert len(listing("pbslife", "events", "--store", demo[1])) == count

    (tmp_path / "pbslife.db").write_text("precious")
    assert "is left alone" in run("pbslife", "demo", "--dir", tmp_path).stderr
    assert (tmp_path / "pbslife.db").read_text() == "precious"
