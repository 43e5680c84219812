"""Runs whose used walltime cannot be taken as it stands, mostly as real servers recorded them."""

import json

import pytest

from tests.support.history import Site
from tests.support.logs import DATA, T0, ended, line, queued, run_text, started

RECORDINGS = DATA / "recordings"
ID = "1.mars"


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path / "store.db", tmp_path)


def recorded(name, job):
    lines = (RECORDINGS / name / "accounting/20261231").read_text().splitlines(keepends=True)
    return [text for text in lines if text.split(";")[2].startswith(f"{job}.")]


def from_letter(records, letter):
    return records[[text.split(";")[1] for text in records].index(letter) :]


def test_released_nodes_are_paid_for_until_their_release(site):
    site.load(RECORDINGS / "several-nodes/accounting")
    found = {row["id"].partition(".")[0]: row for row in site.rows("jobs")}
    for job, expected in json.loads((RECORDINGS / "several-nodes/expected.json").read_text()).items():
        assert {key: found[job][key] for key in expected} == expected
    assert "No anomalies" in site.imported


def test_a_job_on_a_node_that_died_pays_until_it_was_deleted(site):
    site.load(*recorded("several-nodes", 5))
    assert site.values("state cpu_seconds", "jobs") == [("terminated", 4 * 30)]


def test_time_off_the_nodes_is_not_use(site):
    site.load(RECORDINGS / "off-the-nodes/accounting")
    assert site.values("name state runs cpu_seconds", "jobs") == [
        ("staged", "finished", 1, 12 * 15),
        ("both", "finished", 1, 12 * 13 + 8 * 13),
        ("slow", "finished", 1, 12 * 13 + 4 * 12),
        ("paused", "finished", 1, 12 * 13 + 8 * (5 + 11)),
        ("saved", "finished", 1, 4 * (16 + 13)),
        ("dropped", "terminated", 1, 4 * 15),
    ]
    assert "No anomalies" in site.imported


def test_a_checkpointed_job_waits_until_it_is_restarted(site):
    states = [site.load(record).values("state", "jobs")[0][0] for record in recorded("off-the-nodes", 4)]
    assert states == ["queued", "running", "queued", "running", "finished"]


def test_a_checkpoint_can_be_restarted_on_other_nodes(site):
    moved = {"host": "n2", "count": 2}
    site.load(started(0, ID), line(10, "C", ID), started(500, ID, host="n2"), ended(520, ID, 500, **moved))
    assert site.values("runs cpu_seconds", "jobs") == [(1, 4 * 30)]


@pytest.mark.parametrize(
    ("name", "job", "letter", "cpu_seconds"),
    [
        ("several-nodes", 0, "u", 484),
        ("several-nodes", 2, "u", 828),
        ("off-the-nodes", 0, "u", 180),
        ("off-the-nodes", 0, "e", 180),
        ("off-the-nodes", 3, "u", 284),
        # The release came 55 s into the run. With no record of it, MoM's last poll before it must do.
        ("several-nodes", 1, "e", 12 * 49 + 4 * 12),
    ],
)
def test_a_log_can_begin_after_the_run_did(site, name, job, letter, cpu_seconds):
    site.load(*from_letter(recorded(name, job), letter))
    assert site.values("state cpu_seconds", "jobs") == [("finished", cpu_seconds)]


def test_earlier_logs_correct_the_time_of_a_release(site):
    records = recorded("several-nodes", 1)
    assert "nodes released before the log begins" in site.load(*from_letter(records, "e")).imported
    assert site.load(*records).values("cpu_seconds", "jobs") == [(684,)]


@pytest.mark.parametrize(
    ("length", "cput", "cpu_seconds"), [(61, "00:00:09", 244), (60, "00:00:09", 0), (600, "00:00:00", 0)]
)
def test_a_walltime_of_0_is_not_believed_of_a_long_run_that_has_cput(site, length, cput, cpu_seconds):
    site.load(started(0, ID), ended(length, ID, 0, used=f"00:00:00 resources_used.cput={cput}"))
    assert site.values("cpu_seconds", "jobs") == [(cpu_seconds,)]
    assert ("used walltime of 0" in site.imported) == bool(cpu_seconds)


@pytest.mark.parametrize(
    ("placed", "usage"),
    [
        (run_text(0), "resources_used.mem=2048kb resources_used.walltime=10:00:00 run_count=1"),
        (
            run_text(0).replace("exec_vnode", "other"),
            "resources_used.mem=2048kb resources_used.walltime=36000",
        ),
    ],
)
def test_an_end_record_cut_anywhere_in_its_usage_pays_in_full(site, placed, usage):
    for kept in range(1, len(usage)):
        outcome = f"end={T0 + 36000} Exit_status=0 {usage[:kept]}"
        site.load(line(36000, "E", f"{kept}.mars", f"{placed} {outcome}"))
    assert set(site.values("state cpu_seconds", "jobs")) == {("finished", 4 * 36000)}
    for event in site.rows("events"):
        assert event["data"].get("resources_used", {}).items() <= {"mem": 2**21, "walltime": 36000}.items()


def test_an_end_record_cut_short_is_listed(site):
    site.load(queued(0, ID), ended(3600, ID, 0, used="01:00:00").partition(":00 run_count")[0] + "\n")
    assert "1  end record cut short" in site.imported
