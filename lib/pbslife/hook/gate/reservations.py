"""Judges pbs_rsub and pbs_ralter. A reservation's account is always its Account_Name."""

from pbslife.hook import attributes
from pbslife.hook.gate import jobs, spending, tally
from pbslife.hook.gate.admission import owner_of, resources_of, user_of
from pbslife.hook.gate.booking import Booking
from pbslife.hook.gate.spending import RefusedError
from pbslife.rules import reserved_jobs
from pbslife.rules.forecast import ANY_TIME, starts_text
from pbslife.rules.reserved_jobs import reserved_need
from pbslife.rules.sizing import Need, need_in
from pbslife.rules.values import placement, seconds

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pbslife.hook.gate.admission import Admission
    from pbslife.rules.pricing import Cost
    from pbslife.rules.server_settings import Texts

_OPTION = "-W Account_Name=NAME"
_SMALLER = "Make it shorter or smaller"
_EARLIEST_START = 1893488460
"""The start that `-W qmove` sends, which asks the scheduler for the earliest that it can find."""
_FIRST_NODES = "exec_vnode_orig"
"""A job has this attribute once it has released some of its nodes."""


def source_job(admission: "Admission") -> "dict[str, str] | None":
    """The job that `--job` or `-W qmove` names, with its `id`. Empty if it is unknown or someone else's."""
    asked = admission.request.attributes
    job_id = asked.get("reserve_job") or asked.get("qmove")
    if not job_id:
        return None
    found, names = admission.request.pbs.server().job(job_id), (*attributes.JOB, _FIRST_NODES)
    job = {} if found is None else dict(attributes.flatten(found, names), id=found.id)
    # With --job, PBS accepts nobody but the owner.
    is_owner = admission.request.requestor == owner_of(job)
    is_allowed = is_owner if "reserve_job" in asked else admission.may_change_job(job)
    return job if is_allowed else {}


def _user(admission: "Admission", job: "Texts | None") -> str:
    return user_of(job) if job else admission.request.runs_as(admission.request.requestor)


def fill_account(admission: "Admission", job: "Texts | None") -> "str | None":
    """Return the reservation's account. One made from a job gets the job's account, whatever it names."""
    request = admission.request
    name = request.attributes.get("Account_Name")
    if job:
        name = admission.account_of(job)
    if not name and not _is_maintenance(admission):
        name = admission.snapshot.default_account(_user(admission, job))
    if name and name != request.attributes.get("Account_Name"):
        request.set("Account_Name", name)
    return name or None


def _is_maintenance(admission: "Admission") -> bool:
    """Whether it looks like `pbs_rsub --hosts`. A hook sees only the select statement that this makes."""
    resources = resources_of(admission.request.attributes)
    chunks = resources.get("select", "").split("+")
    takes_hosts = resources.get("place") == "exclhost" and all(one.startswith("host=") for one in chunks)
    return takes_hosts and admission.is_by_manager


def submit(admission: "Admission") -> None:
    asked, job = admission.request.attributes, source_job(admission)
    if job == {}:
        raise RefusedError("you have no job with that id. Give its whole id, as qstat -w shows it.")
    name = fill_account(admission, job)
    if name is None and _is_maintenance(admission):
        return
    user = _user(admission, job)
    admission.is_by_stranger = not (job or admission.is_trusted_by(user))
    lineage = admission.member_lineage(name, user, _OPTION)
    if job and asked.get("reserve_job"):
        need = jobs.running_need(admission, job)
        need.queue, need.is_reservation = "", True
        spending.check_bounded(need)
    else:
        need = reserved_need(admission.settings, resources_of(asked))
        need.walltime_seconds = _duration(asked)
        if not need.walltime_seconds:
            raise RefusedError(
                "this reservation has no length. Give it one with -D or -E, or its job a walltime."
            )
    start = _start(asked, need, admission.now)
    is_now = start == _EARLIEST_START or bool(asked.get("reserve_job"))
    costs = admission.prices.costs([need], admission.now if is_now else start)
    if job:
        _check_no_cheaper(admission, job, costs[0])
    else:
        _check_is_a_date(start)
    funds, price = admission.funds(lineage, user, costs[0].unit), costs[0].amount
    booking = Booking(funds, admission.now)
    if job and is_now:
        before = _brought_along(admission, job, costs[0].unit)
        parts = [(int(admission.now), sum(number for _, number in _occurrences(booking, asked, start)))]
    else:
        before, parts = 0, _occurrences(booking, asked, start)
    unchecked = before if job and admission.is_fallback(job["queue"], costs[0].unit) else 0
    starts = []
    for time, number in parts:
        added = max(number * price - before, 0)
        hours = "{} more" if before > unchecked else "{} for that period" if len(parts) > 1 else "{}"
        size = spending.need_text(need, number, "occurrences")
        booking.add(time, added, f"this reservation needs {hours} ({size})", _SMALLER, unchecked)
        starts.append((ANY_TIME if start == _EARLIEST_START else time, added))
    count = sum(number for _, number in parts)
    admission.check_other_units(lineage, user, costs, count, noun="occurrences")
    job_id, text, total = job["id"] if job else None, starts_text(starts), price * count
    admission.count(funds, tally.RESERVE, added=total - before, total=total, job_id=job_id, starts=text)


