"""The files of a node, as its hooks and the test see them."""

import os
import stat
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from fakepbs import NotModelledError
from fakepbs.api.hosts.model import NotProvidedError
from fakepbs.trial import HookFailed

CHANGES = [
    "open(F, 'w').write('x')",
    "open(F.encode(), 'ab').write(b'x')",
    "os.write(os.open(F, os.O_WRONLY | os.O_TRUNC), b'x')",
    "pathlib.Path(F).write_text('x')",
    "pathlib.Path(F).unlink()",
    "pathlib.Path(D, 'a/b').mkdir(parents=True)",
    "os.remove(F)",
    "os.rename(F, D + '/new')",
    "os.link(F, D + '/new')",
    "os.symlink(F, D + '/new'); open(D + '/new', 'w').write('x')",
    "os.symlink('../' * 40 + F, '/etc/up'); open('/etc/up', 'w').write('x')",
    "os.symlink(D, T + '/link'); open(T + '/link/kept', 'w').write('x')",
    "open(T + '/../machine/kept', 'w').write('x')",
    "os.chdir(D); open('kept', 'w').write('x')",
    "os.remove('kept', dir_fd=os.open(D, os.O_RDONLY))",
    "os.chmod(F, 0)",
    "os.fchmod(os.open(F, os.O_RDONLY), 0o4777)",
    "os.chown(F, 1001, 1001)",
    "shutil.chown(F, 'alice', 'staff')",
    "os.utime(F, (1, 1))",
    "os.truncate(F, 0)",
    "os.mknod(D + '/new', stat.S_IFCHR | 0o666, os.makedev(1, 3))",
    "os.mkfifo(D + '/new')",
    "shutil.rmtree(D)",
    "shutil.copy2(F, D + '/new')",
    "shutil.copytree('/etc', D + '/new')",
    "shutil.move(F, '/var/tmp')",
    "shutil.make_archive(D + '/new', 'gztar', '/etc')",
    "f = open(F, 'r+'); fcntl.flock(f, fcntl.LOCK_EX); f.write('x'); f.close()",
    "import tempfile; tempfile.mkstemp(dir=D)",
    "import tempfile; tempfile.NamedTemporaryFile(dir=D, delete=False).close()",
    "import logging; logging.FileHandler(D + '/new').close()",
    "import sqlite3; c = sqlite3.connect(D + '/new'); c.execute('create table t (a)'); c.close()",
    "import threading; t = threading.Thread(target=os.remove, args=[F]); t.start()",
    "import shelve; os.mkdir(D + '/db'); shelve.open(D + '/db/new').close()",
    "import multiprocessing as m; p = m.Process(target=os.remove, args=[F]); p.start(); p.join()",
    "from concurrent.futures import ThreadPoolExecutor as P; P().submit(os.remove, F).result()",
    "import _thread; k = _thread.allocate_lock(); k.acquire()\n"
    "_thread.start_new_thread(lambda: (os.remove(F), k.release()), ()); k.acquire()",
    "import posix; posix.mkfifo(D + '/new')",
    "import sqlite3; c = sqlite3.connect('file:/' + '%2e%2e/' * 40 + D + '/new', uri=True)\n"
    "c.execute('vacuum')",
    "import atexit; atexit.register(os.remove, F)",
    "if os.fork() == 0: os.remove(F); os._exit(0)",
    "if os.fork() == 0: os.remove(F)",
    "os.system('rm -rf ' + D)",
    "os.popen('echo x > ' + F).close()",
    "subprocess.run(['chown', '-R', 'alice', D], check=True)",
    "subprocess.run('cd %s && echo x | tee new' % D, shell=True, check=True)",
]


def snapshot(folder):
    return [(path, path.lstat()[:7], path.lstat().st_ctime_ns) for path in [folder, *folder.rglob("*")]]


