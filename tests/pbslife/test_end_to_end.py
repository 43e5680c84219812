"""The recorder's two scripts give the events that their commands imply, and can forge nothing.

The same checks run on three kinds of evidence:

- live: with --pbs-host, the scripts run on the real server with a collector at work (six minutes);
- recorded: the spool and accounting log that real servers left after `pbslife deploy` and both scripts;
- simulated: the recorded commands on the simulated cluster, through today's hooks.
"""

import re
import shutil
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from fakepbs import Cluster
from pbslife.events.types import CONDITIONS
from tests.support.cli import listing
from tests.support.collecting import in_thread
from tests.support.site import Site
from tests.support.transcripts import play, start_of

DATA = Path(__file__).parents[1] / "data"
RECORDINGS = ["hooked-master", "hooked-23.06"]
ALTERED = "alter.requested altered"
RAN = "started ended"
CONFIRMED = "submitted confirmed"
# By job or reservation number, counted from the script's first. A submission has no id, so it is not here.
LIFECYCLE = {
    "0": f"queued {ALTERED} alter.requested alter.requested {RAN}",
    "1": f"queued {ALTERED} {ALTERED} {ALTERED} aborted",
    "2": f"queued {ALTERED} {ALTERED} refused {ALTERED} {RAN}",
    "5": f"queued queued {RAN}",
    "6": f"queued queued {RAN}",
    "7": "queued deleted",
    "8": f"queued started {ALTERED} deleted ended",
    "9": f"queued started requeued {RAN}",
    "10": f"queued started requeued {RAN}",
    "11": "queued started suspended resumed ended",
    "12": f"queued {RAN}",
    "13[]": f"queued {RAN}",
    "13[1]": RAN,
    "13[2]": RAN,
    "13[3]": "started deleted ended",
    "13[4]": RAN,
    "13[5]": RAN,
    "13[6]": "deleted",
    "R14": f"{CONFIRMED} alter.requested confirmed alter.requested alter.requested began ended",
    "15": f"queued {RAN}",
    "R16": "submitted denied",
    "R17": f"{CONFIRMED} alter.requested deleted",
    "R18": f"{CONFIRMED} deleted",
    "R19": f"{CONFIRMED} began deleted",
    "S20": f"{CONFIRMED} began ended began ended",
}


def run_live(request, folder, script):
    with Site(request.getfixturevalue("real_cluster"), folder) as site:
        with site.collector() as collector, in_thread(collector.run):
            subprocess.run([DATA / "recorder" / f"{script}.sh", folder / "out"], check=True)
        assert site.complaints() == []
        return evidence(site, (folder / "out" / "commands.txt").read_text(errors="surrogateescape"))


def run_simulated(folder, script):
    transcript = transcript_of(RECORDINGS[0], script)
    name = re.search(r"^\d+\.(\w+)$", transcript, re.MULTILINE)[1]
    with Cluster(name, start=start_of(transcript)) as cluster, Site(cluster, folder) as site:
        return evidence(site, play(cluster, transcript))


def read_recorded(folder, script, recording):
    with Cluster() as cluster, Site(cluster, folder, 'timezone = "UTC"') as site:
        shutil.copy(
            DATA / "recordings" / recording / script / "spool.jsonl", site.server.spool / "current.jsonl"
        )
        shutil.rmtree(site.server.accounting)
        shutil.copytree(DATA / "recordings" / recording / script / "accounting", site.server.accounting)
        return evidence(site, transcript_of(recording, script))


def transcript_of(recording, script):
    return (DATA / "recordings" / recording / script / "commands.txt").read_text(errors="surrogateescape")


def evidence(site, transcript):
    first = int(re.search(r"^(\d+)\.\w+$", transcript, re.MULTILINE)[1])

    def short(subject):
        return re.sub(r"\d+", lambda number: str(int(number[0]) - first), subject.partition(".")[0], count=1)

    # The recordings have no server log, and a script's holds are over before the collector starts.
    left_out = ("pbs.license", *CONDITIONS)
    events = [event for event in site.events() if not event["type"].startswith(left_out)]
    by_subject = {}
    for event in events:
        if "subject" in event and not event["subject"].startswith("99999."):
            kind = event["type"].split(".", 2)[2]
            by_subject.setdefault(short(event["subject"]), []).append((kind, event["data"]))
    jobs = listing("pbslife", "jobs", "--subjobs", "--store", site.store_location)
    return SimpleNamespace(
        transcript=transcript,
        events=events,
        by_subject=by_subject,
        jobs={short(job["id"]): job for job in jobs},
        data=lambda subject, wanted: [data for kind, data in by_subject[subject] if kind == wanted],
    )


