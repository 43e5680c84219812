"""A new job, from qsub's request to its first queue."""

from collections.abc import Mapping

from fakepbs.api.contract import NotModelledError
from fakepbs.cluster import access
from fakepbs.cluster.attributes import job_attributes, resource_lists
from fakepbs.cluster.errors import Code, PbsError
from fakepbs.cluster.hooks import events
from fakepbs.cluster.jobs import arrays, dependencies, job_states, queueing
from fakepbs.cluster.state.model import FOREVER_SECONDS, PREFIX, Behaviour, Job, Program, Queue
from fakepbs.cluster.state.server import Server
from fakepbs.rules import values


def submit(server: Server, sent: Mapping[str, str], program: Program, user: str) -> Job:
    """qsub. `sent["queue"]` is the destination. A job that is refused after the hooks uses up an id."""
    server.log_request(1, user)
    request, by_hook = events.filter_request(server, "queuejob", user, sent)
    number = server.take_number()
    queue = queueing.destination_queue(server, request.pop("queue", ""))
    job = _build(server, number, queue, request, by_hook, program, user)
    resources = queueing.admit(server, job, queue)
    _check_reservation(job, queue)
    queueing.enqueue(server, job, queue, resources)
    try:
        queueing.route(server, job, is_new=True)
    except PbsError:
        del job.queue.jobs[job.id]
        job.set_timer(None)
        job.state = "F"
        job_states.forget(server, job)
        raise
    queueing.log_arrival(server, job, user)
    job_states.drop_past_execution_time(server, job)
    return job


def _build(
    server: Server,
    number: int,
    queue: Queue,
    request: Mapping[str, str],
    by_hook: set[str],
    program: Program,
    user: str,
) -> Job:
    privileged = access.is_operator(server, user)
    plain, requested = resource_lists.split(request)
    attributes = dict(job_attributes.WHEN_UNSET)
    for name, text in plain.items():
        job_attributes.check_settable(name, privileged=privileged or name in by_hook, submitting=True)
        if text:
            attributes[name] = job_attributes.decode(name, text)
    most_bytes = server.settings.plain.get("jobscript_max_size")
    if most_bytes and len(program.script) > values.parse_size(most_bytes).in_bytes():
        raise NotModelledError("fakepbs does not model a script that is larger than jobscript_max_size")
    if queue.routes:  # It may route to a server that has other resources, so it accepts any.
        for name in [name for name in requested if name not in server.resources]:
            attributes[PREFIX + name] = requested.pop(name)
    if requested.get("select") == "":
        raise Code.BAD_VALUE.error(" Resource_List.select")
    resources = resource_lists.from_request(server, requested, privileged=privileged, set_by_hook=by_hook)
    resource_lists.check_style(server, resources.values)
    if "select" in resources.values:
        resource_lists.check_select(server, resources.values["select"])

    indices = attributes.get("array_indices_submitted")
    job_id = f"{number}{'[]' if indices else ''}.{server.name}"
    job = Job(job_id, user, queue, attributes, resources, program)
    if attributes.get("interactive", "0") not in ("0", "False"):
        job.behaviour = Behaviour(FOREVER_SECONDS)  # Nobody types `exit`.
    if indices:
        job.array = arrays.new(server, indices)
        attributes["array"] = "True"
    elif "max_run_subjobs" in attributes:
        raise Code.NOT_AN_ARRAY.error()
    resource_lists.check_walltimes(resources, is_array=bool(indices))
    job.depend = dependencies.decode(server, attributes.pop("depend", ""), job_id)
    attributes |= access.execution_identity(server, user, attributes)
    _add_server_attributes(server, job, number)
    return job


def _add_server_attributes(server: Server, job: Job, number: int) -> None:
    attributes, now = job.attributes, str(server.clock.seconds)
    attributes |= {
        "Job_Owner": server.at_host(job.owner),
        "server": server.name,
        "Submit_Host": server.client_host,
        "ctime": now,
        "hop_count": "1",
        "eligible_time": "00:00:00",
        "sample_starttime": now,
    }
    variables = attributes.get("Variable_List", "")
    added = f"PBS_O_QUEUE={job.queue.name},PBS_O_HOST={server.client_host}"
    attributes["Variable_List"] = f"{variables},{added}" if variables else added
    folder = job_attributes.environment(variables).get("PBS_O_WORKDIR", server.users[job.owner].home)
    for name, letter in ("Output_Path", "o"), ("Error_Path", "e"):
        file = f"{attributes['Job_Name']}.{letter}{number}" + (".^array_index^" if job.array else "")
        attributes.setdefault(name, f"{server.client_host}:{folder.rstrip('/')}/{file}")


def _check_reservation(job: Job, queue: Queue) -> None:
    if (
        queue.reservation
        and job.resources.place.exclusive
        and not queue.reservation.resources.place.exclusive
    ):
        raise Code.CONFLICTS_WITH_RESERVATION.error(" Resource_List.place")
