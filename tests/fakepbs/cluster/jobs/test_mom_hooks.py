"""Hooks of the execution host, as a site tests them. Unless marked, these run on a real server too."""

import pytest

from fakepbs import NotModelledError
from fakepbs.trial import HookFailed
from tests.support.hook_files import write_hook

JOB = "qsub -A physics -lselect=1:ncpus=2:vnode={} -- /bin/sleep {}"


def job_for(cluster, seconds=1):
    return JOB.format(cluster.name, seconds)


def running_job(cluster):
    job = cluster.run(job_for(cluster, 300)).stdout.strip()
    while "substate = 42" not in cluster.run(f"qstat -f {job}").stdout:
        cluster.advance(0.5)
    return job


def mom_log(cluster, node):
    return "".join(file.read_text() for file in sorted((cluster.mom_home(node) / "mom_logs").iterdir()))


@pytest.mark.parametrize("event", ["begin", "prologue", "launch", "epilogue", "end"])
def test_a_job_leads_to_each_event_of_its_life(cluster, tmp_path, event):
    hook = write_hook(tmp_path, "pbs.logmsg(pbs.LOG_DEBUG, e.job.Account_Name)")
    result = cluster.try_hook(hook, job_for(cluster), event=f"execjob_{event}")
    assert result.accepted and result.log == ["physics"]


@pytest.mark.parametrize(
    ("command", "event"),
    [("qdel {}", None), ("pbs_attach -j {} /bin/true", None), ("qsig -s suspend {}", "execjob_postsuspend")],
)
def test_a_command_leads_to_an_event_of_a_running_job(cluster, tmp_path, command, event):
    job = running_job(cluster)
    hook = write_hook(tmp_path, "pbs.logjobmsg(e.job.id, e.job.id)")
    assert cluster.try_hook(hook, command.format(job), event=event, user="root" if event else None).log == [
        job
    ]


def test_result_has_the_acts_of_a_rejecting_hook(cluster, tmp_path):
    body = """
        e.vnode_list[pbs.get_local_nodename()].state = pbs.ND_OFFLINE
        e.job.Variable_List["A"] = "1"
        e.job.resources_used["cput"] = 5
        e.job.rerun()
        e.reject("no scratch")
    """
    result = cluster.try_hook(write_hook(tmp_path, body), job_for(cluster), event="execjob_begin")
    assert (result.rejected, result.message) == (True, "no scratch")
    assert result.vnode_changes == {cluster.name: {"state": "offline"}}
    assert result.fates == {result.reply.stdout.strip(): "rerun"}
    assert result.changes["resources_used.cput"] == "5" and result.changes["Variable_List"].endswith(",A=1")


def test_result_has_what_a_launch_hook_changed(cluster, tmp_path):
    hook = write_hook(tmp_path, "e.env['A'] = '1'; e.env['NCPUS'] = None; e.argv[1] = '0'")
    result = cluster.try_hook(hook, job_for(cluster), event="execjob_launch")
    assert result.changes == {"argv": "/bin/sleep 0", "env.A": "1", "env.NCPUS": None}


def test_periodic_hook_sees_the_commands_job(cluster, tmp_path):
    hook = write_hook(tmp_path, "for job in e.job_list.values(): job.resources_used['cput'] = 7")
    result = cluster.try_hook(hook, job_for(cluster, 300), event="exechost_periodic")
    assert result.job_changes == {result.reply.stdout.strip(): {"resources_used.cput": "7"}}


def test_startup_hook_needs_no_command_and_reads_its_configuration(cluster, tmp_path):
    config = tmp_path / "site.json"
    config.write_text("{}")
    hook = write_hook(tmp_path, "pbs.logmsg(pbs.LOG_DEBUG, open(pbs.hook_config_filename).read())")
    assert cluster.try_hook(hook, event="exechost_startup", config=config).log == ["{}"]


@pytest.mark.allow_hook_failures
def test_a_newline_in_its_reason_lets_a_prologue_accept(cluster, tmp_path):
    hook = write_hook(tmp_path, "e.reject('disk full\\n')")
    assert cluster.try_hook(hook, job_for(cluster), event="execjob_prologue").accepted


def test_an_exception_fails_the_trial(cluster, tmp_path):
    with pytest.raises(HookFailed, match="ZeroDivisionError"):
        cluster.try_hook(write_hook(tmp_path, "1 / 0"), job_for(cluster), event="execjob_epilogue")