def names(machine):
    return f"D = {str(machine)!r}; F = D + '/kept'; T = {tempfile.gettempdir()!r}\n"


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_reaches_the_node_and_not_the_machine(node, hook, machine, change):
    node.file(machine / "kept", "the node's")
    before = snapshot(machine)
    hook(names(machine) + change + "\npass")
    assert snapshot(machine) == before
    assert any(path.startswith(str(machine)) for path in node.written)


@pytest.mark.parametrize(
    "change",
    [
        "import _io; _io.FileIO(F, 'w')",
        "import _io; _io.FileIO(F).read()",
        "import sqlite3; sqlite3.connect(':memory:').execute('attach ? as other', [D + '/new'])",
        "import sqlite3; sqlite3.connect(':memory:').execute('vacuum into ?', [D + '/new'])",
        "import sqlite3; c = sqlite3.connect(''); c.set_authorizer(None); "
        "c.execute('vacuum into %r' % (D + '/new'))",
        "import multiprocessing as m; m.get_context('spawn').Process(target=os.remove, args=[F]).start()",
        "import multiprocessing as m; c = m.get_context('forkserver'); "
        "c.Process(target=os.remove, args=[F]).start()",
        "import multiprocessing.util as u; u.spawnv_passfds(b'/bin/rm', ['rm', F], [])",
        "import readline; readline.write_history_file(F)",
        "import posix; posix.remove(F)",
        "import posix; posix.system('rm ' + F)",
        "import subprocess; os.execv('/bin/rm', ['rm', F])",
        "os.posix_spawn('/bin/rm', ['rm', F], {})",
        "import ctypes; ctypes.CDLL(None).unlink(F.encode())",
        "socket.socket(socket.AF_UNIX).bind(D + '/new')",
        "os.system('''echo | awk '{ print \";\" > \"%s\" }' ''' % F)",
        "os.system('echo | sed \"w %s\"' % F)",
        "os.system('echo | sort -o ' + F)",
    ],
)
def test_a_way_round_the_node_is_stopped(hook, machine, change):
    before = snapshot(machine)
    with pytest.raises(NotModelledError):
        hook(names(machine) + f"try: {change}\nexcept: pass")
    assert snapshot(machine) == before


def test_sqlite_can_vacuum_and_attach_what_is_no_file_of_the_machine(hook, machine):
    body = """import sqlite3; c = sqlite3.connect('/var/lib/db', 5); c.execute('vacuum')
c.execute("attach ':memory:' as a"); c.execute('vacuum into ?', [T + '/copy']); os.path.exists(T + '/copy')"""
    assert hook(names(machine) + body) is True


def test_a_pool_from_before_the_hook_works_on_the_node(node, hook, machine, monkeypatch):
    node.file(machine / "kept")
    with ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()
        monkeypatch.setattr(os, "pool", pool, raising=False)
        hook(names(machine) + "os.pool.submit(os.remove, F).result()")
    assert (machine / "kept").exists() and not node.exists(machine / "kept")


def test_code_that_outlives_the_hook_is_stopped(hook, machine, monkeypatch):
    left = []
    monkeypatch.setattr(os, "left_by_hook", left, raising=False)
    hook(names(machine) + "os.left_by_hook.append(lambda: os.remove(F))")
    with pytest.raises(NotModelledError, match="after the hook has ended"):
        left[0]()
    assert (machine / "kept").exists()


def test_a_library_that_was_imported_first_works_on_the_node(node, hook, machine, tmp_path, monkeypatch):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / "site_tidy.py").write_text("from os import remove\n")
    monkeypatch.syspath_prepend(tmp_path / "lib")
    __import__("site_tidy")
    node.file(machine / "kept")
    hook(names(machine) + "import site_tidy; site_tidy.remove(F)")
    assert (machine / "kept").exists() and not node.exists(machine / "kept")


