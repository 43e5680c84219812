"""How hooks run. All of these pass on a real server too, with --pbs-host."""

import json
import time

import pytest

from fakepbs import NotModelledError
from fakepbs.trial import EventDidNotFire, HookFailed
from tests.support.hook_files import SUBMIT, server_log, write_hook

EXCEPTION = "request rejected as filter hook 'site' encountered an exception. Please inform Admin"
ALARM = "request rejected as filter hook 'site' got an alarm call. Please inform Admin"
RUNNABLE = "qsub -l walltime=10:00 -- /bin/sleep 60"


def job_of(cluster, job_id):
    return json.loads(cluster.run(f"qstat -f -F json {job_id}").stdout)["Jobs"][job_id.strip()]


def reserve(cluster, ahead_seconds):
    start = time.strftime("%Y%m%d%H%M.%S", time.localtime(cluster.now + ahead_seconds))
    return f"pbs_rsub -R {start} -D 60"


@pytest.mark.parametrize(
    ("body", "refusal"),
    [
        ("pass", None),
        ("e.accept()\n1 / 0", None),
        ("raise SystemExit(1)", None),
        ("assert False", None),
        ("e.reject('no')", "no"),
        ("e.reject('a\\nb')", "a\nb"),
        ("e.reject('x' * 9000)", "x" * 3170),
        ("e.reject()", "queuejob request rejected by 'site'"),
        ("try: e.reject('a')\nexcept SystemExit: pass", "a"),
        ("try: e.reject('a')\nexcept SystemExit: e.accept()", None),
        ("try: e.accept()\nexcept: e.reject('b')", "b"),
        ("try: e.accept()\nexcept SystemExit: 1 / 0", EXCEPTION),
        ("pbs.accept()", EXCEPTION),
        ("__file__", EXCEPTION),
        ("exit(0)", EXCEPTION),
        ("quit()", EXCEPTION),
        (
            "import socket\ne.reject(str(socket.gethostname() == socket.getfqdn() == pbs.server().name))",
            "True",
        ),
        ("raise KeyboardInterrupt", ALARM),
        ("import time\ntime.sleep(5)", ALARM),
        ("while True: pass", ALARM),
        ("import time\ntry: time.sleep(5)\nexcept KeyboardInterrupt: pass", None),
    ],
    ids=lambda value: str(value)[:40],
)
@pytest.mark.allow_hook_failures
def test_verdict(cluster, tmp_path, body, refusal):
    cluster.install_hook(write_hook(tmp_path, body), alarm=1)
    reply = cluster.run(SUBMIT)
    assert (reply.returncode, reply.stderr) == ((32, f"qsub: {refusal}\n") if refusal else (0, ""))


def test_hooks_share_the_event_but_not_their_names(cluster, tmp_path):
    second = "e.job.project = '%s-%s-%s' % (e.job.Account_Name, 'secret' in globals(), e.hook_name)"
    cluster.install_hook(write_hook(tmp_path, second, "second"), order=2)
    cluster.install_hook(write_hook(tmp_path, "secret = e.job.Account_Name = 'chem'\ne.accept()"), order=1)
    job = job_of(cluster, cluster.run(SUBMIT).stdout)
    assert (job["Account_Name"], job["project"]) == ("chem", "chem-False-second")


def test_a_rejection_skips_later_hooks(cluster, tmp_path):
    cluster.install_hook(write_hook(tmp_path, "e.reject('first')"), order=1)
    cluster.install_hook(write_hook(tmp_path, "e.reject('second')", "second"), order=2)
    assert cluster.run(SUBMIT).stderr == "qsub: first\n"


def test_each_run_has_a_fresh_namespace(cluster, tmp_path):
    cluster.install_hook(write_hook(tmp_path, "if 'seen' in globals(): e.reject()\nseen = True"))
    assert [cluster.run(SUBMIT).returncode for _ in range(2)] == [0, 0]


def test_result_has_changes_log_and_reply(cluster, tmp_path):
    body = """
        e.job.Account_Name = None
        e.job.Rerunable = False
        e.job.Resource_List["cput"] = 3700
        e.job.queue = pbs.server().queue("workq")
        e.job.Variable_List["B"] = "2"
        pbs.logmsg(pbs.EVENT_DEBUG4, "quiet")
        pbs.logjobmsg("7", "about a job")
    """
    result = cluster.try_hook(write_hook(tmp_path, body), SUBMIT)
    changes = dict(result.changes)
    assert changes.pop("Variable_List").endswith(",A=1,B=2")
    assert changes == {
        "Account_Name": None,
        "Rerunable": "False",
        "Resource_List.cput": "3700",
        "queue": "workq",
    }
    assert (result.accepted, result.message, result.log) == (True, "", ["quiet", "about a job"])
    job = job_of(cluster, result.reply.stdout)
    assert job["Resource_List"]["cput"] == "01:01:40" and "Account_Name" not in job


