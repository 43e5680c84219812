"""Judges qsub, qalter and qmove. Each function adds the request to the tally, or raises to stop it."""

from pbslife.hook.gate import access, spending, tally
from pbslife.hook.gate.admission import owner_of, resources_of, user_of
from pbslife.hook.gate.spending import RefusedError, ShortfallError
from pbslife.hook.gate.tally import UnavailableError
from pbslife.rules import sizing
from pbslife.rules.names import RESOURCE_PREFIX
from pbslife.rules.readings import readings_of
from pbslife.rules.resources import IN_CHUNKS, WALLTIMES
from pbslife.rules.sizing import Need, has_made_select, needs
from pbslife.rules.values import seconds, subjob_count

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pbslife.hook.gate.admission import Admission
    from pbslife.hook.gate.snapshot import AccountFigures
    from pbslife.rules.pricing import Cost
    from pbslife.rules.server_settings import Texts

_COSTLY = frozenset((*IN_CHUNKS, *WALLTIMES, "select", "place", "nodes", "host", "vnode"))
"""The resources that affect a job's cost under any policy."""
SENT_TO, WOULD_SEND_TO = "sent_to", "would_send_to"
"""The keys in an event's details that say that the gate gave a job the fallback queue, or would have."""
_STARTED = ("R", "S", "U", "E")
_OVER = ("F", "M", "X")


def fill_account(admission: "Admission", user: str, job: "Texts") -> "str | None":
    """Return the job's account. If it names none, the request is changed to name the user's default."""
    name = admission.account_of(job)
    if name is None:
        name = admission.snapshot.default_account(user)
        if name and (admission.is_enforced or admission.request.name == "queuejob"):
            admission.request.set(admission.snapshot.attribute, name)
    return name


def submit(admission: "Admission") -> None:
    request, settings = admission.request, admission.settings
    asked, user = request.attributes, request.runs_as(request.submitter)
    name = fill_account(admission, user, asked)
    if not admission.is_trusted_by(user):
        # The job is held. If PBS does accept it, the collector will judge it.
        raise UnavailableError("it cannot tell whether the job may run as that user")
    # The request has reached this server, so the server's name after the @ does not matter.
    queue = settings.destination(asked.get("queue", "").partition("@")[0]) or ""
    if settings.is_reservation(queue):
        # A job in a reservation costs nothing, since the reservation itself is charged.
        _check_inside(admission, queue, resources_of(asked))
        if name:
            admission.count(
                admission.funds(admission.member_lineage(name, user), user), tally.SUBMIT, added=0, total=0
            )
        return
    lineage = admission.member_lineage(name, user)
    if queue not in settings.queues:
        raise UnavailableError("the queue is not in the snapshot")
    try:
        _admit(admission, lineage, user, queue)
    except ShortfallError as shortfall:
        _fall_back(admission, lineage, user, shortfall)


def _check_inside(admission: "Admission", queue: str, resources: "Texts") -> None:
    from pbslife.hook.gate.reservations import check_job_inside

    check_job_inside(admission, queue, resources)


def _admit(admission: "Admission", lineage: "list[AccountFigures]", user: str, queue: str) -> None:
    asked = admission.request.attributes
    costs = admission.prices.costs(needs(resources_of(asked), queue, admission.settings), admission.now)
    number = subjob_count(asked.get("array_indices_submitted"))
    funds, total = admission.funds(lineage, user, costs[0].unit if costs else None), 0
    if costs:
        need, total = costs[0].need, costs[0].amount * number
        if not need.fits and need.queue == queue:
            # PBS is about to refuse it. If it were counted, it would take hours from the user's next try.
            raise UnavailableError("the job is outside its queue's limits")
        if _has_new_default_walltime(admission, need):
            raise UnavailableError("the snapshot's defaults are out of date")
        funds.check_job(costs[0], number, queue)
        admission.check_other_units(lineage, user, costs, number, queue=queue)
    admission.count(funds, tally.SUBMIT, added=total, total=total)


