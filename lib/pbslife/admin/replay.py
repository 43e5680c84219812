"""Submits past jobs to a simulated server that has a site's hooks, and notes what becomes of each.

A job that gets in then starts and leaves when it did in the history, so a hook that looks at the
server finds the load that there was, less the jobs that were refused.
"""

import heapq
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import redirect_stdout
from itertools import chain, count
from pathlib import Path
from typing import NamedTuple, TypedDict

from fakepbs import Cluster
from fakepbs.api.contract import NotModelledError, Outcome
from fakepbs.commands.invocation import Reply
from pbslife.errors import PbslifeError
from pbslife.events.values import DURATIONS, chunks, integer, seconds
from pbslife.history.queries.model import JobRow
from pbslife.rules.names import RESOURCE_PREFIX
from pbslife.rules.values import NO_PROJECT, duration_text

ACCEPTED, CHANGED, REFUSED, HOOK_FAILED = "accepted", "changed", "refused", "hook failed"

_FOR_EVER = ("--", "/bin/sleep", "99999d")
_MOST_CPUS_PLACED = 1_000_000
"""The simulation keeps a slot for each cpu in use."""


class Policy(NamedTuple):
    hooks: Sequence[Path]
    """Scripts for queuejob, in running order."""
    hook_config: Path | None = None
    qmgr: Path | None = None
    """Directives that set the server up."""


class Verdict(TypedDict):
    verdict: str
    hook: str | None
    """The hook that refused. None if it was PBS itself."""
    detail: str | None
    changes: dict[str, str | None]


def replay(jobs: Iterable[JobRow], policy: Policy, queues: Iterable[str]) -> Iterator[tuple[JobRow, Verdict]]:
    """`jobs` are in order of submission, and `queues` are all that the history has."""
    remaining = iter(jobs)
    first = next(remaining, None)
    if first is None:
        return
    try:
        with Cluster(start=first["submitted_at"]) as cluster:
            server = _Server(cluster)
            server.set_up(policy, queues)
            for job in chain([first], remaining):
                yield job, server.submit(job)
    except NotModelledError as error:
        raise PbslifeError(f"cannot replay: {error}") from None


class _Server:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._outcomes: list[Outcome] = []
        self._agenda: list[tuple[int, int, list[str]]] = []
        self._order = count()
        cluster.hook_runner.watchers.append(self._outcomes.append)

    def set_up(self, policy: Policy, queues: Iterable[str]) -> None:
        cluster = self._cluster
        cluster.stop_scheduler()
        self._run(["qmgr", "-c", "set server max_array_size=1000000,log_events=0,acl_roots=root"])
        if policy.qmgr:
            text = policy.qmgr.read_text(encoding="utf-8-sig", errors="replace")
            # What `print server` wrote creates workq, which a new server has already.
            reply = self._run(["qmgr"], stdin=re.sub(r"(?m)^create queue workq$", "", text))
            if reply.returncode or reply.stderr:
                raise PbslifeError(f"{policy.qmgr}: {reply.stderr.strip()}")
        for queue in set(queues) - cluster.server.queues.keys():
            if re.fullmatch(r"[\w.-]+", queue):
                self._run(
                    ["qmgr", "-c", f"create queue {queue} queue_type=execution,enabled=true,started=true"]
                )
        for order, path in enumerate(policy.hooks, 1):
            name = re.sub(r"\W", "_", path.stem, flags=re.ASCII)
            if not name[:1].isalpha() or name.startswith("PBS") or name in cluster.server.hooks.all:
                name = f"hook{order}_{name}"
            try:
                cluster.install_hook(path, name=name, order=order, config=policy.hook_config)
            except ValueError as error:
                raise PbslifeError(str(error)) from None

    def submit(self, job: JobRow) -> Verdict:
        self._advance_to(job["submitted_at"])
        user, select = job["user"] or "unknown", _select(job)
        if user not in self._cluster.server.users or job["group"]:
            self._cluster.add_user(user, [job["group"] or "users"])
        self._define_resources(select)
        self._outcomes.clear()
        reply = self._run(["qsub", *_options(job, select), *_FOR_EVER], user)
        if not reply.returncode:
            self._plan(reply.stdout.strip(), job)
        return _verdict(reply, next((one for one in self._outcomes if one.request.event == "queuejob"), None))

    def _plan(self, job_id: str, job: JobRow) -> None:
        if job["started_at"] is not None and job["subjobs"] is None:
            cpus = min(job["cpus"] or 1, _MOST_CPUS_PLACED)
            start = ["qrun", "-H", f"({self._cluster.name}:ncpus={cpus})", job_id]
            heapq.heappush(self._agenda, (job["started_at"], next(self._order), start))
        if job["ended_at"] is not None:
            heapq.heappush(self._agenda, (job["ended_at"], next(self._order), ["qdel", job_id]))

    def _advance_to(self, moment: int) -> None:
        while self._agenda and self._agenda[0][0] <= moment:
            due, _, command = heapq.heappop(self._agenda)
            self._wait_until(due)
            # It fails, harmlessly, for a job that a hook has held or a new limit has ended.
            self._run(command)
        self._wait_until(moment)

    def _wait_until(self, moment: int) -> None:
        if moment > self._cluster.now:
            with redirect_stdout(sys.stderr):
                self._cluster.advance(moment - self._cluster.now)

    def _define_resources(self, select: str | None) -> None:
        """Create the site's own resources that the job asks for, unless the directives have done so."""
        for chunk in chunks(select or ""):
            for name, value in chunk.resources.items():
                if name not in self._cluster.server.resources and re.fullmatch(r"[\w-]+", name):
                    kind = "type=string,flag=h" if integer(value) is None else "type=long,flag=nh"
                    self._run(["qmgr", "-c", f"create resource {name} {kind}"])

    def _run(self, command: list[str], user: str = "root", stdin: str = "") -> Reply:
        # What a hook prints must not get into the listing.
        with redirect_stdout(sys.stderr):
            return self._cluster.run(command, user, stdin=stdin)


