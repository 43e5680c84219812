"""From a fault to a test. With --pbs-host, the faults happen on the real server."""

import re
import shutil
import subprocess
import sys
import warnings

import pytest

from fakepbs import Cluster
from fakepbs.trial import HookFailed
from tests.support.fake import later, qmgr
from tests.support.logs import DATA

pytestmark = pytest.mark.allow_hook_failures
DEBUG_FILES = DATA / "debug_files"


def failure_of(source):
    """Run the one test in this text, without pytest. Gives the last line of the traceback, or None."""
    names = {}
    exec(source, names)
    [test] = [value for name, value in names.items() if name.startswith("test_")]
    with warnings.catch_warnings(action="error"), Cluster(**test.pytestmark[0].kwargs) as cluster:
        try:
            test(cluster)
        except HookFailed as failure:
            return failure.result.traceback.splitlines()[-1]
    return None


def test_the_test_fails_until_the_hook_is_mended(repository, site, monkeypatch):
    def run_tests():
        command = [sys.executable, "-m", "pytest", "-q", "--isolated-hooks"]
        return subprocess.run(command, capture_output=True, text=True).stdout

    body = "if e.job.Resource_List['walltime'] > pbs.duration(60): e.reject('long')"
    repository.hook("cap", body).apply()
    repository.refusal(["qsub", "-A", "x'\"\nimport os", "-v", "TOKEN=swordfish", "--", "/bin/true"])
    sequence = repository.status()["cap"]["places"][0]["sequence"]
    monkeypatch.chdir(repository.folder)
    source = repository.succeed("reproduce", sequence)
    assert ("swordfish" in source, "install_manifest(cluster, 'hooks.toml'" in source) == (False, True)
    repository.write("test_fault.py", source)
    assert "the hook ended in TypeError: '>' not supported between" in run_tests()
    repository.hook("cap", body.replace("if", "if e.job.Resource_List['walltime'] and"))
    assert "1 passed" in run_tests()


SEEN = {
    "queuejob": "e.job.queue, e.job.Mail_Points, e.job.Resource_List['lic'] + 1, e.job.Resource_List['mem']",
    "postqueuejob": "e.job.id, e.job.job_state, e.job.queue.resources_max['walltime']",
    "modifyjob": "e.job.Job_Name, repr(e.job.Resource_List['walltime']), e.job_o.Resource_List['ncpus']",
    "movejob": "e.job.queue, e.src_queue, pbs.server().job(e.job.id).queue, e.job.Hold_Types",
    "runjob": "e.job.exec_vnode, e.job.euser, e.job.Resource_List['lic']",
    "jobobit": "e.job.id, e.job.Exit_status, e.job.resources_used['ncpus']",
    "resvsub": "e.resv.reserve_start, e.resv.Resource_List['walltime']",
    "modifyresv": "e.resv.Reserve_Name, e.resv_o.reserve_state, e.resv_o.resv_nodes",
    "resv_confirm": "e.resv.resvid, e.resv.reserve_state, e.resv.queue",
    "resv_begin": "e.resv.Resource_List['select'], pbs.server().resv(e.resv.resvid).reserve_end",
    "resv_end": "e.resv.Reserve_Owner, e.resv.Reserve_Name",
    "modifyvnode": "e.vnode.name, e.vnode.state, e.vnode_o.state",
    "management": "e.management.cmd, e.management.objname, e.management.attribs[0].value",
    "periodic": "[(name, v.resources_available['ncpus']) for name, v in e.vnode_list.items()]",
}
OF_THE_SERVER = "s.name, s.default_queue, s.queue('long').resources_max['walltime'], s.vnode(s.name).pcpus"


def test_a_hook_sees_the_same_again_in_every_server_event(repository, site):
    cluster = site.cluster
    cluster.add_resource("lic", "long")
    qmgr(cluster, "create queue long queue_type=e,enabled=true,started=true,resources_max.walltime=9:00:00")
    for event, seen in SEEN.items():
        is_armed = "e.management.objname == 'long'" if event == "management" else "True"
        body = f"""
            from pbslife.hook import guard
            with guard():
                if {is_armed}:
                    s = pbs.server()
                    raise LookupError([str(one) for one in ({seen}, {OF_THE_SERVER})])
        """
        repository.hook(event, body, event, **({"freq": 5} if event == "periodic" else {}))
    repository.apply()
    job = site.run("qsub -h -m abe -l lic=2,walltime=60 -- /bin/sleep 1")
    reservation = site.run(f"pbs_rsub -R {later(cluster, 6)} -D 60")
    cluster.advance(2)
    for command in f"qalter -N b -l walltime= {job}", f"qmove long {job}", f"pbs_ralter -N c {reservation}":
        site.run(command)
    site.run(f"qrls {job}")
    qmgr(cluster, "set queue long priority=3")
    cluster.advance(8)
    site.run(f"pbs_rdel {reservation}")
    cluster.advance(1)
    failures = {event["data"]["hook"]: event for event in reversed(site.events("hook.failed"))}
    assert sorted(failures) == sorted(SEEN)
    for name, event in failures.items():
        script = repository.folder / f"{name}.py"
        script.write_text(script.read_text().replace("with guard():", "if True:"))
        source = repository.succeed("reproduce", event["sequence"])
        # A number is hidden if it happens to be in the tester's environment too.
        expected = re.escape(f"LookupError: {event['data']['message']}").replace(r"\[hidden\]", r"\d+")
        assert re.fullmatch(expected, failure_of(source)), name


