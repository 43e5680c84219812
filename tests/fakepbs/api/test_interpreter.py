"""The Python that hooks run in: its clock, its modules, and what it keeps from the test."""

import datetime
import os
import signal
import sys
import threading
import time

import pytest

from fakepbs import Cluster, NotModelledError
from fakepbs.trial import HookFailed
from tests.support.hook_files import SUBMIT, write_hook

pytestmark = pytest.mark.fake_only

START = 1_000_000_000
COUNTER = """
import pbs
from time import time
runs = []

def report():
    runs.append(1)
    assert False
    pbs.event().reject("%s %d %d" % (pbs.server().name, time(), len(runs)))
"""


def says(cluster, tmp_path, statements, expression):
    body = f"{statements}\ne.reject(str({expression}))"
    return cluster.try_hook(write_hook(tmp_path, body), SUBMIT).message


def install_counter(cluster, tmp_path, source=COUNTER):
    (tmp_path / "site_counter.py").write_text(source)
    body = f"import sys\nsys.path.insert(0, {str(tmp_path)!r})\nimport site_counter\nsite_counter.report()"
    cluster.install_hook(write_hook(tmp_path, body))


def refusal(cluster):
    return cluster.run(SUBMIT).stderr.removeprefix("qsub: ").strip()


@pytest.mark.parametrize(
    "expression",
    [
        "time.time()",
        "time.time_ns() / 1e9",
        "time.mktime(time.localtime())",
        "time.mktime(time.strptime(time.strftime('%c')))",
        "datetime.datetime.now().timestamp()",
        "datetime.datetime.utcnow().replace(tzinfo=datetime.timezone.utc).timestamp()",
        "datetime.datetime.today().timestamp()",
    ],
)
def test_hook_reads_the_clusters_clock(tmp_path, expression):
    with Cluster(start=START) as cluster:
        assert float(says(cluster, tmp_path, "import time, datetime\ntime.sleep(7)", expression)) == START + 7
        assert cluster.now == START + 7


@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_the_server_has_no_streams_but_print_shows(cluster, tmp_path, capsys, stream):
    with pytest.raises(HookFailed, match="'NoneType' object has no attribute 'write'"):
        says(cluster, tmp_path, f"import sys\nprint('shown')\nsys.{stream}.write('x')", "1")
    assert capsys.readouterr().out == "shown\n"


def test_datetimes_stay_plain(cluster, tmp_path):
    expression = "(isinstance(D.min, D), type(D.now()) is type(D.min), repr(D(2001, 2, 3)))"
    said = says(cluster, tmp_path, "from datetime import datetime as D", expression)
    assert said == "(True, True, 'datetime.datetime(2001, 2, 3, 0, 0)')"


@pytest.mark.parametrize(
    "wait",
    [
        "time.sleep(100000)",
        "while True: time.sleep(7)",
        "end = time.time() + 99\nwhile time.time() < end: pass",
    ],
)
def test_waiting_ends_at_the_alarm(cluster, tmp_path, wait):
    before = cluster.now
    with pytest.raises(HookFailed, match="its alarm"):
        cluster.try_hook(write_hook(tmp_path, "import time\n" + wait), SUBMIT)
    assert cluster.now == pytest.approx(before + 30, abs=0.01)


def test_waiting_for_a_real_child_takes_no_virtual_time(cluster, tmp_path):
    before = cluster.now
    assert (
        says(cluster, tmp_path, "import subprocess", "subprocess.call(['sleep', '0.05'], timeout=9)") == "0"
    )
    assert cluster.now == before


def test_a_cluster_works_outside_the_main_thread(cluster, tmp_path):
    said = []
    thread = threading.Thread(target=lambda: said.append(says(cluster, tmp_path, "", "e.requestor")))
    thread.start()
    thread.join()
    assert said == ["alice"]


def test_the_process_is_left_as_it_was(tmp_path):
    def state():
        timing = (time.time, time.sleep, datetime.datetime, signal.getsignal(signal.SIGALRM))
        return timing, sys.path[:], "pbs" in sys.modules, dict(os.environ), os.getcwd(), os.system

    before = state()
    for isolated in (False, True):
        with Cluster(isolated_hooks=isolated) as cluster:
            install_counter(cluster, tmp_path, COUNTER.replace("assert False", ""))
            cluster.run(SUBMIT)
            assert state() == before and "site_counter" not in sys.modules


def test_each_cluster_has_its_own_copy_of_a_site_library(tmp_path):
    source = COUNTER.replace("assert False", "")
    with Cluster("mars", start=START) as mars, Cluster("venus", start=START + 5) as venus:
        install_counter(mars, tmp_path, source)
        install_counter(venus, tmp_path, source)
        assert [refusal(mars), refusal(venus), refusal(mars)] == [
            f"mars {START} 1",
            f"venus {START + 5} 1",
            f"mars {START} 2",
        ]


