import json
import re

import pytest

from pbslife.events import types
from pbslife.history.updates import add_events
from tests.support.history import RECORDING, Site
from tests.support.logs import DATA, ended, events_of, hook, line, queued
from tests.support.site import Site as DeployedSite


@pytest.fixture
def site(store_location, tmp_path):
    return Site(store_location, tmp_path)


def kinds(rows):
    return " ".join(row["type"].split(".", 2)[2] for row in rows)


def test_ids_may_be_typed_short(site):
    site.load(RECORDING / "accounting")
    for typed, title in {
        "1": "Job 1.venus",
        "1.venus": "Job 1.venus",
        "13": "Array 13[].venus",
        "13[]": "Array 13[].venus",
        "13[2]": "Job 13[2].venus",
        "r14": "Reservation R14.venus",
        "20": "Reservation S20.venus",
    }.items():
        assert site.text("trace", typed).splitlines()[0] == title
    for typed in ("3", "1.ven", "13[7]", "", "%"):
        assert "found no job or reservation" in site.error("trace", typed)


def test_whole_lives(site):
    site.load(RECORDING / "accounting")
    assert kinds(site.rows("trace", "9")) == "queued started requeued started ended"
    assert kinds(site.rows("trace", "13[3]")) == "queued started deleted ended"
    assert kinds(site.rows("trace", "R14")) == "submitted confirmed confirmed began ended"
    assert "Subjobs: 3 finished, 2 terminated, 1 failed" in site.text("trace", "13")
    assert "15.venus" in site.text("trace", "R14").partition("Jobs that ran in it")[2]


def test_shows_who_changed_what(site, store):
    limit = "Resource_List.walltime"
    before = {"Job_Owner": "alice@mars", limit: "01:00:00"}
    with store.write() as connection:
        life = events_of(
            queued(0, "1.mars"),
            hook(5, types.JOB_ALTER_REQUESTED, "1.mars", "root", {limit: "02:00:00"}, before),
            line(5, "a", "1.mars", f"{limit}=02:00:00"),
            line(9, "D", "1.mars", "requestor=alice@mars"),
        )
        add_events(connection, life)
    assert site.values("type who summary", "trace", "1")[2:] == [
        (types.JOB_ALTERED, "root", "walltime 01:00:00 -> 02:00:00, by root"),
        (types.JOB_DELETED, "alice", "by alice"),
    ]


def test_a_reused_id_lists_its_candidates(site):
    site.load(DATA / "accounting" / "job-id-reused")
    reply = site.run("trace", "29", "--format", "json")
    assert (reply.returncode, "--submitted" in reply.stderr) == (1, True)
    assert [row["submitted_at"] for row in json.loads(reply.stdout)] == [1740909600, 1772445600]
    assert site.values("happened_at", "trace", "29", "--submitted", "2025-03") == [(1740913200,)]
    assert site.values("happened_at", "trace", "29", "--submitted", "2026-03-02") == [(1772449200,)]
    assert "found no job" in site.error("trace", "30", "--submitted", "2026-03")


def test_clusters_keep_their_ids_apart(site):
    site.load(ended(9, "1.mars", 0), options=("--cluster", "east"))
    site.load(ended(9, "1.mars", 0, status=7), options=("--cluster", "west"))
    assert "--cluster" in site.error("trace", "1")
    assert [row["data"]["exit_status"] for row in site.rows("trace", "1", "--cluster", "west")] == [7]


@pytest.mark.parametrize(("command", "kind"), [("qdel", "pbs.job.ended"), ("qrerun", "pbs.job.requeued")])
def test_the_end_of_a_run_that_released_a_node_has_its_true_length(cluster, tmp_path, command, kind):
    cluster.add_node("n2")
    with DeployedSite(cluster, tmp_path) as site:
        job = site.run("qsub -l select=1:ncpus=2+1:ncpus=2:host=n2 -- /bin/sleep 5000")
        plain = site.run("qsub -- /bin/sleep 5000")
        cluster.advance(600)
        site.run(f"pbs_release_nodes -j {job} n2")
        site.drain()
        cluster.advance(300)
        site.run(f"{command} {job} {plain}", user="root")
        cluster.advance(30)
        (released,), (other,) = site.events(kind, subject=job), site.events(kind, subject=plain)
        assert released["data"]["run_seconds"] == 900 > released["data"]["resources_used"]["walltime"]
        assert other["data"]["resources_used"]["walltime"] == 900
        assert "run_seconds" not in other["data"]
        assert re.findall("after (.*)", site.command("pbslife", "trace", job).stdout) == ["00:15:00"]
