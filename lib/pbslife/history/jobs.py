"""Folds the events of one job id into its jobs and runs. Only outcomes change anything."""

import json
from collections.abc import Callable, Iterable
from typing import ClassVar

from pbslife.events import data, types
from pbslife.events.fields import Fields, without_cut_end
from pbslife.events.model import Event, hook_data, owner_named
from pbslife.events.values import MAX_NUMBER, epoch, integer, seconds
from pbslife.history import alterations, model, sizes
from pbslife.history.entries import Entry, Note, context_text, end_time
from pbslife.history.model import Job, Run
from pbslife.history.queues import REORDERS, after_qorder, reservation_of
from pbslife.history.runs import Runs
from pbslife.history.sightings import sighting
from pbslife.rules import resources

_WHOLE = frozenset("QSERscuePp")
"""The records that describe the whole job."""
_ONLY_IN_Q = ("depend", "array_indices")
_ALSO_OF_ITS_RUN = ("queue", "resvID", data.RESOURCE + "walltime")
_OF_A_RUN = ("start", "end", "exit_status", "run_count", "resources_used", "resources_assigned")


class JobFold:
    """One job: one use of an id."""

    def __init__(self, cluster: str, job_id: str, ctime: int, inherited: Fields | None = None) -> None:
        self.cluster, self.id, self.ctime = cluster, job_id, ctime
        self.fields: Fields = inherited or {}
        self.state = model.QUEUED
        self.ended_at: int | None = None
        self.exit_status: int | None = None
        self.has_outcome = False
        """A request alone makes no job: PBS may have refused it, or know no such job."""
        self.is_deleted = False
        self.has_end_record = False
        self.runs = Runs()
        self.anomalies: dict[bytes, str] = {}
        self._request: Event | None = None
        self._seen: list[tuple[Event, str | None]] = []
        self._hook_owner: str | None = None
        self._last_described = self.fields
        """`fields` without the alterations since the last record that describes the whole job."""
        self._stale_totals: Fields = {}
        self._before_release: Fields = {}
        """Its Resource_List as it was when this run first released nodes."""
        self._earlier: list[tuple[int, Fields]] = []
        """Of an array: the position of each outcome, and how it was before."""

    def apply(self, entries: Iterable[Entry]) -> None:
        for event, fields in entries:
            if "[]" in self.id and self.fields and (event.record or event.type in types.FINDINGS):
                self._earlier.append((event.position, self.fields))
            self._apply(event, fields)

    def fields_at(self, position: int) -> Fields:
        """How an array stood at a place in the log."""
        return next((fields for changed_at, fields in self._earlier if changed_at > position), self.fields)

    def _apply(self, event: Event, fields: Fields) -> None:
        context = None
        self.has_outcome = self.has_outcome or event.record is not None
        if event.record in ("E", "R") and (whole := without_cut_end(event.body, fields)):
            fields, self.anomalies[event.id] = whole, "end record cut short"
        if event.record in _WHOLE and fields:
            if self._stale_totals:
                fields = sizes.without_stale(fields, self._stale_totals)
            fields = after_qorder(self.fields, fields, is_move=event.record == "Q")
            context = self._describe(fields)
            self._last_described = self.fields
        handler = self._HANDLERS.get(event.type)
        if handler:
            handler(self, event, fields)
        if self.runs.anomaly:
            self.anomalies[event.id], self.runs.anomaly = self.runs.anomaly, None
        if event.type == types.JOB_ALTERED:
            context = self._altered(event, fields)
        elif event.record is None:
            self._hook_owner = owner_named(fields) or self._hook_owner
            if event.type in types.FINDINGS and "euser" not in fields:
                context = context_text(self._job_data())
        elif "user" not in fields:
            context = context_text(self._job_data())
        if (length := self.runs.corrected_seconds) is not None:
            context = context_text(json.loads(context or "{}") | {"run_seconds": length})
            self.runs.corrected_seconds = None
        self._seen.append((event, context))

    def notes(self) -> list[tuple[bytes, Note]]:
        owner = self.fields.get("user") or self._hook_owner
        return [(event.id, (event.type, owner or event.owner, context)) for event, context in self._seen]

    def _job_data(self) -> dict[str, object]:
        return {key: value for key, value in data.job_data(self.fields).items() if key not in _OF_A_RUN}

    def _describe(self, fields: Fields) -> str | None:
        """Take the job's description from a record, and return what the record's event lacks of it."""
        if "user" not in fields:
            self.fields = self.fields | fields  # TORQUE's Q has only the queue.
            return None
        if "array_indices" in fields and "end" in fields:
            # Where the log begins after the array did, this would make up subjobs that never ran.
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
        """The gate judges a request by the job's queue, which qorder may have changed for a moment only."""
        queue = fields.get("queue") if "job_state" in fields else None
        if queue and queue != self.fields.get("queue", queue):
            self.fields = after_qorder(self.fields, self.fields | {"queue": queue})

    def _queued(self, _: Event, fields: Fields) -> None:
        if self.runs.open and "exec_host" in fields and "queue" in fields:
            # pbs_rsub --job has moved it, running, into a reservation, which the record does not name yet.
            reservation = fields.get("resvID") or fields["queue"] + "".join(self.id.partition(".")[1:])
            self.fields = self.fields | {"resvID": reservation}
            self.runs.open.fields = self.runs.open.fields | {"resvID": reservation, "queue": fields["queue"]}
        elif self.state == model.MOVED or (self.ended_at and not self.has_end_record and not self.is_deleted):
            self._live(model.QUEUED)

    def _altered(self, event: Event, fields: Fields) -> str | None:
        hook = alterations.cause(self._request, event, fields)
        self._request = None
        new = alterations.new_values(fields, hook)
        context = alterations.alteration_context(new, hook, self.fields)
        changed = alterations.job_changes(new)
        if select := changed.get(data.RESOURCE + "select"):
            self._stale_totals |= sizes.stale_totals(select, self.fields)
            changed = sizes.select_totals(select, self._last_described) | changed
        if "User_List" in new and (user := alterations.new_user(new["User_List"], hook, self.cluster)):
            changed["user"] = user
        self.fields = {name: text for name, text in (self.fields | changed).items() if text}
        if self.runs.open and (limit := data.RESOURCE + "walltime") in changed:
            self.runs.open.fields = self.runs.open.fields | {limit: changed[limit]}
        return context_text(self._job_data() | context)

    def _started(self, event: Event, fields: Fields) -> None:
        if self.has_end_record and self.runs.is_old_start(fields):
            self.runs.anomaly = "repeated start record"
            return
        if "[]" not in self.id:
            if "[" in self.id and self.ended_at is not None:
                self.is_deleted = False  # Rerunning an array also runs the subjobs that were deleted.
            self.runs.start(event.time, fields or {**self.fields, "start": ""})
        self._live(model.SUSPENDED if self.runs.open and self.runs.open.is_suspended else model.RUNNING)

    def _resized(self, event: Event, fields: Fields) -> None:
        self.runs.resize(event.time, fields)
        self._seen_on_nodes()

    def _phase_ended(self, event: Event, fields: Fields) -> None:
        self.runs.end_phase(event.time, fields, is_last=event.record == "e")
        if event.record == "u" and not self._before_release:
            self._before_release = {
                name: text for name, text in fields.items() if name.startswith(data.RESOURCE)
            }
        self._seen_on_nodes()

    def _seen_on_nodes(self) -> None:
        """The log may have begun after the job started."""
        if self.state == model.QUEUED and self.runs.open and not self.runs.open.is_suspended:
            self.state = model.RUNNING

    def _checkpointed(self, event: Event, _: Fields) -> None:
        """It waits in its queue, off its nodes. PBS counts what follows its restart as the same run."""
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
        is_bare = "user" not in fields  # TORQUE writes such an R, also just after the run's E.
        if "[]" not in self.id and (self.runs.open or not is_bare):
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
        elif is_bare or "[" in self.id or not self.has_end_record:  # In PBS, only a subjob can outlive its E.
            self._live(model.QUEUED)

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
        if "[]" not in self.id:
            self.runs.end(event.time, fields, state)
        self.state, self.ended_at = state, end_time(fields, event.time)
        self.has_end_record, self._before_release = True, {}

    def _moved(self, event: Event, _: Fields) -> None:
        self.stop(model.MOVED, event.time)

    def _lost(self, event: Event, _: Fields) -> None:
        self.stop(model.TERMINATED, event.time)

    def _run_lost(self, event: Event, fields: Fields) -> None:
        self.runs.lose(
            hook_data(event).details["last_seen_at"], seconds(fields.get("resources_used.walltime"))
        )

    def _sighted(self, event: Event, _: Fields) -> None:
        is_subjob = "[" in self.id and "[]" not in self.id
        if self.has_end_record and not is_subjob:
            return  # The server showed it before its end, and the clock has been set back since.
        self.fields, state, run_count = sighting(event, self.fields)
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
            self._live(state)
        if run := self.runs.open:
            run.fields = run.fields | {
                name: self.fields[name] for name in _ALSO_OF_ITS_RUN if name in self.fields
            }

    def _live(self, state: str) -> None:
        self.state, self.ended_at, self.exit_status, self.has_end_record = state, None, None, False

    def stop(self, state: str, time: int) -> None:
        """End a live job that has no E record."""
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
        usage = resources.total([run.usage for run in runs])
        cputs = [run.cput_seconds for run in runs if run.cput_seconds is not None]
        peaks = [run.used_memory_bytes for run in runs if run.used_memory_bytes is not None]
        job = Job(
            cluster=self.cluster,
            id=self.id,
            ctime=self.ctime,
            state=self.state,
            array_id=array_id,
            array_index=array_index,
            user=get("user") or self._hook_owner,
            group=get("group"),
            account=get("account") or None,
            project=get("project"),
            name=get("jobname"),
            queue=get("queue"),
            reservation_id=reservation_of(self.fields),
            depend=get("depend"),
            eligible_at=epoch(get("etime")),
            started_at=runs[0].started_at if runs else None,
            ended_at=self.ended_at,
            exit_status=self.exit_status,
            requested=requested,
            walltime_seconds=seconds(get("Resource_List.walltime")),
            max_walltime_seconds=seconds(get("Resource_List.max_walltime")),
            select=get("Resource_List.select"),
            place=get("Resource_List.place"),
            exec_vnode=self.runs.drafts[-1].fields.get("exec_vnode") if runs else None,
            runs=len(runs),
            run_seconds=sum([run.seconds for run in runs]),
            usage={name: min(usage[name], MAX_NUMBER) for name in model.JOB_USAGE},
            cput_seconds=sum(cputs) if cputs else None,
            used_memory_bytes=max(peaks) if peaks else None,
            trace_fields=get("trace_fields"),
            reorders=integer(get(REORDERS)),
        )
        return job, runs
