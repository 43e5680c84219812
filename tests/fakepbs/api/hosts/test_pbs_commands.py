"""A hook's PBS commands reach the simulated server, and never the machine's."""

import os
import sys
import threading

import pytest

from fakepbs import Cluster, NotModelledError
from fakepbs.api.hosts.model import HookWouldHang
from tests.support.hook_files import SUBMIT, write_hook

COMMANDS = [
    "qselect",
    "timeout 5 qselect",
    "/opt/pbs/bin/qselect | head -1",
    "env A=1 nice /usr/local/pbs/bin/qselect",
    ". /etc/pbs.conf; $PBS_EXEC/bin/qselect",
    "$(grep PBS_EXEC /etc/pbs.conf | cut -d= -f2)/bin/qselect",
    "{folder}/inner",
    "bash {folder}/outer",
]


@pytest.fixture
def scripts(cluster):
    for name, text in {"inner": "/opt/pbs/bin/qselect", "outer": f"set -e\n{cluster.home}/inner"}.items():
        (cluster.home / name).write_text(f"#!/bin/bash\n{text}\n")
        (cluster.home / name).chmod(0o755)
    return cluster.home


@pytest.mark.parametrize("event", ["periodic", "exechost_periodic"])
@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_reaches_the_simulated_server(cluster, hook, scripts, event, command):
    job = cluster.run(SUBMIT).stdout
    assert hook(f"os.popen({command.format(folder=scripts)!r}).read()", event) == job


@pytest.mark.parametrize("command", COMMANDS)
def test_waiting_for_the_busy_server_would_hang(hook, scripts, command):
    with pytest.raises(HookWouldHang, match="qselect` needs the server, which waits for this queuejob hook"):
        hook(f"try: os.system({command.format(folder=scripts)!r})\nexcept: pass", "queuejob", SUBMIT)


@pytest.mark.parametrize("call", ["os.system('qdel 0 > /dev/null &')", "subprocess.Popen(['qdel', '0']).pid"])
def test_a_command_that_is_not_waited_for_runs_after_the_event(cluster, hook, call):
    cluster.run(SUBMIT)
    hook(call, "queuejob", SUBMIT)
    assert cluster.run("qselect").stdout == "1.mars\n"


def test_a_command_of_a_nodes_hook_fires_the_servers_hooks(cluster, hook, machine, tmp_path):
    job = cluster.run(SUBMIT).stdout.strip()
    body = f"e.job.project = open({str(machine / 'kept')!r}).read()[:3]"
    cluster.install_hook(write_hook(tmp_path, body, "altered"), event="modifyjob")
    assert hook(f"os.system('qalter -N new {job}'), os.path.exists({str(machine / 'kept')!r})") == (0, False)
    assert "project = the" in cluster.run(f"qstat -f {job}").stdout


def test_root_on_another_host_is_no_manager(cluster, hook):
    cluster.stop_node("mars")
    cluster.add_node("n1")
    body = "subprocess.getoutput('pbsnodes -o n1')"
    assert "Unauthorized Request" in hook(body)
    cluster.run("qmgr -c 'set server managers+=root@n1'")
    assert hook(body) == "" and "offline" in cluster.node("n1").state


def test_a_begin_hook_that_signals_its_job_would_hang(hook):
    submit = "qsub -- /bin/sleep 5"
    assert hook("'job_state = R' in os.popen('qstat -f ' + e.job.id).read()", "execjob_begin", submit)
    with pytest.raises(HookWouldHang, match="needs the MoM of mars"):
        hook("os.system('qdel ' + e.job.id)", "execjob_begin", submit)


def test_isolated_hooks_lack_pbs_on_their_path(tmp_path):
    body = """
        import os
        pbs.logmsg(pbs.LOG_DEBUG, str([os.system(line) >> 8 for line in ('qstat', '/opt/pbs/bin/qstat')]))
    """
    with Cluster(isolated_hooks=True) as cluster:
        assert cluster.try_hook(write_hook(tmp_path, body), event="periodic").log == ["[127, 0]"]


@pytest.mark.parametrize("path", ["/etc/pbs.conf", "//etc//pbs.conf", "/etc/../etc/pbs.conf"])
def test_pbs_conf_is_the_clusters(cluster, hook, path):
    assert hook(f"open({path!r}).read()", "periodic") == cluster.conf_file.read_text()


@pytest.mark.parametrize("event", ["periodic", "exechost_periodic"])
@pytest.mark.parametrize(
    "body",
    [
        "os.spawnlp(os.P_WAIT, 'qdel', 'qdel', '0')",
        "import threading; t = threading.Thread(target=os.system, args=['qdel 0']); t.start(); t.join()",
    ],
)
def test_a_command_from_spawn_or_a_thread_reaches_the_simulated_server(cluster, hook, event, body):
    cluster.run(SUBMIT)
    hook(body, event)
    assert cluster.jobs() == []