def _fall_back(
    admission: "Admission", lineage: "list[AccountFigures]", user: str, shortfall: ShortfallError
) -> None:
    """Send a job that its account does not cover to the policy's queue for those, or else refuse it."""
    request, queue = admission.request, shortfall.fallback
    if queue is None or queue not in admission.settings.queues:
        raise shortfall
    destination = request.pbs.server().queue(queue)
    if destination is None or access.is_closed_to(destination, request.submitter):
        raise shortfall
    choices = needs(resources_of(request.attributes), queue, admission.settings)
    if not choices or not all(need.fits and need.walltime_seconds for need in choices):
        reason = f"{shortfall} It could run in {queue} all the same, if it kept to that queue's limits."
        raise ShortfallError(reason, shortfall.account)
    _admit(admission, lineage, user, queue)
    if admission.is_enforced:
        request.set("queue", queue, destination)
    said = f"{shortfall.account.name} does not cover it, so it goes to the queue {queue}."
    request.details[SENT_TO if admission.is_enforced else WOULD_SEND_TO] = said


def _has_new_default_walltime(admission: "Admission", need: Need) -> bool:
    """Ask the server itself, which is slow, only before a job is refused for having no walltime."""
    if need.walltime_seconds is not None or need.shrinks:
        return False
    server = admission.request.pbs.server()
    holders = (holder for holder in (server, server.queue(need.queue)) if holder is not None)
    return any(holder.resources_default["walltime"] or holder.resources_max["walltime"] for holder in holders)


def alter(admission: "Admission") -> None:
    request, attribute = admission.request, admission.snapshot.attribute
    job, changes = request.previous, resources_of(request.attributes)
    if job.get("job_state") in _OVER:
        return
    admission.is_by_stranger = not admission.may_change_job(job)
    if "array_indices_submitted" in request.attributes:
        raise RefusedError("the allocation bank cannot follow a change of indices. Submit a new array.")
    if job.get("job_state") in _STARTED:
        # PBS itself refuses to change a started job's account or size.
        if admission.prices.more_resources.intersection(map(str.lower, changes)):
            raise RefusedError("this job has started, and is charged for that resource as it was then.")
        if "walltime" in changes and not admission.settings.is_reservation(job["queue"]):
            _alter_walltime(admission, changes["walltime"])
    elif _is_given_account_while_held(admission):
        admission.member_lineage(request.attributes[attribute], user_of(job))
    elif request.attributes.keys() & {attribute, "User_List"} or _is_any_costly(admission, changes):
        _alter_queued(admission, changes)


def _is_any_costly(admission: "Admission", changes: "Texts") -> bool:
    return any(name in _COSTLY or name.lower() in admission.prices.more_resources for name in changes)


def _is_given_account_while_held(admission: "Admission") -> bool:
    """Whether this is the collector giving a held job its default account. It judges the job afterwards."""
    request, attribute = admission.request, admission.snapshot.attribute
    is_unnamed = admission.account_of(request.previous) is None
    is_held = "o" in request.previous.get("Hold_Types", "")
    return is_unnamed and is_held and request.requestor == "root" and list(request.attributes) == [attribute]


def _alter_walltime(admission: "Admission", text: str) -> None:
    job = admission.request.previous
    if not text:
        raise RefusedError(
            "without its walltime, nothing would bound this job's cost. Set one with -l walltime=HH:MM:SS."
        )
    walltime = seconds(text)
    original = admission.request.event.job_o
    used = None if original is None else original.resources_used["walltime"]
    if walltime < max(seconds(str(used or 0)), 1):
        raise RefusedError("this job has already run for longer than that. To stop it now, use qdel.")
    name = admission.account_of(job)
    lineage = admission.snapshot.lineage(name) if name else []
    cost = running_cost(admission, job)
    need, total = cost.need, cost.lasting(walltime)
    # Giving a walltime to a job that had none can only lower what it will cost.
    if lineage and walltime > (need.walltime_seconds or walltime):
        admission.refuse_stranger()
        need.walltime_seconds = walltime
        funds = admission.funds(lineage, user_of(job), cost.unit)
        wanted = f"this change needs {{}} more ({spending.need_text(need)} in all)"
        funds.check(total - cost.amount, wanted, "Lower walltime", queue=need.queue)
        admission.count(funds, tally.ALTER, added=total - cost.amount, total=total)


