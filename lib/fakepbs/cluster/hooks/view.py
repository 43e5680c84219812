"""The server as a running hook sees it: the `Server` protocol of `fakepbs.api.contract`."""

import pwd
from collections.abc import Iterable, Mapping

from fakepbs.api.contract import BatchObject, LogLine
from fakepbs.cluster import lookup
from fakepbs.cluster.attributes import status
from fakepbs.cluster.errors import PbsError
from fakepbs.cluster.hooks import events
from fakepbs.cluster.state.server import Server
from fakepbs.rules.resources import Resource

_FIRST_USER_ID = 1000


class HookView:
    def __init__(self, server: Server) -> None:
        self._server = server

    @property
    def name(self) -> str:
        return self._server.name

    @property
    def pbs_conf(self) -> Mapping[str, str]:
        return self._server.conf

    @property
    def resources(self) -> Mapping[str, Resource]:
        return self._server.resources

    def time(self) -> float:
        return self._server.clock.now

    def stall(self, seconds: float) -> None:
        self._server.clock.now += seconds

    def passwd(self, name: str) -> pwd.struct_passwd | None:
        users = list(self._server.users)
        if name not in users:
            return None
        number = 0 if name == "root" else _FIRST_USER_ID + users.index(name)
        return pwd.struct_passwd(
            (name, "x", number, number, "", str(self._server.home_folder(name)), "/bin/bash")
        )

    def log(self, line: LogLine) -> None:
        server = self._server

        def write() -> None:
            server.log(line.event_class, line.object_type, line.object_name, line.message)
            server.logs.flush()  # A hook can read the log.

        if line.delay_seconds:
            server.clock.after(line.delay_seconds, write)
        else:
            write()

    def restart_scheduling_cycle(self) -> None:
        """Every cycle here already sees all changes."""

    def server(self) -> BatchObject:
        hooked = str(events.is_hooked(self._server, "runjob"))
        return BatchObject(self.name, status.of_server(self._server) | {"has_runjob_hook": hooked})

    def queue(self, name: str) -> BatchObject | None:
        queue = self._server.queues.get(name)
        return BatchObject(name, status.of_queue(self._server, queue)) if queue else None

    def queues(self) -> Iterable[BatchObject]:
        return [
            BatchObject(name, status.of_queue(self._server, queue))
            for name, queue in self._server.queues.items()
        ]

    def job(self, job_id: str) -> BatchObject | None:
        try:
            job = lookup.find_jobs(self._server, job_id)[0]
        except PbsError:
            return None
        return events.job_object(self._server, job) if job.id in self._server.jobs else None

    def jobs(self, queue: str | None) -> Iterable[BatchObject]:
        found = [job for job in self._server.jobs.values() if queue in (None, job.queue.name)]
        return (events.job_object(self._server, job) for job in sorted(found, key=lambda job: job.rank))

    def reservation(self, resv_id: str) -> BatchObject | None:
        try:
            return events.reservation_object(self._server, lookup.find_reservation(self._server, resv_id))
        except PbsError:
            return None

    def reservations(self) -> Iterable[BatchObject]:
        return [events.reservation_object(self._server, one) for one in self._server.reservations.values()]

    def vnode(self, name: str) -> BatchObject | None:
        node = self._server.nodes.get(name)
        return events.node_object(self._server, node) if node else None

    def vnodes(self) -> Iterable[BatchObject]:
        return [events.node_object(self._server, node) for node in self._server.nodes.values()]
