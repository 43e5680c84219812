"""A client's connection to the simulated server, with the calls that a program makes through libpbs.

Objects come as flat text by PBS's names, with times in epoch seconds. A call that changes a job returns the
server's reason if it refuses. While the server is down, every call raises ConnectionError.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal

from fakepbs.cluster import lookup
from fakepbs.cluster.attributes import status
from fakepbs.cluster.errors import PbsError
from fakepbs.cluster.jobs import alteration, control, queueing, submission
from fakepbs.cluster.state.model import Program
from fakepbs.cluster.state.server import Server
from fakepbs.facade import Cluster

Listing = dict[str, dict[str, str]]


class Connection:
    """A connection that acts as root."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    @property
    def _server(self) -> Server:
        if not self._cluster.server.is_up:
            raise ConnectionError(f"cannot connect to the PBS server {self._cluster.name}")
        return self._cluster.server

    def status(
        self, kind: Literal["server", "queue", "node", "reservation", "resource"], names: Sequence[str] = ()
    ) -> Listing:
        """As pbs_statserver, pbs_statque, pbs_statvnode, pbs_statresv and pbs_statrsc."""
        server = self._server
        if kind == "server":
            found = {server.name: status.of_server(server)}
        elif kind == "queue":
            found = {name: status.of_queue(server, queue) for name, queue in server.queues.items()}
        elif kind == "node":
            found = {name: status.of_node(server, node) for name, node in server.nodes.items()}
        elif kind == "resource":
            found = {
                name: {"type": one.type} | ({"flag": one.flags} if one.flags else {})
                for name, one in server.resources.items()
            }
        elif kind == "reservation":
            found = {name: status.of_reservation(server, one) for name, one in server.reservations.items()}
        else:
            raise ValueError(f"a server has no objects of the kind {kind!r}")
        return {name: _only(attributes, names) for name, attributes in found.items()}

    def jobs(self, names: Sequence[str], since: int | None = None, until: int | None = None) -> Listing:
        """As pbs_selstat by `mtime`, with the extension S: subjobs are listed only while they have nodes."""
        server, found = self._server, {}
        for job in list(server.jobs.values()):
            if job.is_over or (job.parent and not job.run):
                continue
            shown = status.of_job(server, job)
            mtime = int(shown["mtime"])
            if (since is None or mtime >= since) and (until is None or mtime <= until):
                found[job.id] = _only(shown, names)
        return found

    def job(self, job_id: str, names: Sequence[str]) -> dict[str, str] | None:
        """As pbs_statjob of one id."""
        server = self._server
        try:
            job = lookup.find_jobs(server, job_id)[0]
        except PbsError:
            return None
        return None if job.is_over else _only(status.of_job(server, job), names)

    def try_submit(self, attributes: Mapping[str, str], user: str, host: str | None = None) -> str | None:
        """As that user's pbs_submit from that host. A job that is accepted is deleted again at once."""

        def submit_and_delete(server: Server) -> None:
            with server.serving(host or server.name):
                job = submission.submit(server, attributes, Program(), user)
            control.delete(server, job.id, "root", forced=True, with_history=False)

        return self._tell(submit_and_delete)

    def hold(self, job_id: str, holds: str) -> str | None:
        _check_holds(holds)
        return self._tell(lambda server: alteration.hold(server, job_id, holds, "root"))

    def release(self, job_id: str, holds: str) -> str | None:
        _check_holds(holds)
        return self._tell(lambda server: alteration.release(server, job_id, holds, "root"))

    def alter(self, job_id: str, attributes: Mapping[str, str]) -> str | None:
        return self._tell(lambda server: alteration.alter(server, job_id, attributes, "root"))

    def move(self, job_id: str, destination: str) -> str | None:
        return self._tell(lambda server: queueing.move(server, job_id, destination, "root"))

    def rerun(self, job_id: str) -> str | None:
        """As `qrerun -W force`."""
        return self._tell(lambda server: control.rerun(server, job_id, "root", forced=True))

    def close(self) -> None:
        """There is no socket to close."""

    def _tell(self, request: Callable[[Server], None]) -> str | None:
        server = self._server
        with self._cluster.acting():
            try:
                request(server)
            except PbsError as error:
                return error.text
        return None


def _check_holds(holds: str) -> None:
    if not holds or set(holds) - set("uospn"):
        raise ValueError(f"holds are written with the letters u, o, s, p or n, not {holds!r}")


def _only(attributes: dict[str, str], names: Sequence[str]) -> dict[str, str]:
    """Keep the named attributes, or all if none is named. `Resource_List` stands for all its resources."""
    if not names:
        return attributes
    return {
        name: text for name, text in attributes.items() if name in names or name.partition(".")[0] in names
    }
