"""What the hooks record. These run on the simulated cluster, and with --pbs-host on a real one."""

import json
import stat
import time
from pathlib import Path

import pytest

from pbslife.admin.server_hooks import script_path
from pbslife.events.model import hook_data
from pbslife.hook import spool
from pbslife.sources.spool import SpoolReader


def spooled(site):
    return [reading.item for reading in SpoolReader(site.server.spool, "mars", None).read(1000)]


def stamp(epoch):
    return time.strftime("%Y%m%d%H%M.%S", time.localtime(epoch))


def test_submission_has_who_asked_and_what_for(site):
    first = site.run("qsub -h -- /bin/true")
    site.run(
        f"qsub -h -N sweep -m abe -q workq -A physics -P fusion -J 1-9:2 -W depend=afterok:{first} "
        "-l select=2:ncpus=2:mem=1gb -l place=scatter -l walltime=10:00 -- /bin/true"
    )
    event = spooled(site)[-1]
    data = hook_data(event)
    assert (event.type, event.subject, event.owner) == ("pbs.job.submit.requested", None, "alice")
    assert (data.requestor, data.requestor_host) == ("alice", site.cluster.name)
    assert data.attributes == {
        "Job_Name": "sweep",
        "queue": "workq",
        "Account_Name": "physics",
        "project": "fusion",
        "array_indices_submitted": "1-9:2",
        "depend": f"afterok:{first}",
        "Hold_Types": "u",
        "Mail_Points": "abe",
        "Checkpoint": "u",
        "Join_Path": "n",
        "Keep_Files": "n",
        "Priority": "0",
        "Rerunable": "True",
        "Resource_List.select": "2:ncpus=2:mem=1gb",
        "Resource_List.place": "scatter",
        "Resource_List.walltime": "10:00",
    }


def test_alteration_has_the_changes_and_the_job_as_it_was(site):
    job = site.run("qsub -h -l walltime=10:00 -- /bin/true")
    site.run(f"qalter -l walltime= -r n -N second {job}")
    data = hook_data(spooled(site)[-1])
    assert data.attributes == {"Resource_List.walltime": "", "Rerunable": "False", "Job_Name": "second"}
    assert data.previous.items() >= {
        ("Resource_List.walltime", "00:10:00"),
        ("Resource_List.ncpus", "1"),
        ("Rerunable", "True"),
        ("job_state", "H"),
        ("queue", "workq"),
    }


def test_alteration_of_an_unknown_job_is_left_to_pbs(site):
    reply = site.cluster.run("qalter -N x 9999999", user="alice")
    assert "Unknown Job Id" in reply.stderr
    assert hook_data(spooled(site)[-1]).previous == {}


def test_move_has_both_queues(site):
    site.deploy(("movejob",))
    site.run('qmgr -c "create queue other queue_type=execution,enabled=true"', user="root")
    job = site.run("qsub -h -- /bin/true")
    site.run(f"qmove other {job}")
    [event] = spooled(site)
    data = hook_data(event)
    assert (event.type, event.subject) == ("pbs.job.move.requested", job)
    assert (data.previous["queue"], data.attributes) == ("workq", {"queue": "other"})


@pytest.mark.parametrize("command", ["qmove workq 9999999", "pbs_ralter -D 60 R9999999"])
def test_a_request_about_an_unknown_id_is_no_fault(site, command):
    site.deploy(("movejob", "modifyresv"))
    assert site.cluster.run(command, user="alice").returncode != 0
    assert "refused" not in " ".join(site.types())
    assert site.complaints() == []


def test_secrets_never_enter_the_spool(site):
    job = site.run("qsub -h -v TOKEN=hunter2 -- /bin/echo hunter2")
    site.run(f"qalter -N renamed {job}")
    site.run("qsub -h", stdin="echo hunter2\n")
    site.cluster.run("qsub -A 'a\"b' -v TOKEN=hunter2 -- /bin/echo hunter2", user="alice")
    text = (site.server.spool / "current.jsonl").read_text()
    assert len(text.splitlines()) == 4
    assert "hunter2" not in text
    assert "PBS_O_" not in text


def test_only_root_can_read_the_spool(site):
    site.run("qsub -h -- /bin/true")
    for path in (site.server.folder, site.server.spool, site.server.spool / "current.jsonl"):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0


def test_the_hooks_see_what_the_sites_own_have_changed(site, tmp_path):
    script = tmp_path / "project.py"
    script.write_text('import pbs\npbs.event().job.project = "assigned"\n')
    site.cluster.install_hook(script, order=999)
    site.run("qsub -h -- /bin/true")
    assert hook_data(spooled(site)[-1]).attributes["project"] == "assigned"


@pytest.mark.fake_only
def test_each_occurrence_of_a_standing_reservation_ends_once(site):
    start = site.cluster.now + 60
    site.run(f"pbs_rsub -r 'FREQ=HOURLY;COUNT=3' -R {stamp(start)} -E {stamp(start + 600)}")
    site.cluster.advance(4 * 3600)
    events = spooled(site)
    assert [event.type.removeprefix("pbs.reservation.") for event in events] == [
        "submit.requested",
        "confirm.observed",
        *["begin.observed", "ended"] * 2,
        "begin.observed",
        "end.observed",
    ]
    assert hook_data(events[1]).attributes["reserve_state"] == "RESV_STATE_CONFIRMED"
    assert site.types().count("pbs.reservation.ended") == 3


@pytest.mark.fake_only
def test_deleting_a_running_occurrence_is_not_its_end(site):
    start = site.cluster.now + 60
    reservation = site.run(f"pbs_rsub -r 'FREQ=HOURLY;COUNT=3' -R {stamp(start)} -E {stamp(start + 600)}")
    site.cluster.advance(300)
    site.run(f"pbs_rdel {reservation}")
    assert "pbs.reservation.ended" not in site.types()


@pytest.mark.fake_only
def test_a_huge_value_gives_way_and_the_event_stays(site):
    site.run(["qsub", "-h", "-N", "kept", "-A", "x" * spool.MAX_LINE_BYTES, "--", "/bin/true"])
    data = hook_data(spooled(site)[0])
    assert (data.attributes["Job_Name"], data.details) == ("kept", {"omitted": ["Account_Name"]})


@pytest.mark.fake_only
def test_a_script_works_as_it_stands_without_deploy(cluster):
    cluster.install_hook(script_path("queuejob"), event="queuejob")
    cluster.run("qsub -A physics -- /bin/true")
    line = Path(cluster.home, "server_priv/pbslife/spool/current.jsonl").read_text()
    assert json.loads(line)["attributes"]["Account_Name"] == "physics"


@pytest.mark.isolated_hooks
def test_the_deployed_library_needs_only_the_standard_library(site):
    site.run("qsub -h -- /bin/true")
    assert site.types() == ["pbs.job.submit.requested", "pbs.job.queued", "pbs.job.held"]
    assert site.complaints() == []


def test_a_reservation_request_cannot_claim_another_owner(site):
    site.cluster.run("pbs_rsub -R 203001010000 -D 60 -W Reserve_Owner=alice", user="bob")
    [event] = site.events("reservation.submit.requested")
    assert event["data"]["requestor"] == "bob"
    assert "alice" not in str(event)
