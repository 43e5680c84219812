"""A job leaves for another server, by qmove or by routing. `arrivals` is the other side."""

from fakepbs.api.contract import NotModelledError
from fakepbs.cluster import accounting
from fakepbs.cluster.errors import WORTH_RETRYING, Code, PbsError
from fakepbs.cluster.jobs import job_states
from fakepbs.cluster.state.logs import LogClass
from fakepbs.cluster.state.model import Job, Queue, Substate
from fakepbs.cluster.state.server import Server

_TRIES = 3


def peer_of(server: Server, destination: str) -> Server | None:
    return server.peers.get(destination.partition("@")[2])


def send(server: Server, job: Job, peer: Server, destination: str, user: str | None = None) -> None:
    """Send a job to a peer. `user` ran qmove, or is None. If the peer refuses, raise its error."""
    if job.depend:
        raise NotModelledError(f"fakepbs does not model dependencies between servers, which {job.id} needs")
    server.log_job(job, f"dequeuing from {job.queue.name}, state T", LogClass.DEBUG2)
    job_states.touch(server, job)
    if not peer.is_up:
        raise Code.SYSTEM.error()
    _offer(server, job, peer, destination)
    if user:
        server.log_job(
            job, f"Job moved to {destination} at request of {server.at_host(user)}", LogClass.SYSTEM
        )
    server.moved_to[job.id] = peer
    job_states.retire(server, job, Substate.MOVED)
    if server.keeps_history:
        job.queue = Queue(destination, job.queue.settings, job.queue.order)
        job.attributes["comment"] = f'Job has been moved to "{destination}"'
        server.log_job(job, f'Job Moved to destination: "{destination}"')
        accounting.write(server, "M", job.id, f"destination={destination}")


def _offer(server: Server, job: Job, peer: Server, destination: str) -> None:
    """Offer the job to the peer up to three times. Each try fires the peer's queuejob hooks."""
    for tries_left in reversed(range(_TRIES)):
        try:
            with peer.serving(server.name):
                peer.receive(job, destination)
            return
        except PbsError as error:
            reason = f" reject_msg={error.text}" if error.matches(Code.HOOK) else ""
            server.log_job(job, f"send of job to {destination} failed error = {error.number}{reason}")
            if not tries_left or not error.matches(*WORTH_RETRYING):
                raise
