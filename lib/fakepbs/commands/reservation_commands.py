"""pbs_rsub, pbs_ralter, pbs_rdel and pbs_rstat."""

import datetime
import re
import time

from fakepbs.cluster import access, engine, lookup
from fakepbs.cluster.attributes import resource_lists, status
from fakepbs.cluster.errors import PbsError
from fakepbs.cluster.reservations import lifecycle, reservation_requests
from fakepbs.cluster.state.model import PREFIX, Reservation, ResvState
from fakepbs.commands import job_options, listing
from fakepbs.commands.invocation import Exit, Invocation, Options, parse_time
from fakepbs.rules import values

_RSUB_USAGE = """usage: pbs_rsub [-I seconds] [-m mail_points] [-M mail_list]
                [-N reservation_name] [-u user_list] [-g group_list]
                [-U auth_user_list] [-G auth_group_list] [-H auth_host_list]
                [-R start_time] [-E end_time] [-D duration] [-q destination]
                [-r rrule_expression] [-W otherattributes=value...]
                -l resource_list | --hosts host1 [... hostn]
       pbs_rsub --version"""
_RALTER_USAGE = """usage: pbs_ralter [-I seconds] [-m mail_points] [-M mail_list]
                [-N reservation_name] [-R start_time] [-E end_time]
                [-U (+/-)username[,(+/-)username]...]
                [-G [(+/-)group[,(+/-)group]...]]
                [-D duration]
                [-W force]
                resv_id
       pbs_ralter --version"""
_RDEL_USAGE = "usage:\tpbs_rdel [-q dest] resv_identifier...\n      \tpbs_rdel --version"
_RSTAT_USAGE = "usage: pbs_rstat [-fFBS] [reservation_list]"
_ID = re.compile(r"[RSM]\d+(\.[\w.-]+)?(@[\w.-]+)?", re.ASCII)
_PLAIN = {
    "g": "group_list",
    "G": "Authorized_Groups",
    "H": "Authorized_Hosts",
    "m": "Mail_Points",
    "M": "Mail_Users",
    "N": "Reserve_Name",
    "u": "User_List",
    "U": "Authorized_Users",
}
_PLACEHOLDER_START = 1893488460
"""The start, in 2030, that pbs_rsub sends with -W qmove."""
_STATE_CODES = {1: "UN", 2: "CO", 5: "RN", 10: "DG", 11: "AL"}
_FOR_HOOKS = ("hop_count", "reserve_standing", "reserve_execvnodes", "reserve_timezone")
_FOR_OPERATORS = ("schedselect", "schedselect_orig", "euser", "egroup")


def _attributes_for(call: Invocation, letter: str, value: str, usage: str) -> dict[str, str]:
    try:
        if letter in "RE":
            name = "reserve_start" if letter == "R" else "reserve_end"
            return {name: str(parse_time(value, call.server.clock.now))}
        if letter == "I":
            return {"interactive": str(values.parse_integer(value))}
        if letter == "l":
            return job_options.parse_resources(value)
        if letter == "W":
            found = job_options.parse_assignments(value)
            values.parse_integer(found.get("interactive", "0"))
            return found
        if letter == "N" and not re.fullmatch(r"[\w+.-]*", value, re.ASCII):
            raise ValueError(value)
        if letter == "m" and not re.fullmatch("n|[abce]+", value):
            raise ValueError(value)
    except ValueError:
        raise Exit(
            2, f"{call.name}: illegal -{letter} {'time ' if letter in 'RE' else ''}value\n{usage}"
        ) from None
    return {_PLAIN[letter]: value}


def pbs_rsub(call: Invocation) -> int:
    for_maintenance = "--hosts" in call.arguments
    words = [
        "-j" + word.removeprefix("--job").lstrip("=") if word.startswith("--job") else word
        for word in call.arguments
        if word != "--hosts"
    ]
    options = call.options("D:E:g:G:H:I:j:l:m:M:N:q:r:R:u:U:W:", _RSUB_USAGE, words, in_any_order=True)
    if not for_maintenance and (options.operands or not options.given):
        raise Exit(2, _RSUB_USAGE)
    attributes: dict[str, str] = {}
    for letter, value in options.given:
        attributes |= _submission_attributes(call, letter, value)
    call.require_own_server(options.get("q")[1:])
    call.connect()
    if for_maintenance:
        attributes |= _whole_hosts(call, options)
    if "qmove" in attributes:
        attributes |= _from_queued_job(call, attributes)
    attributes |= _environment(call, attributes)
    resource_lists.check_syntax(call.server, attributes)
    reservation = reservation_requests.submit(
        call.server, attributes, call.user, for_maintenance=for_maintenance
    )
    call.print(f"{reservation.id} {_answer(call, reservation, attributes) or 'UNCONFIRMED'}")
    return 0