def test_trying_a_hook_leaves_the_installed_one_of_that_name(cluster, tmp_path):
    (tmp_path / "other").mkdir()
    cluster.install_hook(write_hook(tmp_path, "e.reject('installed')"), event="modifyjob")
    job = cluster.try_hook(
        write_hook(tmp_path / "other", "pass"), "qsub -h -- /bin/true"
    ).reply.stdout.strip()
    assert "installed" in cluster.run(f"qalter -N new {job}").stderr


@pytest.mark.parametrize(
    ("setting", "complaint"),
    [
        ("fail_action=sulk", 'must be "none" or one or more of'),
        ("fail_action=offline_vnodes", "at least one of execjob_begin, exechost_startup, execjob_prologue"),
        ("fail_action=clear_vnodes_upon_recovery", "at least an exechost_startup value"),
        ("user=pbsuser", "at least execjob_prologue,execjob_epilogue,execjob_preterm"),
        ("user=alice", "must be pbsadmin,pbsuser"),
    ],
)
def test_qmgr_refuses_a_setting_that_does_not_suit_the_events(cluster, setting, complaint):
    cluster.run("qmgr -c 'create hook site event=execjob_end'")
    assert complaint in cluster.run(f"qmgr -c 'set hook site {setting}'").stderr


@pytest.mark.fake_only
def test_hosts_take_their_turns_in_order(cluster, tmp_path):
    cluster.add_node("n1")
    events = "execjob_begin,execjob_prologue,execjob_launch,execjob_preterm,execjob_epilogue,execjob_end"
    cluster.install_hook(write_hook(tmp_path, "pass"), events)
    cluster.run("qsub -lselect=2 -lplace=scatter -- /bin/true")
    cluster.advance(1)
    assert [f"{run.event[8:]} {run.host}" for run in cluster.hook_runs()] == [
        *("begin mars", "begin n1", "prologue mars", "prologue n1", "launch mars"),
        *("preterm n1", "epilogue n1", "epilogue mars", "end mars", "end n1"),
    ]


@pytest.mark.fake_only
def test_each_run_has_a_new_interpreter(cluster, tmp_path):
    body = "pbs.runs = getattr(pbs, 'runs', 0) + 1; pbs.logmsg(pbs.LOG_DEBUG, str(pbs.runs))"
    cluster.install_hook(write_hook(tmp_path, body), "execjob_begin,execjob_prologue")
    cluster.run(job_for(cluster))
    assert [run.log for run in cluster.hook_runs()] == [["1"], ["1"]]


@pytest.mark.fake_only
def test_logevent_selects_the_lines_of_one_mom(cluster, tmp_path):
    cluster.add_node("n1")
    (cluster.mom_home("n1") / "mom_priv" / "config").write_text("$logevent 0xffff\n")
    cluster.signal_daemon("mom", "HUP", "n1")
    cluster.install_hook(write_hook(tmp_path, "pbs.logmsg(pbs.EVENT_DEBUG3, 'fine')"), "exechost_periodic")
    cluster.advance(0)
    assert ";fine" in mom_log(cluster, "n1") and ";fine" not in mom_log(cluster, "mars")


@pytest.mark.fake_only
def test_periodic_hook_runs_on_the_hosts_that_are_up(cluster, tmp_path):
    cluster.install_hook(write_hook(tmp_path, "pass"), "exechost_periodic", freq=60)
    cluster.add_node("n1")
    cluster.advance(1)
    cluster.stop_node("mars")
    cluster.advance(60)
    assert [run.host for run in cluster.hook_runs()] == ["mars", "n1", "n1"]


@pytest.mark.fake_only
def test_what_a_hook_writes_to_the_jobs_output_is_kept(cluster, tmp_path):
    hook = write_hook(tmp_path, "with open(e.job.stdout_file(), 'a') as out: out.write('summary')")
    cluster.install_hook(hook, "execjob_epilogue")
    job = cluster.run(job_for(cluster)).stdout.strip()
    cluster.advance(1)
    assert (cluster.mom_home("mars") / "undelivered" / f"{job}.OU").read_text() == "summary"


@pytest.mark.fake_only
def test_a_change_of_sharing_is_not_modelled(cluster, tmp_path):
    hook = write_hook(tmp_path, "e.vnode_list['mars'].sharing = pbs.ND_FORCE_EXCL")
    with pytest.raises(NotModelledError):
        cluster.try_hook(hook, event="exechost_periodic")


@pytest.mark.fake_only
@pytest.mark.parametrize(
    ("call", "command"), [("pbs.reboot()", ""), ("pbs.reboot('cycle')", "cycle"), ("e.accept()", None)]
)
def test_result_has_the_reboot_that_ended_the_hook(cluster, tmp_path, call, command):
    hook = write_hook(tmp_path, f"{call}; pbs.logmsg(pbs.LOG_DEBUG, 'too late')")
    result = cluster.try_hook(hook, event="exechost_periodic")
    assert (result.accepted, result.reboot, result.log) == (True, command, [])


