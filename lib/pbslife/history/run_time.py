"""Works out for how long a run held its nodes, and how its size changed meanwhile.

There are two measures. The walltime from MoM is the better, since it leaves out stage-out and is not affected
if the clock is set. The times of the records stand in where that walltime cannot be believed.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from pbslife.events.fields import SHORT_RUN_SECONDS, Fields
from pbslife.events.values import seconds
from pbslife.history.model import REQUEUED
from pbslife.history.queues import LEFT_QUEUE
from pbslife.rules.resources import Amounts

_RECORD_LAG_SECONDS = 3
"""The most by which the records' times and MoM's walltime can differ when both are right."""
_POLL_SECONDS = 120
"""The longest that MoM waits between two measurements, by default."""


class Resize(NamedTuple):
    time: int
    size: Amounts
    walltime: int | None = None
    """The walltime that MoM had last measured by then, if the records give it."""


@dataclass(slots=True)
class RunDraft:
    started_at: int
    logged_start: int
    """The start that PBS last gave it, which its end record repeats."""
    fields: Fields
    """The fields of its start record, or else of the first record that names it, with later alterations."""
    end_fields: Fields = field(default_factory=dict)
    ended_at: int | None = None
    outcome: str | None = None
    suspensions: list[tuple[int, int | None]] = field(default_factory=list)
    """The start and end of each period for which it was suspended or checkpointed."""
    resizes: list[Resize] = field(default_factory=list)
    has_start_record: bool = True
    was_checkpointed: bool = False
    may_be_repeat: bool = False
    """True if the run before has no end record, so that this start record may be a repeat of that run's."""
    last_seen_at: int | None = None
    """When the watcher last saw it, if no record tells how long it lasted."""
    seen_walltime: int | None = None
    has_partial_walltime: bool = False
    """Whether its job had released nodes, after which the end record has only a part of the walltime."""
    restored_walltime: int | None = None
    """If so, the whole walltime, where the records allow it to be worked out."""

    @property
    def awaits_usage(self) -> bool:
        """Whether neither an end record nor the watcher has told what it used."""
        return self.last_seen_at is None and "resources_used.walltime" not in self.end_fields

    @property
    def is_suspended(self) -> bool:
        return bool(self.suspensions) and self.suspensions[-1][1] is None

    def suspended_seconds(self, since: int, until: int) -> int:
        return sum(max(0, min(end or until, until) - max(start, since)) for start, end in self.suspensions)

    def seconds_until(self, time: int) -> int:
        """Return how long it had been on its nodes at that time, going by the records' times."""
        return max(0, time - self.started_at - self.suspended_seconds(self.started_at, time))


class _Walltime(NamedTuple):
    written: int | None
    whole: int | None


class WalltimeMeter:
    """Restores a job's walltime from the records that follow a release of nodes.

    Each `u` and `e` record is meant to have the walltime of one phase. To that end PBS subtracts a sum, and
    then adds the whole walltime to that sum. It also subtracts it in R and E, and in the job's later runs.
    Where the difference would be negative, it writes the whole walltime.
    """

    def __init__(self) -> None:
        self.is_used = False
        self.is_exact = True
        """False if the log lacks a release, so that the sum is unknown."""
        self._subtracted = 0
        self._release: _Walltime | None = None
        self._last_phase: _Walltime | None = None

    def begin_run(self) -> None:
        self._release = self._last_phase = None

    @property
    def at_release(self) -> int | None:
        """The whole walltime when this run last released nodes."""
        return self._release.whole if self._release else None

    def phase_ended(self, fields: Fields, elapsed: int, *, is_last: bool) -> None:
        """Take in a `u` or `e` record. `elapsed` is the run's length so far, by the records' times."""
        self.is_used, walltime = True, self._read(fields, elapsed)
        if is_last:
            self._last_phase = walltime
        else:
            self._release = walltime
        if walltime.whole is None:
            self.is_exact = False
        elif "resources_used_incr.walltime" not in fields:  # PBS Professional logs a phase's walltime there.
            self._subtracted += walltime.whole

    def at_end(self, end_fields: Fields, elapsed: int) -> int | None:
        end, last_phase = self._read(end_fields, elapsed), self._last_phase
        if last_phase is None or not end_fields:
            return end.whole
        # The E record has the usage at the job's exit. That of `e` differs if stage-out released nodes.
        if last_phase.written == 0 and end.written and not self.is_exact:
            return end.written
        if self._release and self._release.written == end.written not in (None, last_phase.written):
            return self._release.whole if self.is_exact else None
        return last_phase.whole if self.is_exact else None

    def _read(self, fields: Fields, elapsed: int) -> _Walltime:
        written = seconds(fields.get("resources_used.walltime"))
        if written is None or not self.is_exact:
            return _Walltime(written, None)
        is_near = abs(written - elapsed) <= _RECORD_LAG_SECONDS
        may_be_whole = (self.at_release or 0) <= written and (written < self._subtracted or is_near)
        is_whole = may_be_whole and written + self._subtracted > elapsed + _RECORD_LAG_SECONDS
        return _Walltime(written, written if is_whole else written + self._subtracted)


