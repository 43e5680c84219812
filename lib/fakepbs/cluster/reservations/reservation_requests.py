"""pbs_rsub and pbs_ralter, up to the point where the scheduler must answer."""

import time
from collections import Counter
from collections.abc import Mapping

from fakepbs.cluster import access, accounting, lookup
from fakepbs.cluster.attributes import resource_lists, status
from fakepbs.cluster.errors import Code, PbsError
from fakepbs.cluster.hooks import events
from fakepbs.cluster.jobs import queueing
from fakepbs.cluster.reservations import lifecycle, maintenance, recurrence
from fakepbs.cluster.state import settings
from fakepbs.cluster.state.model import (
    FOREVER_SECONDS,
    Alteration,
    Job,
    Occurrence,
    Queue,
    Reservation,
    ResourceList,
    ResvState,
)
from fakepbs.cluster.state.server import Server
from fakepbs.cluster.state.settings import Settings
from fakepbs.rules import chunks, values

_TIMES = ("reserve_start", "reserve_end", "reserve_duration")
_SETTABLE = frozenset(
    """Reserve_Name User_List group_list Authorized_Users Authorized_Groups Authorized_Hosts Account_Name
    Mail_Points Mail_Users Priority interactive Variable_List qmove reserve_standing reserve_rrule
    reserve_timezone reserve_job delete_idle_time""".split()  # noqa: SIM905
).union(_TIMES)


def _check_settable(plain: Mapping[str, str]) -> None:
    for name in plain:
        if name not in _SETTABLE:
            raise (Code.READ_ONLY if name in status.RESERVATION_ORDER else Code.UNKNOWN_ATTRIBUTE).error(
                f" {name}"
            )


def submit(
    server: Server, sent: Mapping[str, str], user: str, *, for_maintenance: bool = False
) -> Reservation:
    server.log_request(70, user)
    request, by_hook = events.filter_request(server, "resvsub", user, sent)
    _check_access(server, user)
    if for_maintenance:
        access.require_operator(server, user)
    number = server.take_number()
    plain, requested = resource_lists.split({name: text for name, text in request.items() if text})
    _check_settable(plain)
    if "delete_idle_time" in plain:
        plain["delete_idle_time"] = _duration(plain["delete_idle_time"])
    elif "qmove" in plain:
        plain["delete_idle_time"] = "00:10:00"
    job = _running_job(server, plain["reserve_job"], user) if "reserve_job" in plain else None
    if job and job.run:
        resources, owner = job.resources.copy(), job.owner
        start = int(job.attributes["stime"])
        occurrences = [
            Occurrence(start, start + (resources.seconds("walltime") or FOREVER_SECONDS), job.run.allocation)
        ]
    else:
        resources, owner = _resources(server, requested, by_hook, user), user
        occurrences = _occurrences(server, plain, resources)
    resources.values["walltime"] = values.format_duration(occurrences[0].end - occurrences[0].start)
    letter = "M" if for_maintenance else "S" if "reserve_rrule" in plain else "R"
    reservation = _create(server, f"{letter}{number}", owner, plain, resources, occurrences)
    if job:
        queueing.enqueue(server, job, reservation.queue, job.resources)
        lifecycle.confirm(server, reservation, "")
    else:
        _announce(server, reservation, user)
    if for_maintenance:
        maintenance.confirm(server, reservation, user)
    return reservation


def _duration(text: str) -> str:
    try:
        return values.format_duration(values.parse_duration(text))
    except ValueError:
        raise Code.BAD_VALUE.error() from None


def _check_access(server: Server, user: str) -> None:
    if not server.settings.is_on("resv_enable") or not access.admits(
        server, server.settings, "acl_resv_user", user
    ):
        raise Code.RESERVATION_USER.error()
    if not access.admits(server, server.settings, "acl_resv_group", *server.users[user].groups):
        raise Code.RESERVATION_GROUP.error()
    if not access.admits_host(server, server.settings, server.client_host, "acl_resv_host"):
        raise Code.RESERVATION_HOST.error()


def _running_job(server: Server, job_id: str, user: str) -> Job:
    job = lookup.find_jobs(server, job_id)[0]
    if job.array or job.parent:
        raise Code.RESERVATION_FROM_ARRAY.error()
    if user != job.owner:
        raise Code.UNAUTHORIZED.error()
    if job.state != "R":
        raise Code.BAD_STATE.error()
    if job.queue.reservation:
        raise Code.JOB_IN_RESERVATION.error()
    return job


def _resources(server: Server, requested: Mapping[str, str], by_hook: set[str], user: str) -> ResourceList:
    privileged = access.is_operator(server, user)
    resources = resource_lists.from_request(server, requested, privileged=privileged, set_by_hook=by_hook)
    given = resources.values
    if "min_walltime" in given or "max_walltime" in given:
        raise Code.SHRINKING_RESERVATION.error()
    resource_lists.take_defaults(resources, server.settings)
    if "walltime" in resources.defaulted:  # A reservation must give its own length.
        del given["walltime"]
    if "select" not in given:
        given["select"], place = resource_lists.derive_select(server, resources)
        if "nodes" in given:
            given["place"] = place
    given.setdefault("place", "free")
    resource_lists.complete_select(server, resources, None)
    return resources


