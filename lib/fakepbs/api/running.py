"""The event that is being handled now.

There is one `pbs` module in the process, and it finds its server here. So a library that imported
`pbs` under one cluster is just as right under the next.
"""

import threading
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NoReturn

from fakepbs.api.contract import (
    IN_BACKGROUND,
    Hook,
    HookRequest,
    LogLine,
    MomActs,
    NotModelledError,
    ServerView,
)
from fakepbs.api.hosts.visit import outside
from fakepbs.rules.resources import BUILT_IN_RESOURCES, Resource

DEBUG2 = 0x0100
DEBUG3 = 0x0400


@dataclass(slots=True, eq=False)
class Context:
    """The state of one event, which all the hooks that run for it share."""

    server: ServerView
    request: HookRequest
    hook: Hook
    event: object = None
    """What `pbs.event()` returns."""
    thread: int = field(default_factory=threading.get_ident)
    decided: bool = False
    """Whether this hook has called accept() or reject(). After that it may assign nothing."""
    rejection: str | None = None
    ahead_seconds: float = 0.0
    """How long a periodic hook has slept. It runs in a process of its own, so the server does not wait."""
    log: list[LogLine] = field(default_factory=list)
    shared: dict[tuple[str, str], object] = field(default_factory=dict)
    """The objects of the server and its queues. Each is built once in an event, and then reused."""
    made: set[tuple[str, str]] = field(default_factory=set)
    """The keys of `shared` that a real server would have built by now. Here they are built when read."""
    resources_are_text: bool = False
    """Whether resources get no type when they are loaded or assigned. In PBS this is so from when the object
    of the server or a queue is built, until that of a job, a reservation or a vnode is built."""
    withdrawn: set[str] = field(default_factory=set)
    vnode_changes: dict[str, dict[str, str | None]] = field(default_factory=dict)
    acts: MomActs = field(default_factory=MomActs)
    is_killed: bool = False
    """Whether MoM has killed the hook's process at its alarm. Nothing that the hook does later counts."""
    unmodelled: NotModelledError | None = None
    """The first NotModelledError. It is raised again after the hook, in case `except:` caught it."""

    @property
    def daemon(self) -> str:
        return "pbs_python" if self.request.host else "Server@" + self.server.name

    @property
    def host_name(self) -> str:
        return self.request.host.name if self.request.host else self.server.name

    @property
    def pbs_conf(self) -> Mapping[str, str]:
        return (self.request.host or self.server).pbs_conf

    def time(self) -> float:
        return self.server.time() + self.ahead_seconds

    def wait(self, seconds: float) -> None:
        if self.is_killed:
            return
        if self.request.event.endswith("periodic"):
            self.ahead_seconds += seconds
        else:
            self.server.stall(seconds)

    def write(
        self, event_class: int, object_type: str, object_name: str, message: str, by_hook: bool = False
    ) -> None:
        if self.is_killed:
            return
        line = LogLine(event_class, object_type, object_name, message, self.ahead_seconds, by_hook)
        if host := self.request.host:
            line = replace(line, host=host.name, program="pbs_python")
            if host.user != "root":
                line = _as_copied(line)
        self.log.append(line)
        with outside():  # The log is no file of the hook's.
            self.server.log(line)

    def note_alarm(self) -> None:
        """A hook whose time is up is interrupted, unless MoM is waiting for it: MoM kills it."""
        self.is_killed = self.request.host is not None and self.request.event not in IN_BACKGROUND
        self.write(DEBUG2, "Hook", "catch_hook_alarm", "alarm call received, interrupting hook execution.")

    def note(self, event_class: int, message: str) -> None:
        """Log what the server has to say about the running hook."""
        self.write(event_class, "Hook", self.hook.name, message)

    def log_error(self, where: str, error: BaseException) -> None:
        """Log an exception as the server does: its class, its text, and no traceback."""
        for detail in (str(type(error)), str(error)):
            if detail:
                self.log_internal_error(where, detail)

    def log_internal_error(self, where: str, detail: str) -> None:
        self.write(0x0001, "Svr", self.daemon, f"PBS server internal error (15011) in {where}, {detail}")


def _as_copied(line: LogLine) -> LogLine:
    """A user cannot write to the log, so MoM copies the lines of a hook that runs as one."""
    line = replace(line, program="pbs_mom")
    if line.by_hook or line.event_class == DEBUG3:
        return line
    return replace(line, event_class=0x0006, object_type="Hook", object_name="pbs_python")


active: Context | None = None


def context() -> Context:
    if active is None:
        raise RuntimeError("this part of the pbs module works only inside a hook that a cluster is running")
    return active


def is_on_host() -> bool:
    """Whether the running hook is one of an execution host."""
    return active is not None and active.request.host is not None


def not_modelled(what: str) -> NoReturn:
    error = NotModelledError(f"fakepbs does not model {what}")
    if active:
        active.unmodelled = error
    raise error


def resources() -> Mapping[str, Resource]:
    """The resources defined now. Value types work outside a hook too, with the built-in ones."""
    return BUILT_IN_RESOURCES if active is None else active.server.resources