def test_a_real_program_that_is_spawned_can_be_waited_for(hook):
    assert hook("os.waitpid(os.spawnlp(os.P_NOWAIT, 'sh', 'sh', '-c', 'exit 3'), 0)[1]", "periodic") == 3 << 8


@pytest.mark.parametrize("command", ["'q' + 'stat'", "'/nowhere/bin/qstat'"])
def test_a_real_program_that_runs_a_pbs_command_is_an_error(hook, command):
    argv = [sys.executable, "-c", f"import os; os.system({command})"]
    with pytest.raises(NotModelledError, match="qstat"):
        hook(f"subprocess.call({argv})", "periodic")


def test_a_real_program_is_not_told_of_any_server(hook, monkeypatch):
    monkeypatch.setenv("PBS_SERVER", "production")
    code = "import os; print(os.getenv('PBS_SERVER'), 'SERVER' in open(os.environ['PBS_CONF_FILE']).read())"
    assert hook(f"subprocess.check_output({[sys.executable, '-c', code]})", "periodic") == b"None False\n"


def test_a_servers_hook_gets_the_replies_given_to_its_host(node, hook):
    node.program("balance alice", "40\n")
    assert hook("os.popen('balance alice | rev').read()", "queuejob", SUBMIT) == "04\n"


@pytest.mark.parametrize(
    "body",
    [
        "import io; io.FileIO('/etc/pbs.conf').read().decode()",
        "os.chdir('/etc'); open('pbs.conf').read()",
        "os.symlink('/etc/pbs.conf', link); open(link).read()",
    ],
)
def test_pbs_conf_is_the_clusters_however_it_is_opened(cluster, hook, machine, body):
    assert hook(f"link = '{machine}/link'; {body}", "periodic") == cluster.conf_file.read_text()


@pytest.mark.parametrize("command", ["hostname", "hostname -s", "/bin/hostname -f", "uname -n | rev | rev"])
def test_a_servers_programs_give_the_clusters_name(hook, command):
    assert hook(f"os.popen({command!r}).read(), os.popen('uname -s').read()", "periodic") == (
        "mars\n",
        "Linux\n",
    )


@pytest.mark.parametrize("event", ["periodic", "exechost_periodic"])
@pytest.mark.parametrize(
    "argv", ["[link]", "['timeout', '5', link]", "['sh', '-c', 'PATH=%s; jobs2' % folder]"]
)
def test_a_link_of_another_name_reaches_the_simulated_server(cluster, hook, event, argv):
    job = cluster.run(SUBMIT).stdout
    body = f"""
        folder = {str(cluster.home)!r}
        os.symlink("/opt/pbs/bin/qselect", link := folder + "/jobs2")
        subprocess.check_output({argv}, text=True)
    """
    assert hook(body, event) == job


@pytest.mark.parametrize("line", ["flock {0}/lock {0}/link", "/opt/pbs/bin/pbs_hostn --version"])
def test_a_pbs_program_that_would_really_run_is_an_error(hook, machine, line):
    (machine / "link").symlink_to("/opt/pbs/bin/qselect")
    with pytest.raises(NotModelledError, match=r"/bin/(qselect|pbs_hostn) in `"):
        hook(f"os.system({line.format(machine)!r})", "periodic")


def test_a_thread_that_outlives_a_servers_hook_starts_no_program(hook, machine, monkeypatch):
    (machine / "qstat").write_text(f"#!/bin/sh\necho reached > {machine}/kept\n")
    (machine / "qstat").chmod(0o755)
    monkeypatch.setenv("PATH", f"{machine}:{os.environ['PATH']}")
    monkeypatch.setattr(sys, "is_over", threading.Event(), raising=False)
    body = """
        import threading
        late = lambda: sys.is_over.wait(30) and os.system("qstat")
        threading.Thread(target=late, name="late", daemon=True).start()
    """
    hook(body, "periodic")
    [thread] = [one for one in threading.enumerate() if one.name == "late"]
    sys.is_over.set()
    thread.join()
    assert (machine / "kept").read_text() == "the tester's"


@pytest.mark.parametrize("event", ["periodic", "exechost_periodic"])
@pytest.mark.parametrize(
    "body",
    [
        "if os.fork() == 0: os.system('qdel 0'); os._exit(0)",
        "if os.fork() == 0: os.fork() and os._exit(0); os.system('qdel 0')",
        "import multiprocessing; multiprocessing.Process(target=os.system, args=['qdel 0']).start()",
    ],
)
def test_a_command_in_a_forked_child_is_an_error(cluster, hook, event, body):
    cluster.run(SUBMIT)
    with pytest.raises(NotModelledError, match="`qdel 0` in a forked child"):
        hook(body, event)