def _submission_attributes(call: Invocation, letter: str, value: str) -> dict[str, str]:
    if letter == "q" and not value.startswith("@"):
        raise Exit(2, f'pbs_rsub: illegal -q value: format "@server"\n{_RSUB_USAGE}')
    own = {
        "D": {PREFIX + "walltime": value},
        "j": {"reserve_job": value},
        "q": {},
        "r": {"reserve_rrule": value, "reserve_standing": "1"},
    }
    return own[letter] if letter in own else _attributes_for(call, letter, value, _RSUB_USAGE)


def _whole_hosts(call: Invocation, options: Options) -> dict[str, str]:
    """The request that `--hosts` stands for."""
    hosts = options.operands
    problems = [f"can't use -{letter} with --hosts" for letter in "lI" if letter in options]
    problems += [f"Duplicate host: {host}" for host in hosts if hosts.count(host) > 1]
    if problems or not hosts:
        raise Exit(2, f"pbs_rsub: {problems[0] if problems else 'missing host(s)'}\n{_RSUB_USAGE}")
    if "r" in options:
        raise call.unmodelled("-r with --hosts")
    chunks = []
    for host in hosts:
        cpus = sum(node.capacity.get("ncpus", 0) for node in call.server.nodes.values() if node.host == host)
        if not cpus:
            raise Exit(2, f"pbs_rsub: Host with resources not found: {host}")
        chunks.append(f"host={host}:ncpus={int(cpus)}")
    return {PREFIX + "select": "+".join(chunks), PREFIX + "place": "exclhost"}


def _environment(call: Invocation, attributes: dict[str, str]) -> dict[str, str]:
    variables = f"PBS_O_LOGNAME={call.user},PBS_O_HOST={call.server.name}"
    zone = call.environment.get("PBS_TZID")
    if zone:
        return {"Variable_List": f"{variables},PBS_TZID={zone}", "reserve_timezone": zone}
    if "reserve_rrule" in attributes:
        raise Exit(2, "pbs_rsub error: a valid PBS_TZID timezone environment variable is required.")
    return {"Variable_List": variables}


def _from_queued_job(call: Invocation, attributes: dict[str, str]) -> dict[str, str]:
    job_id = lookup.full_id(call.server, attributes["qmove"])
    job = call.server.jobs.get(job_id)
    if job is None or job.is_over:
        raise Exit(2, f"Job {job_id} does not exist")
    if "reserve_start" in attributes or "reserve_end" in attributes:
        raise Exit(2, f"pbs_rsub: -W is not compatible with -R or -E option\n{_RSUB_USAGE}")
    if job.state not in "QHW":
        raise Exit(2, "Job not in qmove state")
    copied = {
        name: text for name, text in status.resource_list(job.resources).items() if name != PREFIX + "nodect"
    }
    return copied | {
        "qmove": job_id,
        "reserve_start": str(_PLACEHOLDER_START),
        "interactive": attributes.get("interactive", "-10"),
    }


def _answer(call: Invocation, reservation: Reservation, sent: dict[str, str]) -> str:
    """With -I, wait for the scheduler. If its value is negative, delete what is still unconfirmed."""
    if "interactive" in sent and not reservation.last_answer:
        seconds = int(sent["interactive"])
        engine.settle(call.server)
        if not reservation.last_answer:
            engine.advance(call.server, abs(seconds))
        if not reservation.last_answer and seconds < 0 and reservation.id in call.server.reservations:
            lifecycle.delete(call.server, reservation.id, call.user)
            return "DELETED"
    return reservation.last_answer


def _full_id(call: Invocation, text: str) -> str:
    if not _ID.fullmatch(text):
        raise Exit(1, f"{call.name}: illegally formed reservation identifier: {text}")
    return lookup.full_id(call.server, text)