@pytest.fixture(params=["live", "simulated", *RECORDINGS])
def gather(request, tmp_path, monkeypatch):
    def gather_for(script):
        if request.param == "live":
            return run_live(request, tmp_path, script)
        if request.param in RECORDINGS:
            return read_recorded(tmp_path, script, request.param)
        monkeypatch.setenv("TZ", "UTC")
        time.tzset()
        return run_simulated(tmp_path, script)

    yield gather_for
    monkeypatch.undo()
    time.tzset()


def test_lifecycle(gather):
    seen = gather("lifecycle")
    check_sequences(seen)
    check_alterations(seen)
    check_refused_steps_change_nothing(seen)
    check_reservations(seen)


def check_sequences(seen):
    found = {
        subject: " ".join(kind for kind, _ in events if not kind.endswith(".observed"))
        for subject, events in seen.by_subject.items()
    }
    # A server that restarts may repeat a running job's start record.
    assert {
        subject: text.replace("started started", "started") for subject, text in found.items()
    } == LIFECYCLE
    for command, kind in (("qsub", "job"), ("pbs_rsub", "reservation")):
        typed = re.findall(rf"^(\w+)\$ {command} ", seen.transcript, re.MULTILINE)
        asked = [event for event in seen.events if event["type"] == f"pbs.{kind}.submit.requested"]
        assert [event["data"]["requestor"] for event in asked] == typed
    assert [(data["queue"], data["etime"] == 0) for data in seen.data("5", "queued")] == [
        ("router", True),
        ("workq", False),
    ]
    assert [data["queue"] for data in seen.data("6", "queued")] == ["parked", "workq"]


def check_alterations(seen):
    def changes(subject, name):
        found = (data["changes"][name] for data in seen.data(subject, "altered") if name in data["changes"])
        return [(change.get("old"), change.get("new"), change["unset"]) for change in found]

    assert changes("0", "Resource_List.walltime") == [(600, None, True)]
    assert changes("1", "Resource_List.walltime") == [(None, 3600, False), (3600, 1800, True)]
    assert changes("2", "Account_Name") == [
        (None, "two words; a=b", False),
        ("two words; a=b", "fysik-åäö", False),
    ]
    assert {data["requestor"] for subject in "0128" for data in seen.data(subject, "altered")} == {"alice"}


def check_refused_steps_change_nothing(seen):
    assert len(re.findall(r"^## \d+ refused-(?!resv)", seen.transcript, re.MULTILINE)) == 5
    assert [data["requestor"] for data in seen.data("0", "alter.requested")] == ["alice", "bob", "alice"]
    [ended] = seen.data("0", "ended")
    assert (ended["name"], ended["resources"]["mem"], seen.jobs["0"]["name"]) == ("first", 100 << 20, "first")
    assert set(seen.jobs) == {subject for subject in LIFECYCLE if subject[0].isdigit()} - {"13[]"}
    unknown = [event["type"] for event in seen.events if event.get("subject", "").startswith("99999.")]
    assert unknown == ["pbs.job.alter.requested"]


def check_reservations(seen):
    first, again = seen.data("R14", "confirmed")
    assert (first["owner"], first["name"], first["state"]) == ("alice", "course", "RESV_STATE_CONFIRMED")
    assert (first["reconfirmed"], again["reconfirmed"]) == (False, True)
    assert again["changes"]["reserve_duration"].items() >= {("old", 30), ("new", 20)}
    [began] = seen.data("R14", "began")
    assert (began["name"], began["end"] - began["start"]) == ("renamed", 20)
    assert [data["occurrence"] for data in seen.data("S20", "began")] == [1, 2]


def test_awkward_text_forges_nothing(gather):
    seen = gather("awkward")
    refused = [event["data"]["reason"] for event in seen.events if event["type"] == "pbs.job.refused"]
    assert [
        re.match(r"Account_Name has a \w+ \w+|PBS cannot read Account_Name", text)[0] for text in refused
    ] == [
        "Account_Name has a double quote",
        "Account_Name has a line break",
        "PBS cannot read Account_Name",
    ]
    assert all(text in seen.transcript for text in refused)
    assert [(job["user"], job["account"], job["state"], job["runs"]) for job in seen.jobs.values()] == [
        ("alice", account, "finished", 1) for account in ("my proj; a=b", "physics", "physics", "physics")
    ]
    # Each used 2 cpus for about 2 seconds.
    assert all(2 <= job["cpu_seconds"] <= 20 for job in seen.jobs.values())
    assert {kind for events in seen.by_subject.values() for kind, _ in events} <= {
        "queued",
        "started",
        "ended",
        "alter.requested",
    }
    assert set(seen.by_subject) == set(seen.jobs)