@pytest.mark.fake_only
def test_a_rebooted_host_is_down_until_the_test_starts_it(cluster, tmp_path):
    body = "e.vnode_list['mars'].state = pbs.ND_OFFLINE; e.job.rerun(); pbs.reboot()"
    cluster.install_hook(write_hook(tmp_path, body), "execjob_epilogue")
    job = cluster.run(job_for(cluster)).stdout.strip()
    cluster.advance(60)
    assert "state = down,offline\n" in cluster.run("pbsnodes mars").stdout
    assert "job_state = Q" in cluster.run(f"qstat -f {job}").stdout
    assert "requested for host to be rebooted" in mom_log(cluster, "mars")
    cluster.start_node("mars")
    assert "state = offline\n" in cluster.run("pbsnodes mars").stdout


@pytest.mark.fake_only
def test_a_hook_that_runs_as_the_user_cannot_reboot(cluster, tmp_path):
    cluster.install_hook(write_hook(tmp_path, "pbs.reboot()"), "execjob_epilogue", user="pbsuser")
    cluster.run(job_for(cluster))
    cluster.advance(60)
    assert "state = free\n" in cluster.run("pbsnodes mars").stdout
    assert "Not allowed to issue reboot" in mom_log(cluster, "mars")


@pytest.mark.fake_only
def test_no_job_starts_until_preresume_stops_refusing(cluster, tmp_path):
    suspended = running_job(cluster)
    cluster.install_hook(write_hook(tmp_path, "e.reject()"), "execjob_preresume", name="veto")
    cluster.run(f"qsig -s suspend {suspended}", "root")
    cluster.run(f"qsig -s resume {suspended}", "root")
    other = cluster.run(job_for(cluster, 3600)).stdout.strip()
    cluster.advance(200)
    assert [cluster.job(one).state for one in (suspended, other)] == ["S", "Q"]
    cluster.run("qmgr -c 'delete hook veto'")
    cluster.advance(30)
    assert [cluster.job(one).state for one in (suspended, other)] == ["R", "R"]


@pytest.mark.fake_only
def test_time_under_sigstop_is_added_to_a_jobs_work(cluster):
    job = running_job(cluster)
    cluster.set_behaviour(job, seconds=100)
    cluster.run(f"qsig -s STOP {job}")
    cluster.advance(500)
    cluster.run(f"qsig -s CONT {job}")
    cluster.advance(99)
    assert "resources_used.walltime = 00:09:59" in cluster.run(f"qstat -f {job}").stdout
    cluster.advance(1)
    assert cluster.run("qstat").stdout == ""


TOLERANT_JOB = "qsub -lselect=2 -lplace=scatter -Wtolerate_node_failures=job_start -- /bin/true"


@pytest.mark.fake_only
@pytest.mark.parametrize(
    ("event", "setting"), [("begin", "sister_join_job_alarm"), ("prologue", "job_launch_delay")]
)
def test_a_sister_that_is_too_slow_for_a_tolerant_job_is_not_modelled(cluster, tmp_path, event, setting):
    cluster.add_node("n1")
    (cluster.mom_home("mars") / "mom_priv" / "config").write_text(f"${setting} 3\n")
    cluster.signal_daemon("mom", "HUP", "mars")
    cluster.install_hook(write_hook(tmp_path, "import time; time.sleep(9)"), f"execjob_{event}")
    with pytest.raises(NotModelledError, match=f"{setting} of mars, 3 seconds"):
        cluster.run(TOLERANT_JOB)


@pytest.mark.fake_only
@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ("e.job.release_nodes(keep_select='ncpus=lots')", "can crash a real MoM"),
        ("e.job.release_nodes(node_list=e.vnode_list)", "node_list"),
        ("e.job.Execution_Time = 2**31 - 1; e.job.rerun(); e.reject()", "a hook has deferred"),
    ],
)
def test_acts_on_a_starting_subjob_that_are_not_modelled(cluster, tmp_path, body, complaint):
    cluster.install_hook(write_hook(tmp_path, body), "execjob_launch")
    with pytest.raises(NotModelledError, match=complaint):
        cluster.run("qsub -J 1-2 -Wtolerate_node_failures=all -- /bin/true")