@pytest.fixture(autouse=True)
def caught_on_purpose(hook_faults):
    yield
    hook_faults.clear()


def test_the_request_is_as_the_hook_found_it_and_its_variables_have_their_form(repository, site):
    body = """
        variables = e.job.Variable_List
        if int(variables['THREADS']) and not e.job.Resource_List['walltime']:
            e.job.Resource_List['walltime'] = pbs.duration(60)
            int(variables.pop('MODE'))
    """
    repository.hook("cap", body).apply()
    repository.refusal("qsub -v THREADS=48,MODE=quick -- /bin/true")
    [event] = site.events("hook.failed")
    expected = "ValueError: invalid literal for int() with base 10: 'hidden'"
    assert failure_of(repository.succeed("reproduce", event["sequence"])) == expected


def test_the_servers_other_jobs_are_there(repository, site):
    site.run("qsub -h -A physics -- /bin/true", user="bob")
    repository.hook("cap", "{}[[str(job.Account_Name) for job in pbs.server().jobs()][0]]").apply()
    repository.refusal()
    [event] = site.events("hook.failed")
    assert failure_of(repository.succeed("reproduce", event["sequence"])) == "KeyError: 'physics'"


@pytest.mark.parametrize(
    ("file", "seen", "expected"),
    [
        ("queuejob", "e.job.Mail_Points, e.job.Resource_List['lic'] + 1", ["abe", "3"]),
        ("modifyjob", "e.job.id, e.job.Job_Name, e.job_o.Job_Name", ["0.mars", "renamed", "STDIN"]),
        ("runjob", "e.job.id, e.job.queue.name, e.job.euser", ["0.mars", "workq", "alice"]),
        ("modifyresv", "e.resv.Reserve_Name, e.resv_o.resvid", ["renamed", "R1.mars"]),
        ("periodic", "sorted(e.vnode_list), list(e.resv_list)", ["['mars', 'n1']", "['R1.mars']"]),
        (
            "execjob_begin",
            "pbs.get_local_nodename(), e.job.in_ms_mom(), sorted(e.vnode_list)",
            ["n1", "False", "['mars', 'n1']"],
        ),
        ("execjob_launch", "e.env['PBS_JOBID'], len(e.argv), e.env['TOKEN']", ["0.mars", "2", "hidden"]),
        ("execjob_epilogue", "e.job.in_ms_mom(), pbs.server().queue('workq').total_jobs", ["True", "1"]),
        (
            "exechost_periodic",
            "list(e.job_list), e.job_list['0.mars'].Resource_List['lic']",
            ["['0.mars']", "2"],
        ),
    ],
)
def test_a_file_that_real_pbs_wrote_with_debug(repository, monkeypatch, file, seen, expected):
    repository.hook("probe", f"raise LookupError([str(one) for one in ({seen})])", file)
    monkeypatch.chdir(repository.folder)
    for options in (), ("--script", "probe.py"):
        source = repository.succeed("reproduce", DEBUG_FILES / f"hook_{file}_probe.in", *options)
        assert failure_of(source) == f"LookupError: {expected}"
        assert "swordfish" not in source and "cookie" not in source


def test_a_debug_file_does_not_tell_whether_the_default_queue_was_named(repository):
    repository.hook("probe", "e.job.queue.name")
    source = repository.succeed(
        "reproduce", DEBUG_FILES / "hook_queuejob_probe.in", "--manifest", repository.manifest
    )
    assert failure_of(source).startswith("AttributeError: 'str' object has no attribute 'name'")


def test_what_cannot_be_reproduced_is_explained(repository, site, tmp_path):
    site.run("qsub -h -- /bin/true")
    site.drain()
    alone = shutil.copy(DEBUG_FILES / "hook_runjob_probe.in", tmp_path)
    for source, told in {
        "1": "event 1 is pbs.job.submit.requested, and no fault of a hook",
        "9" * 50: "there is no event",
        "none.in": "No such file",
        __file__: "is no input file that PBS has written",
        alone: "keep the two files together",
        DEBUG_FILES / "hook_queuejob_probe.in": "no manifest here has the hook probe",
    }.items():
        reply = repository.type("reproduce", source)
        assert (reply.returncode, reply.stdout, told in reply.stderr) == (1, "", True), reply.stderr


@pytest.mark.fake_only
@pytest.mark.parametrize("release", ["master", "23.06"])
def test_a_fault_that_a_real_server_spooled(repository, site, release):
    body = (
        "if e.type == pbs.MODIFYJOB: e.reject('no')\n{}[str(e.job.Account_Name)] if e.job.Account_Name else 0"
    )
    repository.hook("cap", body, "queuejob modifyjob")
    shutil.copy(DATA / "watched" / f"{release}.jsonl", site.server.spool / "current.jsonl")
    rejected, failed = site.events("hook")
    assert (rejected["data"]["reason"], failed["data"]["place"]) == ("no", "cap.py:4")
    source = repository.succeed("reproduce", failed["sequence"], "--manifest", repository.manifest)
    assert failure_of(source) == "KeyError: 'chem'"
