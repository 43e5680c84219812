"""The programs, processes and users of a node."""

import math
import signal
import subprocess

import pytest

from fakepbs import NotModelledError, Reply
from fakepbs.api.hosts.model import NotProvidedError
from fakepbs.trial import HookFailed


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("subprocess.check_output(['gpus', '-L'])", b"a\nb\n"),
        ("subprocess.check_output(['/opt/bin/gpus', '-L'], text=True)", "a\nb\n"),
        ("subprocess.getstatusoutput('gpus -r')", (3, "no")),
        ("subprocess.run(['gpus', '-r'], capture_output=True).stderr", b"no\n"),
        ("list(subprocess.Popen(['gpus', '-L'], stdout=subprocess.PIPE).stdout)", [b"a\n", b"b\n"]),
        ("os.popen('gpus -L | grep -c .').read()", "2\n"),
        ("os.popen('gpus -r').close()", 3 << 8),
        ("os.system('timeout 5 gpus -r')", 3 << 8),
    ],
)
def test_a_program_gives_its_reply(node, hook, call, expected):
    node.program("gpus", "a\nb\n")
    node.program("gpus -r", stderr="no\n", returncode=3)
    assert hook(call) == expected


def test_a_reply_can_be_worked_out_and_calls_are_recorded(node, hook):
    node.program("mail -s *", lambda call: Reply(0, call.stdin.upper(), ""))
    body = """
        os.system('su alice -c "mail -s one bob < /dev/null"')
        subprocess.run(['mail', '-s', 'two words'], input='hi', text=True, capture_output=True).stdout
    """
    assert hook(body) == "HI"
    assert node.ran[1:] == ["mail -s one bob", "mail -s 'two words'"]
    assert [(call.user, call.stdin) for call in node.calls[1:]] == [("alice", ""), ("root", "hi")]


def test_a_reply_that_fails_cannot_be_swallowed(node, hook):
    node.program("gpus", lambda call: 1 / 0)
    with pytest.raises(NotProvidedError, match="ZeroDivisionError"):
        hook("try: os.system('gpus')\nexcept: pass")


@pytest.mark.parametrize(
    "command", ["ibstat", "true && /usr/sbin/ibstat -l", "gpus -r", "rm --one-file-system x"]
)
def test_a_program_that_was_not_provided_cannot_be_swallowed(node, hook, command):
    node.program("gpus -L")
    with pytest.raises(NotProvidedError, match=r"node\.program"):
        hook(f"try: os.system({command!r})\nexcept: pass")


def test_a_missing_program(node, hook):
    node.program("ibstat")
    node.missing("ibstat")
    body = "try: subprocess.run('ibstat')\nexcept FileNotFoundError: status = os.system('ibstat')\nstatus"
    assert hook(body) == 127 << 8


def test_a_slow_program_takes_virtual_time(node, hook):
    node.program("df", "late", seconds=20)
    body = """
        start = time.time()
        try: subprocess.run('df', timeout=3)
        except subprocess.TimeoutExpired: first = time.time() - start
        first, subprocess.call(['timeout', '4', 'df']), subprocess.getoutput('df'), time.time() - start
    """
    assert hook(body) == (3, 124, "late", 27)


@pytest.mark.parametrize("pause", ["pass", "time.sleep(1)"])
def test_a_hook_can_poll(node, hook, pause):
    node.program("df", returncode=4, seconds=2)
    body = f"child = subprocess.Popen('df', stdin=subprocess.PIPE)\nwhile child.poll() is None: {pause}"
    assert hook(body + "\nchild.returncode") == 4


def test_a_hooks_own_alarm_rings_in_virtual_time(node, hook):
    node.program("df", seconds=math.inf)
    body = """
        def ring(*_): raise TimeoutError
        start = time.time()
        signal.signal(signal.SIGALRM, ring); signal.alarm(7)
        try: os.system('df')
        except TimeoutError: pass
        time.time() - start
    """
    assert hook(body) == 7


