"""What the simulated cluster and a real one share: `run`, `try_hook`, and the result of trying a hook."""

import itertools
import os
import shlex
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Self

from fakepbs.api.contract import EVENTS, Changes, EventName, Launch, NotModelledError, Outcome
from fakepbs.commands.invocation import Reply
from fakepbs.rules.values import shell_words

FilePath = str | os.PathLike[str]

_EVENT_OF_COMMAND: dict[str, EventName] = {
    "qsub": "queuejob",
    "qalter": "modifyjob",
    "qmove": "movejob",
    "qrun": "runjob",
    "pbs_rsub": "resvsub",
    "pbs_ralter": "modifyresv",
    "pbs_rdel": "resv_end",
    "qdel": "execjob_preterm",
    "pbs_release_nodes": "execjob_resize",
    "pbs_attach": "execjob_attach",
    "qmgr": "management",
    "pbsnodes": "modifyvnode",
}
_SHELL_OPERATORS = frozenset(["|", "<", ">", ">>", "&&", "||", "<<", "2>&1"])
_FOR_ROOT = ("qmgr", "qrun", "qrerun", "qterm", "pbsnodes")
_WHILE_THE_COMMAND_WAITS = ("queuejob", "modifyjob", "movejob", "resvsub", "modifyresv", "management")


@dataclass(frozen=True)
class Verdict:
    accepted: bool
    message: str = ""
    """The reason for a rejection, as the user is told it."""
    changes: Changes = field(default_factory=dict)
    """What the hook assigned and PBS applies, such as {"Resource_List.ncpus": "2"}. None is an unset."""
    vnode_changes: Mapping[str, Changes] = field(default_factory=dict)
    log: list[str] = field(default_factory=list)
    """What the hook wrote with logmsg and logjobmsg, whatever the server's log_events."""
    traceback: str = ""
    """The traceback of the exception that ended the hook, or of the line that its alarm interrupted."""
    job_changes: Mapping[str, Changes] = field(default_factory=dict)
    """What an exechost_periodic hook assigned to each job."""
    fates: Mapping[str, str] = field(default_factory=dict)
    """The jobs that it marked, each with "rerun" or "delete"."""
    reboot: str | None = None
    """If it called pbs.reboot(), the command that it gave, or "" for the system's own."""

    @property
    def rejected(self) -> bool:
        return not self.accepted


@dataclass(frozen=True, kw_only=True)
class HookResult(Verdict):
    reply: Reply | None
    """The command's reply. PBS can still refuse what the hook accepted, and it ignores some rejections."""


class HookFailed(AssertionError):
    """The hook raised an exception or ran into its alarm. PBS treats that as a rejection; tests must not."""

    def __init__(self, result: HookResult, details: str) -> None:
        super().__init__(f"{details}\nPBS says: {result.message}")
        self.result = result


class EventDidNotFire(AssertionError):
    """The command never led to the event."""


@dataclass(frozen=True)
class Trial:
    path: Path
    command: str
    event: EventName
    user: str
    stdin: str
    config: FilePath | None
    within: float
    hook_name: str

    def fire(self, cluster: "AnyCluster", verdict: Callable[[], Verdict | None]) -> HookResult:
        """Run the command, then let time pass until the installed hook has given its first verdict."""
        reply = cluster.run(self.command, self.user, stdin=self.stdin) if self.command else None
        if self.event == "exechost_startup":
            cluster.signal_daemon("mom", "HUP")
        may_come = self.event not in _WHILE_THE_COMMAND_WAITS and not (reply and reply.returncode)
        waited = 0
        while (given := verdict()) is None:
            if not may_come or waited >= self.within:
                said = f": {reply.stderr.strip()}" if reply and reply.stderr else ""
                when = f" within {self.within:g} seconds" if may_come else ""
                raise EventDidNotFire(f"'{self.command}' led to no {self.event} event{when}{said}")
            cluster.advance(1)
            waited += 1
        return HookResult(**vars(given), reply=reply)


def describe_error(error: BaseException) -> str:
    text = "".join(traceback.format_exception(error))
    return text + "The hook's alarm interrupted it here.\n" if isinstance(error, KeyboardInterrupt) else text


