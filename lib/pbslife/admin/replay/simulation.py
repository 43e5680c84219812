"""The simulated server of a replay.

A job on it starts and leaves when it did in the history, so a hook that looks at the server finds the load
that there was.
"""

import functools
import grp
import heapq
import os
import pwd
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

from fakepbs import Cluster, Reply, Site, given_request
from fakepbs.api.contract import NotModelledError, Outcome
from fakepbs.ifl import Connection
from pbslife.admin.replay.recorded import COMMANDS, RecordedRequest
from pbslife.admin.replay.verdicts import Verdict, verdict_of
from pbslife.admin.site_hooks.manifest import Manifest
from pbslife.admin.site_hooks.trial import install_on, resource_type
from pbslife.errors import PbslifeError
from pbslife.events.values import chunks, integer
from pbslife.history.queries.model import JobRow
from pbslife.rules.names import RESOURCE_PREFIX
from pbslife.rules.values import NO_PROJECT, duration_text

_FOR_EVER = ("--", "/bin/sleep", "99999d")
_MOST_CPUS_PLACED = 1_000_000
"""The simulation keeps a slot for each cpu in use."""


class Policy(NamedTuple):
    hooks: Sequence[Path] = ()
    """Scripts for queuejob, in running order."""
    hook_config: Path | None = None
    manifest: Manifest | None = None


class Setting(NamedTuple):
    """What the server has, whichever policy is tried on it."""

    queues: Sequence[str]
    """All that the history has."""
    groups: Mapping[str, Sequence[str]]
    """The groups under which each user's jobs have run."""
    name: str = "mars"
    site: Site | None = None
    qmgr: Path | None = None
    """Directives that set the server up."""


@contextmanager
def simulated(policies: Sequence[Policy], setting: Setting, start: int) -> Iterator[list["Simulation"]]:
    with ExitStack() as stack:
        try:
            clusters = [
                stack.enter_context(Cluster(setting.name, start=start, site=setting.site)) for _ in policies
            ]
        except ValueError as error:
            raise PbslifeError(str(error)) from None
        yield [
            Simulation(cluster, policy, setting) for cluster, policy in zip(clusters, policies, strict=True)
        ]