@pytest.mark.fake_only
def test_qrerun_before_the_launch_is_not_modelled(cluster, tmp_path):
    cluster.add_node("n1")
    cluster.install_hook(
        write_hook(tmp_path, "e.job.release_nodes(keep_select='ncpus=1')"), "execjob_prologue"
    )
    job = cluster.run(TOLERANT_JOB).stdout.strip()
    with pytest.raises(NotModelledError, match="awaits its launch"):
        cluster.run(f"qrerun {job}", "root")


REFUSED_RESIZE = """
if e.type == pbs.EXECJOB_LAUNCH and e.job.tolerate_node_failures:
    e.job.release_nodes(keep_select='ncpus=1')
if e.type == pbs.EXECJOB_RESIZE:
    e.reject('no')
if e.type == pbs.EXECJOB_ABORT and {holds}:
    e.job.Hold_Types = pbs.hold_types('s')
"""


def refuse_resize(cluster, folder, *, holds):
    cluster.add_node("n1")
    hook = write_hook(folder, REFUSED_RESIZE.format(holds=holds))
    cluster.install_hook(hook, "execjob_launch,execjob_resize,execjob_abort,execjob_end")
    return cluster.run(TOLERANT_JOB).stdout.strip()


@pytest.mark.fake_only
def test_a_refused_resize_fails_the_test_when_the_job_returns_to_its_mom(cluster, tmp_path):
    with pytest.raises(
        NotModelledError, match=r"release_nodes\(\) of 0.mars. That breaks the real MoM of mars"
    ):
        refuse_resize(cluster, tmp_path, holds=False)


@pytest.mark.fake_only
@pytest.mark.parametrize("signal", ["HUP", "TERM"])
def test_only_a_restart_mends_the_mom_after_a_refused_resize(cluster, tmp_path, signal):
    assert cluster.job(refuse_resize(cluster, tmp_path, holds=True)).state == "H"
    cluster.signal_daemon("mom", signal, "mars")
    cluster.start_node("mars")
    if signal == "TERM":
        assert cluster.job(cluster.run(job_for(cluster)).stdout).state == "R"
    else:
        with pytest.raises(NotModelledError, match="until it is restarted"):
            cluster.run(job_for(cluster))


@pytest.mark.fake_only
def test_a_job_waits_for_the_next_cycle_when_its_node_is_back(cluster):
    cluster.run("pbsnodes -o mars")
    job = cluster.run(job_for(cluster, 900)).stdout
    cluster.run("pbsnodes -r mars")
    cluster.advance(599)
    assert cluster.job(job).state == "Q"
    cluster.advance(1)
    assert cluster.job(job).state == "R"


WRAPPER = "/opt/site/wrap"


@pytest.mark.fake_only
@pytest.mark.parametrize(
    ("furnish", "exit_status"),
    [
        (lambda node: node.program(WRAPPER), 0),
        (lambda node: node.file(WRAPPER, "#!/bin/sh\n"), 0),
        (lambda node: node.file(WRAPPER, "#!/bin/sh\n", mode=0o644), 254),
        (lambda node: node.folder(WRAPPER), 254),
        (lambda node: node.folder("/opt/site"), 254),
        (lambda node: node.missing(WRAPPER), 254),
    ],
)
def test_node_must_be_able_to_run_the_progname(cluster, tmp_path, furnish, exit_status):
    furnish(cluster.node("mars"))
    cluster.install_hook(write_hook(tmp_path, f"e.progname = {WRAPPER!r}"), event="execjob_launch")
    cluster.run(job_for(cluster))
    cluster.advance(5)
    assert f" Exit_status={exit_status} " in next(cluster.home.glob("server_priv/accounting/*")).read_text()


@pytest.mark.fake_only
@pytest.mark.parametrize("program", ["/bin/true", "pbsdsh /bin/true"])
def test_progname_that_the_test_has_not_given_raises_at_each_advance(cluster, tmp_path, program):
    hook = write_hook(tmp_path, f"if e.progname == '/bin/true': e.progname = {WRAPPER!r}")
    cluster.install_hook(hook, event="execjob_launch")
    cluster.run(f"qsub -- {program}")
    for _ in range(2):
        with pytest.raises(NotModelledError, match=f"{WRAPPER}, which the test has not given to mars"):
            cluster.advance(5)


@pytest.mark.fake_only
def test_task_with_a_missing_progname_is_not_modelled(cluster, tmp_path):
    hook = write_hook(tmp_path, "if e.progname == '/bin/true': e.progname = 'true'")
    cluster.install_hook(hook, event="execjob_launch")
    cluster.run("qsub -- pbsdsh /bin/true")
    with pytest.raises(NotModelledError, match="a task whose progname mars cannot run"):
        cluster.advance(5)