def _select(job: JobRow) -> str | None:
    """An SWF file or a TORQUE log gives only totals. Spread them over the nodes, if their number is known."""
    cpus, nodes = job["cpus"], job["nodes"]
    if job["select"] or not cpus:
        return job["select"]
    number = nodes if nodes and not cpus % nodes else 1
    memory = f":mem={job['memory_bytes'] // number // 1024}kb" if job["memory_bytes"] else ""
    return f"{number}:ncpus={cpus // number}{memory}"


def _options(job: JobRow, select: str | None) -> list[str]:
    limit, subjobs = job["walltime_seconds"], job["subjobs"]
    given = [
        # TORQUE allows names that qsub -N does not.
        ("-N", re.sub(r"[^\w+.-]", "_", job["name"] or "", flags=re.ASCII)[:236]),
        ("-A", job["account"]),
        ("-P", job["project"] != NO_PROJECT and job["project"]),
        ("-q", job["queue"]),
        ("-J", subjobs and subjobs > 1 and f"1-{subjobs}"),
        ("-l", select and f"select={select}"),
        ("-l", job["place"] and f"place={job['place']}"),
        ("-l", limit and f"walltime={duration_text(limit)}"),
    ]
    return [word for option, value in given if value for word in (option, str(value))]


def _verdict(reply: Reply, outcome: Outcome | None) -> Verdict:
    if outcome and not outcome.accepted:
        error = outcome.error
        detail = f"{type(error).__name__}: {error}" if error else outcome.message
        return Verdict(
            verdict=HOOK_FAILED if error else REFUSED, hook=outcome.hooks_run[-1], detail=detail, changes={}
        )
    if reply.returncode:
        return Verdict(
            verdict=REFUSED, hook=None, detail=reply.stderr.strip().removeprefix("qsub: "), changes={}
        )
    sent = outcome.request.job.attributes if outcome and outcome.request.job else {}
    changes, told = {}, []
    for name, text in (outcome.changes if outcome else {}).items():
        old, new = _spelled(name, sent.get(name)), _spelled(name, text)
        if new != old:
            changes[name] = new
            told.append(f"{name.removeprefix(RESOURCE_PREFIX)} {old or 'unset'} -> {new or 'unset'}")
    return Verdict(
        verdict=CHANGED if changes else ACCEPTED, hook=None, detail=", ".join(told) or None, changes=changes
    )


def _spelled(name: str, text: str | None) -> str | None:
    """One spelling for each duration, so that setting 3600 over 01:00:00 is no change."""
    length = seconds(text) if name.removeprefix(RESOURCE_PREFIX) in DURATIONS else None
    return text or None if length is None else duration_text(length)
