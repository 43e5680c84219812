"""`fakepbs try`."""

import json

import pytest
from typer.testing import CliRunner

from fakepbs.cli import app
from tests.support.hook_files import write_hook

QSUB = ["--", "qsub", "-l", "walltime=10:00", "--", "/bin/true"]


@pytest.fixture
def try_hook(tmp_path):
    return lambda body, *words: CliRunner().invoke(app, ["try", str(write_hook(tmp_path, body)), *words])


def test_accepted(try_hook):
    body = "e.job.project = 'p'\ne.job.Resource_List['walltime'] = None\npbs.logmsg(pbs.LOG_DEBUG, 'hello')"
    result = try_hook(body, "--event", "queuejob", *QSUB)
    assert result.exit_code == 0
    assert result.stdout.splitlines() == [
        "accepted",
        "changes:",
        "  project = p",
        "  Resource_List.walltime unset",
        "log:",
        "  hello",
        "reply (exit 0):",
        "  0.mars",
    ]


def test_rejected_without_control_characters(try_hook):
    result = try_hook("e.reject('no\\x1b[2J')", *QSUB)
    assert (result.exit_code, result.stdout.splitlines()[0]) == (1, r"rejected: no\x1b[2J")


def test_failure_shows_the_traceback(try_hook):
    result = try_hook("pbs.accept()", *QSUB)
    assert result.exit_code == 3
    assert 'site.py", line 3' in result.stdout and "has no attribute 'accept'" in result.stdout
    assert "fakepbs/api" not in result.stdout


def test_set_up_and_json(try_hook):
    body = "print('noise')\ne.reject('%s %s' % (e.requestor, e.job_o.Resource_List['licences']))"
    set_up = [
        "--qmgr",
        "create resource licences type=long",
        "--before",
        "qsub -h -l licences=2 -- /bin/true",
    ]
    result = try_hook(body, *set_up, "--user", "bob", "--format", "json", "--", "qalter", "-N", "x", "0")
    report = json.loads(result.stdout)
    assert (report["accepted"], report["message"], report["reply"]["returncode"]) == (False, "bob 2", 32)


def test_job_script_and_a_later_event(try_hook, tmp_path):
    (tmp_path / "job.sh").write_text("#PBS -N late\nsleep 90\n")
    body = "pbs.logmsg(pbs.LOG_DEBUG, '%s %d' % (e.job.Job_Name, e.job.resources_used['walltime']))"
    assert (
        "  late 90\n" in try_hook(body, "--event", "jobobit", "--", "qsub", str(tmp_path / "job.sh")).stdout
    )


@pytest.mark.parametrize(
    ("body", "words", "complaint"),
    [
        ("print 'old'", QSUB, "site.py, line 3"),
        ("pass", ["--event", "provision", *QSUB], "'provision' is no event"),
        ("pass", [], "name one of queuejob"),
        ("pass", ["--", "qsub", "-l", "walltime=soon", "--", "/bin/true"], "led to no queuejob event: qsub:"),
        ("pass", ["--qmgr", "set queue nowhere enabled=true", *QSUB], "Unknown queue"),
        ("pass", ["--user", "carol", *QSUB], "no user 'carol'"),
        ("pbs.Power()", QSUB, "does not model pbs.Power"),
    ],
)
def test_what_cannot_be_tried_says_why(try_hook, body, words, complaint):
    result = try_hook(body, *words)
    assert (result.exit_code, result.stdout) == (2, "")
    assert complaint in result.stderr


def test_qsub_reads_its_script_from_standard_input(tmp_path):
    hook = write_hook(tmp_path, "e.reject(str(e.job.Resource_List['walltime']))")
    result = CliRunner().invoke(
        app, ["try", str(hook), "--", "/opt/pbs/bin/qsub"], input="#PBS -l walltime=25\ntrue\n"
    )
    assert result.stdout.splitlines()[0] == "rejected: 25"


def test_each_command_before_has_a_user_that_may_run_it(try_hook):
    before = ["--before", "qmgr -c 'create queue q'", "--before", "qsub -h -- /bin/true"]
    result = try_hook(
        "e.reject(e.requestor + ' ' + e.job_o.euser)",
        "--user",
        "root",
        *before,
        "--",
        "qalter",
        "-N",
        "x",
        "0",
    )
    assert result.stdout.splitlines()[0] == "rejected: root alice"


@pytest.mark.parametrize(
    ("body", "event", "shown"),
    [
        ("import logging\ntry: pbs.evnt()\nexcept Exception: logging.exception('x')", "queuejob", "'evnt'"),
        ("import threading\nthreading.Thread(target=lambda: 1 / 0).start()", "execjob_begin", "ZeroDivision"),
        ("e.reject('disk full\\n')", "execjob_prologue", "A newline"),
    ],
)
@pytest.mark.allow_hook_failures
def test_a_fault_that_pbs_does_not_see_is_a_failure(try_hook, body, event, shown):
    result = try_hook(body, "--event", event, *QSUB)
    assert (result.exit_code, result.stdout.splitlines()[0]) == (3, "accepted")
    assert shown in result.stdout


def test_a_node_is_furnished_from_a_file(try_hook, tmp_path):
    body, event = "e.reject(open('/etc/site/gpus').read())", ["--event", "exechost_periodic"]
    bare = try_hook(body, *event)
    assert bare.exit_code == 2 and "--furnish" in bare.stderr

    (file := tmp_path / "node.py").write_text("node.file('/etc/site/gpus', cluster.name)")
    assert try_hook(body, *event, "--furnish", str(file)).stdout.startswith("rejected: mars\n")

    file.write_text("\nnode.file('etc')")
    wrong = try_hook(body, *event, "--furnish", str(file))
    assert wrong.exit_code == 2 and "node.py, line 2: ValueError: a path on a node" in wrong.stderr
