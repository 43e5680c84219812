"""qorder: two jobs change places, and with them queues. Only postqueuejob fires, and no record is written."""

from fakepbs.cluster import access, arrays, jobs, queueing
from fakepbs.cluster.errors import Code
from fakepbs.cluster.model import Job
from fakepbs.cluster.state import Server


def swap(server: Server, first_id: str, second_id: str, user: str) -> None:
    """A queue's limits and access lists hold even for a manager, but it need not be enabled."""
    first, second = pair = [_permitted(server, job_id, user) for job_id in (first_id, second_id)]
    if first.parent or second.parent:
        raise Code.INVALID_REQUEST.error()
    if any(job.run or job.state == "B" for job in pair):
        raise Code.BAD_STATE.error()
    moves = [
        (job, other.queue, queueing.check_entry(server, job, other.queue))
        for job, other in (pair, pair[::-1])
        if job.queue is not other.queue
    ]
    for job in pair:
        server.backlog.discard(job)
        jobs.touch(server, job)
    first.rank, second.rank = second.rank, first.rank
    # Each keeps its reserve_ID, so its records go on naming the reservation that it was submitted to.
    for job, queue, resources in moves:
        queueing.change_queue(server, job, queue, resources)
    for job in pair:
        jobs.evaluate(server, job)
    for job, _, _ in moves:
        queueing.announce(server, job)
        queueing.route_soon(server, job)


def _permitted(server: Server, job_id: str, user: str) -> Job:
    job = arrays.find(server, job_id)[0]
    jobs.require_unfinished(job)
    access.require_owner(server, user, job.owner)
    return job