def _times(plain: Mapping[str, str]) -> tuple[int | None, int | None, int | None]:
    try:
        start, end, seconds = (
            values.parse_duration(plain[name]) if name in plain else None for name in _TIMES
        )
    except ValueError:
        raise Code.BAD_VALUE.error() from None
    return start, end, seconds


def _window(start: int | None, end: int | None, seconds: int | None) -> Occurrence:
    """Any two of start, end and duration give the occurrence. If all three are given, they must agree."""
    if start is None and end is not None and seconds is not None:
        start = end - seconds
    if end is None and start is not None and seconds is not None:
        end = start + seconds
    if start is None or end is None or end <= start or seconds not in (None, end - start):
        raise Code.BAD_TIMES.error()
    return Occurrence(start, end)


def _occurrences(server: Server, plain: dict[str, str], resources: ResourceList) -> list[Occurrence]:
    start, end, seconds = _times(plain)
    first = _window(start, end, resources.seconds("walltime") if seconds is None else seconds)
    if first.start < server.clock.seconds and "qmove" not in plain:
        raise Code.BAD_TIMES.error()
    if "reserve_rrule" not in plain:
        return [first]
    seconds = first.end - first.start
    starts = recurrence.starts(
        plain["reserve_rrule"], plain.get("reserve_timezone", ""), first.start, seconds
    )
    return [Occurrence(start, start + seconds) for start in starts]


def _create(
    server: Server,
    name: str,
    owner: str,
    plain: Mapping[str, str],
    resources: ResourceList,
    occurrences: list[Occurrence],
) -> Reservation:
    now = str(server.clock.seconds)
    attributes = {"Reserve_Name": "NULL"} | {key: text for key, text in plain.items() if key not in _TIMES}
    others = [user for user in values.split_list(plain.get("Authorized_Users", "")) if user != owner]
    attributes |= _identity(server, owner, plain) | {
        "Reserve_Owner": server.at_host(owner),
        "Authorized_Users": ",".join([server.at_host(owner), *others]),
        "server": server.name,
        "Submit_Host": server.name,
        "ctime": now,
        "mtime": now,
        "hop_count": "1",
        "reserve_count": str(len(occurrences)),
    }
    if "reserve_rrule" in plain:
        attributes["reserve_index"] = "1"
    queue = Queue(name, Settings(settings.QUEUE), next(server.serial))
    reservation = Reservation(f"{name}.{server.name}", owner, queue, attributes, resources, occurrences)
    queue.reservation = server.reservations[reservation.id] = reservation
    server.queues[name] = queue
    lifecycle.limit_queue(server, reservation)
    lifecycle.manage_queue(
        server, reservation, "CREATE", queue_type="Execution", enabled="False", started="False"
    )
    return reservation


def _identity(server: Server, owner: str, plain: Mapping[str, str]) -> dict[str, str]:
    try:
        return access.execution_identity(server, owner, plain)
    except PbsError as error:
        raise (
            Code.BAD_RESERVATION_GROUP if error.matches(Code.BAD_GROUP) else Code.BAD_RESERVATION_USER
        ).error() from None


def _announce(server: Server, reservation: Reservation, user: str) -> None:
    attributes, current = reservation.attributes, reservation.current
    more = f" Interactive={attributes['interactive']}" if "interactive" in attributes else ""
    rule = ""
    if reservation.is_standing:
        rule = f" recurrence_rrule={attributes['reserve_rrule']} timezone={attributes['reserve_timezone']}"
    accounting.requested(server, "U", reservation.id, user, more + rule)
    lifecycle.log(
        server,
        reservation,
        f"New reservation submitted start={_date(current.start)} end={_date(current.end)}{rule}",
    )
    lifecycle.set_timers(server, reservation)
    server.wants_cycle = True


def _date(when: int) -> str:
    return time.strftime("%a %b %d %H:%M:%S %Y", time.localtime(when))