@pytest.mark.parametrize(
    ("call", "needed"),
    [
        ("open('/proc/meminfo')", "/proc/meminfo"),
        ("open('/etc/passwd')", "/etc/passwd"),
        ("os.cpu_count()", "/proc/cpuinfo"),
        ("os.getloadavg()", "/proc/loadavg"),
        ("os.listdir('/sys/class/net')", "/sys/class/net"),
        ("list(os.walk('/scratch'))", "/scratch"),
        ("os.mkdir('/scratch/job')", "/scratch"),
        ("os.makedirs('/scrtach/alice/job')", "/scrtach"),
        ("pathlib.Path('/scrtach/alice').mkdir(parents=True)", "/scrtach"),
        ("shutil.rmtree('/scrtach/job', ignore_errors=True)", "/scrtach/job"),
        ("os.system('rm -rf /scrtach/job')", "/scrtach/job"),
        ("os.sched_getaffinity(0)", "/proc/cpuinfo"),
        ("shutil.disk_usage('/scratch')", "/scratch"),
        ("os.system('cat /proc/cpuinfo')", "/proc/cpuinfo"),
    ],
)
def test_what_was_not_provided_is_an_error_until_it_is_called_missing(node, hook, call, needed):
    body = f"try: {call}\nexcept OSError: pass\nexcept: pass\n'ended'"
    with pytest.raises(NotProvidedError, match=f"needs {needed}, which the test has not given to mars"):
        hook(body)
    node.missing(needed)
    assert hook(body) == "ended"


def test_asking_whether_a_file_exists_is_no_error(hook):
    assert hook("os.path.exists('/x'), glob.glob('/x/*'), shutil.which('ibstat')") == (False, [], None)


def test_a_new_node_has_the_usual_folders_and_programs(node, hook):
    node.missing("/var/lib", "awk")
    body = "os.listdir('/var'), os.listdir('/home'), shutil.which('sh'), os.system('awk 1') >> 8"
    assert hook(body) == (["lock", "log", "run", "spool", "tmp"], ["alice", "bob"], "/bin/sh", 127)
    assert hook("stat.S_IMODE(os.stat('/dev/shm').st_mode), os.listdir()") == (0o1777, [])


def test_a_given_folder_holds_only_what_was_put_there(node, hook):
    node.folder("/scratch")
    body = "try: open('/scratch/a/b')\nexcept FileNotFoundError as error: name = error.filename\nname"
    assert hook(body) == "/scratch/a/b"


def test_the_temporary_folder_is_real_but_lists_only_the_nodes_files(node, hook):
    temporary = Path(tempfile.gettempdir())
    (temporary / "others").write_text("real")
    body = f"""
        os.chdir({str(temporary)!r})
        pathlib.Path('copy').write_text(open('others').read())
        os.listdir()
    """
    assert hook(body) == ["copy"]
    assert (temporary / "copy").read_text() == "real"


def test_owners_modes_links_devices_and_disks(node, hook):
    node.file("/data/a", "12345", mode=0o640, owner="alice")
    node.link("/data/b", "/data/a")
    node.device("/dev/nvidia0", 195, 0)
    node.disk("/data", size="1gb", free="1mb")
    body = """
        a, gpu = os.stat('/data/b'), os.stat('/dev/nvidia0')
        os.mkdir('/data/job'); shutil.chown('/data/job', 'bob')
        (pwd.getpwuid(a.st_uid).pw_name, a.st_mode, a.st_size, os.path.realpath('/data/b'),
         stat.S_ISCHR(gpu.st_mode), os.major(gpu.st_rdev), os.path.ismount('/data'), os.path.ismount('/etc'),
         shutil.disk_usage('/data/job').free)
    """
    assert hook(body) == ("alice", stat.S_IFREG | 0o640, 5, "/data/a", True, 195, True, False, 1 << 20)
    assert (node.owner("/data/job"), node.mode("/data/job")) == ("bob:root", 0o755)


