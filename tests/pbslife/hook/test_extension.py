"""The API for a site's own hooks."""

import json

import pytest

from pbslife.events.model import Problem
from pbslife.sources.spool import SpoolReader, losses

PREAMBLE = """import sys, pbs
sys.path.insert(0, pbs.pbs_conf["PBS_HOME"] + "/server_priv/pbslife/lib")
from pbslife.hook import effective_resources, emit, guard
"""
QSUB = "qsub -h -- /bin/true"
TELL_NEED = """need = effective_resources()
pbs.event().reject(str([need.cpus, need.memory_bytes, need.walltime_seconds or 0]))
"""


@pytest.fixture
def install(site, tmp_path):
    def install_source(source, event="queuejob", **options):
        path = tmp_path / "own.py"
        path.write_text(PREAMBLE + source)
        site.cluster.install_hook(path, event=event, **options)

    return install_source


def test_an_emitted_event_reaches_the_store_with_its_subject(site, install):
    job = site.run(QSUB)
    install('emit("site.seen", {"n": [1, 2.5, None], "text": "å\\n"})'.replace("å", "\\xe5"), "modifyjob")
    site.run(f"qalter -N x {job}")
    [event] = site.events("site.seen")
    assert event["subject"] == job
    assert event["data"].items() >= {("text", "å\n"), ("requestor", "alice")}
    assert event["data"]["n"] == [1, 2.5, None]


@pytest.mark.fake_only
def test_a_periodic_hook_can_emit(site, install):
    install('emit("site.tick")', "periodic", freq=60)
    site.cluster.advance(130)
    assert site.types() == ["site.tick"] * 2


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ('"pbs.job.ended"', "is no site event type"),
        ('"site."', "is no site event type"),
        ('"site.a b"', "is no site event type"),
        ('"site.x", subject="a\\nb"', "printable characters"),
        ('"site.x", subject=7', "TypeError: an event's type and subject are text"),
        ("None", "TypeError: an event's type and subject are text"),
        ('"site.x", {"job": pbs.event().job}', "an event cannot hold a _job"),
        ('"site.x", {"n": float("nan")}', "ValueError"),
        ('"site.x", {"n": "x" * 70000}', "the limit is 65536"),
    ],
)
@pytest.mark.allow_hook_failures
def test_a_wrong_call_of_emit_raises_and_spools_nothing(site, install, hook_faults, arguments, complaint):
    install(f"with guard():\n    emit({arguments})")
    before = len(site.server_log())
    site.run(QSUB)
    assert complaint in site.server_log()[before:]
    assert site.types() == ["pbs.job.submit.requested", "pbs.job.queued", "pbs.job.held"]
    assert losses(site.server.folder)[0] == 0
    hook_faults.clear()


@pytest.mark.allow_hook_failures
def test_guard_logs_the_traceback_and_accepts(site, install, hook_faults):
    install("def policy():\n    return 1 / 0\nwith guard():\n    policy()")
    before = len(site.server_log())
    site.run(QSUB)
    log = site.server_log()[before:]
    assert "pbslife: the site's hook own failed: ZeroDivisionError" in log
    assert "line 5, in policy" in log
    hook_faults.clear()


@pytest.mark.allow_hook_failures
def test_guard_can_refuse_on_the_alarm(site, install, hook_faults):
    install('import time\nwith guard(refuse="try later"):\n    time.sleep(5)', alarm=1)
    assert site.cluster.run(QSUB, user="alice").stderr == "qsub: try later\n"
    hook_faults.clear()


def test_guard_lets_a_verdict_through(site, install):
    install('with guard():\n    pbs.event().reject("no")')
    assert site.cluster.run(QSUB, user="alice").stderr == "qsub: no\n"
    assert not any(isinstance(item, Problem) for item, _ in SpoolReader(site.server.spool, "m", None).read(9))


@pytest.mark.parametrize(
    "command",
    [
        "qsub -h",
        "qsub -h -l ncpus=3,mem=2gb,walltime=90",
        "qsub -h -l select=2:ncpus=4+3:mem=1gb",
        "qsub -h -l nodes=2:ppn=3",
        "qsub -h -q wide -l select=3",
        "qsub -h -q router -l select=1:ncpus=1",
        "qsub -h -q router -l select=1:ncpus=6",
        "qalter -l select=3:ncpus=2",
        "qalter -l walltime=",
        "qalter -N other",
        "qalter -l ncpus=5",
    ],
)
def test_effective_resources_are_what_pbs_goes_on_to_give(site, install, command):
    for directive in (
        "set server resources_default.walltime=2:00:00",
        "create queue wide queue_type=execution,enabled=true,default_chunk.ncpus=4,default_chunk.mem=3gb",
        "set queue wide resources_default.walltime=30:00,resources_min.ncpus=4",
        "create queue router queue_type=route,route_held_jobs=true,route_destinations='wide,workq'",
        "set queue router enabled=true,started=true",
    ):
        site.run(f'qmgr -c "{directive}"', user="root")
    job = site.run("qsub -h -l ncpus=2,mem=1gb,walltime=10:00 -- /bin/true")
    command += " -- /bin/true" if command.startswith("qsub") else f" {job}"
    install(TELL_NEED, "queuejob,modifyjob")
    told = json.loads(
        site.cluster.run(command, user="alice").stderr.partition(": ")[2].partition("]")[0] + "]"
    )

    site.run('qmgr -c "delete hook own"', user="root")
    job = site.run(command) or job
    site.run(f"qalter -N done {job}")
    given = site.events("alter.requested", subject=job)[-1]["data"]["resources"]
    assert told == [given["ncpus"], given.get("mem", 0), given["walltime"]]


@pytest.mark.parametrize("options", ["", "-l walltime=10:00", "-l ncpus=2", "-l select=2"])
def test_effective_resources_of_a_move_have_the_new_queues_defaults(site, install, options):
    for directive in (
        "create queue small queue_type=execution,enabled=true,resources_default.walltime=30:00",
        "create queue wide queue_type=execution,enabled=true,default_chunk.ncpus=4,default_chunk.mem=3gb",
        "set queue wide resources_default.walltime=9:00:00",
    ):
        site.run(f'qmgr -c "{directive}"', user="root")
    job = site.run(f"qsub -h -q small {options} -- /bin/true")
    install(TELL_NEED, "movejob")
    reply = site.cluster.run(f"qmove wide {job}", user="alice")
    told = json.loads(reply.stderr.partition(": ")[2].partition("]")[0] + "]")

    site.run('qmgr -c "delete hook own"', user="root")
    site.run(f"qmove wide {job}")
    site.run(f"qalter -N done {job}")
    given = site.events("alter.requested", subject=job)[-1]["data"]["resources"]
    assert told == [given["ncpus"], given.get("mem", 0), given["walltime"]]
