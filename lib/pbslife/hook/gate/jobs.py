"""Judges qsub, qalter and qmove. Each function returns if the request may go on, having counted it."""

from pbslife.hook.attributes import RESOURCE
from pbslife.hook.gate import spending, tally
from pbslife.hook.gate.admission import owner_of, resources_of, user_of
from pbslife.hook.gate.spending import RefusedError
from pbslife.hook.gate.tally import UnavailableError
from pbslife.rules import pricing, sizing
from pbslife.rules.readings import readings_of
from pbslife.rules.resources import IN_CHUNKS, WALLTIMES
from pbslife.rules.sizing import Need, has_made_select, needs
from pbslife.rules.values import account_named, seconds, subjob_count

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from pbslife.hook.gate.admission import Admission

    Texts = Mapping[str, str]

COSTLY = frozenset((*IN_CHUNKS, *WALLTIMES, "select", "place", "nodes", "host", "vnode"))
"""The resources that bear on a job's cost."""
_STARTED = ("R", "S", "U", "E")
_OVER = ("F", "M", "X")


def fill_account(admission: "Admission", user: str) -> "str | None":
    """The account of a new job, which gets its user's default if it names none."""
    request, attribute = admission.request, admission.snapshot.attribute
    name = account_named(request.attributes.get(attribute))
    if name is None:
        name = admission.snapshot.default_account(user)
        if name:
            request.set(attribute, name)
    return name


def submit(admission: "Admission") -> None:
    request = admission.request
    asked, user = request.attributes, request.runs_as(request.submitter)
    name = fill_account(admission, user)
    if not admission.is_trusted_by(user):
        # If PBS accepts it after all, the collector judges it.
        raise UnavailableError("it cannot tell whether the job may run as that user")
    # The request has reached this server, by whatever name it was called.
    queue = admission.settings.destination(asked.get("queue", "").partition("@")[0]) or ""
    if admission.settings.is_reservation(queue):
        # The reservation has been paid for, and its owner says who may use it.
        if name:
            admission.count(admission.lineage(name, user), tally.SUBMIT, user, 0, 0, request.subject)
        return
    lineage = admission.lineage(name, user)
    if queue not in admission.settings.queues:
        raise UnavailableError("the queue is not in the snapshot")
    price, need = pricing.dearest(needs(resources_of(asked), queue, admission.settings), admission.rates)
    number = subjob_count(asked.get("array_indices_submitted"))
    if need:
        if not need.fits and need.queue == queue:
            # PBS is about to refuse it, and the user's next try must not find it counted.
            raise UnavailableError("the job is outside its queue's limits")
        if (
            need.walltime_seconds is None
            and not need.shrinks
            and _has_default_walltime(admission, need.queue)
        ):
            raise UnavailableError("the snapshot's defaults are out of date")
        spending.check_job(lineage, need, price, number)
    admission.count(lineage, tally.SUBMIT, user, price * number, price * number, request.subject)


def _has_default_walltime(admission: "Admission", queue: str) -> bool:
    """Too slow for every job, but nobody should be refused for lack of a default set a moment ago."""
    server = admission.request.pbs.server()
    holders = (holder for holder in (server, server.queue(queue)) if holder is not None)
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
        if "walltime" in changes and not admission.settings.is_reservation(job["queue"]):
            _alter_walltime(admission, changes["walltime"])
    elif _is_given_account_while_held(admission):
        admission.lineage(request.attributes[attribute], user_of(job))
    elif (
        attribute in request.attributes or "User_List" in request.attributes or not COSTLY.isdisjoint(changes)
    ):
        _alter_queued(admission, changes)


def _is_given_account_while_held(admission: "Admission") -> bool:
    """The collector gives a job that was accepted on hold its default account, and judges it afterwards."""
    request, attribute = admission.request, admission.snapshot.attribute
    is_unnamed = account_named(request.previous.get(attribute)) is None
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
    name = account_named(job.get(admission.snapshot.attribute))
    lineage = admission.snapshot.lineage(name, admission.request.time) if name else []
    need = running_need(admission, job)
    before = pricing.need_price(need, admission.rates)
    # Giving a walltime to a job that had none can only lower what it will cost.
    is_longer = walltime > (need.walltime_seconds or walltime)
    need.walltime_seconds = walltime
    total = pricing.need_price(need, admission.rates)
    if lineage and is_longer:
        admission.refuse_stranger()
        wanted = f"this change needs {{}} more ({spending.need_text(need)} in all)"
        spending.check_funds(lineage, total - before, wanted, "Lower walltime")
        admission.count(lineage, tally.ALTER, user_of(job), total - before, total, admission.request.subject)