@pytest.mark.parametrize("command", ["df", "while true; do sleep 1; done"])
def test_a_program_that_hangs_ends_in_the_alarm(node, hook, command):
    node.program("df", seconds=math.inf)
    with pytest.raises(HookFailed, match="its alarm"):
        hook(f"os.system({command!r})")


SCRIPTS = [
    "echo a  'b  c' \"d $X\" \\$X # comment",
    "Y='1  2'; for y in $Y \"$Y\" ''; do echo \"<$y>\"; done",
    "false || echo one && echo two; ! true; echo $?",
    "set -e; false && echo no; if false; then echo no; fi; (exit 4); echo no",
    "set -u; echo $NOTHING; echo no",
    'echo ${NOTHING:-default} ${X%%.*} ${X#*.} "$(echo a; echo b)" `echo c`',
    "printf 'b 1\\na 2\\n' | sort | while read k v; do echo $v$k; done",
    'if [ 1 -gt 2 ]; then echo a; elif [ -z "$NOTHING" ]; then echo b; else echo c; fi',
    "case $X in b*|c*) echo b;; a.*) echo a;; *) echo other;; esac",
    "f() { echo $# $1; return 3; }; f 'a b' c; echo $?",
    "cat <<END | tr a-z A-Z\n$X\nEND\ncat <<'END'\n$X\nEND",
    "Z=1 sh -c 'echo $Z $0 $1' a b; W=2; sh -c 'echo $W.'; export W; sh -c 'echo $W'",
    "mkdir -p a/b && cd a && touch c.1 c.2 && echo c.* 'c.*' d.* && rm -r b c.1 && echo *",
    "echo a > f; echo b >> f; { cat f; echo c >&2; } 2>&1 | wc -l; tail -1 f; grep -q z f",
    "echo 1 2 3 | xargs -n 2 echo n; echo 'k: v' | awk -F: '$1 == \"k\" {print $2}'",
    "for n in 1 2 3; do [ $n = 1 ] && continue; echo $n; break; done; X=$(exit 2); echo $?",
    "echo A=1 > conf; . ./conf; echo $A; exec echo last; echo no",
]


@pytest.mark.parametrize("script", SCRIPTS)
def test_a_script_does_what_it_does_in_a_real_shell(node, hook, tmp_path, script):
    env = {"PATH": "/bin:/usr/bin", "X": "a.b.c"}
    (tmp_path / "real").mkdir()
    real = subprocess.run(["sh", "-c", script], env=env, cwd=tmp_path / "real", capture_output=True)
    node.file("/opt/script", "#!/bin/sh\n" + script)
    node.folder("/work")
    body = f"""
        done = subprocess.run('/opt/script', env={env}, cwd='/work', capture_output=True)
        done.stdout, done.returncode > 0
    """
    assert hook(body) == (real.stdout, real.returncode > 0)


@pytest.mark.parametrize(
    "script", ["echo $((1 + 1))", "[[ -f x ]]", "echo {a,b}", "echo ${X/a/b}", "echo 'a", "a=(1)"]
)
def test_syntax_that_the_shell_lacks_is_an_error(hook, script):
    with pytest.raises(NotModelledError, match="shell syntax"):
        hook(f"os.system({script!r})")


def test_signals_go_to_the_nodes_processes(node, hook):
    with subprocess.Popen(["sleep", "60"]) as real:
        try:
            with pytest.raises(NotProvidedError, match=f"signals process {real.pid}"):
                hook(f"os.kill({real.pid}, signal.SIGKILL)")
            node.process(real.pid, "a.out -x", user="alice")
            assert hook(f"open('/proc/{real.pid}/cmdline').read()") == "a.out\0-x\0"
            hook(f"os.kill({real.pid}, signal.SIGKILL)")
            assert node.signals == [(real.pid, signal.SIGKILL)] and not node.exists(f"/proc/{real.pid}")
            assert real.poll() is None
        finally:
            real.kill()


