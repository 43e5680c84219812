"""One run of one hook on one host: the state of its process."""

import functools
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from subprocess import Popen
from types import FrameType
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from fakepbs.api.contract import NotModelledError
from fakepbs.api.hosts.files import stamp
from fakepbs.api.hosts.model import Host, NotProvidedError

if TYPE_CHECKING:
    from fakepbs.api.running import Context


_WRITE_SECONDS = 60
"""How long after a write a `chmod` or the like may have changed the file's ctime."""


class Identity(NamedTuple):
    """The effective user and group, and the other groups."""

    uid: int = 0
    gid: int = 0
    groups: tuple[int, ...] = ()

    @classmethod
    def of(cls, host: Host, user: str) -> "Identity":
        account, numbers = host.accounts.all()[user], host.accounts.group_ids()
        return cls(account.uid, numbers[account.groups[0]], tuple(numbers[name] for name in account.groups))


@dataclass(slots=True, eq=False)
class Visit:
    context: "Context"
    host: Host
    is_on_node: bool
    """False for a hook of the server, whose files and programs are the tester's."""
    conf: Mapping[str, str]
    is_isolated: bool
    identity: Identity = field(default_factory=Identity)
    real_uid: int = 0
    real_gid: int = 0
    cwd: str = "/"
    umask: int = 0o022
    lent: tuple[str, ...] = ()
    """The tester's files and folders that a node can read, so that Python finds its sources and data."""
    descriptors: dict[int, str] = field(default_factory=dict)
    unstamped: dict[str, int | None] = field(default_factory=dict)
    """The real files that the hook may be writing, each with the mtime that it last had."""
    children: dict[int, Popen[Any]] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)
    """The tracebacks that the hook has shown, or that have ended its threads and forked children."""
    at_end: ExitStack = field(default_factory=ExitStack)
    is_over: bool = False
    end_child: Callable[[int], NoReturn] | None = None
    """In a child that the hook has forked, ends the process with this status."""

    def sleep(self, seconds: float) -> None:
        with inside(self):
            time.sleep(seconds)

    def fail(self, error: NotModelledError) -> NoReturn:
        """The runner raises it again after the hook, in case `except:` caught it."""
        self.context.unmodelled = self.context.unmodelled or error
        raise error

    def fail_for(self, cause: Exception, text: str) -> NoReturn:
        error = NotProvidedError(text)
        error.__cause__ = cause
        self.fail(error)

    def not_modelled(self, what: str) -> NoReturn:
        self.fail(NotModelledError(f"fakepbs does not model {what} (hook '{self.context.hook.name}')"))

    def not_provided(self, what: str, advice: str) -> NoReturn:
        hook, host = self.context.hook.name, self.host.name
        self.fail(NotProvidedError(f"hook '{hook}' {what}, which the test has not given to {host}. {advice}"))

    def stamp_files(self) -> None:
        """Give the files that have changed the cluster's time. Due before the clock moves, or is compared."""
        with outside():
            for real, before in list(self.unstamped.items()):
                with suppress(OSError):
                    found = os.lstat(real)
                    # A write sets both times to the real one. A time that `touch -d` or `cp -p` gave stays.
                    if found.st_mtime_ns != before and abs(found.st_ctime - found.st_mtime) < _WRITE_SECONDS:
                        stamp(real, self.context.time())
                        self.unstamped[real] = os.lstat(real).st_mtime_ns

    def watch(self, real: str) -> None:
        if real not in self.unstamped:
            self.unstamped[real] = os.lstat(real).st_mtime_ns if os.path.lexists(real) else None


class _Thread(threading.local):
    visit: Visit | None = None


_thread = _Thread()


def current() -> Visit | None:
    """The visit that this thread belongs to. The threads that a hook starts belong to its visit."""
    return _thread.visit


@contextmanager
def inside(visit: Visit | None) -> Iterator[None]:
    outer, _thread.visit = _thread.visit, visit
    try:
        yield
    finally:
        _thread.visit = outer


outside = functools.partial(inside, None)
"""Inside this block, the stand-ins are the real functions."""


def calling_frame() -> FrameType:
    """The code that called the stand-in that is running."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(("fakepbs.", "contextlib")):
        frame = frame.f_back
    return frame


def caller() -> str:
    """The module of that code. A hook's script has no name."""
    return str(calling_frame().f_globals.get("__name__", ""))


def stand_in(real: Callable[..., Any], simulated: Callable[..., Any], on_server: bool = False) -> Any:
    """Calls `simulated(visit, ...)` for a hook on a node, or with `on_server` for any hook; else `real`."""

    @functools.wraps(real)
    def call(*arguments: Any, **named: Any) -> Any:
        visit = _thread.visit
        if visit is None or not (on_server or visit.is_on_node):
            return real(*arguments, **named)
        if visit.context.is_killed:
            raise KeyboardInterrupt  # A killed process does not get to run its `finally`.
        _thread.visit = None
        try:
            return simulated(visit, *arguments, **named)
        finally:
            _thread.visit = visit

    return call


Table = dict[tuple[Any, str], object]


def table(owner: Any, on_server: bool = False, **simulated: Callable[..., Any]) -> Table:
    """Stand-ins for functions of one module or class. Those that this platform lacks are left out."""
    return {
        (owner, name): stand_in(vars(owner)[name], function, on_server)
        for name, function in simulated.items()
        if name in vars(owner)
    }
