"""Pairs a job's start and end records into runs, and works out what each used.

Records repeat: a server restart can write a running job's S again with a new start, and rerunning an
array writes an R for subjobs that already have their E. TORQUE writes an S for each attempt to start a job.
Each run counts once all the same.
"""

import json

from pbslife.events.fields import SHORT_RUN_SECONDS, Fields
from pbslife.events.values import MAX_NUMBER, integer, seconds, size_bytes
from pbslife.history import model, run_time
from pbslife.history.model import Run
from pbslife.history.parsed_events import end_time, logged_time
from pbslife.history.queues import LEFT_QUEUE, reservation_of
from pbslife.history.run_time import Resize, RunDraft, WalltimeMeter
from pbslife.history.sizes import assigned
from pbslife.rules import resources
from pbslife.rules.resources import Amounts

MAX_USAGE = 10**15
"""Only a damaged record gives a run more usage. The limit lets a database sum runs without overflow."""
JUST_STARTED_SECONDS = 3
"""A restart of the server this soon after a job's start can make PBS log the start again."""


class Runs:
    def __init__(self) -> None:
        self.drafts: list[RunDraft] = []
        self.open: RunDraft | None = None
        self.anomaly: str | None = None
        """What was odd about the last record, if anything."""
        self.corrected_seconds: int | None = None
        """The run's length, if the last record ended a run and gave another walltime than that."""
        self._unseen: RunDraft | None = None
        """A draft that collects the suspensions of a run that began before the log did."""
        self._meter = WalltimeMeter()

    def start(self, time: int, fields: Fields) -> None:
        start = logged_time(fields.get("start")) or time
        if self.open and self.open.was_checkpointed and self.open.is_suspended:
            # A checkpoint that can move to other nodes is restarted with an S.
            self.resume(time)
            self.open.resizes.append(Resize(time, assigned(fields)[0]))
        elif self.open and self.open.fields.get("exec_host") == fields.get("exec_host"):
            self._start_again(self.open, start, fields)
            self.anomaly = "repeated start record"
        else:
            self.abandon(start)
            self._begin(RunDraft(start, start, fields))

    def _start_again(self, draft: RunDraft, start: int, fields: Fields) -> None:
        """Handle a second start record of the open run, which names the same hosts."""
        if "exec_vnode" in fields and start - draft.logged_start > JUST_STARTED_SECONDS:
            # PBS repeats an S only just after a start. So this may be a new run, whose R record was lost.
            self.abandon(start)
            self._begin(RunDraft(start, start, fields, may_be_repeat=True))
            return
        draft.logged_start, draft.fields = start, fields
        if "exec_host" in fields and "exec_vnode" not in fields:
            draft.started_at = start  # In TORQUE, this means that the earlier attempt failed.

    def join_repeats(self, run_count: int) -> None:
        """Merge two starts into one run, unless the watcher or PBS's run_count shows that there were two."""
        while self.open and self.open.may_be_repeat:
            draft, earlier = self.open, self.drafts[-2]
            # A server restart also raises run_count, so the count alone does not prove a short run.
            was_run = earlier.last_seen_at or draft.started_at - earlier.started_at > SHORT_RUN_SECONDS
            if was_run and run_count >= len(self.drafts):
                return
            del self.drafts[-2]
            draft.started_at, draft.may_be_repeat = earlier.started_at, earlier.may_be_repeat
            draft.suspensions[:0], draft.resizes[:0] = earlier.suspensions, earlier.resizes

    def _begin(self, draft: RunDraft) -> RunDraft:
        self.open = draft
        self._meter.begin_run()
        self.drafts.append(draft)
        return draft

    def _begin_unseen(self, start: int, fields: Fields) -> RunDraft:
        """Begin a run whose start record the log does not have."""
        draft, self._unseen = self._unseen or RunDraft(start, start, fields), None
        draft.started_at, draft.logged_start, draft.fields = start, start, fields
        draft.has_start_record = False
        return self._begin(draft)

    def forget_releases(self) -> None:
        self._meter = WalltimeMeter()

    def is_old_start(self, fields: Fields) -> bool:
        """Whether a start record repeats that of the last run, which has ended."""
        start, last = logged_time(fields.get("start")), self.drafts[-1] if self.drafts else None
        return last is not None and start == last.logged_start and last.logged_start < (last.ended_at or 0)

    def end(self, time: int, fields: Fields, outcome: str) -> None:
        if self.open and self.open.may_be_repeat:
            self.join_repeats(integer(fields.get("run_count")) or 0)
        draft = self._ended_by(time, fields)
        if draft is None:
            self.anomaly = "end of a job that never started"
            return
        if draft.ended_at is None or draft.outcome == model.LOST:
            draft.ended_at = max(end_time(fields, time), draft.started_at)
            draft.end_fields, draft.outcome = fields, outcome
            if self._meter.is_used:
                self._restore_walltime(draft, draft.ended_at)
            if run_time.has_lost_its_walltime(draft):
                self.anomaly = "used walltime of 0"
            elif run_time.has_unknown_end(draft):
                self.anomaly = "end record with no usage"
        else:
            draft.end_fields = fields | draft.end_fields
            self.anomaly = "repeated end record"
        # The walltime of an ordinary E record is always believed, so only the others need checking.
        if self.anomaly or draft.has_partial_walltime or draft.was_checkpointed or outcome == model.REQUEUED:
            self.corrected_seconds = run_time.corrected_seconds(draft, fields)
        if draft is self.open:
            self.open = None

    def _restore_walltime(self, draft: RunDraft, end: int) -> None:
        draft.has_partial_walltime, last = True, draft.end_fields
        (size, hosts), (first_size, first_hosts) = assigned(last), assigned(draft.fields)
        was_larger = len(hosts) > len(first_hosts) or size["ncpus"] > first_size["ncpus"]
        if was_larger and not draft.has_start_record:
            # E has the size with which the run began, and the first record that was read has a smaller one.
            known_until = draft.resizes[0].time if draft.resizes else end
            released_at = known_until - (seconds(draft.fields.get("resources_used.walltime")) or 0)
            draft.resizes.insert(0, Resize(released_at, first_size))
            draft.fields, self._meter.is_exact = last, False
            self.anomaly = "nodes released before the log begins"
        if (integer(last.get("run_count")) or 0) > len(self.drafts):
            self._meter.is_exact = False
        draft.restored_walltime = self._meter.at_end(last, draft.seconds_until(end))

    def abandon(self, time: int) -> None:
        """End the open run as lost, because it has no end record."""
        if self.open:
            self.open.ended_at, self.open.outcome = max(time, self.open.started_at), model.LOST
            self.open, self.anomaly = None, "run with no end record"

    def lose(self, last_seen_at: int, walltime: int | None) -> None:
        """Note that the run last seen at that time has no end record, and lasted at least until then."""
        # If the clock has been set back, it was last seen before it began.
        begun = (draft for draft in reversed(self.drafts) if draft.started_at <= last_seen_at)
        draft = next((draft for draft in begun if draft.awaits_usage), self.open)
        if draft and draft is self.open:
            self.abandon(last_seen_at)
        if draft and draft.outcome == model.LOST:
            draft.ended_at = max(min(last_seen_at, draft.ended_at or last_seen_at), draft.started_at)
        if draft:
            draft.last_seen_at, draft.seen_walltime = last_seen_at, walltime

    def find(self, time: int, fields: Fields) -> None:
        """Note that the watcher saw the job running, though its records may not say so."""
        if not self.open and (start := logged_time(fields.get("start"))):
            self._begin_unseen(start, fields)
        self.resume(time)

    def _ended_by(self, time: int, fields: Fields) -> RunDraft | None:
        start, count = logged_time(fields.get("start")), fields.get("run_count")
        if not start:
            return self.open
        if self.open and (self.open.logged_start == start or self.open.was_checkpointed):
            return self.open
        for draft in reversed(self.drafts):
            if draft.logged_start == start and _may_repeat(fields, draft):
                return draft
        if self.open and self.open.fields.get("exec_host") == fields.get("exec_host"):
            # PBS Professional and TORQUE can give the end another start than the S had.
            before = integer(self.drafts[-2].end_fields.get("run_count")) if self.drafts[1:] else 0
            if before is None or (integer(count) or 0) <= before + 1:
                self.open.logged_start = start
                return self.open
        self.abandon(min(start, time))
        return self._begin_unseen(start, fields)

    def suspend(self, time: int) -> None:
        if not self.drafts and not self._unseen:
            self._unseen = RunDraft(time, time, {})
        if (draft := self.open or self._unseen) and not draft.is_suspended:
            draft.suspensions.append((time, None))

    def checkpoint(self, time: int) -> None:
        self.suspend(time)
        if draft := self.open or self._unseen:
            draft.was_checkpointed = True

    def resume(self, time: int) -> None:
        if (draft := self.open or self._unseen) and draft.is_suspended:
            draft.suspensions[-1] = (draft.suspensions[-1][0], time)

    def resize(self, time: int, fields: Fields) -> None:
        if draft := self._running(fields):
            draft.resizes.append(Resize(time, assigned(fields)[0], self._meter.at_release))

    def end_phase(self, time: int, fields: Fields, *, is_last: bool) -> None:
        if draft := self._running(fields):
            self._meter.phase_ended(fields, draft.seconds_until(time), is_last=is_last)

    def _running(self, fields: Fields) -> RunDraft | None:
        """Return the run that a phase's record is about, which may have begun before the log did."""
        start = logged_time(fields.get("start"))
        if self.open or not start:
            return self.open
        earlier = next((draft for draft in reversed(self.drafts) if draft.logged_start == start), None)
        if earlier:
            return earlier if earlier.outcome == model.LOST else None
        return self._begin_unseen(start, fields)

    def rows(self, cluster: str, job_id: str, ctime: int) -> list[Run]:
        rows, waiting_since = [], ctime
        for number, draft in enumerate(self.drafts, 1):
            rows.append(_row(cluster, job_id, ctime, number, draft, waiting_since))
            waiting_since = draft.ended_at or waiting_since
        return rows


