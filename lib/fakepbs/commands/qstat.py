"""qstat: which jobs, queues or server to show, in full or as JSON. The tables are in `tables`."""

from collections.abc import Iterable, Iterator, Mapping

from fakepbs.cluster import access, lookup
from fakepbs.cluster.attributes import status
from fakepbs.cluster.errors import Code, PbsError
from fakepbs.cluster.state.model import Job
from fakepbs.cluster.state.server import Server
from fakepbs.commands import listing, tables
from fakepbs.commands.invocation import Exit, Invocation, Options

_USAGE = """usage:\x20
qstat [-f] [-J] [-p] [-t] [-x] [-E] [-F format | -w] [-D delim] [ job_identifier... | destination... ]
qstat [-a|-i|-r|-H|-T] [-J] [-t] [-u user] [-n] [-s] [-G|-M] [-1] [-w]
\t[ job_identifier... | destination... ]
qstat -Q [-f] [-F format] [-D delim] [ destination... ]
qstat -q [-G|-M] [ destination... ]
qstat -B [-f] [-F format] [-D delim] [ server_name... ]
qstat --version"""


def qstat(call: Invocation) -> int:
    options = call.options("aBD:EfF:GHiJMnpqQrstTu:wx1", _USAGE, in_any_order=True)
    for letter in "DGMpT":
        if letter in options:
            raise call.unmodelled(f"-{letter}")
    if options.get("F").lower() == "dsv":
        raise call.unmodelled("-F dsv")
    if "F" in options and (options.get("F").lower() != "json" or "f" not in options):
        raise Exit(2, f"qstat: conflicting options.\n{_USAGE}")
    if any(sum(letter in options for letter in rivals) > 1 for rivals in ("BQq", "aiHr")):
        raise Exit(2, f"qstat: conflicting options.\n{_USAGE}")
    call.connect(status=255)
    if "B" in options:
        call.require_own_server(*options.operands)
        found = {call.server.name: status.of_server(call.server)}
        if "f" in options:
            _show(call, options, "Server", found)
        else:
            tables.servers(call, found)
        return 0
    return _queues(call, options) if "Q" in options or "q" in options else _jobs(call, options)


def _show(call: Invocation, options: Options, kind: str, found: Mapping[str, Mapping[str, str]]) -> None:
    if "F" in options:
        objects: dict[str, listing.Json] = {
            name: listing.nested(listing.with_dates(one)) for name, one in found.items()
        }
        listing.print_json(call, "Jobs" if kind == "Job Id" else kind, objects)
        return
    for name, attributes in found.items():
        listing.print_full(call, f"{kind}: {name}", attributes, wide="w" in options)


def _queues(call: Invocation, options: Options) -> int:
    server, exit_status = call.server, 0
    found: dict[str, dict[str, str]] = {}
    for operand in options.operands or [""]:
        name, _, host = operand.partition("@")
        call.require_own_server(host)
        if name and name not in server.queues:
            call.print_error(f"qstat: Unknown queue {name}")
            exit_status = Code.UNKNOWN_QUEUE.error().exit_status
        found |= {
            key: status.of_queue(server, queue) for key, queue in server.queues.items() if name in ("", key)
        }
    if "f" in options:
        _show(call, options, "Queue", found)
    elif found:
        (tables.queues if "Q" in options else tables.queue_limits)(call, found)
    return exit_status


def _jobs(call: Invocation, options: Options) -> int:
    history = "x" in options or "H" in options
    if history and not call.server.keeps_history:
        for operand in options.operands or [""]:
            call.print_error(f"qstat: {Code.NO_HISTORY.text} {operand}")
        if "F" in options:
            _show(call, options, "Job Id", {})
        return 0
    shown: dict[str, Mapping[str, str]] = {}
    exit_status = 0
    for operand in options.operands or [""]:
        name = lookup.full_id(call.server, operand) if operand.isdigit() else operand
        try:
            with call.talking_to(_server_to_ask(call, name, history=history)):
                call.connect(status=255)
                found = with_subjobs(_named(call, name, history=history), "t" in options)
                shown |= {job.id: listing.of_job(call, job) for job in found if _is_wanted(job, options)}
        except Exit as failure:
            call.print_error(failure.text)
            exit_status = failure.status
    in_detail = any(letter in options for letter in "aiHnrsu")
    if "f" in options and "a" not in options and "u" not in options:
        _show(call, options, "Job Id", shown)
    elif shown:
        (tables.jobs_in_detail if in_detail else tables.jobs)(call, shown, options)
    return exit_status


def _server_to_ask(call: Invocation, name: str, *, history: bool) -> Server:
    """Follow a job that has moved. With -x, the server that it left shows it instead, in state M."""
    server = call.server_of(name)
    job_id = lookup.full_id(server, name)
    while server.is_up and job_id in server.moved_to and not (history and job_id in server.jobs):
        server = server.moved_to[job_id]
    return server


def visible_jobs(call: Invocation, *, history: bool) -> list[Job]:
    found = (
        job for job in call.server.jobs.values() if not job.parent and (history or job.state not in "FM")
    )
    return sorted((job for job in found if _may_see(call, job)), key=lambda job: job.rank)


def _may_see(call: Invocation, job: Job) -> bool:
    server = call.server
    return (
        server.settings.is_on("query_other_jobs")
        or job.owner == call.user
        or access.is_operator(server, call.user)
    )


def _named(call: Invocation, operand: str, *, history: bool) -> list[Job]:
    if not lookup.JOB_ID.fullmatch(operand):
        queue = operand.partition("@")[0]
        if queue and queue not in call.server.queues:
            raise Exit(Code.UNKNOWN_QUEUE.error().exit_status, f"qstat: Unknown queue destination {queue}")
        return [job for job in visible_jobs(call, history=history) if queue in ("", job.queue.name)]
    job_id = lookup.full_id(call.server, operand)
    try:
        found = lookup.find_jobs(call.server, job_id)
        if not _may_see(call, found[0]):
            raise Code.UNAUTHORIZED.error()
    except PbsError as error:
        raise Exit(error.exit_status, f"qstat: {error.text} {job_id}") from None
    if found[0].state == "F" and not history:
        text = f"qstat: {job_id} Job has finished, use -x or -H to obtain historical job information"
        raise Exit(Code.FINISHED.error().exit_status, text)
    return found


def with_subjobs(found: Iterable[Job], wanted: bool) -> Iterator[Job]:
    for job in found:
        yield job
        if job.array and wanted:
            yield from (lookup.subjob(job, job.array, index) for index in job.array.indices)


def _is_wanted(job: Job, options: Options) -> bool:
    if "J" in options and not (job.parent if "t" in options else job.array):
        return False
    if "u" in options and job.owner not in [user.partition("@")[0] for user in options.get("u").split(",")]:
        return False
    return all(
        job.state in states
        for letter, states in (("i", "QHW"), ("r", "RSB"), ("H", "FM"))
        if letter in options
    )