def _alter_queued(admission: "Admission", changes: "Texts") -> None:
    request, job = admission.request, admission.request.previous
    queue, resources = admission.settings.queue(job["queue"]), resources_of(job)
    if "select" in changes:
        replaced: tuple[str, ...] = IN_CHUNKS
    elif "nodes" in changes:
        replaced = ("select", "place")
    else:
        # PBS accepts a new total only if it made the select statement itself, and it then makes a new one.
        is_remade = any(changes.get(name) for name in IN_CHUNKS) or has_made_select(resources)
        replaced = ("select",) if is_remade else ()
    kept = {name: text for name, text in resources.items() if name not in replaced and name not in changes}
    given = {name: text for name, text in changes.items() if text}
    readings = [dict(one, **given) for one in (readings_of(kept, queue) if queue.routes else [kept])]
    if "max_walltime" in readings[0] and "min_walltime" not in readings[0] and "min_walltime" in changes:
        raise RefusedError("max_walltime means nothing without min_walltime. Unset both, and set walltime.")
    user = request.runs_as(owner_of(job)) if request.attributes.get("User_List") else user_of(job)
    if user not in (user_of(job), owner_of(job)) and not admission.is_trusted_by(user):
        admission.is_by_stranger = True
    name = fill_account(admission, user, dict(job, **request.attributes))
    if "min_walltime" in readings[0] and "max_walltime" not in readings[0]:
        # PBS would fill in this same value, but would not record it.
        longest = queue.maximum.get("walltime")
        if longest and admission.is_enforced:
            request.set(RESOURCE_PREFIX + "max_walltime", longest)
    _change(admission, name, user, queue.name, readings)


def move(admission: "Admission") -> None:
    job = admission.request.previous
    if job.get("job_state") in _STARTED + _OVER:
        return
    admission.is_by_stranger = not admission.may_change_job(job)
    text = admission.request.attributes["queue"]
    queue = admission.settings.destination(text)
    if queue is None:
        # The destination may be this server after all, under another of its names.
        queue = text.partition("@")[0]
        if queue not in admission.settings.queues:
            return
    name = admission.account_of(job)
    if admission.settings.is_reservation(queue):
        _check_inside(admission, queue, resources_of(job))
        return
    if name is None:
        option = "-P" if admission.snapshot.attribute == "project" else "-A"
        raise RefusedError(f"this job has no account. Give it one with `qalter {option} NAME`, then move it.")
    if queue not in admission.settings.queues:
        if admission.request.pbs.server().queue(queue) is None:
            return
        raise UnavailableError("the queue is not in the snapshot")
    readings = readings_of(resources_of(job), admission.settings.queue(job["queue"]))
    unbounded = [one for one in readings if _is_unbounded(needs(one, queue, admission.settings))]
    if unbounded and unbounded[0] is not readings[0]:
        raise RefusedError(
            f"this job's walltime is the default of {job['queue']}, which it would lose in {queue}. "
            "Give it another with `qalter -l walltime=HH:MM:SS`, then move it."
        )
    _change(admission, name, user_of(job), queue, readings)