def test_a_library_that_the_test_shares_never_goes_stale(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    for runs, name in enumerate(["mars", "venus"], start=1):
        with Cluster(name, start=START * runs) as cluster:
            install_counter(cluster, tmp_path, COUNTER.replace("assert False", ""))
            assert refusal(cluster) == f"{name} {START * runs} {runs}"
    assert sys.modules.pop("site_counter").time() == pytest.approx(time.time(), abs=60)


@pytest.mark.isolated_hooks
def test_isolated_hooks_have_only_the_standard_library(cluster, tmp_path, monkeypatch):
    monkeypatch.setenv("SECRET", "1")
    assert says(cluster, tmp_path, "import json, os, sqlite3", "sorted(os.environ)") == "['LC_CTYPE', 'PATH']"
    for package in ("requests", "pytest", "pbslife"):
        with pytest.raises(HookFailed, match=f"No module named '{package}'"):
            says(cluster, tmp_path, f"import {package}", "1")


@pytest.mark.isolated_hooks
def test_isolated_interpreter_restarts_after_enough_events_and_time(cluster, tmp_path):
    cluster.run("qmgr -c 'set server python_restart_max_hooks=2'")
    install_counter(cluster, tmp_path)
    assert [refusal(cluster)[-1] for _ in range(3)] == ["1", "2", "3"]
    cluster.advance(30)
    assert refusal(cluster)[-1] == "1"


def test_a_server_restart_forgets_modules(cluster, tmp_path):
    install_counter(cluster, tmp_path, COUNTER.replace("assert False", ""))
    refusal(cluster)
    cluster.stop_server()
    cluster.start_server()
    assert refusal(cluster)[-1] == "1"


@pytest.mark.parametrize(
    ("call", "named"),
    [
        ("pbs.Power()", "pbs.Power"),
        ("__import__('pbs_ifl').pbs_connect('mars')", "pbs_ifl.pbs_connect"),
        ("os.system('cd /; X=1 /nowhere/qmove workq 1')", "qmove"),
        ("os.popen('/nowhere/qstat -f').read()", "qstat"),
        ("subprocess.run(['sh', '-c', '/nowhere/pbsnodes -a'])", "pbsnodes"),
    ],
)
def test_what_is_not_modelled_cannot_be_swallowed(cluster, tmp_path, call, named):
    cluster.install_hook(write_hook(tmp_path, f"import os, subprocess\ntry: {call}\nexcept: pass"))
    with pytest.raises(NotModelledError, match=named):
        cluster.run(SUBMIT)


def test_ctrl_c_stops_the_test_and_is_no_alarm(cluster, tmp_path):
    cluster.install_hook(write_hook(tmp_path, "import signal\nsignal.default_int_handler(2, None)"))
    with pytest.raises(KeyboardInterrupt):
        cluster.run(SUBMIT)


def test_mocks_reach_the_hook(cluster, tmp_path, mocker):
    mocker.patch("subprocess.check_output", return_value=b"42")
    mocker.patch("time.time", return_value=5.0)
    mocker.patch("builtins.input", return_value="typed")
    logmsg = mocker.patch("pbs.logmsg")
    statements = "import subprocess, time\npbs.logmsg(1, 'x')"
    said = says(cluster, tmp_path, statements, "(subprocess.check_output(['qstat']), time.time(), input())")
    assert said == "(b'42', 5.0, 'typed')"
    logmsg.assert_called_once_with(1, "x")


def test_what_a_hook_leaves_in_the_process_stays_with_its_cluster(tmp_path):
    hook = tmp_path / "untidy.py"
    hook.write_text(
        f"import os, pbs\nos.chdir({str(tmp_path)!r})\nos.umask(0o177)\n"
        "pbs.runs = getattr(pbs, 'runs', 0) + 1\npbs.event().reject(str(pbs.runs))\n"
    )
    folder, umask = os.getcwd(), os.umask(0o22)
    for _ in range(2):
        with Cluster() as cluster:
            cluster.install_hook(hook)
            assert [cluster.run("qsub -- /bin/true").stderr for _ in range(2)] == ["qsub: 1\n", "qsub: 2\n"]
    assert (os.getcwd(), os.umask(umask)) == (folder, 0o22)


def test_hook_reads_a_plain_function_that_the_test_put_in_time(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 5.0)
    assert (
        cluster.try_hook(write_hook(tmp_path, "import time\ne.reject(str(time.time()))"), SUBMIT).message
        == "5.0"
    )


def test_a_name_that_a_hook_replaces_in_pbs_stays_in_its_own_cluster(tmp_path):
    hook = write_hook(tmp_path, "old, pbs.LOG_ERROR = pbs.LOG_ERROR, 99\ne.reject(str(old))")
    with Cluster() as one, Cluster() as other:
        seen = [cluster.try_hook(hook, "qsub -- /bin/true").message for cluster in (one, one, other)]
    assert seen == ["7", "99", "7"]
