"""One run of a command: what it was given, what it prints, and its options."""

import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from dateutil.relativedelta import relativedelta

from fakepbs.api.contract import NotModelledError
from fakepbs.cluster import access, lookup
from fakepbs.cluster.errors import Code, PbsError
from fakepbs.cluster.state.server import Server

_NEXT = {4: relativedelta(days=1), 6: relativedelta(months=1), 8: relativedelta(years=1)}


@dataclass(frozen=True, slots=True)
class Reply:
    """What a command printed, and its exit status."""

    returncode: int
    stdout: str
    stderr: str


class Exit(Exception):
    """Ends the command. The text goes to standard error."""

    def __init__(self, status: int, text: str = "") -> None:
        super().__init__(text)
        self.status = status
        self.text = text


@dataclass(frozen=True, slots=True)
class Options:
    given: list[tuple[str, str]]
    operands: list[str]
    after_dashes: bool = False

    def __contains__(self, letter: str) -> bool:
        return any(name == letter for name, _ in self.given)

    def get(self, letter: str, default: str = "") -> str:
        return dict(self.given).get(letter, default)


@dataclass(slots=True)
class Invocation:
    server: Server
    name: str
    arguments: list[str]
    user: str
    stdin: str
    environment: Mapping[str, str]
    cwd: Path | None
    """The folder that files are read from, or None for the test's working directory."""
    stdout: list[str] = field(default_factory=list)
    stderr: list[str] = field(default_factory=list)

    @property
    def workdir(self) -> str:
        """The working directory that the command reports to PBS."""
        return str(self.cwd or self.server.users[self.user].home)

    def path(self, name: str) -> Path:
        return (self.cwd or Path()) / name

    def print(self, *lines: str) -> None:
        self.stdout += (line + "\n" for line in lines)

    def print_error(self, text: str) -> None:
        self.stderr.append(text + "\n")

    def unmodelled(self, what: str) -> NotModelledError:
        return NotModelledError(f"fakepbs does not model {self.name} {what}")

    def connect(self, status: int = Code.SYSTEM.error().exit_status) -> None:
        if not self.server.is_up:
            raise Exit(
                status,
                f"Connection refused\n{self.name}: cannot connect to server {self.server.name} (errno=15010)",
            )
        access.require_admitted(self.server, self.user)

    @contextmanager
    def talking_to(self, server: Server) -> Iterator[None]:
        own, self.server = self.server, server
        try:
            with server.serving(own.name):
                yield
        finally:
            self.server = own

    def server_of(self, text: str) -> Server:
        """The server that a job id or a destination names."""
        name, _, host = text.partition("@")
        if host not in self.server.peers:
            self.require_own_server(host)
        return self.server.peers.get(host or name.partition(".")[2], self.server)

    def require_own_server(self, *names: str) -> None:
        for name in names:
            if name.partition(".")[0] not in ("", "default", "localhost", self.server.name.partition(".")[0]):
                raise self.unmodelled(f"on the server {name}")

    def _follow(self, server: Server, job_id: str, action: Callable[[str], None]) -> None:
        """Send a request after a job that has moved. Each server on the way gets it, as do its hooks."""
        try:
            with self.talking_to(server):
                self.connect()
                action(job_id)
        except PbsError as error:
            if not error.matches(Code.UNKNOWN_JOB) or job_id not in server.moved_to:
                raise
            self._follow(server.moved_to[job_id], job_id, action)

    def options(
        self, letters: str, usage: str, arguments: Sequence[str] | None = None, *, in_any_order: bool = False
    ) -> Options:
        """Parse options as getopt does. In `letters`, a colon follows each option that takes a value."""
        given: list[tuple[str, str]] = []
        operands: list[str] = []
        rest = list(self.arguments if arguments is None else arguments)
        while rest:
            word = rest.pop(0)
            if word == "--":
                return Options(given, operands + rest, after_dashes=True)
            if not word.startswith("-") or word == "-":
                operands.append(word)
                if in_any_order:
                    continue
                break
            for at, letter in enumerate(word[1:], start=2):
                if letter not in letters or letter == ":":
                    raise Exit(2, f"{self.name}: invalid option -- '{letter}'\n{usage}")
                if f"{letter}:" not in letters:
                    given.append((letter, ""))
                elif word[at:] or rest:
                    given.append((letter, word[at:] or rest.pop(0)))
                    break
                else:
                    raise Exit(2, f"{self.name}: option requires an argument -- '{letter}'\n{usage}")
        return Options(given, operands + rest)

    def job_id(self, text: str) -> str:
        if not lookup.JOB_ID.fullmatch(text):
            raise Exit(1, f"{self.name}: illegally formed job identifier: {text}")
        return lookup.full_id(self.server, text)

    def for_each_job(self, job_ids: Iterable[str], action: Callable[[str], None]) -> int:
        """Act on each job, reporting each failure. Return the exit status of the last failure, or 0."""
        status = 0
        for text in job_ids:
            if not lookup.JOB_ID.fullmatch(text):
                self.print_error(f"{self.name}: illegally formed job identifier: {text}")
                status = 1
                continue
            server = self.server_of(text)
            job_id = lookup.full_id(server, text)
            try:
                self._follow(server, job_id, action)
            except PbsError as error:
                named = self.name == "qdel" or not error.matches(Code.FINISHED)
                self.print_error(f"{self.name}: {error.text}" + (f" {job_id}" if named else ""))
                status = error.exit_status
        return status


def parse_time(text: str, now: float) -> int:
    """[[[[CC]YY]MM]DD]hhmm[.SS] in local time. Without a day it is the next such time. Raises ValueError."""
    match = re.fullmatch(r"((?:\d\d){2,6})(?:\.(\d\d))?", text, re.ASCII)
    if not match:
        raise ValueError(text)
    digits = match[1]
    today = time.strftime("%Y%m%d", time.localtime(now))
    when = datetime.strptime(today[: 12 - len(digits)] + digits + (match[2] or "00"), "%Y%m%d%H%M%S")
    if when.timestamp() < int(now):
        when += _NEXT.get(len(digits), relativedelta())
    return int(when.timestamp())
