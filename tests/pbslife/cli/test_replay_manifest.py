"""Replay of the requests that hooks recorded. With --pbs-host, a real server records them."""

import json
import shutil

import pytest

from tests.support.fake import later, qmgr
from tests.support.site_hooks import repository  # noqa: F401

EVENTS = "queuejob modifyjob movejob resvsub modifyresv"


@pytest.fixture
def replay(site):
    def run(columns, *arguments):
        site.drain()
        reply = site.command("pbslife", "replay", *arguments, "--format", "json")
        assert reply.returncode == 0, reply.stderr
        return [tuple(row[name] for name in columns.split()) for row in json.loads(reply.stdout)]

    return run


def test_a_hook_gets_each_request_as_it_was_made(site, repository, replay):  # noqa: F811
    qmgr(site.cluster, "create queue long queue_type=execution,enabled=true,resources_max.walltime=9:00:00")
    repository.hook("move", "e.reject('stay')", "movejob").apply()
    job = site.run("qsub -h -m abe -l ncpus=2 -- /bin/true")
    site.run("qsub -q long -W umask=77 -- /bin/true", user="bob")
    site.run(f"qalter -N other {job}")
    repository.refusal(f"qmove long {job}")
    reservation = site.run(f"pbs_rsub -R {later(site.cluster, 3600)} -D 600")
    site.cluster.advance(2)
    site.run(f"pbs_ralter -D 900 {reservation}")
    body = """
        if e.type == pbs.QUEUEJOB:
            seen = e.job.queue, e.job.Mail_Points, e.job.Hold_Types, e.job.Resource_List['select']
        elif e.type == pbs.MODIFYJOB:
            seen = e.job.Job_Name, e.job_o.Job_Name, pbs.server().job(e.job.id).Resource_List['ncpus']
        elif e.type == pbs.MOVEJOB:
            seen = e.src_queue, pbs.server().queue(str(e.job.queue)).resources_max['walltime']
        elif e.type == pbs.RESVSUB:
            seen = [int(e.resv.Resource_List['walltime'])]
        else:
            seen = int(e.resv.reserve_duration), int(e.resv_o.reserve_duration)
        e.reject(' '.join(map(str, seen)))
    """
    repository.drop("move")
    repository.hook("probe", body, EVENTS)
    assert replay("command user id detail", repository.manifest) == [
        ("qsub", "alice", None, " abe u None"),
        ("qsub", "bob", None, "long a n None"),
        ("qalter", "alice", job, "other STDIN 2"),
        ("qmove", "alice", job, "workq 09:00:00"),
        ("pbs_rsub", "alice", None, "600"),
        ("pbs_ralter", "alice", reservation, "900 600"),
    ]
    assert replay("command", repository.manifest, "--user", "bob") == [("qsub",)]


def test_two_manifests_list_only_what_differs(site, repository, replay, tmp_path):  # noqa: F811
    body = """
        walltime = e.job.Resource_List['walltime']
        if walltime is None:
            e.job.Resource_List['walltime'] = pbs.duration({default} * 3600)
        elif walltime > {most} * 3600:
            e.reject('At most {most} hours')
    """
    qmgr(site.cluster, "set queue workq resources_max.walltime=50:00:00")
    repository.hook("cap", body.format(default=1, most=8)).apply()
    for hours in "", "-l walltime=2:00:00", "-l walltime=10:00:00", "-l walltime=20:00:00":
        repository.refusal(f"qsub -h {hours} -- /bin/true")
    old = shutil.copytree(repository.folder, tmp_path / "old") / "hooks.toml"
    assert replay("verdict", old, repository.manifest) == []
    repository.hook("cap", body.format(default=2, most=12))
    assert replay("old_verdict old_detail verdict detail", old, repository.manifest) == [
        ("changed", "walltime unset -> 01:00:00", "changed", "walltime unset -> 02:00:00"),
        ("refused", "At most 8 hours", "accepted", None),
    ]
    summary = site.command("pbslife", "replay", old, repository.manifest).stderr
    assert "1  refused, then accepted: 25.0% of them" in summary
    repository.hook("cap", body.format(default=60, most=8))
    assert replay("verdict hook detail", old, repository.manifest) == [
        ("refused", None, "Job violates queue and/or server resource limits")
    ]


@pytest.mark.fake_only
def test_a_hook_finds_the_load_and_the_time_before_the_hooks_is_rebuilt(site, repository, replay):  # noqa: F811
    site.drain()
    site.command("pbslife", "deploy", "--uninstall")
    first = site.run("qsub -- /bin/sleep 100")
    site.cluster.advance(10)
    site.deploy()
    for _ in range(2):
        site.run("qsub -h -- /bin/true")
        site.cluster.advance(200)
    repository.hook(
        "count", "e.job.Account_Name = ''.join(str(j.job_state) for j in pbs.server().jobs()) or 'none'"
    )
    assert replay("id changes", repository.manifest) == [
        (first, {"Account_Name": "none"}),
        (None, {"Account_Name": "4"}),
        (None, {"Account_Name": "1"}),
    ]


@pytest.mark.allow_hook_failures
def test_a_saved_configuration_serves_off_the_server(site, repository, replay, tmp_path, hook_faults):  # noqa: F811
    qmgr(site.cluster, "set server comment=saved")
    (tmp_path / "site").mkdir()
    for name, command in {
        "server": "qmgr -c 'p s'",
        "hooks": "qmgr -c 'p h'",
        "nodes": "pbsnodes -av",
    }.items():
        (tmp_path / "site" / name).write_text(site.cluster.run(command).stdout)
    qmgr(site.cluster, "unset server comment")
    site.run("qsub -h -- /bin/true")
    repository.hook(
        "probe", "from pbslife.hook import guard\nwith guard():\n    e.reject(pbs.server().comment + '!')"
    )
    assert replay("detail", repository.manifest, "--site", tmp_path / "site") == [("saved!",)]
    assert replay("verdict hook", repository.manifest) == [("hook failed", "probe")]
    hook_faults.clear()
    reply = site.command("pbslife", "replay", repository.manifest, repository.folder / "probe.py")
    assert "one manifest, two to compare, or only scripts" in reply.stderr
