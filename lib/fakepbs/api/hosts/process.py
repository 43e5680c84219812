"""A simulated process. It runs at once and to its end, and adds up how long that would have taken."""

import io
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import IO

from fakepbs.api.hosts.model import Call
from fakepbs.api.hosts.visit import Identity, Visit


class TimedOut(Exception):
    """The process has reached its deadline."""


class Blocked(Exception):
    """A PBS command cannot be answered while the hook runs."""

    def __init__(self, reason: str, run_later: Callable[[], None] | None) -> None:
        super().__init__(reason)
        self.run_later = run_later
        """None if the process has more to do after the command."""


@dataclass(slots=True)
class Stopwatch:
    deadline_seconds: float
    seconds: float = 0.0

    def spend(self, seconds: float) -> None:
        self.seconds = min(self.seconds + seconds, self.deadline_seconds)
        if self.seconds == self.deadline_seconds:
            raise TimedOut


@dataclass(slots=True)
class Process:
    visit: Visit
    argv: list[str]
    env: dict[str, str]
    cwd: str
    identity: Identity
    stdin: IO[bytes]
    stdout: IO[bytes]
    stderr: IO[bytes]
    stopwatch: Stopwatch
    start: Callable[["Process"], int]
    """Runs a child as a shell does, and gives its exit status."""

    @property
    def name(self) -> str:
        return os.path.basename(self.argv[0])

    def child(self, argv: list[str]) -> "Process":
        return replace(self, argv=argv, env=dict(self.env))

    def path(self, name: str) -> str:
        return os.path.join(self.cwd, name) if name else name

    def print(self, text: str) -> None:
        self.stdout.write(os.fsencode(text))

    def complain(self, text: str, status: int = 1) -> int:
        self.stderr.write(os.fsencode(text + "\n"))
        return status

    def as_call(self) -> Call:
        """The input stays unread, since it may be that of a loop around the program."""
        stdin = self.stdin.getvalue()[self.stdin.tell() :] if isinstance(self.stdin, io.BytesIO) else b""
        user = self.visit.host.accounts.name_of(self.identity.uid)
        return Call(list(self.argv), user, os.fsdecode(stdin), dict(self.env), self.cwd)