def _may_repeat(fields: Fields, draft: RunDraft) -> bool:
    """Whether an end record may repeat this run's. If two runs have the same start, their run_count differs
    and one of them took no time."""
    count, earlier = fields.get("run_count"), draft.end_fields
    if count is None or earlier.get("run_count", count) == count:
        return True
    return fields.get("end") == earlier.get("end") and draft.ended_at != draft.logged_start


def usage(size: Amounts, total_seconds: int, changes: list[tuple[int, Amounts]]) -> Amounts:
    """Compute a run's resource-seconds. Each change is the seconds that were then left, and the new size."""
    phases = []
    for left, new in changes:
        phases.append((size, max(total_seconds - left, 0)))
        size, total_seconds = new, min(left, total_seconds)
    used = resources.usage(*phases, (size, total_seconds))
    if max(used.values()) > MAX_USAGE:
        return {name: min(used[name], MAX_NUMBER if name in resources.SIZES else MAX_USAGE) for name in used}
    return used


def usage_at_limit(size: Amounts, later_sizes: str | None, walltime_seconds: int) -> Amounts:
    """Compute the `usage` of an open run, if it keeps its present nodes for the rest of its walltime."""
    changes = [
        (max(0, walltime_seconds - passed), dict(zip(resources.NAMES, new, strict=False)))
        for passed, new in (json.loads(later_sizes) if later_sizes else ())
    ]
    return usage(size, walltime_seconds, changes)