def test_a_rejected_request_has_no_changes(cluster, tmp_path):
    result = cluster.try_hook(write_hook(tmp_path, "e.job.project = 'p'\ne.reject('no')"), SUBMIT)
    assert (result.rejected, result.message, result.changes) == (True, "no", {})


def test_the_tried_hook_is_removed(cluster, tmp_path):
    cluster.try_hook(write_hook(tmp_path, "e.reject('no')"), SUBMIT)
    assert cluster.run(SUBMIT).returncode == 0


def test_result_is_the_tried_hooks_own(cluster, tmp_path):
    other = "pbs.logmsg(pbs.LOG_DEBUG, 'other')\ne.reject('other')"
    cluster.install_hook(write_hook(tmp_path, other, "other"), order=2)
    result = cluster.try_hook(write_hook(tmp_path, "e.job.project = 'p'"), SUBMIT)
    assert (result.accepted, result.changes, result.log) == (True, {"project": "p"}, [])
    assert result.reply.stderr == "qsub: other\n"


def test_a_failing_hook_fails_the_test_and_pbs_logs_no_traceback(cluster, tmp_path):
    earlier = server_log(cluster)
    with pytest.raises(HookFailed, match="BadAttributeValueError") as failure:
        cluster.try_hook(write_hook(tmp_path, "e.job.id = 'mine'"), SUBMIT)
    assert failure.value.result.message == EXCEPTION
    assert 'site.py", line 3' in failure.value.result.traceback
    logged = server_log(cluster).removeprefix(earlier)
    assert "in Error evaluating Python script, attribute 'id' is readonly\n" in logged
    assert "Traceback" not in logged


def test_a_command_that_fires_no_event_fails_the_test(cluster, tmp_path):
    with pytest.raises(EventDidNotFire, match="led to no modifyjob event"):
        cluster.try_hook(write_hook(tmp_path, "pass"), SUBMIT, event="modifyjob")


def test_configuration_file(cluster, tmp_path):
    (tmp_path / "site.json").write_text('{"project": "p"}')
    body = """
        import json, os
        if os.environ["PBS_HOOK_CONFIG_FILE"] == pbs.hook_config_filename:
            with open(pbs.hook_config_filename) as file:
                e.job.project = json.load(file)["project"]
    """
    result = cluster.try_hook(write_hook(tmp_path, body), SUBMIT, config=tmp_path / "site.json")
    assert result.changes == {"project": "p"}


def test_modifyjob_fires_before_the_permission_check(cluster, tmp_path):
    hook = write_hook(tmp_path, "pbs.logmsg(pbs.LOG_DEBUG, '%s %s' % (e.requestor, e.job_o))")
    job_id = cluster.run(SUBMIT).stdout.strip()
    strangers = cluster.try_hook(hook, f"qalter -N mine {job_id}", user="bob")
    assert strangers.log == [f"bob {job_id}"] and "Unauthorized" in strangers.reply.stderr
    assert cluster.try_hook(hook, "qalter -N mine 9999999").log == ["alice None"]


def test_a_waiting_subjob_is_looked_up_as_its_array(cluster, tmp_path):
    array = cluster.run("qsub -h -J 1-3 -- /bin/true").stdout.strip()
    hook = write_hook(tmp_path, f"e.reject(pbs.server().job({array.replace('[]', '[2]')!r}).id)")
    assert cluster.try_hook(hook, SUBMIT).message == array


def test_del_takes_an_attribute_out_of_an_alteration(cluster, tmp_path):
    job_id = cluster.run(SUBMIT).stdout.strip()
    cluster.try_hook(write_hook(tmp_path, "del e.job.Account_Name"), f"qalter -A chem -N new {job_id}")
    job = job_of(cluster, job_id)
    assert (job["Account_Name"], job["Job_Name"]) == ("physics", "new")


@pytest.mark.parametrize(
    ("option", "logged"),
    [
        ("-A \udcff", ";:failed to set attribute <Account_Name>"),
        ("-l site_float=x", ";site_float:failed to set resource <Resource_List>"),
    ],
    ids=["not UTF-8", "not of its type"],
)
def test_an_empty_hook_loses_what_python_cannot_take(cluster, tmp_path, option, logged):
    cluster.add_resource("site_float", "float")
    cluster.install_hook(write_hook(tmp_path, "pass"))
    job = job_of(cluster, cluster.run(f"qsub -h {option} -- /bin/true").stdout)
    assert "Account_Name" not in job and "site_float" not in job["Resource_List"]
    assert logged in server_log(cluster)


def test_postqueuejob_applies_only_some_changes(cluster, tmp_path):
    hook = write_hook(tmp_path, "e.job.project = 'p'\ne.job.Account_Name = 'chem'")
    result = cluster.try_hook(hook, SUBMIT, event="postqueuejob")
    job = job_of(cluster, result.reply.stdout)
    assert result.changes == {"project": "p"}
    assert (job["project"], job["Account_Name"]) == ("p", "physics")


