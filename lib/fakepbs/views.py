"""Typed views of a cluster's jobs, nodes, accounting records and hook runs, for tests to assert on.

Jobs and nodes are read through PBS's own commands, so the views are the same on a real server.
"""

import re
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from fakepbs.cluster import lookup
from fakepbs.cluster.attributes import job_attributes
from fakepbs.commands.listing import read_full
from fakepbs.rules import values
from fakepbs.trial import AnyCluster, Verdict

TRACEBACK_HEADING = "Traceback (most recent call last)"
_GARBLED = "A newline in its reason or in a vnode's value made MoM lose all of its results, and its verdict."
_RECORD = re.compile(r"^(\d\d/\d\d/\d{4} \d\d:\d\d:\d\d);(.);([^;\n]*);(.*)$", re.MULTILINE)
_FIELD = re.compile(r"""(?<!\S)([\w.-]+)=("[^"]*"|'[^']*'|\S*)""")


def _group(attributes: Mapping[str, str], name: str) -> dict[str, str]:
    pairs = ((key.partition("."), value) for key, value in attributes.items())
    return {resource: value for (group, _, resource), value in pairs if group == name}


@dataclass(frozen=True, kw_only=True)
class JobView:
    """A job as it was when the view was made. What PBS has not set is None."""

    id: str
    name: str
    owner: str
    state: str
    queue: str
    account: str | None
    project: str | None
    holds: frozenset[str]
    comment: str | None
    exit_status: int | None
    run_count: int
    hosts: list[str]
    """The hosts of its latest run, the primary one first."""
    resources: dict[str, str]
    resources_used: dict[str, str]
    variables: dict[str, str]
    attributes: dict[str, str]
    """Every attribute, as `qstat -f` prints it."""

    @property
    def walltime_seconds(self) -> int | None:
        return values.parse_duration(self.resources["walltime"]) if "walltime" in self.resources else None


def _job_view(job_id: str, shown: dict[str, str]) -> JobView:
    slots = shown["exec_host"].split("+") if "exec_host" in shown else []
    return JobView(
        id=job_id,
        name=shown["Job_Name"],
        owner=shown["Job_Owner"].partition("@")[0],
        state=shown["job_state"],
        queue=shown["queue"],
        account=shown.get("Account_Name"),
        project=shown.get("project"),
        holds=frozenset(shown.get("Hold_Types", "n")) - {"n"},
        comment=shown.get("comment"),
        exit_status=int(shown["Exit_status"]) if "Exit_status" in shown else None,
        run_count=int(shown.get("run_count", 0)),
        hosts=list(dict.fromkeys(slot.partition("/")[0] for slot in slots)),
        resources=_group(shown, "Resource_List"),
        resources_used=_group(shown, "resources_used"),
        variables=job_attributes.environment(shown.get("Variable_List", "")),
        attributes=shown,
    )


class NodeView:
    """A vnode. Each property asks the server anew, so one view serves a whole test."""

    def __init__(self, name: str, read: Callable[[str], dict[str, str]]) -> None:
        self.name = name
        self._read = read

    def __repr__(self) -> str:
        return f"<node {self.name}>"

    @property
    def attributes(self) -> dict[str, str]:
        """Every attribute, as `pbsnodes -v` prints it."""
        return self._read(self.name)

    @property
    def host(self) -> str:
        return self.resources_available.get("host", self.name)

    @property
    def state(self) -> str:
        """Such as "free" or "down,offline"."""
        return self.attributes["state"]

    @property
    def comment(self) -> str | None:
        return self.attributes.get("comment")

    @property
    def jobs(self) -> list[str]:
        slots = values.split_list(self.attributes.get("jobs", ""))
        return list(dict.fromkeys(slot.partition("/")[0] for slot in slots))

    @property
    def resources_available(self) -> dict[str, str]:
        return _group(self.attributes, "resources_available")

    @property
    def resources_assigned(self) -> dict[str, str]:
        return _group(self.attributes, "resources_assigned")


@dataclass(frozen=True, kw_only=True)
class AccountingRecord:
    time: int
    """In epoch seconds."""
    type: str
    subject: str
    """The id of the job or reservation."""
    text: str

    @property
    def fields(self) -> dict[str, str]:
        return {name: values.unquote(value) for name, value in _FIELD.findall(self.text)}


@dataclass(frozen=True, kw_only=True)
class HookRun(Verdict):
    """One run of one hook, with its own verdict, changes and log."""

    hook: str
    event: str
    host: str
    subject: str | None
    """The job, reservation or vnode of the event. A job has no id yet in queuejob."""
    time: float
    faults: tuple[str, ...] = ()
    """The tracebacks that PBS never sees: of a thread or a forked child, or given to `logging` or printed."""
    is_garbled: bool = False
    """Whether a newline in its results made MoM lose them."""

    @property
    def failure(self) -> str:
        """The traceback of what the hook raised, or of what it caught and then showed."""
        for at, text in enumerate([*self.log, self.message]):
            if TRACEBACK_HEADING in text:
                return self.traceback or "\n".join(self.log[at:] or [text])
        return self.traceback or "\n".join(self.faults) or (_GARBLED if self.is_garbled else "")


class Views(AnyCluster):
    home: Path

    def job(self, job_id: str) -> JobView:
        """Raises LookupError if the server does not know the job, or has forgotten it."""
        if not lookup.JOB_ID.fullmatch(job_id.strip()):
            raise LookupError(f"there is no job {job_id!r}: that is not a job id. Did qsub fail?")
        for options in "-fw", "-fwx":
            reply = self.run(["qstat", options, job_id.strip()])
            for found_id, shown in read_full(reply.stdout).items():
                return _job_view(found_id.removeprefix("Job Id: "), shown)
        raise LookupError(
            f"there is no job {job_id!r}. One that has ended is kept only with job_history_enable; "
            f"accounting() has its records. {reply.stderr.strip()}"
        )

    def jobs(self) -> list[JobView]:
        """The jobs that have not finished. An array is one job."""
        found = self._status("qstat", "-fw")
        return [_job_view(name.removeprefix("Job Id: "), shown) for name, shown in found.items()]

    def node(self, name: str) -> NodeView:
        self._read_node(name)
        return NodeView(name, self._read_node)

    def nodes(self) -> list[NodeView]:
        return [self.node(name) for name in self._status("pbsnodes", "-av")]

    def accounting(self, type: str | None = None, subject: str | None = None) -> list[AccountingRecord]:
        """The accounting log's records: all, or those of one type, such as "E", or of one id."""
        if type is not None and not re.fullmatch("[A-Za-z]", type):
            raise ValueError(f"a record's type is one letter, such as 'E', not {type!r}")
        files = sorted((self.home / "server_priv" / "accounting").iterdir())
        return [
            AccountingRecord(
                time=int(time.mktime(time.strptime(stamp, "%m/%d/%Y %H:%M:%S"))),
                type=kind,
                subject=name,
                text=text,
            )
            for file in files
            for stamp, kind, name, text in _RECORD.findall(file.read_text("utf-8", "surrogateescape"))
            if type in (None, kind) and (subject is None or subject.strip() in (name, name.partition(".")[0]))
        ]

    def _read_node(self, name: str) -> dict[str, str]:
        return self._status("pbsnodes", "-v", name)[name]

    def _status(self, *words: str) -> dict[str, dict[str, str]]:
        reply = self.run(words)
        if reply.returncode:
            raise LookupError(reply.stderr.strip())
        return read_full(reply.stdout)