def test_a_hook_that_gives_up_root_is_refused_what_the_user_is(node, hook):
    node.file("/etc/secret", mode=0o600)
    uid = os.geteuid()
    body = """
        os.seteuid(pwd.getpwnam('alice').pw_uid)
        refused = []
        for path in '/etc/secret', '/etc/new', '/home/alice/a', '/home/bob/a':
            try: open(path, 'r' if 'secret' in path else 'w').close()
            except PermissionError: refused.append(path)
        refused
    """
    assert hook(body) == ["/etc/secret", "/etc/new", "/home/bob/a"]
    assert (node.owner("/home/alice/a"), os.geteuid()) == ("alice:root", uid)


def test_each_host_has_its_own_files_but_for_home(cluster, node):
    cluster.add_node("n1")
    cluster.add_node("n1[0]", host="n1")
    cluster.node("n1").files({"/etc/motd": "n1", "/home/alice/a": "shared"})
    assert cluster.node("n1[0]").read("/etc/motd") == "n1"
    assert not node.exists("/etc/motd") and node.read("/home/alice/a") == "shared"


def test_a_cgroup_comes_and_goes_with_its_files(node, hook):
    node.cgroup("/sys/fs/cgroup", {"memory.max": "max\n"})
    assert hook("os.makedirs('/sys/fs/cgroup/a/b'); open('/sys/fs/cgroup/a/b/memory.max').read()") == "max\n"
    hook("os.rmdir('/sys/fs/cgroup/a/b')")
    assert node.listdir("/sys/fs/cgroup/a") == ["memory.max"]


def test_pbs_is_installed_on_a_node(node, hook):
    node.file("/var/spool/pbs/mom_priv/site", "given")
    body = """
        conf = dict(line.strip().split('=') for line in open('/etc/pbs.conf'))
        (conf['PBS_SERVER'], os.access(conf['PBS_EXEC'] + '/bin/qstat', os.X_OK),
         open(pbs.pbs_conf['PBS_HOME'] + '/mom_priv/site').read(), os.environ['PATH'])
    """
    assert hook(body) == ("mars", True, "given", "/bin:/usr/bin")


@pytest.mark.parametrize("event", ["exechost_periodic", "periodic"])
def test_file_times_follow_the_clock(cluster, hook, event):
    path = tempfile.gettempdir() + "/marker"
    written = hook(
        f"with open({path + '.new'!r}, 'w') as f: f.write('x')\n"
        f"os.replace({path + '.new'!r}, {path!r})\nnow = time.time()\ntime.sleep(5)\nnow",
        event,
    )
    cluster.advance(3600)
    assert hook(f"os.path.getmtime({path!r}), os.path.getctime({path!r})", event) == (written, written)
    assert hook(f"pathlib.Path({path!r}).touch(); time.time() - os.stat({path!r}).st_mtime", event) == 0


def test_a_given_file_has_the_time_at_which_it_was_given(cluster, node):
    cluster.advance(50)
    node.file("/etc/motd")
    assert node.stat("/etc/motd").st_mtime == cluster.now


def test_bad_furniture_is_refused(node):
    with pytest.raises(ValueError, match="begins with /"):
        node.file("etc/motd")
    with pytest.raises(ValueError, match="has no 'carol'"):
        node.folder("/data", owner="carol")
    with pytest.raises(FileNotFoundError, match="on mars"):
        node.read("/data/x")


def test_each_run_imports_the_nodes_library_and_sets_up_logging_anew(node, hook):
    node.file(
        "/opt/site/site_log.py", "import logging\nlogging.basicConfig(filename='/var/log/site')\nruns = []"
    )
    body = """
        sys.path.append('/opt/site')
        import site_log
        site_log.runs.append(1)
        site_log.logging.error(site_log.runs)
    """
    hook(body)
    hook(body)
    assert node.read("/var/log/site") == "ERROR:root:[1]\n" * 2