def _later_sizes(draft: RunDraft) -> str:
    sizes = run_time.sizes_so_far(draft)
    return json.dumps([(passed, [size[name] for name in resources.NAMES]) for passed, size in sizes])


def _row(cluster: str, job_id: str, ctime: int, number: int, draft: RunDraft, waiting_since: int) -> Run:
    start, end, first, last = draft.started_at, draft.ended_at, draft.fields, draft.end_fields
    size, hosts = assigned(first)
    used = suspended = 0
    changes = []
    if end is not None and (draft.outcome != model.LOST or draft.last_seen_at):
        suspended = draft.suspended_seconds(start, end) if draft.suspensions else 0
        used = run_time.run_seconds(draft, end)
        changes = run_time.size_changes(draft, used) if draft.resizes else []
    latest = last if "queue" in last else first
    run = Run(
        cluster=cluster,
        job_id=job_id,
        job_ctime=ctime,
        number=number,
        started_at=start,
        hosts=" ".join(hosts),
        assigned=size,
        usage=usage(size, used, changes),
    )
    run.user, run.account = first.get("user"), model.indexable(first.get("account") or None)
    run.project = model.indexable(first.get("project"))
    run.queue, run.left_queue = latest.get("queue"), first.get(LEFT_QUEUE)
    run.reservation_id = reservation_of(latest) or reservation_of(first)
    run.wait_seconds = max(0, start - waiting_since)
    run.walltime_seconds = seconds(latest.get("Resource_List.walltime"))
    run.ended_at, run.outcome = end, draft.outcome
    run.seconds, run.suspended_seconds = used, suspended
    run.run_count = integer(last.get("run_count"))
    run.exit_status = integer(last.get("Exit_status"))
    run.cput_seconds = seconds(last.get("resources_used.cput"))
    run.used_memory_bytes = size_bytes(last.get("resources_used.mem"))
    run.later_sizes = _later_sizes(draft) if end is None and draft.resizes else None
    return run
