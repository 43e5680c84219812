"""Judges qsub, qalter and qmove. Each function adds the request to the tally, or raises to stop it."""

from pbslife.hook.gate import spending, tally
from pbslife.hook.gate.admission import owner_of, resources_of, user_of
from pbslife.hook.gate.spending import RefusedError
from pbslife.hook.gate.tally import UnavailableError
from pbslife.rules import pricing, sizing
from pbslife.rules.names import RESOURCE_PREFIX
from pbslife.rules.readings import readings_of
from pbslife.rules.resources import IN_CHUNKS, WALLTIMES
from pbslife.rules.sizing import Need, has_made_select, needs
from pbslife.rules.values import seconds, subjob_count

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pbslife.hook.gate.admission import Admission
    from pbslife.rules.server_settings import Texts

COSTLY = frozenset((*IN_CHUNKS, *WALLTIMES, "select", "place", "nodes", "host", "vnode"))
"""The resources that affect a job's cost."""
_STARTED = ("R", "S", "U", "E")
_OVER = ("F", "M", "X")


def fill_account(admission: "Admission", user: str, job: "Texts") -> "str | None":
    """Return the job's account. If it names none, the request is changed to name the user's default."""
    name = admission.account_of(job)
    if name is None:
        name = admission.snapshot.default_account(user)
        if name:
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
        if name:
            admission.count(admission.member_lineage(name, user), tally.SUBMIT, user, added=0, total=0)
        return
    lineage = admission.member_lineage(name, user)
    if queue not in settings.queues:
        raise UnavailableError("the queue is not in the snapshot")
    price, need = pricing.dearest(needs(resources_of(asked), queue, settings), admission.rates)
    number = subjob_count(asked.get("array_indices_submitted"))
    if need:
        if not need.fits and need.queue == queue:
            # PBS is about to refuse it. If it were counted, it would take hours from the user's next try.
            raise UnavailableError("the job is outside its queue's limits")
        if _has_new_default_walltime(admission, need):
            raise UnavailableError("the snapshot's defaults are out of date")
        spending.check_job(lineage, need, price, number)
    admission.count(lineage, tally.SUBMIT, user, added=price * number, total=price * number)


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
        if "walltime" in changes and not admission.settings.is_reservation(job["queue"]):
            _alter_walltime(admission, changes["walltime"])
    elif _is_given_account_while_held(admission):
        admission.member_lineage(request.attributes[attribute], user_of(job))
    elif request.attributes.keys() & {attribute, "User_List"} or not COSTLY.isdisjoint(changes):
        _alter_queued(admission, changes)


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
    lineage = admission.snapshot.lineage(name, admission.now) if name else []
    need = running_need(admission, job)
    before = admission.price(need)
    # Giving a walltime to a job that had none can only lower what it will cost.
    is_longer = walltime > (need.walltime_seconds or walltime)
    need.walltime_seconds = walltime
    total = admission.price(need)
    if lineage and is_longer:
        admission.refuse_stranger()
        wanted = f"this change needs {{}} more ({spending.need_text(need)} in all)"
        spending.check_funds(lineage, total - before, wanted, "Lower walltime")
        admission.count(lineage, tally.ALTER, user_of(job), added=total - before, total=total)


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
        if longest:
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
        if name and is_new_payer:
            admission.member_lineage(name, user)
        return
    choices = [need for one in readings for need in needs(one, queue, admission.settings)]
    price, need = pricing.dearest(choices, admission.rates)
    if need:
        spending.check_bounded(need)
    number = queued_count(job)
    total = price * number
    old_lineage = admission.snapshot.lineage(old_name, request.time)
    before = committed(admission, job) if old_lineage else 0
    is_same_account = bool(old_lineage) and old_name.lower() == (name or "").lower()
    is_no_dearer = old_lineage and not is_new_payer and total <= before
    lineage = old_lineage if is_no_dearer else admission.member_lineage(name, user)
    added = total - before if is_same_account else total
    if need and added > 0:
        if RESOURCE_PREFIX + "nodes" in request.attributes:
            raise RefusedError("PBS does not record how many cpus -l nodes gives. Use -l select instead.")
        size = spending.need_text(need, number)
        wanted = f"{{}} more ({size} in all)" if added < total else f"{{}} ({size})"
        if not is_same_account:
            # An ancestor of both accounts has already committed the job's old cost, which it gets back.
            shared = {one.account.key for one in old_lineage}
            for one in lineage:
                one.available += before if one.account.key in shared else 0
        spending.check_funds(lineage, added, "this change needs " + wanted, spending.SMALLER_JOB)
    if not admission.is_by_stranger:
        admission.count(lineage, tally.ALTER, user, added=added, total=total)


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


def committed(admission: "Admission", job: "Texts") -> int:
    """What the bank has committed for a job. For an array, that is for the subjobs that are queued."""
    if admission.settings.is_reservation(job["queue"]) or job.get("job_state") in _OVER:
        return 0
    if job.get("job_state") in _STARTED:
        return admission.price(running_need(admission, job))
    choices = sizing.queued_needs(resources_of(job), job["queue"], admission.settings)
    return queued_count(job) * pricing.highest_price(choices, admission.rates)