def test_a_launch_hook_has_a_parent_that_lives_as_long_as_the_job(cluster, node, hook, tmp_path):
    body = """
        import resource
        resource.prlimit(os.getppid(), resource.RLIMIT_AS, (5, 6))
        job_file = '/var/spool/pbs/mom_priv/jobs/%s.JB' % e.job.id
        os.getppid(), subprocess.getoutput('printjob -a %s | grep substate' % job_file)
    """
    pid, substate = hook(body, "execjob_launch", "qsub -- /bin/sleep 5")
    assert node.exists(f"/proc/{pid}") and list(node.limits.values()) == [(5, 6)]
    assert substate == "substate:\t0x29 (41)"
    assert hook(f"os.path.exists('/proc/{pid}')", "execjob_end", "qdel 0") is False


def test_a_hook_that_mom_has_killed_does_not_clean_up(cluster, node, hook):
    with pytest.raises(HookFailed, match="its alarm"):
        body = "try: open('/run/busy', 'w').close(); time.sleep(99)\nfinally: os.remove('/run/busy')"
        hook(body, "execjob_begin", "qsub -- /bin/true")
    assert node.exists("/run/busy")


def error_of(hook, call):
    body = f"name = None\ntry: {call}\nexcept OSError as error: name = errno.errorcode[error.errno]\nname"
    return hook("import errno\n" + body)


@pytest.mark.parametrize("path", ["/cg/j/memory.mxa", "/sys/typo", "/proc/typo"])
def test_only_the_kernel_makes_its_files(node, hook, path):
    node.cgroup("/cg", {"memory.max": "max"})
    hook("os.mkdir('/cg/j'); os.rmdir('/cg/j'); os.mkdir('/cg/j')")
    with pytest.raises(NotProvidedError, match=path):
        error_of(hook, f"open({path!r}, 'w')")
    node.missing(path)
    assert error_of(hook, f"open({path!r}, 'w')") == "EACCES"


@pytest.mark.parametrize("leave", ["os.kill(500, 9)", "pathlib.Path('/cg/cgroup.procs').write_text('500')"])
def test_a_cgroup_goes_only_by_rmdir_and_when_it_is_empty(node, hook, leave):
    node.cgroup("/cg", {"cgroup.procs": ""})
    node.process(500)
    hook("os.mkdir('/cg/j'); pathlib.Path('/cg/j/cgroup.procs').write_text('500')")
    assert error_of(hook, "shutil.rmtree('/cg/j')") == "EPERM"
    assert error_of(hook, "os.rename('/cg/j/cgroup.procs', '/cg/j/x')") == "EPERM"
    assert error_of(hook, "os.rmdir('/cg/j')") == "EBUSY"
    assert error_of(hook, leave + "; os.rmdir('/cg/j')") is None


def test_a_user_signals_only_their_own_processes(node, hook):
    node.process(500, user="alice")
    node.process(501)
    as_alice = "os.setuid(pwd.getpwnam('alice').pw_uid); "
    assert error_of(hook, as_alice + "os.kill(501, 9)") == "EPERM"
    assert error_of(hook, "os.kill(501, 999)") == "EINVAL"
    with pytest.raises(HookFailed, match="TypeError"):
        hook("os.kill(501, '9')")
    hook(as_alice + "os.kill(500, 9)")
    assert node.signals == [(500, 9)]


@pytest.mark.parametrize("call", ["os.stat('/priv/f')", "os.chdir('/priv')", "os.readlink('/priv/f')"])
def test_a_user_cannot_look_into_a_closed_folder(node, hook, call):
    node.folder("/priv", mode=0o700)
    node.file("/priv/f")
    assert error_of(hook, "os.seteuid(pwd.getpwnam('alice').pw_uid); " + call) == "EACCES"


def test_a_full_disk_takes_nothing_more_but_can_be_cleared(node, hook):
    node.disk("/full", size="1tb", free="0b")
    node.file("/full/old", "x")
    for call in "open('/full/new', 'w')", "os.mkdir('/full/new')", "open('/full/old', 'a')":
        assert error_of(hook, call) == "ENOSPC"
    assert error_of(hook, "os.truncate('/full/old', 0); os.remove('/full/old')") is None


