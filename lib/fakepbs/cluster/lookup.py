"""Finds the job, reservation, queue or node that a request names, or raises PBS's error for it."""

import bisect
import re

from fakepbs.cluster import access
from fakepbs.cluster.attributes import job_attributes
from fakepbs.cluster.errors import Code
from fakepbs.cluster.state.model import Array, Job, Node, Queue, Reservation, Substate
from fakepbs.cluster.state.server import Server

JOB_ID = re.compile(r"(\d+)(?:\[([\d:,-]*)\])?(?:\.([\w.-]+))?(?:@[\w.-]+)?", re.ASCII)
_RANGE = re.compile(r"(\d+)(?:-(\d+)(?::(\d+))?)?", re.ASCII)


def full_id(server: Server, text: str) -> str:
    """Add the server's name to an id that lacks it: `7` becomes `7.mars`."""
    name = text.partition("@")[0]
    return name if "." in name else f"{name}.{server.name}"


def parse_range(text: str) -> range:
    """X, X-Y or X-Y:Z. Raises ValueError for anything else."""
    match = _RANGE.fullmatch(text)
    if not match:
        raise ValueError(text)
    return range(int(match[1]), int(match[2] or match[1]) + 1, int(match[3] or 1))


def subjob_id(parent: Job, index: int) -> str:
    return parent.id.replace("[]", f"[{index}]")


def is_queued(array: Array, index: int) -> bool:
    at = bisect.bisect_left(array.queued, index)
    return array.queued[at : at + 1] == [index]


def subjob(parent: Job, array: Array, index: int) -> Job:
    """The subjob if it has started, else a stand-in that shows its parent's attributes."""
    if index in array.subjobs and array.subjobs[index].state != "Q":
        return array.subjobs[index]
    # PBS stops copying at the first attribute about arrays, so it leaves out the project too.
    last = job_attributes.position("array")
    attributes = {
        name: text for name, text in parent.attributes.items() if job_attributes.position(name) < last
    }
    stand_in = Job(
        subjob_id(parent, index), parent.owner, parent.queue, attributes, parent.resources, parent.program
    )
    stand_in.parent, stand_in.rank, stand_in.depend = parent, parent.rank, parent.depend
    if is_queued(array, index):
        stand_in.state, stand_in.substate = "Q", Substate.QUEUED
        attributes.pop("comment", None)
    else:
        stand_in.state, stand_in.substate = "F" if parent.is_over else "X", parent.substate
        attributes["comment"] = "Subjob finished"
        parent.attributes.setdefault("comment", "Subjob finished")  # PBS sets it on the parent too.
    return stand_in


def find_jobs(server: Server, job_id: str) -> list[Job]:
    """The job with this id, or the subjobs that an index or a range names."""
    job_id = full_id(server, job_id)
    if job_id in server.jobs:
        return [server.jobs[job_id]]
    match = JOB_ID.fullmatch(job_id)
    parent = server.jobs.get(f"{match[1]}[].{match[3]}") if match and match[2] else None
    if match and parent and parent.array:
        try:
            wanted = [parse_range(part) for part in match[2].split(",")]
        except ValueError:
            raise Code.INVALID_REQUEST.error() from None
        array = parent.array
        found = [
            subjob(parent, array, index) for index in array.indices if any(index in one for one in wanted)
        ]
        if found:
            return found
    raise Code.UNKNOWN_JOB.error()


def require_unfinished(job: Job) -> None:
    if job.state == "F":
        raise Code.FINISHED.error()
    if job.state == "M":
        raise Code.UNKNOWN_JOB.error()


def owned_jobs(server: Server, job_id: str, user: str) -> list[Job]:
    """As `find_jobs`, but raises unless the first is unfinished and this user may act on it."""
    found = find_jobs(server, job_id)
    require_unfinished(found[0])
    access.require_owner(server, user, found[0].owner)
    return found


def owned_whole_job(server: Server, job_id: str, user: str) -> Job:
    """For the requests that take a job or an array, but no subjob."""
    job = owned_jobs(server, job_id, user)[0]
    if job.parent:
        raise Code.INVALID_REQUEST.error()
    return job


def find_reservation(server: Server, reservation_id: str) -> Reservation:
    reservation = server.reservations.get(
        reservation_id if "." in reservation_id else f"{reservation_id}.{server.name}"
    )
    if reservation is None:
        raise Code.UNKNOWN_RESERVATION.error()
    return reservation


def find_queue(server: Server, name: str) -> Queue:
    if name not in server.queues:
        raise Code.UNKNOWN_QUEUE.error()
    return server.queues[name]


def find_node(server: Server, name: str) -> Node:
    if name not in server.nodes:
        raise Code.UNKNOWN_NODE.error()
    return server.nodes[name]
