"""How a hook starts programs: `subprocess`, and with it `os.popen`, and `os.system`."""

import fcntl
import inspect
import io
import math
import os
import signal
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from multiprocessing import popen_forkserver, popen_spawn_posix
from typing import IO, Any

from fakepbs.api.hosts import programs
from fakepbs.api.hosts.model import HookWouldHang
from fakepbs.api.hosts.process import Blocked, Process, Stopwatch, TimedOut
from fakepbs.api.hosts.visit import Identity, Visit, caller, inside, table

_SIGNATURE = inspect.signature(subprocess.Popen)
_FREE_POLLS = 1000
_BUSY_WAIT_STEP_SECONDS = 0.01
_start_real = subprocess.Popen.__init__


class _Pipe(io.FileIO):
    """The hook's end of a program's output. It is a real file, so that `select` and `fcntl` work on it."""

    wait: Callable[[], object]

    def readinto(self, buffer: Any) -> int | None:
        self.wait()
        return super().readinto(buffer)

    def readall(self) -> bytes:
        self.wait()
        return super().readall()


class _Input(io.BytesIO):
    """The program runs when the hook has closed its input."""

    on_close: Callable[[bytes], None]

    def close(self) -> None:
        if not self.closed:
            content = self.getvalue()
            super().close()
            self.on_close(content)

    def __del__(self) -> None:
        pass


class _SimulatedPopen(subprocess.Popen[Any]):
    """What a `Popen` becomes when its program is simulated."""

    def begin(
        self, visit: Visit, argv: list[str], env: dict[str, str], cwd: str, given: dict[str, Any]
    ) -> None:
        self.args, self.returncode, self.pid = given["args"], None, visit.host.new_process_id()
        self.stdin = self.stdout = self.stderr = None
        self._visit, self._files = visit, ExitStack()
        self._blocked: Blocked | None = None
        self._status: int | None = None
        self._started_at = visit.context.time()
        self._ends_at, self._polls = math.inf, 0
        self.text_mode = any(given[name] for name in ("text", "universal_newlines", "encoding", "errors"))
        self.encoding, self.errors = given["encoding"], given["errors"]
        visit.children[self.pid] = self
        visit.at_end.callback(self._abandon)
        stdout = self._output("stdout", given["stdout"])
        stderr = stdout if given["stderr"] == subprocess.STDOUT else self._output("stderr", given["stderr"])
        stopwatch = Stopwatch(deadline_seconds=visit.context.hook.alarm + 1)
        self._process = Process(
            visit,
            argv,
            env,
            cwd,
            _identity(visit, given),
            io.BytesIO(),
            stdout,
            stderr,
            stopwatch,
            programs.start,
        )
        with inside(visit):
            if visit.is_on_node and given["cwd"]:
                os.listdir(cwd)  # Raises what entering it would.
            self._tool = programs.find(self._process)
        if given["stdin"] == subprocess.PIPE:
            self.stdin = self._for_hook(pipe := _Input())
            pipe.on_close = self._run
        else:
            self._run(_content(given["stdin"]))

    def _for_hook(self, stream: Any) -> Any:
        return io.TextIOWrapper(stream, self.encoding or "utf-8", self.errors) if self.text_mode else stream

    def _output(self, name: str, target: Any) -> IO[bytes]:
        if target == subprocess.PIPE:
            with tempfile.NamedTemporaryFile(dir=self._visit.host.cluster.home) as file:
                pipe, number = _Pipe(file.name), os.dup(file.fileno())
            pipe.wait = self.wait
            setattr(self, name, self._for_hook(io.BufferedReader(pipe)))
        elif target in (None, subprocess.DEVNULL):
            return io.BytesIO()
        else:
            number = os.dup(target if isinstance(target, int) else target.fileno())
        return self._files.enter_context(io.FileIO(number, "w"))

    def _run(self, content: bytes) -> None:
        process = self._process
        process.stdin = io.BytesIO(content)
        try:
            with self._files, inside(self._visit):
                self._status = programs.run(self._tool, process)
            self._ends_at = self._started_at + process.stopwatch.seconds
        except Blocked as blocked:
            self._blocked = blocked
        except TimedOut:
            pass

    def _abandon(self) -> None:
        """A program that the hook did not wait for goes on without it."""
        with self._files:
            if self.stdin:
                self.stdin.close()
        if self._blocked and self.returncode is None:
            if not self._blocked.run_later:
                self._visit.not_modelled(f"a script that goes on after the hook has ended: {self._blocked}")
            self._blocked.run_later()

    def poll(self) -> int | None:
        if self.returncode is not None:
            return self.returncode
        self._polls += 1
        if self._polls > _FREE_POLLS:
            self._visit.sleep(_BUSY_WAIT_STEP_SECONDS)
        if self.stdin and self._visit.context.time() > self._started_at:
            self.stdin.close()  # The hook is waiting, so it has given all the input that it will.
        if blocked := self._blocked:
            self._blocked = None
            hook = self._visit.context.hook.name
            self._visit.fail(
                HookWouldHang(f"hook '{hook}' would hang until a timeout or its alarm: {blocked}")
            )
        if self._visit.context.time() >= self._ends_at:
            self.returncode = self._status
        return self.returncode

    def wait(self, timeout: float | None = None) -> int:
        if self.stdin:
            self.stdin.close()
        if self.poll() is None:
            left = min(self._ends_at - self._visit.context.time(), self._process.stopwatch.deadline_seconds)
            self._visit.sleep(left if timeout is None else min(left, timeout))
            if timeout is not None and timeout < left:
                raise subprocess.TimeoutExpired(self.args, timeout)
            self.returncode = -signal.SIGKILL if self._status is None else self._status
        return int(self.returncode)

    def communicate(self, input: Any = None, timeout: float | None = None) -> tuple[Any, Any]:
        if self.stdin and input and not self.stdin.closed:
            self.stdin.write(input)
        self.wait(timeout)
        return _rest_of(self.stdout), _rest_of(self.stderr)

    def send_signal(self, sig: int) -> None:
        if self.poll() is None:
            self.returncode = -sig

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            self.wait()
        for stream in filter(None, (self.stdout, self.stderr)):
            stream.close()

    def __del__(self) -> None:
        pass