class Simulation:
    def __init__(self, cluster: Cluster, policy: Policy, setting: Setting) -> None:
        self._cluster, self._setting = cluster, setting
        self._outcomes: list[Outcome] = []
        self._agenda: list[tuple[int, int, list[str]]] = []
        self._order = count()
        self._known_users: set[str] = set()
        cluster.hook_runner.watchers.append(self._outcomes.append)
        cluster.hook_runner.run_watchers.clear()  # A record of each run would grow without end.
        self._set_up()
        self._install(policy)

    def _set_up(self) -> None:
        cluster, directives = self._cluster, self._setting.qmgr
        cluster.stop_scheduler()
        self._run(["qmgr", "-c", "set server log_events=0,job_history_enable=false"])
        if not self._setting.site:
            self._run(["qmgr", "-c", "set server max_array_size=1000000,acl_roots=root"])
        if directives:
            text = directives.read_text(encoding="utf-8-sig", errors="replace")
            # What `print server` wrote creates workq, which a new server has already.
            reply = self._run(["qmgr"], stdin=re.sub(r"(?m)^create queue workq$", "", text))
            if reply.returncode or reply.stderr:
                raise PbslifeError(f"{directives}: {reply.stderr.strip()}")
        for queue in set(self._setting.queues) - cluster.server.queues.keys():
            if re.fullmatch(r"[\w.-]+", queue):
                self._run(
                    ["qmgr", "-c", f"create queue {queue} queue_type=execution,enabled=true,started=true"]
                )

    def _install(self, policy: Policy) -> None:
        cluster = self._cluster
        if policy.manifest:
            install_on(cluster, policy.manifest.for_events(COMMANDS))
        for order, path in enumerate(policy.hooks, 1):
            name = re.sub(r"\W", "_", path.stem, flags=re.ASCII)
            if not name[:1].isalpha() or name.startswith("PBS") or name in cluster.server.hooks.all:
                name = f"hook{order}_{name}"
            try:
                cluster.install_hook(path, name=name, order=order, config=policy.hook_config)
            except ValueError as error:
                raise PbslifeError(str(error)) from None

    def submit(self, job: JobRow) -> Verdict:
        """Rebuild the job's submission. If it is accepted, the job stays for as long as it did."""
        self._advance_to(job["submitted_at"])
        user, select = job["user"] or "unknown", _select(job)
        self._add_user(user, job["group"])
        self._define_chunk_resources(select)
        self._outcomes.clear()
        reply = self._run(["qsub", *_options(job, select), *_FOR_EVER], user)
        if not reply.returncode:
            self._plan(reply.stdout.strip(), job)
        refusal = reply.stderr.strip().removeprefix("qsub: ") if reply.returncode else None
        return verdict_of(self._outcome("queuejob"), refusal)

    def carry(self, job: JobRow) -> None:
        """Put the job on the server, past the hooks."""
        hooks = self._cluster.server.hooks
        installed, hooks.by_event = hooks.by_event, {}
        try:
            self.submit(job)
        finally:
            hooks.by_event = installed

    def ask(self, recorded: RecordedRequest) -> Verdict:
        """The request leaves nothing behind, so no verdict depends on an earlier one."""
        cluster, request = self._cluster, recorded.request
        self._advance_to(recorded.time)
        self._add_user(request.requestor)
        for attributes in filter(None, (request.job, request.job_o, request.resv, request.resv_o)):
            self._define_resources(attributes)
        self._outcomes.clear()
        refusal = None
        with redirect_stdout(sys.stderr):
            # PBS's own checks of any other request need jobs, which have other ids here.
            if request.event == "queuejob" and request.job and not {"id", "depend"} & request.job.keys():
                with suppress(NotModelledError):
                    refusal = Connection(cluster).try_submit(
                        request.job, request.requestor, request.requestor_host
                    )
            if not self._outcomes and request.event in cluster.server.hooks.by_event:
                with cluster.acting():
                    given_request.fire(cluster.server, cluster.hook_runner, request)
        return verdict_of(self._outcome(request.event), refusal)

    def _outcome(self, event: str) -> Outcome | None:
        return next((one for one in self._outcomes if one.request.event == event), None)

    def _add_user(self, user: str, group: str | None = None) -> None:
        if group or user not in self._known_users:
            groups = [*filter(None, [group]), *self._setting.groups.get(user, ()), *_local_groups(user)]
            self._cluster.add_user(user, list(dict.fromkeys(groups)) or ["users"])
            self._known_users.add(user)

    def _plan(self, job_id: str, job: JobRow) -> None:
        if job["started_at"] is not None and job["subjobs"] is None:
            cpus = min(job["cpus"] or 1, _MOST_CPUS_PLACED)
            node = next((name for name, node in self._cluster.server.nodes.items() if not node.flags), "")
            start = ["qrun", "-H", f"({node}:ncpus={cpus})", job_id]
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

    def _define_resources(self, attributes: Mapping[str, str]) -> None:
        """A hook records only the resources that the server knew, apart from those inside a select."""
        for name, text in attributes.items():
            if name.startswith(RESOURCE_PREFIX):
                self._define(name.removeprefix(RESOURCE_PREFIX), f"type={resource_type(text)}")
        if not self._setting.site:
            self._define_chunk_resources(attributes.get(RESOURCE_PREFIX + "select"))

    def _define_chunk_resources(self, select: str | None) -> None:
        for chunk in chunks(select or ""):
            for name, value in chunk.resources.items():
                self._define(name, "type=string,flag=h" if integer(value) is None else "type=long,flag=nh")

    def _define(self, name: str, kind: str) -> None:
        if name not in self._cluster.server.resources and re.fullmatch(r"[\w-]+", name):
            self._run(["qmgr", "-c", f"create resource {name} {kind}"])

    def _run(self, command: list[str], user: str = "root", stdin: str = "") -> Reply:
        # What a hook prints must not get into the listing.
        with redirect_stdout(sys.stderr):
            return self._cluster.run(command, user, stdin=stdin)


@functools.cache
def _local_groups(user: str) -> list[str]:
    """On the site's own machines, this adds the groups that a hook or an access list can look for."""
    try:
        return [grp.getgrgid(gid).gr_name for gid in os.getgrouplist(user, pwd.getpwnam(user).pw_gid)]
    except (KeyError, ValueError):
        return []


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