def has_lost_its_walltime(draft: RunDraft) -> bool:
    """Whether the run used cpu time but has a walltime of 0, as a restart of MoM can cause."""
    get = draft.end_fields.get
    return (
        seconds(get("resources_used.walltime")) == 0
        and not draft.has_partial_walltime
        and bool(seconds(get("resources_used.cput")))
        and draft.seconds_until(draft.ended_at or 0) > SHORT_RUN_SECONDS
    )


def has_unknown_end(draft: RunDraft) -> bool:
    """Whether the logged end is too late. If the server stops while a subjob is ending, PBS forgets its
    session and usage, and logs its end when the server next starts."""
    get = draft.end_fields.get
    return (
        get("session") == "0"
        and get("Exit_status") == "0"
        and "exec_vnode" in draft.end_fields
        and "resources_used.walltime" not in draft.end_fields
        and draft.seconds_until(draft.ended_at or 0) > SHORT_RUN_SECONDS
    )


def run_seconds(draft: RunDraft, end: int) -> int:
    if has_unknown_end(draft) or (draft.last_seen_at and not draft.end_fields):
        return _seconds_seen(draft, min(draft.last_seen_at or draft.started_at, end))
    measured = seconds(draft.end_fields.get("resources_used.walltime"))
    if draft.has_partial_walltime:
        measured, elapsed = draft.restored_walltime, draft.seconds_until(end)
        # The phases are timed by the records, so the end is too, if that is close to MoM's walltime.
        is_near = measured is not None and abs(elapsed - measured) <= _RECORD_LAG_SECONDS
        if is_near and not (draft.resizes and draft.resizes[-1].walltime == measured):
            measured = elapsed
    if measured is None:
        return 0 if _never_began(draft.end_fields) else _seconds_by_the_clock(draft, end)
    # MoM does not add the time after a restart from a checkpoint to the time before it.
    # When the bank requeues a subjob that qorder has moved, the record has only what MoM last reported.
    # A longer gap is the time for which PBS waited for a node that had died.
    is_stopped = (
        draft.outcome == REQUEUED
        and LEFT_QUEUE in draft.fields
        and draft.seconds_until(end) - measured <= _POLL_SECONDS + _RECORD_LAG_SECONDS
    )
    if draft.was_checkpointed or is_stopped or (not measured and has_lost_its_walltime(draft)):
        return max(measured, _seconds_by_the_clock(draft, end))
    return measured


def _seconds_seen(draft: RunDraft, until: int) -> int:
    """Measure a run that the watcher saw. MoM's walltime lags, so the clock wins unless it was set."""
    elapsed, measured = _seconds_by_the_clock(draft, until), draft.seen_walltime
    if measured is None or draft.was_checkpointed:
        return elapsed
    return elapsed if 0 <= elapsed - measured <= _POLL_SECONDS + _RECORD_LAG_SECONDS else measured


def corrected_seconds(draft: RunDraft, end_fields: Fields) -> int | None:
    """Return an ended run's length if it differs from the walltime in this end record, or else None."""
    written = seconds(end_fields.get("resources_used.walltime"))
    length = run_seconds(draft, draft.ended_at or draft.started_at)
    return None if written in (None, length) else length


def _seconds_by_the_clock(draft: RunDraft, end: int) -> int:
    """Measure a run by the records' times, up to its walltime limit. PBS ends a job at that limit, so any
    excess comes from a clock that was set or a node that no longer answered."""
    elapsed = draft.seconds_until(end)
    return min(elapsed, seconds(draft.fields.get("Resource_List.walltime")) or elapsed)


def _never_began(end_fields: Fields) -> bool:
    """Whether the job never ran. If its hosts refused it, TORQUE logs a start but no hosts."""
    get = end_fields.get
    return get("start") == "0" or (get("session") == "0" and "exec_host" not in end_fields)


def sizes_so_far(draft: RunDraft) -> list[tuple[int, Amounts]]:
    """List each change of an open run's size, as the seconds that it had then run and the new size.

    Only the run's end will show which measure is right. Until then the larger counts, which costs more.
    """
    return [(max(draft.seconds_until(time), walltime or 0), size) for time, size, walltime in draft.resizes]


def size_changes(draft: RunDraft, total_seconds: int) -> list[tuple[int, Amounts]]:
    """List each change of a run's size, as the seconds that were then left of the run and the new size."""
    changes = []
    step = draft.seconds_until(draft.ended_at or draft.started_at) - total_seconds
    for time, size, walltime in draft.resizes:
        passed = draft.seconds_until(time)
        if walltime is not None:
            # MoM's walltime lags by its poll, so it is used only if the clock gives an impossible time.
            has_jumped = step > _POLL_SECONDS and passed - step >= walltime - _RECORD_LAG_SECONDS
            if has_jumped or not walltime - _RECORD_LAG_SECONDS <= passed <= total_seconds:
                passed = walltime
        changes.append((max(0, total_seconds - passed), size))
    return changes