def _rest_of(stream: IO[Any] | None) -> Any:
    if stream is None or stream.closed:
        return None
    with stream:
        return stream.read()


def _content(source: Any) -> bytes:
    if source in (None, subprocess.DEVNULL):
        return b""
    number = source if isinstance(source, int) else source.fileno()
    if fcntl.fcntl(number, fcntl.F_GETFL) & os.O_WRONLY:
        return b""
    with open(number, "rb", closefd=False) as file:
        return file.read()


def _identity(visit: Visit, given: dict[str, Any]) -> Identity:
    """Who the child is. `preexec_fn` commonly changes that, which must not last for the hook itself."""
    before = visit.identity, visit.real_uid, visit.real_gid, visit.cwd, visit.umask
    if given["preexec_fn"] and visit.is_on_node:
        with inside(visit):
            given["preexec_fn"]()
    identity, user = visit.identity, given["user"]
    visit.identity, visit.real_uid, visit.real_gid, visit.cwd, visit.umask = before
    if user is not None:
        return identity._replace(uid=user if isinstance(user, int) else visit.host.accounts.all()[user].uid)
    return identity


def _start(visit: Visit, popen: subprocess.Popen[Any], *arguments: Any, **named: Any) -> None:
    bound = _SIGNATURE.bind(*arguments, **named)
    bound.apply_defaults()
    given = bound.arguments
    words = given["args"]
    argv = [
        os.fsdecode(word) for word in ([words] if isinstance(words, str | bytes | os.PathLike) else words)
    ]
    argv = ["/bin/sh", "-c", *argv] if given["shell"] else argv
    argv[0] = os.fsdecode(given["executable"] or argv[0])
    env = {
        os.fsdecode(k): os.fsdecode(v)
        for k, v in (os.environ if given["env"] is None else given["env"]).items()
    }
    cwd = (
        os.path.join(visit.cwd if visit.is_on_node else os.getcwd(), os.fsdecode(given["cwd"] or "")).rstrip(
            "/"
        )
        or "/"
    )
    if visit.is_on_node or programs.involves_cluster(visit, argv, env, cwd):
        if caller().startswith("asyncio"):
            visit.not_modelled(
                f"asyncio's start of {argv[0]}: use subprocess, or replace the call with a mock"
            )
        popen.__class__ = _SimulatedPopen
        assert isinstance(popen, _SimulatedPopen)
        popen.begin(visit, argv, env, cwd, given)
    else:
        given["env"] = programs.cut_off_from_pbs(visit, argv, env, cwd)
        if "/etc/pbs.conf" in argv[1:] and not given["shell"]:
            given["args"] = programs.with_clusters_conf(visit, list(map(os.fsdecode, words)))
        _start_real(popen, **given)


def _system(visit: Visit, command: Any) -> int:
    child = subprocess.Popen.__new__(subprocess.Popen)
    _start(visit, child, command, shell=True)
    return _wait_status(child.wait())


def _wait_status(returncode: int) -> int:
    return -returncode if returncode < 0 else returncode << 8


def _wait_for(visit: Visit, pid: int, options: int) -> tuple[int, int]:
    if pid not in visit.children:
        return os.waitpid(pid, options)
    if options & os.WNOHANG and visit.children[pid].poll() is None:
        return 0, 0
    return pid, _wait_status(visit.children.pop(pid).wait())


def _replace_process(name: str) -> Callable[..., Any]:
    real = getattr(os, name)

    def call(visit: Visit, path: Any, argv: Any, *rest: Any, **named: Any) -> Any:
        words = [os.fsdecode(path), *map(os.fsdecode, argv[1:])]
        if visit.is_on_node or programs.involves_cluster(visit, words, os.environ, os.getcwd()):
            visit.not_modelled(f"os.{name} of {words[0]}: use subprocess")
        return real(path, argv, *rest, **named)

    return call


def _spawn(visit: Visit, mode: int, file: Any, argv: Any, env: Any, _: object) -> int:
    """All of `os.spawn*`. Its own fork and exec would hide any error in the status 127."""
    child = subprocess.Popen.__new__(subprocess.Popen)
    try:
        _start(visit, child, argv, executable=file, env=env)
    except OSError:
        if mode != os.P_WAIT:
            raise
        return 127
    if mode == os.P_WAIT:
        return child.wait()
    if not isinstance(child, _SimulatedPopen):
        child.returncode = 0  # The hook collects it by its pid, so `subprocess` must not.
    return child.pid


def _start_python(visit: Visit, *_: object) -> None:
    visit.not_modelled("a new Python process from multiprocessing: use its start method 'fork'")


STAND_INS = (
    table(subprocess.Popen, True, __init__=_start)
    | table(popen_spawn_posix.Popen, True, _launch=_start_python)
    | table(popen_forkserver.Popen, True, _launch=_start_python)
    | table(
        os,
        True,
        system=_system,
        waitpid=_wait_for,
        _spawnvef=_spawn,
        **{name: _replace_process(name) for name in ("execv", "execve", "posix_spawn", "posix_spawnp")},
    )
)
