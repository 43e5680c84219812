"""The names of the event types, and the type that each kind of accounting record becomes.

`*.requested`, `*.observed` and `pbs.hook.*` events come from hooks. All others are outcomes: those in
`FINDINGS` come from the watcher, those in `CONDITIONS` from it or the server's log, and the rest from the
accounting log.
"""

from pbslife.hook import hooked_events

_OF_HOOKS = {name: hooked.event_type for name, hooked in hooked_events.HOOKED_EVENTS.items()}

JOB_SUBMIT_REQUESTED = _OF_HOOKS["queuejob"]
JOB_ALTER_REQUESTED = _OF_HOOKS["modifyjob"]
JOB_MOVE_REQUESTED = _OF_HOOKS["movejob"]
JOB_REFUSED = hooked_events.JOB.refused_type
JOB_QUEUED = "pbs.job.queued"
JOB_ALTERED = "pbs.job.altered"
JOB_STARTED = "pbs.job.started"
JOB_SUSPENDED = "pbs.job.suspended"
JOB_RESUMED = "pbs.job.resumed"
JOB_REQUEUED = "pbs.job.requeued"
JOB_DELETED = "pbs.job.deleted"
JOB_ABORTED = "pbs.job.aborted"
JOB_ENDED = "pbs.job.ended"
JOB_MOVED = "pbs.job.moved"
JOB_CHECKPOINTED = "pbs.job.checkpointed"
JOB_RESTARTED = "pbs.job.restarted"
JOB_PRUNED = "pbs.job.pruned"
JOB_PHASE_BEGAN = "pbs.job.phase.began"
JOB_PHASE_ENDED = "pbs.job.phase.ended"
JOB_PROVISIONING_BEGAN = "pbs.job.provisioning.began"
JOB_PROVISIONING_ENDED = "pbs.job.provisioning.ended"
JOB_FOUND = "pbs.job.found"
JOB_CHANGED = "pbs.job.changed"
JOB_LOST = "pbs.job.lost"
JOB_RUN_LOST = "pbs.job.run.lost"
JOB_HELD = "pbs.job.held"
JOB_RELEASED = "pbs.job.released"
JOB_WAITING = "pbs.job.waiting"

RESERVATION_SUBMIT_REQUESTED = _OF_HOOKS["resvsub"]
RESERVATION_ALTER_REQUESTED = _OF_HOOKS["modifyresv"]
RESERVATION_REFUSED = hooked_events.RESERVATION.refused_type
RESERVATION_CONFIRM_OBSERVED = _OF_HOOKS["resv_confirm"]
RESERVATION_BEGIN_OBSERVED = _OF_HOOKS["resv_begin"]
RESERVATION_END_OBSERVED = _OF_HOOKS["resv_end"]
RESERVATION_SUBMITTED = "pbs.reservation.submitted"
RESERVATION_CONFIRMED = "pbs.reservation.confirmed"
RESERVATION_BEGAN = "pbs.reservation.began"
RESERVATION_ENDED = "pbs.reservation.ended"
RESERVATION_DELETED = "pbs.reservation.deleted"
RESERVATION_DENIED = "pbs.reservation.denied"
RESERVATION_ABORTED = "pbs.reservation.aborted"
RESERVATION_FOUND = "pbs.reservation.found"
RESERVATION_CHANGED = "pbs.reservation.changed"
RESERVATION_LOST = "pbs.reservation.lost"

NODE_CHANGED = "pbs.node.changed"

ACCOUNT_THRESHOLD_PASSED = "pbs.account.threshold.passed"
ACCOUNT_EXHAUSTED = "pbs.account.exhausted"
ACCOUNT_EXPIRING = "pbs.account.expiring"
ACCOUNT_EXPIRED = "pbs.account.expired"

HOOK_FAILED = hooked_events.HOOK_FAILED
HOOK_REJECTED = hooked_events.HOOK_REJECTED

TRACE_DESCRIBED = "pbs.trace.described"
LICENSE_REPORTED = "pbs.license.reported"
UNKNOWN_RECORD = "pbs.record.unknown"

JOB_PREFIX = "pbs.job."
RESERVATION_PREFIX = "pbs.reservation."
ACCOUNT_PREFIX = "pbs.account."
HOOK_PREFIX = "pbs.hook."
SITE_PREFIX = "site."

FINDINGS = (
    JOB_FOUND,
    JOB_CHANGED,
    JOB_LOST,
    JOB_RUN_LOST,
    JOB_MOVED,
    RESERVATION_FOUND,
    RESERVATION_CHANGED,
    RESERVATION_LOST,
)

CONDITIONS = (JOB_HELD, JOB_RELEASED, JOB_WAITING)
"""They change no job's state, runs or charges."""
FROM_COLLECTOR = frozenset((*FINDINGS, *CONDITIONS, NODE_CHANGED))
"""What the collector itself puts in the spool."""

JOB_RECORDS = {
    "Q": JOB_QUEUED,
    "a": JOB_ALTERED,
    "S": JOB_STARTED,
    "z": JOB_SUSPENDED,
    "r": JOB_RESUMED,
    "R": JOB_REQUEUED,
    "D": JOB_DELETED,
    "A": JOB_ABORTED,
    "E": JOB_ENDED,
    "M": JOB_MOVED,
    "C": JOB_CHECKPOINTED,
    "T": JOB_RESTARTED,
    "s": JOB_PRUNED,
    "c": JOB_PHASE_BEGAN,
    "u": JOB_PHASE_ENDED,
    "e": JOB_PHASE_ENDED,
    "P": JOB_PROVISIONING_BEGAN,
    "p": JOB_PROVISIONING_ENDED,
}
# PBS writes K for an end, a denial and a manager's deletion alike. The fold tells them apart.
RESERVATION_RECORDS = {
    "U": RESERVATION_SUBMITTED,
    "Y": RESERVATION_CONFIRMED,
    "B": RESERVATION_BEGAN,
    "F": RESERVATION_ENDED,
    "K": RESERVATION_DELETED,
    "k": RESERVATION_DELETED,
    "A": RESERVATION_ABORTED,
}

_NAMED = {value for name, value in globals().items() if name.isupper() and isinstance(value, str)}
ALL = sorted(name for name in _NAMED.union(_OF_HOOKS.values()) if not name.endswith("."))