def _brought_along(admission: "Admission", job: "Texts", unit: str) -> int:
    """The job will run inside the reservation, so what it has committed goes towards that.

    A job that the bank holds is not covered, and may have committed nothing.
    """
    own_unit, amount = jobs.committed(admission, job)
    is_held = "o" in job.get("Hold_Types", "")
    return amount if admission.account_of(job) and own_unit == unit and not is_held else 0


def _check_no_cheaper(admission: "Admission", job: "Texts", cost: "Cost") -> None:
    """A reservation from a job is charged in the job's place. It may not cost less."""
    if _FIRST_NODES in job:
        raise RefusedError(
            "this job has released nodes, whose time a reservation would not be charged for. "
            "Let it run as it is."
        )
    need = cost.need
    as_job = admission.cost(
        Need(
            queue=job["queue"],
            amounts=need.amounts,
            walltime_seconds=need.walltime_seconds,
            resources=need.resources,
            exec_vnode=need.exec_vnode,
        )
    )
    if as_job.amount > (cost.amount if cost.unit == as_job.unit else 0):
        own, other = (admission.prices.unit(one.unit, admission.now).label for one in (as_job, cost))
        instead = spending.rounded_hours(cost.amount) + ("" if own == other else " " + other)
        raise RefusedError(
            f"this job costs {spending.rounded_hours(as_job.amount)} {own} in {job['queue']}, "
            f"and a reservation would be charged only {instead}. Let it run in its queue."
        )


def _duration(asked: "Texts") -> "int | None":
    """The longest of the lengths that the request gives. PBS refuses it later if they differ."""
    texts = (asked.get("reserve_duration"), resources_of(asked).get("walltime"))
    lengths = [seconds(text) for text in texts if text]
    if asked.get("reserve_start") and asked.get("reserve_end"):
        lengths.append(int(asked["reserve_end"]) - int(asked["reserve_start"]))
    return max(0, *lengths) if lengths else None


def _start(asked: "Texts", need: "Need", now: float) -> int:
    if asked.get("reserve_start"):
        return int(asked["reserve_start"])
    return int(asked["reserve_end"]) - (need.walltime_seconds or 0) if asked.get("reserve_end") else int(now)


def _check_is_a_date(start: int) -> None:
    """This start is in 2030 but means "now". Accepting it would let a deposit for 2030 pay for today."""
    if start == _EARLIEST_START:
        raise RefusedError("PBS takes that very second to mean as soon as possible. Choose another start.")


def _occurrences(booking: Booking, asked: "Texts", start: int) -> "list[tuple[int, int]]":
    if not asked.get("reserve_rrule"):
        return [(start, 1)]
    try:
        return booking.occurrences(asked["reserve_rrule"], start, asked.get("reserve_timezone", "UTC"))
    except ValueError as error:
        raise RefusedError(
            f"the allocation bank cannot count these occurrences: {error}. Use a simpler rule, with COUNT."
        ) from None


