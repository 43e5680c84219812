"""qorder: two jobs change places, and with them queues. Only postqueuejob fires, and no record is written."""

from fakepbs.cluster import lookup
from fakepbs.cluster.errors import Code
from fakepbs.cluster.jobs import job_states, queueing
from fakepbs.cluster.state.server import Server


def swap(server: Server, first_id: str, second_id: str, user: str) -> None:
    """Each queue's limits and access lists apply, even to a manager. The queues need not be enabled."""
    first, second = pair = [lookup.owned_jobs(server, job_id, user)[0] for job_id in (first_id, second_id)]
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
        job_states.touch(server, job)
    first.rank, second.rank = second.rank, first.rank
    # Each job keeps its reserve_ID, so its records still name the reservation that it was submitted to.
    for job, queue, resources in moves:
        queueing.change_queue(server, job, queue, resources)
    for job in pair:
        job_states.update_state(server, job)
    for job, _, _ in moves:
        queueing.announce(server, job)
        queueing.route_soon(server, job)