def pbs_ralter(call: Invocation) -> int:
    options = call.options("D:E:G:I:l:m:M:N:R:U:W:", _RALTER_USAGE, in_any_order=True)
    if len(options.operands) != 1 or options.get("W", "force") != "force":
        raise Exit(2, _RALTER_USAGE)
    changes: dict[str, str] = {}
    for letter, value in options.given:
        if letter == "D":
            changes["reserve_duration"] = _duration(value)
        elif letter != "W":
            changes |= _attributes_for(call, letter, value, _RALTER_USAGE)
    if resource_lists.split(changes)[1].keys() - {"select"}:
        raise Exit(2, f"pbs_ralter -l only allows for select\n{_RALTER_USAGE}")
    reservation_id = _full_id(call, options.operands[0])
    call.connect()
    resource_lists.check_syntax(call.server, changes)
    reservation = reservation_requests.alter(
        call.server, reservation_id, changes, call.user, forced="W" in options
    )
    answer = (_answer(call, reservation, changes) or "UNCONFIRMED") if "I" in options else "ALTER REQUESTED"
    if "W" in options and reservation.state == ResvState.UNCONFIRMED:
        answer = reservation.last_answer
    call.print(f"pbs_ralter: {reservation.id} {answer}")
    return 0


def _duration(text: str) -> str:
    try:
        values.parse_duration(text)
    except ValueError:
        raise Exit(2, f"pbs_ralter: illegal -D value\n{_RALTER_USAGE}") from None
    return text  # A hook sees the user's spelling.


def pbs_rdel(call: Invocation) -> int:
    options = call.options("q:", _RDEL_USAGE)
    if not options.operands:
        raise Exit(2, _RDEL_USAGE)
    exit_status = 0
    for text in options.operands:
        reservation_id = lookup.full_id(call.server, text) if text.isdecimal() else _full_id(call, text)
        call.connect()
        try:
            lifecycle.delete(call.server, reservation_id, call.user)
        except PbsError as error:
            call.print_error(f"pbs_rdel: {error.text} {reservation_id}")
            exit_status = error.exit_status
    return exit_status


def pbs_rstat(call: Invocation) -> int:
    options = call.options("BfFS", _RSTAT_USAGE, in_any_order=True)
    call.connect()
    found = []
    for text in options.operands or call.server.reservations:
        try:
            found.append(lookup.find_reservation(call.server, _full_id(call, text)))
        except PbsError as error:
            call.print_error(f"pbs_rstat: {error.text}")
    if "B" in options:
        call.print(*(f"Resv ID: {reservation.id}" for reservation in found))
    elif "f" in options or "F" in options:
        for reservation in found:
            _print_full(call, reservation)
    elif found:
        call.print(
            "Resv ID    Queue    User     State             Start / Duration / End              ", "-" * 69
        )
        call.print(*(_row(call, reservation) for reservation in found))
    return 0


def _print_full(call: Invocation, reservation: Reservation) -> None:
    hidden = _FOR_HOOKS + (() if access.is_operator(call.server, call.user) else _FOR_OPERATORS)
    shown = listing.with_dates(status.of_reservation(call.server, reservation))
    shown["reserve_state"] = f"RESV_{ResvState(reservation.state).name}"
    call.print(
        f"Resv ID: {reservation.id}",
        *(f"{name} = {value}" for name, value in shown.items() if name not in hidden),
        "",
    )


def _row(call: Invocation, reservation: Reservation) -> str:
    start, end = reservation.current.start, reservation.current.end
    return (
        f"{reservation.id:<10.10} {reservation.queue.name:<8.8} "
        f"{reservation.attributes['Reserve_Owner']:<8.8} {_STATE_CODES[reservation.state]:<5} "
        f"{_short_date(call, start):>17} / {end - start} / {_short_date(call, end):<17}"
    )


def _short_date(call: Invocation, when: int) -> str:
    days = (datetime.date.fromtimestamp(when) - datetime.date.fromtimestamp(call.server.clock.now)).days
    return time.strftime(
        "Today %H:%M" if days == 0 else "%a %H:%M" if 0 < days < 7 else "%a %b %d %H:%M", time.localtime(when)
    )