def test_a_forked_child_reports_back(node, hook):
    node.program("sync")
    body = "pid = os.fork()\nif pid == 0: os.system(%r); sys.exit(3)\nos.waitpid(pid, 0)[1]"
    assert (hook(body % "sync"), node.ran) == (3 << 8, ["sync"])
    with pytest.raises(NotProvidedError, match="ibstat"):
        hook(body % "ibstat")


@pytest.mark.parametrize("event", ["exechost_periodic", "periodic"])
def test_users_and_groups_are_the_clusters(cluster, hook, event):
    cluster.add_user("carol", ["physics", "staff"])
    body = """
        carol = pwd.getpwnam('carol')
        ([user.pw_name for user in pwd.getpwall()], pwd.getpwuid(carol.pw_uid) == carol,
         [grp.getgrgid(gid).gr_name for gid in os.getgrouplist('carol', carol.pw_gid)],
         grp.getgrnam('staff').gr_mem, os.uname().nodename, __import__('platform').uname()[1])
    """
    users = ["root", "alice", "bob", "carol"]
    assert hook(body, event) == (users, True, ["physics", "staff"], ["carol"], "mars", "mars")


def test_a_user_of_one_node(cluster, node, hook):
    node.user("slurp", uid=77, groups=["daemons"], home="/var/lib/slurp")
    assert hook("pwd.getpwuid(77).pw_name, os.path.expanduser('~slurp')") == ("slurp", "/var/lib/slurp")
    cluster.add_node("n1")
    with pytest.raises(ValueError, match="n1 has no 'slurp'"):
        cluster.node("n1").folder("/data", owner="slurp")


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ("import multiprocessing; multiprocessing.Pool(1)", "pool of processes"),
        ("import concurrent.futures as f; f.ProcessPoolExecutor(1).submit(int)", "pool of processes"),
        ("import asyncio; asyncio.run(asyncio.create_subprocess_exec('true'))", "asyncio's start of true"),
    ],
)
def test_what_would_only_hang_is_an_error(hook, body, named):
    with pytest.raises(NotModelledError, match=named):
        hook(body)


def test_a_reply_can_be_bytes(node, hook):
    node.program("dump", b"\xff\0")
    assert hook("subprocess.check_output(['dump'])") == b"\xff\0"


@pytest.mark.parametrize("reply", [{"stdout": 2}, {"stdout": lambda call: ["a"]}, {"stderr": 2}])
def test_the_hook_cannot_swallow_a_reply_of_the_wrong_type(node, hook, reply):
    node.program("count", **reply)
    with pytest.raises(NotModelledError, match="the test's reply to `count` raised TypeError"):
        hook("try: os.system('count')\nexcept: pass")


@pytest.mark.parametrize(
    "start", ["subprocess.Popen(['slow']).pid", "os.spawnlp(os.P_NOWAIT, 'slow', 'slow')"]
)
def test_a_program_can_be_waited_for_by_its_pid(node, hook, start):
    node.program("slow", returncode=3, seconds=5)
    body = f"""
        pid, began = {start}, time.time()
        os.waitpid(pid, os.WNOHANG), os.waitpid(pid, 0) == (pid, 3 << 8), time.time() - began
    """
    assert hook(body) == ((0, 0), True, 5)


def test_a_servers_hook_cannot_end_the_tests_process(hook):
    with pytest.raises(NotModelledError, match="_exit in the hook's own process"):
        hook("os._exit(9)", "periodic")


def test_the_child_of_a_servers_hook_ends_with_the_hook(hook):
    assert hook("os.waitpid(os.fork() or sys.exit(3), 0)[1]", "periodic") == 3 << 8


def test_a_servers_hook_can_use_a_pool_of_processes(hook):
    body = (
        "import multiprocessing\nwith multiprocessing.Pool(2) as pool: found = pool.map(abs, [-1, -2])\nfound"
    )
    assert hook(body, "periodic") == [1, 2]