def _change(
    admission: "Admission", name: "str | None", user: str, queue: str, readings: "list[dict[str, str]]"
) -> None:
    """Judge a queued job's new account, user, queue and resources, allowing for what it has committed."""
    request, job = admission.request, admission.request.previous
    old_name = job.get(admission.snapshot.attribute, "")
    is_new_payer = (old_name.lower(), user_of(job)) != ((name or "").lower(), user)
    if admission.settings.is_reservation(queue):
        _check_inside(admission, queue, readings[0])
        if name and is_new_payer:
            admission.member_lineage(name, user)
        return
    choices = [need for one in readings for need in needs(one, queue, admission.settings)]
    costs = admission.prices.costs(choices, admission.now)
    if costs:
        spending.check_bounded(costs[0].need)
    number = queued_count(job)
    old_lineage = admission.snapshot.lineage(old_name)
    old_unit, before = committed(admission, job)
    unit, total = (costs[0].unit, costs[0].amount * number) if costs else (old_unit, 0)
    before = before if old_lineage and unit == old_unit else 0
    # A job that leaves the fallback queue was never covered.
    is_promoted = admission.is_fallback(job["queue"], unit) and not admission.is_fallback(queue, unit)
    is_same_account = bool(old_lineage) and old_name.lower() == (name or "").lower()
    is_no_dearer = old_lineage and not (is_new_payer or is_promoted) and total <= before and len(costs) < 2
    lineage = old_lineage if is_no_dearer else admission.member_lineage(name, user)
    funds, added = admission.funds(lineage, user, unit), total - before if is_same_account else total
    asked = total if is_promoted or (is_new_payer and funds.left_of_cap is not None) else added
    if costs and asked > 0:
        if RESOURCE_PREFIX + "nodes" in request.attributes:
            raise RefusedError("PBS does not record how many cpus -l nodes gives. Use -l select instead.")
        size = spending.need_text(costs[0].need, number)
        wanted = f"{{}} more ({size} in all)" if asked < total else f"{{}} ({size})"
        if asked == total:
            # Whatever has already committed the job's old cost gets it back.
            shared = {one.key for one in old_lineage}
            for one in funds.standings:
                one.available += before if one.account.key in shared else 0
            if funds.left_of_cap is not None and not is_new_payer:
                funds.left_of_cap += before
        funds.check(asked, "this change needs " + wanted, spending.smaller_job(costs[0]), queue=queue)
    admission.check_other_units(lineage, user, costs, number, queue=queue)
    if not admission.is_by_stranger:
        # Until the collector has seen the change, the new user's cap must bear all of it.
        admission.count(funds, tally.ALTER, added=added if is_promoted else asked, total=total)


def _is_unbounded(choices: "list[Need]") -> bool:
    return any(need.walltime_seconds is None for need in choices)


def queued_count(job: "Texts") -> int:
    """How many jobs an alteration changes. In an array, it changes only the subjobs that are queued."""
    for count in job.get("array_state_count", "").split():
        state, _, number = count.partition(":")
        if state == "Queued":
            return int(number)
    return subjob_count(job.get("array_indices_submitted"))


def running_need(admission: "Admission", job: "Texts") -> Need:
    return sizing.running_need(resources_of(job), job["queue"], job.get("exec_vnode", ""), admission.settings)


def running_cost(admission: "Admission", job: "Texts") -> "Cost":
    return admission.prices.cost(running_need(admission, job), int(job.get("stime") or admission.now))


def committed(admission: "Admission", job: "Texts") -> "tuple[str, int]":
    """The unit and the amount that the bank has committed for a job, or for an array's queued subjobs."""
    if not (admission.settings.is_reservation(job["queue"]) or job.get("job_state") in _OVER):
        if job.get("job_state") in _STARTED:
            cost = running_cost(admission, job)
            return cost.unit, cost.amount
        choices = sizing.queued_needs(resources_of(job), job["queue"], admission.settings)
        for cost in admission.prices.costs(sizing.bounded(choices), admission.now):
            return cost.unit, queued_count(job) * cost.amount
    return admission.prices.at(admission.now).main_unit, 0