def launch_changes(before: Launch, after: Launch) -> Changes:
    """What a launch hook changed, under the names `progname`, `argv` and `env.NAME`."""
    old, new = (
        {"progname": one.progname, "argv": shlex.join(one.argv)}
        | {f"env.{name}": text for name, text in one.env.items()}
        for one in (before, after)
    )
    return {name: new.get(name) for name in old | new if old.get(name) != new.get(name)}


def verdict_of(outcome: Outcome) -> Verdict:
    host, acts, changes = outcome.request.host, outcome.acts, dict(outcome.changes)
    if host and host.launch and acts.launch:
        changes |= launch_changes(host.launch, acts.launch)
    return Verdict(
        outcome.accepted,
        outcome.message,
        changes,
        dict(outcome.vnode_changes),
        [line.message for line in outcome.log if line.by_hook],
        describe_error(outcome.error) if outcome.error else "",
        job_changes=acts.job_changes if outcome.request.event == "exechost_periodic" else {},
        fates=dict(acts.fates),
        reboot=acts.reboot,
    )


def _program(command: str) -> str:
    return os.path.basename((shlex.split(command) or [""])[0])


def default_user(command: str, ordinary_user: str = "alice") -> str:
    return "root" if _program(command) in _FOR_ROOT else ordinary_user


class AnyCluster(ABC):
    """What the simulated cluster and a real one have in common."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _run(
        self, words: list[str], user: str, stdin: str, env: Mapping[str, str], cwd: FilePath | None
    ) -> Reply: ...

    @abstractmethod
    def advance(self, seconds: float) -> None: ...

    @abstractmethod
    def signal_daemon(self, daemon: Literal["server", "scheduler", "mom"], signal: str) -> None: ...

    @abstractmethod
    def _try(self, trial: Trial) -> HookResult: ...

    def run(
        self,
        command: str | Sequence[FilePath],
        user: str | None = None,
        *,
        stdin: str = "",
        env: Mapping[str, str] | None = None,
        cwd: FilePath | None = None,
    ) -> Reply:
        """Run a PBS command, given as a line or as its words. On the simulated cluster it takes no time.

        The user is root by default, but alice for qsub and pbs_rsub: PBS takes no jobs from root.
        """
        words = shell_words(command) if isinstance(command, str) else [os.fspath(word) for word in command]
        if not words:
            raise ValueError("the command is empty")
        has_operator = isinstance(command, str) and _SHELL_OPERATORS.intersection(words)
        if has_operator and _SHELL_OPERATORS.intersection(shlex.split(str(command), posix=False)):
            raise NotModelledError(
                f"fakepbs has no shell for `{command}`: run one command, and give its input with stdin="
            )
        user = user or ("alice" if os.path.basename(words[0]) in ("qsub", "pbs_rsub") else "root")
        return self._run(words, user, stdin, env or {}, cwd)

    def try_hook(
        self,
        path: FilePath,
        command: str = "",
        *,
        event: str | None = None,
        user: str | None = None,
        stdin: str = "",
        config: FilePath | None = None,
        within: float = 3600,
    ) -> HookResult:
        """Install a hook, run a command, wait for the event, remove the hook, and say what it did.

        `event` defaults to the one that the command fires first, and `user` to alice, or to root for an
        administrator's command. Raises HookFailed, with the hook's own traceback, if the hook fails.
        """
        __tracebackhide__ = True
        wanted = event or _EVENT_OF_COMMAND.get(_program(command))
        known = next((name for name in EVENTS if name == wanted), None)
        if known is None:
            problem = f"'{event}' is no event" if event else f"the event of '{command}' is not obvious"
            raise ValueError(f"{problem}; name one of {', '.join(EVENTS)}")
        name = self._free_hook_name(Path(path).stem)
        return self._try(
            Trial(Path(path), command, known, user or default_user(command), stdin, config, within, name)
        )

    def _free_hook_name(self, stem: str) -> str:
        """The script's name, if PBS allows that and no installed hook has it."""
        is_allowed = stem.isascii() and stem.isidentifier() and stem[0].isalpha() and stem[:3] != "PBS"
        first = stem if is_allowed else "trial"
        taken = self.run("qmgr -c 'list hook'").stdout.splitlines()
        names = itertools.chain([first], (f"{first}_{number}" for number in itertools.count(2)))
        return next(name for name in names if f"Hook {name}" not in taken)