@pytest.mark.parametrize(
    ("body", "message", "changes", "state"),
    [
        ("e.job.Resource_List['cput'] = 50", "", {"Resource_List.cput": "50"}, "R"),
        ("e.job.Hold_Types = pbs.hold_types('u')\ne.reject('no')", "no", {"Hold_Types": "u"}, "H"),
        ("e.job.Output_Path = '/tmp/o'\ne.reject('no')", "no", {}, "Q"),
        (
            "e.job.project = 'p'",
            "request rejected by filter hook 'site': "
            "cannot modify job after runjob request has been accepted.",
            {},
            "Q",
        ),
        (
            "e.job.Resource_List['ncpus'] = 2",
            "request rejected by filter hook: "
            "'site' hook failed to set job's Resource_List.ncpus = 2 (not allowed)",
            {},
            "Q",
        ),
    ],
    ids=["resource", "hold", "path", "too late", "placement"],
)
def test_runjob_changes_depend_on_the_verdict(cluster, tmp_path, body, message, changes, state):
    cluster.run("qmgr -c 'set server scheduling=false'")
    job_id = cluster.run(RUNNABLE).stdout.strip()
    result = cluster.try_hook(write_hook(tmp_path, body), f"qrun -H '({cluster.name}:ncpus=1)' {job_id}")
    assert (result.message, result.changes) == (message, changes)
    assert job_of(cluster, job_id)["job_state"] == state


def test_a_rejecting_runjob_hook_takes_a_vnode_offline(cluster, tmp_path):
    hook = write_hook(tmp_path, "pbs.server().vnode(pbs.server().name).state = pbs.ND_OFFLINE\ne.reject()")
    assert cluster.try_hook(hook, RUNNABLE, event="runjob").vnode_changes == {
        cluster.name: {"state": "offline"}
    }
    assert "offline" in cluster.run("pbsnodes -a").stdout


def test_periodic_hook_changes_vnodes(cluster, tmp_path):
    body = """
        for vnode in e.vnode_list.values():
            vnode.comment = "seen"
            vnode.resources_available["ncpus"] = 4
    """
    result = cluster.try_hook(write_hook(tmp_path, body), event="periodic")
    assert result.vnode_changes == {cluster.name: {"comment": "seen", "resources_available.ncpus": "4"}}


def test_rejection_is_ignored_in_resv_begin(cluster, tmp_path):
    result = cluster.try_hook(write_hook(tmp_path, "e.reject('no')"), reserve(cluster, 4), event="resv_begin")
    assert result.rejected and "RESV_RUNNING" in cluster.run("pbs_rstat -f").stdout


def test_management_hook_sees_the_command_not_its_own_installation(cluster, tmp_path):
    hook = write_hook(tmp_path, "pbs.logmsg(pbs.LOG_DEBUG, str(e.management))")
    assert cluster.try_hook(hook, "qmgr -c 'set queue workq Priority=3'").log == [
        "MGR_CMD_SET:MGR_OBJ_QUEUE:workq"
    ]


@pytest.mark.parametrize(
    ("vnode", "counts"), [("e.vnode_list[name]", True), ("pbs.server().vnode(name)", False)]
)
def test_periodic_hook_changes_only_the_vnodes_of_its_list(cluster, tmp_path, vnode, counts):
    hook = write_hook(tmp_path, f"name = pbs.server().name\n{vnode}.comment = 'sick'")
    assert bool(cluster.try_hook(hook, event="periodic").vnode_changes) == counts
    cluster.install_hook(hook, "periodic", freq=1)
    cluster.advance(4)
    assert ("comment = sick" in cluster.run("pbsnodes -av").stdout) == counts


def test_exception_in_a_later_run_of_the_command_fails_the_trial(cluster, tmp_path):
    first, second = (cluster.run(SUBMIT).stdout.strip() for _ in range(2))
    with pytest.raises(HookFailed, match="typo"):
        cluster.try_hook(
            write_hook(tmp_path, f"if e.job.id == '{second}': typo"), f"qalter -N x {first} {second}"
        )


def test_no_cluster_has_a_shell(cluster):
    with pytest.raises(NotModelledError, match="no shell"):
        cluster.run("echo sleep 1 | qsub")


def test_newline_loses_all_of_a_periodic_hooks_changes(cluster, tmp_path):
    body = "v = e.vnode_list[pbs.server().name]\nv.state = pbs.ND_OFFLINE\nv.comment = 'disk full\\n'"
    cluster.install_hook(write_hook(tmp_path, body), "periodic", freq=1)
    cluster.advance(4)
    assert "state = free" in cluster.run("pbsnodes -av").stdout


def test_periodic_hook_cannot_tie_a_vnode_to_a_queue(cluster, tmp_path):
    body = "v = e.vnode_list[pbs.server().name]\nv.queue = pbs.server().queue('workq')\nv.comment = 'tied'"
    cluster.install_hook(write_hook(tmp_path, body), "periodic", freq=1)
    cluster.advance(4)
    listing = cluster.run("pbsnodes -av").stdout
    assert "comment = tied" in listing and "queue = " not in listing
