"""The allocation bank's gate, which judges each request that can add to what an account will be charged.

It reads the collector's snapshot and its own tally, and never waits for another process. If it cannot judge a
request, it holds a new job for the collector to decide, and refuses anything else.
"""

from pbslife.hook.gate import jobs, spending
from pbslife.hook.gate.admission import Admission
from pbslife.hook.gate.snapshot import Snapshot
from pbslife.hook.gate.tally import UnavailableError
from pbslife.hook.hooked_events import ALTER, MOVE, SUBMIT
from pbslife.rules.names import RESOURCE_PREFIX

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pbslife.hook.request import HookRequest

UNJUDGED = "unjudged"
"""The key in an event's details that says why the gate could not judge the request."""

WOULD_REFUSE = "would_refuse"
"""The key that says why it would have refused the request, if the bank were enforced."""

_COSTLY = (
    *("Account_Name", "project", "User_List", "array_indices_submitted"),
    *("reserve_start", "reserve_end", "reserve_duration", "reserve_rrule"),
)
_snapshots: "dict[str, Snapshot]" = {}


def judge(request: "HookRequest", enforce: bool) -> "str | None":
    """Return why the request is refused, or None. Without `enforce`, nothing is refused or held."""
    if not _can_add_cost(request):
        return None
    if request.folder not in _snapshots:
        _snapshots.clear()
        _snapshots[request.folder] = Snapshot(request.folder)
    snapshot = _snapshots[request.folder]
    try:
        snapshot.refresh()
        admission = Admission(request, snapshot, enforce)
        (_judge_job if request.is_about_job else _judge_reservation)(admission)
    except spending.RefusedError as error:
        is_secret = isinstance(error, spending.ShortfallError) and not admission.may_see(error.account)
        refusal = error.without_figures() if is_secret else str(error)
        if enforce:
            return refusal
        request.details[WOULD_REFUSE] = refusal
    except UnavailableError as error:
        return cannot_judge(request, str(error)) if enforce else None
    except ValueError:
        # PBS checks some values only after the hooks have run, so they can be unreadable here.
        return cannot_judge(request, "it cannot read a value") if enforce else None
    return None


def _judge_job(admission: Admission) -> None:
    {SUBMIT: jobs.submit, ALTER: jobs.alter, MOVE: jobs.move}[admission.request.hooked.action](admission)


def _judge_reservation(admission: Admission) -> None:
    # PBS restarts its Python often, and usually before any reservation needs this module.
    from pbslife.hook.gate import reservations

    (reservations.submit if admission.request.name == "resvsub" else reservations.alter)(admission)


def cannot_judge(request: "HookRequest", reason: str = "its hook failed") -> "str | None":
    if request.is_read and not _can_add_cost(request):
        return None
    request.details[UNJUDGED] = reason
    if request.name == "queuejob":
        _hold(request)
        return None
    return (
        f"the allocation bank cannot judge this request, because {reason}. "
        "Try again in a minute, and tell an administrator if it lasts."
    )


def _hold(request: "HookRequest") -> None:
    holds = str(request.event.job.Hold_Types or "").replace("n", "")
    # If a site's own hook has set this hold, the bank must not mark it as its own and later release it.
    if "o" not in holds:
        request.set("Hold_Types", holds + "o")
        request.set("comment", f"{spending.HOLD_COMMENT} until it has checked the job")
        if request.event.job.Variable_List is not None:
            request.event.job.Variable_List[spending.HOLD_VARIABLE] = "unjudged"


def _can_add_cost(request: "HookRequest") -> bool:
    if request.hooked.action == SUBMIT:
        return True
    if not request.previous:
        return False  # PBS does not know the id.
    is_costly = (name in _COSTLY or name.startswith(RESOURCE_PREFIX) for name in request.attributes)
    return request.hooked.action == MOVE or any(is_costly)