def _alter_queued(admission: "Admission", changes: "Texts") -> None:
    request, attribute = admission.request, admission.snapshot.attribute
    job = request.previous
    queue, resources = job["queue"], resources_of(job)
    if "select" in changes:
        replaced: tuple[str, ...] = IN_CHUNKS
    elif "nodes" in changes:
        replaced = ("select", "place")
    else:
        # PBS takes a new total only if it made the select statement itself, and then makes it again.
        replaced = (
            ("select",) if any(changes.get(name) for name in IN_CHUNKS) or has_made_select(resources) else ()
        )
    kept = {name: text for name, text in resources.items() if name not in replaced and name not in changes}
    given = {name: text for name, text in changes.items() if text}
    is_routed = admission.settings.queue(queue).routes
    readings = [
        dict(one, **given)
        for one in (readings_of(kept, admission.settings.queue(queue)) if is_routed else [kept])
    ]
    if "max_walltime" in readings[0] and "min_walltime" not in readings[0] and "min_walltime" in changes:
        raise RefusedError("max_walltime means nothing without min_walltime. Unset both, and set walltime.")
    user = request.runs_as(owner_of(job)) if request.attributes.get("User_List") else user_of(job)
    if user not in (user_of(job), owner_of(job)) and not admission.is_trusted_by(user):
        admission.is_by_stranger = True
    name = account_named(request.attributes.get(attribute, job.get(attribute)))
    if name is None:
        name = admission.snapshot.default_account(user)
        if name:
            request.set(attribute, name)
    if "min_walltime" in readings[0] and "max_walltime" not in readings[0]:
        # PBS would fill in this same value, but would not record it.
        longest = admission.settings.queue(queue).maximum.get("walltime")
        if longest:
            request.set(RESOURCE + "max_walltime", longest)
    _change(admission, name, user, queue, readings)


def move(admission: "Admission") -> None:
    job = admission.request.previous
    if job.get("job_state") in _STARTED + _OVER:
        return
    admission.is_by_stranger = not admission.may_change_job(job)
    text = admission.request.attributes["queue"]
    queue = admission.settings.destination(text)
    if queue is None:
        # It may be this server after all, by another of its names.
        queue = text.partition("@")[0]
        if queue not in admission.settings.queues:
            return
    name = account_named(job.get(admission.snapshot.attribute))
    if admission.settings.is_reservation(queue):
        return
    if name is None:
        option = "-P" if admission.snapshot.attribute == "project" else "-A"
        raise RefusedError(f"this job has no account. Give it one with `qalter {option} NAME`, then move it.")
    if queue not in admission.settings.queues:
        if admission.request.pbs.server().queue(queue) is None:
            return
        raise UnavailableError("the queue is not in the snapshot")
    readings = readings_of(resources_of(job), admission.settings.queue(job["queue"]))
    unbounded = [one for one in readings if _is_unbounded(admission, one, queue)]
    if unbounded and unbounded[0] is not readings[0]:
        raise RefusedError(
            f"this job's walltime is the default of {job['queue']}, which it would lose in {queue}. "
            "Give it another with `qalter -l walltime=HH:MM:SS`, then move it."
        )
    _change(admission, name, user_of(job), queue, readings)


def _change(
    admission: "Admission", name: "str | None", user: str, queue: str, readings: "list[dict[str, str]]"
) -> None:
    """Judge a queued job's new account, user, queue and resources against what it has committed now."""
    request = admission.request
    job = request.previous
    old_name = job.get(admission.snapshot.attribute, "")
    is_new_payer = (old_name.lower(), user_of(job)) != ((name or "").lower(), user)
    if admission.settings.is_reservation(queue):
        if name and is_new_payer:
            admission.lineage(name, user)
        return
    price, need = _dearest(admission, readings, queue)
    if need:
        spending.check_bounded(need)
    number = queued_count(job)
    total = price * number
    old_lineage = admission.snapshot.lineage(old_name, request.time)
    before = committed(admission, job) if old_lineage else 0
    is_same_account = bool(old_lineage) and old_name.lower() == (name or "").lower()
    lineage = (
        old_lineage if old_lineage and not is_new_payer and total <= before else admission.lineage(name, user)
    )
    added = total - before if is_same_account else total
    if need and added > 0:
        if RESOURCE + "nodes" in request.attributes:
            raise RefusedError("PBS does not record how many cpus -l nodes gives. Use -l select instead.")
        size = spending.need_text(need, number)
        wanted = f"{{}} more ({size} in all)" if added < total else f"{{}} ({size})"
        if not is_same_account:
            # An ancestor of both accounts has the old cost committed already.
            shared = {one.account.key for one in old_lineage}
            for one in lineage:
                one.available += before if one.account.key in shared else 0
        spending.check_funds(lineage, added, "this change needs " + wanted, spending.SMALLER_JOB)
    if not admission.is_by_stranger:
        admission.count(lineage, tally.ALTER, user, added, total, request.subject)


def _dearest(
    admission: "Admission", readings: "list[dict[str, str]]", queue: str
) -> "tuple[int, Need | None]":
    return pricing.dearest(
        [need for one in readings for need in needs(one, queue, admission.settings)], admission.rates
    )


def _is_unbounded(admission: "Admission", resources: "Texts", queue: str) -> bool:
    return any(need.walltime_seconds is None for need in needs(resources, queue, admission.settings))


def queued_count(job: "Texts") -> int:
    """How many of its subjobs an alteration reaches: only those that have not started."""
    for item in job.get("array_state_count", "").split():
        state, _, number = item.partition(":")
        if state == "Queued":
            return int(number)
    return subjob_count(job.get("array_indices_submitted"))


def running_need(admission: "Admission", job: "Texts") -> Need:
    return sizing.running_need(resources_of(job), job["queue"], job.get("exec_vnode", ""), admission.settings)


def committed(admission: "Admission", job: "Texts") -> int:
    """What the ledger counts for a job. For an array, for the subjobs that have not started."""
    if admission.settings.is_reservation(job["queue"]) or job.get("job_state") in _OVER:
        return 0
    if job.get("job_state") in _STARTED:
        return pricing.need_price(running_need(admission, job), admission.rates)
    choices = sizing.queued_needs(resources_of(job), job["queue"], admission.settings)
    return queued_count(job) * pricing.highest_price(choices, admission.rates)
