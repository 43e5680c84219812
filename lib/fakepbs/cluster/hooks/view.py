"""The server as a running hook sees it: the `ServerView` protocol of `fakepbs.api.contract`."""

from collections.abc import Callable, Iterable, Mapping

from fakepbs.api.contract import BatchObject, LogLine, ObjectKind
from fakepbs.cluster import access, lookup
from fakepbs.cluster.attributes import job_attributes, status
from fakepbs.cluster.errors import PbsError
from fakepbs.cluster.hooks import events
from fakepbs.cluster.state.model import Job, Node, Queue, Reservation
from fakepbs.cluster.state.server import Server
from fakepbs.rules.resources import Resource

_FINDERS: dict[ObjectKind, Callable[[Server, str], Job | Reservation | Node | Queue]] = {
    "job": lambda server, job_id: lookup.find_jobs(server, job_id)[0],
    "resv": lookup.find_reservation,
    "queue": lookup.find_queue,
    "vnode": lookup.find_node,
}


class HookView:
    def __init__(self, server: Server) -> None:
        self._server = server
        self.name = server.name
        self.pbs_conf: Mapping[str, str] = server.conf
        self.resources: Mapping[str, Resource] = server.resources

    def time(self) -> float:
        return self._server.clock.now

    def stall(self, seconds: float) -> None:
        self._server.clock.now += seconds

    def log(self, line: LogLine) -> None:
        server = self._server

        def write() -> None:
            if line.host:
                mom = server.mom(line.host)
                mom.log(line.event_class, line.object_type, line.object_name, line.message, line.program)
                return
            server.log(line.event_class, line.object_type, line.object_name, line.message)
            server.logs.flush()  # The hook itself may read the log next.

        if line.delay_seconds:
            server.clock.after(line.delay_seconds, write)
        else:
            write()

    def server(self) -> BatchObject:
        hooked = str(events.is_hooked(self._server, "runjob"))
        own = {} if self._server.hook_host else {"has_runjob_hook": hooked}
        return BatchObject(self.name, status.of_server(self._server) | own)

    def _shown(self, subject: Job | Reservation | Node | Queue) -> BatchObject:
        """A MoM hook asks as a client. Root is a manager only on the server's host, unless it is listed."""
        server, whole = self._server, events.for_hooks(self._server, subject)
        if not server.hook_host:
            return whole
        with server.serving(server.hook_host):
            is_operator = access.is_operator(server, "root")
        if isinstance(subject, Job):
            kept_back = {"h"} if is_operator else {"h", "p"}
            hidden = {name for name in whole.attributes if kept_back & set(job_attributes.flags(name))}
        else:
            hidden = {"Port", "pbs_version"} if isinstance(subject, Node) and not is_operator else set()
        shown = {name: text for name, text in whole.attributes.items() if name not in hidden}
        return BatchObject(whole.name, shown)

    def find(self, kind: ObjectKind, name: str) -> BatchObject | None:
        try:
            found = _FINDERS[kind](self._server, name)
        except PbsError:
            return None
        is_unstarted_subjob = isinstance(found, Job) and found.id not in self._server.jobs
        return None if is_unstarted_subjob else self._shown(found)

    def all(self, kind: ObjectKind, queue: str | None = None) -> Iterable[BatchObject]:
        server = self._server
        if kind == "job":
            jobs = [job for job in server.jobs.values() if queue in (None, job.queue.name)]
            return (self._shown(job) for job in sorted(jobs, key=lambda job: job.rank))
        found = server.queues if kind == "queue" else server.nodes if kind == "vnode" else server.reservations
        return [self._shown(one) for one in found.values()]