def alter(
    server: Server, reservation_id: str, sent: Mapping[str, str], user: str, *, forced: bool
) -> Reservation:
    """pbs_ralter. The hooks run before the reservation or the user has been checked."""
    server.log_request(91, user)
    changes, _ = events.filter_request(server, "modifyresv", user, sent, reservation_id)
    if events.is_hooked(server, "modifyresv") and reservation_id not in server.reservations:
        raise PbsError(Code.HOOK.number, "modifyresv event: rejected request")
    reservation = lookup.find_reservation(server, reservation_id)
    access.require_reservation_owner(server, user, reservation.owner)
    if forced:
        access.require_operator(server, user)
    if reservation.alteration:
        raise Code.BAD_STATE.error()
    _remember_standing(reservation)
    plain, requested = resource_lists.split(changes)
    _check_settable(plain)
    if requested.keys() - {"select"}:
        raise Code.BAD_VALUE.error()
    needs_scheduler = bool(requested or plain.keys() & _TIMES)
    if forced and (requested or not needs_scheduler):
        raise Code.UNSUPPORTED.error()
    window = _altered_window(server, reservation, plain) if plain.keys() & _TIMES else reservation.current
    resources = _altered_resources(server, reservation, requested.get("select"), window)

    merged = reservation.attributes | {name: text for name, text in plain.items() if name not in _TIMES}
    reservation.attributes = {"Reserve_Name": "NULL"} | {name: text for name, text in merged.items() if text}
    _check_next_occurrence(server, reservation, window)  # A new name stays even if this refuses.
    lifecycle.limit_queue(server, reservation)
    lifecycle.log(server, reservation, _describe_alteration(reservation.current, window, plain, requested))
    reservation.last_answer = "" if needs_scheduler else "CONFIRMED"
    if forced and reservation.state == ResvState.UNCONFIRMED:
        reservation.occurrences[0], reservation.resources = window, resources
        reservation.last_answer = "CONFIRMED"
        lifecycle.set_timers(server, reservation)
    elif needs_scheduler:
        _ask_scheduler(server, reservation, window, resources, forced)
    return reservation


def _remember_standing(reservation: Reservation) -> None:
    """Save a standing reservation's resources, because an alteration lasts for only one occurrence."""
    if reservation.is_standing and not reservation.standing_resources:
        reservation.standing_resources = reservation.resources
        given = reservation.resources.values
        kept = {
            "select": given["select"],
            "start_time": str(reservation.current.start),
            "walltime": given["walltime"],
        }
        reservation.attributes |= {f"reserve_standing_revert.{name}": text for name, text in kept.items()}


def _altered_window(server: Server, reservation: Reservation, plain: Mapping[str, str]) -> Occurrence:
    """A new start alone keeps the end. A new end or duration alone keeps the start."""
    start, end, seconds = _times(plain)
    current, now = reservation.current, server.clock.seconds
    moves_start = start is not None or (end is not None and seconds is not None)
    if moves_start and reservation.assigned and reservation.queue.jobs:
        raise Code.RESERVATION_NOT_EMPTY.error()
    if start is not None and start <= now:
        raise Code.BAD_TIMES.error()
    window = _window(
        start if moves_start else current.start,
        current.end if end is None and seconds is None else end,
        seconds,
    )
    if moves_start and window.start < now:
        raise Code.BAD_TIMES.error()
    return window


def _check_next_occurrence(server: Server, reservation: Reservation, window: Occurrence) -> None:
    """Refuse an end that reaches the next occurrence, which PBS counts from the current, moved, start."""
    attributes = reservation.attributes
    if reservation.is_standing:
        rule, zone = attributes["reserve_rrule"], attributes["reserve_timezone"]
        if any(
            window.end >= start for start in recurrence.starts(rule, zone, reservation.current.start, 1)[1:2]
        ):
            if window is not reservation.current:
                attributes.pop("schedselect_orig", None)
            lifecycle.log(server, reservation, Code.LATER_OCCURRENCE.text)
            raise Code.LATER_OCCURRENCE.error()


def _altered_resources(
    server: Server, reservation: Reservation, select: str | None, window: Occurrence
) -> ResourceList:
    resources = reservation.resources.copy()
    resources.values["walltime"] = values.format_duration(window.end - window.start)
    if select:
        resources.values["select"] = resource_lists.decode(server, "select", select, privileged=False)
        resource_lists.complete_select(server, resources, None)
        if not _chunk_counts(resources) <= _chunk_counts(reservation.resources):
            reservation.attributes.pop("schedselect_orig", None)
            raise Code.NOT_A_SUBSET.error()
    return resources


def _chunk_counts(resources: ResourceList) -> Counter[frozenset[tuple[str, str]]]:
    counts: Counter[frozenset[tuple[str, str]]] = Counter()
    for chunk in chunks.parse_select(resources.schedselect):
        counts[frozenset(chunk.resources)] += chunk.count
    return counts


def _describe_alteration(
    old: Occurrence, new: Occurrence, plain: Mapping[str, str], requested: Mapping[str, str]
) -> str:
    text = "Attempting to modify reservation"
    if "reserve_start" in plain or new.start != old.start:
        text += f" start={_date(new.start)}"
    if "reserve_end" in plain or new.end != old.end:
        text += f" end={_date(new.end)}"
    return text + "".join(f" select={select}" for select in requested.values())


def _ask_scheduler(
    server: Server, reservation: Reservation, window: Occurrence, resources: ResourceList, forced: bool
) -> None:
    reservation.alteration = Alteration(reservation.state, reservation.current, reservation.resources, forced)
    reservation.attributes["schedselect_orig"] = reservation.resources.schedselect
    reservation.occurrences[0] = Occurrence(window.start, window.end, reservation.current.allocation)
    reservation.resources = resources
    lifecycle.set_state(server, reservation, ResvState.BEING_ALTERED, reservation.substate)
    server.wants_cycle = True
