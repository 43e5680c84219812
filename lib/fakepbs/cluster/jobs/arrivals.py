"""A job comes from another server. It keeps its id, owner and ctime, but none of that server's defaults."""

from fakepbs.cluster import access
from fakepbs.cluster.attributes import job_attributes, resource_lists
from fakepbs.cluster.errors import Code
from fakepbs.cluster.hooks import events
from fakepbs.cluster.jobs import job_states, queueing
from fakepbs.cluster.state.model import PREFIX, Job
from fakepbs.cluster.state.server import Server

_LEFT_BEHIND = frozenset(
    """server qtime euser egroup hashname reserve_ID sample_starttime stime obittime session_id Exit_status
    job_kill_delay array""".split()  # noqa: SIM905
)


def receive(server: Server, original: Job, destination: str) -> None:
    """Take in a job from a peer. The hooks see root as the requestor, whoever moved the job."""
    sent = {name: text for name, text in original.attributes.items() if name not in _LEFT_BEHIND}
    given = original.resources
    sent |= {PREFIX + name: text for name, text in given.values.items() if name not in given.defaulted}
    sent["queue"] = destination
    sent, _ = events.filter_request(server, "queuejob", "root", sent, original.id)
    queue = queueing.destination_queue(server, sent.pop("queue", ""))
    if original.array:  # A real server refuses every array.
        raise Code.BAD_VALUE.error()
    plain, requested = resource_lists.split(sent)
    attributes = job_attributes.WHEN_UNSET | {
        name: job_attributes.decode(name, text) for name, text in plain.items() if text
    }
    attributes |= access.execution_identity(server, original.owner, attributes) | {
        "server": server.name,
        "hop_count": str(int(original.attributes["hop_count"]) + 1),
        "sample_starttime": str(server.clock.seconds),
    }
    resources = resource_lists.from_request(server, requested, privileged=True, set_by_hook=())
    job = Job(original.id, original.owner, queue, attributes, resources, original.program)
    job.behaviour = original.behaviour
    resources = queueing.admit(server, job, queue, routed=original.queue.routes)
    if earlier := server.jobs.get(job.id):  # The job has come back to a server that it left.
        server.history.remove(earlier)
        job_states.forget(server, earlier)
    server.moved_to.pop(job.id, None)
    queueing.enqueue(server, job, queue, resources)
    queueing.log_arrival(server, job, "root")
    queueing.route_soon(server, job)