def alter(admission: "Admission") -> None:
    """PBS alters only the next or the running occurrence, and lets its select statement only shrink."""
    request = admission.request
    changes, old = request.attributes, request.previous
    admission.is_by_stranger = request.requestor != owner_of(old) and not admission.is_by_manager
    if any(name in changes for name in ("Account_Name", "User_List", "reserve_rrule")):
        raise RefusedError("a reservation keeps its account, user and rule. Delete it, and make another.")
    name = old.get("Account_Name", "")
    is_free = admission.is_by_manager and not admission.snapshot.lineage(name)
    if is_free or old.get("reserve_state") == "RESV_STATE_BEING_ALTERED":
        return
    if int(old.get("reserve_index") or 1) > 1:
        raise RefusedError(
            "PBS would start counting this reservation's occurrences again, and run extra ones. "
            "Delete it, and make another."
        )
    old_start, old_end = int(old["reserve_start"]), int(old["reserve_end"])
    need = reserved_need(admission.settings, resources_of(old), old.get("resv_nodes"))
    need.walltime_seconds = old_end - old_start
    before = admission.prices.cost(need, old_start)
    select = resources_of(changes).get("select")
    if select:
        _check_keeps_its_resources(admission, need, select, old_start)
    has_begun = old_start <= request.time
    if select and not has_begun and "excl" not in placement(resources_of(old).get("place", "")):
        need = reserved_need(admission.settings, dict(resources_of(old), select=select, place="free"))
    start, end = _new_window(changes, old_start, old_end)
    if has_begun and start != old_start:
        raise RefusedError(
            "this reservation has begun, and is charged from then. Delete it, and make a later one."
        )
    if has_begun and end < min(int(request.time), old_end):
        raise RefusedError("this reservation has already run for longer than that. To end it, use pbs_rdel.")
    need.walltime_seconds = max(end - start, 0)
    _check_is_a_date(start)
    after = admission.prices.cost(need, start)
    if has_begun:
        # What the deposits at its start cannot pay becomes a debt, so today's deposits must cover it.
        old_start = start = int(request.time)
    _move(admission, before, after, old_start, start)


def _check_keeps_its_resources(admission: "Admission", need: "Need", select: str, start: int) -> None:
    """Its jobs were let in by what it asked for then."""
    settings = admission.settings
    smaller = reserved_need(settings, dict(need.resources, select=select))
    for name in reserved_jobs.unbooked(need, smaller, admission.prices.at(start), settings):
        raise RefusedError(
            f"without any {name}, this reservation would not pay for what its jobs may use. "
            "Keep some, or delete it and make another."
        )


def check_job_inside(admission: "Admission", queue: str, resources: "Texts") -> None:
    """Refuse a job that would get something from the reservation's nodes for nothing."""
    if not any(policy.bookable for policy in admission.prices.policies):
        return
    settings, server = admission.settings, admission.request.pbs.server()
    found = server.resv(f"{queue}.{server.name}")
    shown = {} if found is None else attributes.flatten(found, attributes.RESERVATION)
    if shown.get("Account_Name"):
        reserved = reserved_need(settings, resources_of(shown), shown.get("resv_nodes"))
        policy = admission.prices.at(int(shown["reserve_start"]))
        job = need_in(resources, settings.queue(queue), settings)
        refusal = reserved_jobs.refusal(job, reserved, policy, settings)
        if refusal:
            raise RefusedError(refusal)


def _move(admission: "Admission", before: "Cost", after: "Cost", old_start: int, start: int) -> None:
    """Judge an occurrence's new size and start, allowing for what it has committed at its old start."""
    request, old = admission.request, admission.request.previous
    name, total = old.get("Account_Name", ""), after.amount
    committed = before.amount if before.unit == after.unit else 0
    lineage = admission.snapshot.lineage(name)
    stays = start == old_start or not lineage
    stays = stays or Booking(admission.funds(lineage, "", after.unit), request.time).is_same_period(
        old_start, start
    )
    if stays and total <= committed:
        return
    if not name:
        raise RefusedError(f"this reservation has no account to pay for more. Make another, with {_OPTION}.")
    funds = admission.funds(admission.member_lineage(name, user_of(old), _OPTION), user_of(old), after.unit)
    booking, size = Booking(funds, request.time), spending.need_text(after.need)
    if stays:
        added, wanted = total - committed, f"this change needs {{}} more ({size} in all)"
    else:
        added, wanted = total, f"this change needs {{}} ({size})"
        booking.cancel(old_start, committed)
    booking.add(start, added, wanted, "Make it shorter")
    admission.count(funds, tally.EXTEND, added=added, total=total, starts=starts_text([(start, added)]))


def _new_window(changes: "Texts", start: int, end: int) -> "tuple[int, int]":
    """The new start and end. Changing one leaves the other alone, unless the select statement changes too."""
    duration = seconds(changes["reserve_duration"]) if changes.get("reserve_duration") else None
    new_start, new_end = int(changes.get("reserve_start") or start), int(changes.get("reserve_end") or end)
    has_start, has_end = "reserve_start" in changes, "reserve_end" in changes
    if duration is None and has_start != has_end and resources_of(changes):
        return new_start, max(new_end, new_start + end - start)
    if duration is None:
        return new_start, new_end
    return (new_end - duration, new_end) if has_end and not has_start else (new_start, new_start + duration)
