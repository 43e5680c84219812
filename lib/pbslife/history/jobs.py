"""Folds the events of one job id into its jobs and runs. Only outcomes change anything."""

import json
from collections.abc import Callable, Iterable
from typing import ClassVar

from pbslife.events import data, types
from pbslife.events.fields import Fields, without_cut_end
from pbslife.events.model import Event, hook_data, is_outcome, owner_named
from pbslife.events.values import MAX_NUMBER, epoch, integer, seconds
from pbslife.history import alterations, model, sizes
from pbslife.history.model import Job, Run
from pbslife.history.parsed_events import Derived, ParsedEvent, context_text, end_time
from pbslife.history.queues import REORDERS, after_qorder, reservation_of
from pbslife.history.runs import Runs
from pbslife.history.sightings import sighting
from pbslife.rules.names import RESOURCE_PREFIX

_FULL_RECORDS = frozenset("QSERscuePp")
"""The records that describe the whole job."""
_ONLY_IN_Q = ("depend", "array_indices")
_ALSO_OF_ITS_RUN = ("queue", "resvID", "Resource_List.walltime")
_OF_A_RUN = ("start", "end", "exit_status", "run_count", "resources_used", "resources_assigned")


class JobFold:
    """The state of one job while its events are applied. A job id that is used again gets a new one."""

    def __init__(self, cluster: str, job_id: str, ctime: int, inherited: Fields | None = None) -> None:
        self.cluster, self.id, self.ctime = cluster, job_id, ctime
        self._is_array = "[]" in job_id
        self._has_known_array = bool(inherited)
        self.fields: Fields = inherited or {}
        self.state = model.QUEUED
        self.ended_at: int | None = None
        self.exit_status: int | None = None
        self.has_outcome = False
        """Whether any outcome names the job. A request does not count: PBS may have refused it."""
        self.is_deleted = False
        self.has_end_record = False
        self.runs = Runs()
        self.anomalies: dict[bytes, str] = {}
        self._request: Event | None = None
        self._contexts: list[tuple[Event, str | None]] = []
        self._hook_owner: str | None = None
        self._last_described = self.fields
        """`fields` as of the last record that described the whole job, without later alterations."""
        self.stale_totals: Fields = {}
        """The totals that PBS goes on logging, though a qalter has taken them out of the chunks."""
        self._before_release: Fields = {}
        """The job's Resource_List from before this run first released nodes."""
        self._array_history: list[tuple[int, Fields]] = []
        """For an array, the position of each outcome and the fields that the array had before it."""

    def apply(self, events: Iterable[ParsedEvent]) -> None:
        for event, fields in events:
            if self._is_array and self.fields and is_outcome(event):
                self._array_history.append((event.position, self.fields))
            self._apply(event, fields)

    def fields_at(self, position: int) -> Fields:
        """Return the fields that an array had at a position in the log."""
        return next((fields for until, fields in self._array_history if until > position), self.fields)

    @property
    def changed_at(self) -> list[int]:
        """The positions at which `fields_at` may change."""
        return [position for position, _ in self._array_history]

    def _apply(self, event: Event, fields: Fields) -> None:
        letter, context = event.record, None
        self.has_outcome = self.has_outcome or letter is not None
        if letter in ("E", "R") and (whole := without_cut_end(event.body, fields)):
            fields, self.anomalies[event.id] = whole, "end record cut short"
        if letter in _FULL_RECORDS and fields:
            if self.stale_totals:
                fields = sizes.without_stale(fields, self.stale_totals)
            fields = after_qorder(self.fields, fields, is_move=letter == "Q")
            context = self._take_fields(fields)
            self._last_described = self.fields
        if handler := self._HANDLERS.get(event.type):
            handler(self, event, fields)
        if self.runs.anomaly:
            self.anomalies[event.id], self.runs.anomaly = self.runs.anomaly, None
        if event.type == types.JOB_ALTERED:
            context = self._altered(event, fields)
        elif letter is None:
            self._hook_owner = owner_named(fields) or self._hook_owner
            if event.type in types.FINDINGS and "euser" not in fields:
                context = context_text(self._job_data())
        elif "user" not in fields:
            context = context_text(self._job_data())
        if (length := self.runs.corrected_seconds) is not None:
            context = context_text(json.loads(context or "{}") | {"run_seconds": length})
            self.runs.corrected_seconds = None
        self._contexts.append((event, context))

    @property
    def owner(self) -> str | None:
        return self.fields.get("user") or self._hook_owner

    def derived(self) -> dict[bytes, Derived]:
        owner = self.owner
        return {event.id: (event.type, owner or event.owner, context) for event, context in self._contexts}

    def _job_data(self) -> dict[str, object]:
        return {key: value for key, value in data.job_data(self.fields).items() if key not in _OF_A_RUN}

    def _take_fields(self, fields: Fields) -> str | None:
        """Update the job from a record. Return, as context, the fields that only its Q record had."""
        if "user" not in fields:
            self.fields = self.fields | fields  # TORQUE's Q has only the queue.
            return None
        if "array_indices" in fields and "end" in fields:
            # If the log begins after the array did, the indices would invent subjobs that never ran.
            fields = {name: text for name, text in fields.items() if name != "array_indices"}
        earlier, self.fields = self.fields, fields
        if "depend" not in earlier and "array_indices" not in earlier:
            return None
        kept = {name: earlier[name] for name in _ONLY_IN_Q if name in earlier and name not in fields}
        self.fields = fields | kept
        return context_text(data.job_data(kept))

    def _requested(self, event: Event, fields: Fields) -> None:
        self._request = event
        self._seen_by_hook(event, fields)

    def _seen_by_hook(self, _: Event, fields: Fields) -> None:
        """Note the queue that a hook saw. The gate judged by it, even if qorder soon swapped it back."""
        queue = fields.get("queue") if "job_state" in fields else None
        if queue and queue != self.fields.get("queue", queue):
            self.fields = after_qorder(self.fields, self.fields | {"queue": queue})

    def _queued(self, _: Event, fields: Fields) -> None:
        if self.runs.open and "exec_host" in fields and "queue" in fields:
            # pbs_rsub --job has moved the running job into a reservation, which the record does not name.
            reservation = fields.get("resvID") or fields["queue"] + "".join(self.id.partition(".")[1:])
            self.fields = self.fields | {"resvID": reservation}
            self.runs.open.fields = self.runs.open.fields | {"resvID": reservation, "queue": fields["queue"]}
        elif self.state == model.MOVED or (self.ended_at and not self.has_end_record and not self.is_deleted):
            self._reopen(model.QUEUED)

    def _altered(self, event: Event, fields: Fields) -> str | None:
        hook = alterations.cause(self._request, event, fields)
        self._request = None
        new = alterations.new_values(fields, hook)
        context = alterations.alteration_context(new, hook, self.fields)
        changed = alterations.job_changes(new)
        if select := changed.get("Resource_List.select"):
            self.stale_totals |= sizes.stale_totals(select, self.fields)
            changed = sizes.select_totals(select, self._last_described) | changed
        if "User_List" in new and (user := alterations.new_user(new["User_List"], hook, self.cluster)):
            changed["user"] = user
        self.fields = {name: text for name, text in (self.fields | changed).items() if text}
        if self.runs.open and (limit := "Resource_List.walltime") in changed:
            self.runs.open.fields = self.runs.open.fields | {limit: changed[limit]}
        return context_text(self._job_data() | context)

    def _started(self, event: Event, fields: Fields) -> None:
        if self.has_end_record and self.runs.is_old_start(fields):
            self.runs.anomaly = "repeated start record"
            return
        if not self._is_array:
            if "[" in self.id and self.ended_at is not None:
                self.is_deleted = False  # Rerunning an array also runs the subjobs that were deleted.
            self.runs.start(event.time, fields or {**self.fields, "start": ""})
        self._reopen(model.SUSPENDED if self.runs.open and self.runs.open.is_suspended else model.RUNNING)

    def _resized(self, event: Event, fields: Fields) -> None:
        self.runs.resize(event.time, fields)
        self._seen_on_nodes()

    def _phase_ended(self, event: Event, fields: Fields) -> None:
        self.runs.end_phase(event.time, fields, is_last=event.record == "e")
        if event.record == "u" and not self._before_release:
            self._before_release = {key: fields[key] for key in fields if key.startswith(RESOURCE_PREFIX)}
        self._seen_on_nodes()

    def _seen_on_nodes(self) -> None:
        """Mark the job as running, in case the log began after its start record."""
        if self.state == model.QUEUED and self.runs.open and not self.runs.open.is_suspended:
            self.state = model.RUNNING

    def _checkpointed(self, event: Event, _: Fields) -> None:
        """The job leaves its nodes and waits in its queue. PBS counts its restart as the same run."""
        self.runs.checkpoint(event.time)
        if self.ended_at is None:
            self.state = model.QUEUED

    def _restarted(self, event: Event, fields: Fields) -> None:
        if "start" in fields:
            self._started(event, fields)
        else:
            self._resumed(event, fields)

    def _suspended(self, event: Event, _: Fields) -> None:
        self.runs.suspend(event.time)
        if self.ended_at is None:
            self.state = model.SUSPENDED

    def _resumed(self, event: Event, _: Fields) -> None:
        self.runs.resume(event.time)
        if self.ended_at is None:
            self.state = model.RUNNING

    def _requeued(self, event: Event, fields: Fields) -> None:
        is_bare = "user" not in fields  # TORQUE writes an R with no fields, even after the E.
        if not self._is_array and (self.runs.open or not is_bare):
            self.runs.end(event.time, fields, model.REQUEUED)
        if self._before_release:
            # The record has the nodes that were left, but the job waits for all of them again.
            self.fields, self._before_release = self.fields | self._before_release, {}
            self._last_described = self.fields
        if "[" in self.id:
            self.runs.forget_releases()  # PBS makes a subjob anew for each run.
            self.is_deleted = self.is_deleted and not self.has_end_record
        if self.is_deleted:
            self.stop(model.TERMINATED, event.time)
        elif is_bare or "[" in self.id or not self.has_end_record:  # Only a subjob can outlive its E.
            self._reopen(model.QUEUED)

    def _deleted(self, event: Event, fields: Fields) -> None:
        if self.has_end_record:
            return
        self.is_deleted = True
        if self.runs.open and event.record == "D" and "requestor" not in fields:
            self.runs.end(event.time, {}, model.TERMINATED)  # Its node is down, and no E will follow.
        if not self.runs.open:
            self.stop(model.TERMINATED, event.time)

    def _ended(self, event: Event, fields: Fields) -> None:
        self.exit_status = integer(fields.get("Exit_status"))
        state = model.FINISHED if self.exit_status == 0 else model.FAILED
        state = model.TERMINATED if self.is_deleted else state
        if not self._is_array:
            self.runs.end(event.time, fields, state)
        self.state, self.ended_at = state, end_time(fields, event.time)
        self.has_end_record, self._before_release = True, {}

    def _moved(self, event: Event, _: Fields) -> None:
        self.stop(model.MOVED, event.time)

    def _lost(self, event: Event, _: Fields) -> None:
        self.stop(model.TERMINATED, event.time)

    def _run_lost(self, event: Event, fields: Fields) -> None:
        walltime = seconds(fields.get("resources_used.walltime"))
        self.runs.lose(hook_data(event).details["last_seen_at"], walltime)

    def _sighted(self, event: Event, _: Fields) -> None:
        is_subjob = "[" in self.id and not self._is_array
        if self.has_end_record and not is_subjob:
            return  # The watcher saw the job before its end, and the clock has been set back since.
        self.fields, state, run_count = sighting(event, self.fields)
        if self._has_known_array and self.ended_at is not None and state == model.QUEUED:
            # With no R record, PBS had forgotten it. So it has its array's walltime, and not its last run's.
            self.fields.pop("Resource_List.walltime", None)
        if run_count:
            self.runs.join_repeats(run_count)
        self.has_outcome, self._last_described = True, self.fields
        if state == model.QUEUED:
            if not (self.runs.open and self.runs.open.was_checkpointed and self.runs.open.is_suspended):
                self.runs.abandon(event.time)
        elif state:
            self.runs.find(event.time, self.fields)
            if state == model.SUSPENDED:
                self.runs.suspend(event.time)
        if state:
            self.is_deleted = self.is_deleted and self.ended_at is None
            self._reopen(state)
        if run := self.runs.open:
            run.fields = run.fields | {
                key: self.fields[key] for key in _ALSO_OF_ITS_RUN if key in self.fields
            }

    def _reopen(self, state: str) -> None:
        self.state, self.ended_at, self.exit_status, self.has_end_record = state, None, None, False

    def stop(self, state: str, time: int) -> None:
        """End a job that has no E record, unless it has ended already."""
        if self.ended_at is None:
            self.runs.abandon(time)
            self.state, self.ended_at = state, time

    _HANDLERS: ClassVar[dict[str, Callable[["JobFold", Event, Fields], None]]] = {
        types.JOB_ALTER_REQUESTED: _requested,
        types.JOB_MOVE_REQUESTED: _seen_by_hook,
        types.JOB_QUEUED: _queued,
        types.JOB_STARTED: _started,
        types.JOB_CHECKPOINTED: _checkpointed,
        types.JOB_RESTARTED: _restarted,
        types.JOB_PRUNED: _resized,
        types.JOB_PHASE_BEGAN: _resized,
        types.JOB_PHASE_ENDED: _phase_ended,
        types.JOB_SUSPENDED: _suspended,
        types.JOB_RESUMED: _resumed,
        types.JOB_REQUEUED: _requeued,
        types.JOB_DELETED: _deleted,
        types.JOB_ABORTED: _deleted,
        types.JOB_ENDED: _ended,
        types.JOB_MOVED: _moved,
        types.JOB_FOUND: _sighted,
        types.JOB_CHANGED: _sighted,
        types.JOB_RUN_LOST: _run_lost,
        types.JOB_LOST: _lost,
    }

    def rows(self, array_id: str | None = None, array_index: int | None = None) -> tuple[Job, list[Run]]:
        runs = self.runs.rows(self.cluster, self.id, self.ctime)
        get = self.fields.get
        requested = sizes.requested(self.fields)
        if "ncpus" not in requested and runs and self.fields is self._last_described:
            requested = requested | {"ncpus": runs[-1].assigned["ncpus"]}
        usage = dict.fromkeys(model.JOB_USAGE, 0)
        job = Job(
            cluster=self.cluster,
            id=self.id,
            ctime=self.ctime,
            state=self.state,
            requested=requested,
            usage=usage,
        )
        job.array_id, job.array_index = array_id, array_index
        job.user, job.group = get("user") or self._hook_owner, get("group")
        job.account, job.project = model.indexable(get("account") or None), model.indexable(get("project"))
        job.name, job.depend = get("jobname"), get("depend")
        job.queue, job.reservation_id = get("queue"), reservation_of(self.fields)
        job.select, job.place = get("Resource_List.select"), get("Resource_List.place")
        job.walltime_seconds = seconds(get("Resource_List.walltime"))
        job.max_walltime_seconds = seconds(get("Resource_List.max_walltime"))
        job.eligible_at, job.ended_at = epoch(get("etime")), self.ended_at
        job.exit_status = self.exit_status
        job.trace_fields, job.reorders = get("trace_fields"), integer(get(REORDERS))
        if self.ended_at is None:
            job.other_resources = sizes.other_resources(self.fields)
        if runs:
            job.runs, job.started_at = len(runs), runs[0].started_at
            job.exec_vnode = self.runs.drafts[-1].fields.get("exec_vnode")
        for run in runs:
            job.run_seconds += run.seconds
            for name in usage:
                usage[name] = min(usage[name] + run.usage[name], MAX_NUMBER)
            if run.cput_seconds is not None:
                job.cput_seconds = (job.cput_seconds or 0) + run.cput_seconds
            if run.used_memory_bytes is not None:
                job.used_memory_bytes = max(job.used_memory_bytes or 0, run.used_memory_bytes)
        return job, runs