def test_each_step_of_a_path_must_be_a_folder(node, hook):
    node.folder("/disk")
    assert error_of(hook, "open('/disk/new/', 'w')") == "EISDIR"
    assert error_of(hook, "open('/disk/nope/../f', 'w')") == "ENOENT"
    assert error_of(hook, "open('/etc/../disk/f', 'w').close()") is None


def test_a_pbs_command_is_not_found_in_a_missing_folder(node, hook):
    node.missing("/opt/pbs/bni")
    assert hook("os.system('/opt/pbs/bni/qstat') >> 8") == 127


def test_a_server_hooks_program_reads_the_clusters_pbs_conf(hook):
    body = "subprocess.check_output(['grep', 'PBS_SERVER=', '/etc/pbs.conf'])"
    assert hook(body, "periodic") == b"PBS_SERVER=mars\n"


@pytest.mark.parametrize("event", ["exechost_periodic", "periodic"])
def test_clock_gettime_follows_the_clock(hook, event):
    body = """
        before = time.clock_gettime(time.CLOCK_MONOTONIC)
        time.sleep(20)
        (time.clock_gettime(time.CLOCK_REALTIME) == time.time(),
         time.clock_gettime_ns(time.CLOCK_REALTIME) == time.time_ns(),
         time.clock_gettime(time.CLOCK_MONOTONIC) >= before + 20)
    """
    assert hook(body, event) == (True, True, True)


@pytest.mark.parametrize("touch", ["pathlib.Path({!r}).touch()", "os.system('touch ' + {!r})"])
def test_touch_makes_a_file_in_any_folder_that_the_node_has(node, hook, touch):
    hook(touch.format("/run/drained"))
    assert node.read("/run/drained") == ""
    with pytest.raises(NotProvidedError, match="/run/site"):
        hook(touch.format("/run/site/drained"))


def test_a_raw_file_is_the_nodes(node, hook, machine):
    node.file(path := str(machine / "kept"), "the node's")
    body = f"""
        import io
        with io.FileIO({path!r}, "r+") as raw, open({path!r}, "rb") as file:
            found = raw.read(), raw.write(b"!"), isinstance(file.raw, io.FileIO), isinstance(file, io.FileIO)
        found
    """
    assert hook(body) == (b"the node's", 1, True, False)
    assert (node.read(path), (machine / "kept").read_text()) == ("the node's!", "the tester's")


def test_a_nodes_module_comes_before_the_testers_in_the_same_folder(node, hook, machine):
    for name in "both", "testers":
        (machine / f"{name}.py").write_text("WHOSE = 'tester'")
    node.files({f"{machine}/{name}.py": "WHOSE = 'node'" for name in ("both", "colorsys")})
    body = f"""
        sys.path.append({str(machine)!r})
        sys.modules.pop("colorsys", None)
        import both, colorsys, testers
        both.WHOSE, testers.WHOSE, hasattr(colorsys, "WHOSE")
    """
    assert hook(body) == ("node", "tester", False)


@pytest.mark.parametrize(
    ("furnish", "complaint"),
    [
        (lambda node: node.disk("/s", size="big"), "like '20gb', not 'big'"),
        (lambda node: node.disk("/s", size="1gb", free="2gb"), "cannot have 2gb free"),
        (lambda node: node.file("/s", 2), "a str or bytes, not 2"),
        (lambda node: node.missing("/etc/.."), "cannot lack"),
        (lambda node: node.missing(""), "cannot lack"),
        (lambda node: node.process(7, ""), "a pid above 0 and a command"),
    ],
)
def test_refused_furniture_leaves_the_node_as_it_was(node, furnish, complaint):
    with pytest.raises((TypeError, ValueError), match=complaint):
        furnish(node)
    assert node.exists("/etc") and not node.exists("/s")
