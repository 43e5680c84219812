"""Surveys the server every few seconds, and spools the differences that no record explains."""

from collections import Counter
from collections.abc import Callable, Mapping
from datetime import tzinfo
from functools import partial
from typing import NamedTuple

from sqlalchemy import Connection, select

from pbslife.bank.reserved import live_reservations
from pbslife.collector.log_start import day_of
from pbslife.collector.tasks import FollowUp, TaskContext, TaskSlot, Timer
from pbslife.collector.watcher import job_differences, lost_jobs, reservation_differences
from pbslife.collector.watcher.findings import Finding, LogMark, log_mark, spool_findings
from pbslife.collector.watcher.job_conditions import JobConditions, hints_at_hold
from pbslife.collector.watcher.survey import Survey, take_survey, version_of
from pbslife.collector.watcher.watch_file import LastSeen, Watch, read_watch, write_watch
from pbslife.events import types
from pbslife.events.model import Problem
from pbslife.history import arrays, model, statuses
from pbslife.history.progress import Progress
from pbslife.store.clusters import save_problems
from pbslife.store.stream import last_seq
from pbslife.store.tables.events import events

SURVEY_SECONDS = 5
JOBS_PER_SECOND = 8000
"""A larger server is surveyed less often: listing this many jobs takes it about a hundredth of a second."""
IMPORT_PAUSE_SECONDS = 60
MISSING_RECORDS = "missing records"

_ENDINGS = (types.JOB_LOST, types.JOB_MOVED, types.RESERVATION_LOST)
_ON_NODES = ("R", "S", "U")
_GONE = "gone"


class _Start(NamedTuple):
    """How things stood before the server was asked."""

    watch: Watch
    seq: int
    accounting: LogMark
    server_log: LogMark


class _ImportDetector:
    """An import that is under way leaves old jobs live, because their ends are in its next files."""

    def __init__(self, cluster: str) -> None:
        self._cluster = cluster
        self._checked_to: int | None = None
        self._imported_at: int | None = None

    def check(self, connection: Connection, seq: int, now: int) -> bool:
        """Whether events were imported since the last check. The first check looks at those after `seq`."""
        after = seq if self._checked_to is None else self._checked_to
        imported = select(events.c.seq).filter_by(cluster=self._cluster).where(events.c.live.is_(False))
        self._checked_to = last_seq(connection)
        if has_imported := connection.scalar(imported.where(events.c.seq > after).limit(1)) is not None:
            self._imported_at = now
        return has_imported

    def may_explain(self, finding: Finding, now: int, watch: Watch) -> bool:
        is_importing = self._imported_at is not None and abs(now - self._imported_at) < IMPORT_PAUSE_SECONDS
        return is_importing and finding.type in _ENDINGS and int(finding.attributes["ctime"]) < watch.since


class Watcher:
    """A survey has two halves: `_survey` asks and compares in the task thread, and `_conclude` follows up.

    The first calls `on_survey` with the Hold_Types of every job. PBS dates its logs in `zone`.
    """

    def __init__(
        self,
        context: TaskContext,
        zone: tzinfo,
        clock: Callable[[], float],
        on_survey: Callable[[Mapping[str, str]], None],
    ) -> None:
        self._context, self._zone, self._clock, self._on_survey = context, zone, clock, on_survey
        self.slot, self.timer = TaskSlot(context.thread), Timer(SURVEY_SECONDS)
        self._watch, self._imports = read_watch(context.server.folder), _ImportDetector(context.cluster)
        self._compared: dict[str, str] = {}
        """The version of each job and reservation at its last comparison, or _GONE if reported gone."""
        self._conditions = JobConditions(context.cluster)
        self._jobs, self._is_hurried = 0, False

    def step(self, progress: Progress) -> None:
        """Call it after each commit, and when idle."""
        self.slot.step(progress)
        self._is_hurried = self._is_hurried or any(map(hints_at_hold, progress.events))
        self.timer.seconds = max(1 if self._is_hurried else SURVEY_SECONDS, self._jobs // JOBS_PER_SECOND)
        if progress.caught_up and not self.slot.is_busy and self.timer.is_due(progress.now):
            self.timer.restart(progress.now)
            self._is_hurried = False
            self.slot.start(self._survey)

    def _survey(self) -> FollowUp:
        now, server = int(self._clock()), self._context.server
        self._watch = self._watch or Watch(since=now)
        with self._context.store.read() as connection:
            seq, today = last_seq(connection), day_of(now, self._zone)
        accounting = log_mark(server.accounting, today)
        start = _Start(self._watch, seq, accounting, server_log=log_mark(server.home / "server_logs", today))
        survey = take_survey(self._context.session, now, self._compared)
        self._jobs = len(survey.states)
        self._on_survey(survey.holds)
        self._save_statuses(survey)
        return partial(self._conclude, start, survey, *self._compare(survey, start.watch, today))

    def _save_statuses(self, survey: Survey) -> None:
        store, cluster = self._context.store, self._context.cluster
        with store.read() as connection:
            new = statuses.changed(connection, self._conditions.take(survey))
            dropped = statuses.departed(connection, cluster, survey.states)
        if new or dropped:
            with store.write() as connection:
                statuses.save(connection, cluster, new, dropped)

    def _compare(self, survey: Survey, watch: Watch, today: int) -> tuple[list[Finding], dict[str, str]]:
        """Returns the differences, and the history's state of all that is live, but for queued subjobs."""
        reported = {key for key, mtime in self._compared.items() if mtime == _GONE}
        changed = [key for key, one in survey.reservations.items() if self._compared.get(key) != one["mtime"]]
        with self._context.store.read() as connection:
            jobs = job_differences.JobDifferences(connection, self._context.cluster, survey, watch.since)
            gone = [job for job in jobs.gone(reported) if job.id not in reported]
            subjobs = [
                lost_jobs.requeued_subjob(job) if is_queued else lost_jobs.gone_job(job, watch)
                for job, is_queued in jobs.misplaced_subjobs()
            ]
            booked = {one.id: one for one in live_reservations(connection, self._context.cluster)}
            differing = list(jobs.differing())
            differing += self._conditions.differing(connection, survey, jobs.live_jobs)
            differing += reservation_differences.differing(connection, survey, changed, booked, watch.since)
        moved = lost_jobs.destinations(self._context, gone, watch, today)
        findings = [lost_jobs.gone_job(job, watch, moved.get(job.id)) for job in gone] + subjobs
        for key in booked.keys() - survey.reservations.keys() - reported:
            details = {"last_seen_at": watch.sightings[key].time} if key in watch.sightings else {}
            which, is_recent = {"ctime": str(booked[key].ctime)}, booked[key].ctime > watch.since
            findings.append(Finding(types.RESERVATION_LOST, key, which, details, lacks_record=is_recent))
        live_states = {job.id: job.state for job in jobs.live_jobs} | {
            key: one.state for key, one in booked.items()
        }
        return findings + differing, live_states

    def _conclude(
        self, start: _Start, survey: Survey, suspected: list[Finding], live_states: dict[str, str]
    ) -> None:
        """By now all records from before the server's answer are stored. They may explain a difference."""
        cluster, watch = self._context.cluster, start.watch
        with self._context.store.read() as connection:
            # A record that was stored after the server was asked may be newer than the answer.
            newer = events.c.seq > start.seq, events.c.cluster == cluster, events.c.record.is_not(None)
            overtaken = set(connection.scalars(select(events.c.subject).where(*newer)))
            of_holds = *newer[:2], events.c.type.in_(types.CONDITIONS)
            logged = set(connection.scalars(select(events.c.subject).where(*of_holds)))
            has_imported = self._imports.check(connection, start.seq, survey.time)
            findings, postponed = [], set()
            for finding in suspected:
                subjects = {finding.subject, (arrays.array_of(finding.subject) or [finding.subject])[0]}
                if subjects & overtaken or self._imports.may_explain(finding, survey.time, watch):
                    postponed |= subjects
                elif not (finding.type in types.CONDITIONS and finding.subject in logged):
                    findings.append(finding)
            findings[:0] = lost_jobs.lost_runs(connection, cluster, findings, watch.sightings)
        # An array that may have more to report is compared again, though the server has not changed it.
        by_array = Counter(found[0] for one in suspected if (found := arrays.array_of(one.subject)))
        unfinished = {key for key, count in by_array.items() if count >= job_differences.MOST_SUBJOBS}
        postponed |= unfinished
        self._is_hurried = self._is_hurried or bool(unfinished and findings)
        if findings:
            self._report(findings, survey.time, start.accounting)
        self._compared = (
            {} if has_imported else self._mtimes(survey, live_states, findings, postponed | overtaken)
        )
        sightings, server_log = (
            _sightings(survey, watch, live_states),
            [*watch.server_log[-1:], start.server_log],
        )
        self._watch = watch._replace(surveyed_at=survey.time, sightings=sightings, server_log=server_log)
        write_watch(self._context.server.folder, self._watch)

    def _report(self, findings: list[Finding], now: int, accounting: LogMark) -> None:
        context = self._context
        if subjects := sorted({one.subject for one in findings if one.lacks_record}):
            others = f" and {len(subjects) - 1:,} more" if subjects[1:] else ""
            message = (
                f"the server shows {subjects[0]}{others} otherwise than the accounting log does. "
                "The history now follows the server; `pbslife import` any copy of the log that is whole."
            )
            place = f"{context.server.accounting / str(accounting.day)} (before byte {accounting.size})"
            with context.store.write() as connection:
                problem = Problem(MISSING_RECORDS, place, message, len(subjects))
                save_problems(connection, context.cluster, [problem], now)
        spool_findings(context.server, findings, now, accounting)

    def _mtimes(
        self, survey: Survey, live_states: Mapping[str, str], findings: list[Finding], undecided: set[str]
    ) -> dict[str, str]:
        shown = survey.states.keys() | survey.reservations.keys()
        kept = {
            key: at for key, at in self._compared.items() if key in (live_states if at == _GONE else shown)
        }
        for key, job in survey.jobs.items():
            if job_differences.is_decided(survey, key) and key not in undecided:
                kept[key] = version_of(job)
        for key, one in survey.reservations.items():
            if survey.is_settled(one) and reservation_differences.state_shown(one) and key not in undecided:
                kept[key] = one["mtime"]
        return kept | {one.subject: _GONE for one in findings if one.type in _ENDINGS}


def _sightings(survey: Survey, watch: Watch, live_states: Mapping[str, str]) -> dict[str, LastSeen]:
    """What has left its nodes keeps its last sighting for as long as the history still has it on them."""
    on_nodes = (model.RUNNING, model.SUSPENDED)
    found = {key: one for key, one in watch.sightings.items() if live_states.get(key) in on_nodes}
    for key in (key for key, state in survey.states.items() if state in _ON_NODES):
        known = watch.sightings[key].walltime if key in watch.sightings else ""
        walltime = survey.jobs[key].get("resources_used.walltime", "") if key in survey.jobs else known
        found[key] = LastSeen(survey.time, walltime)
    for key, reservation in survey.reservations.items():
        if reservation_differences.state_shown(reservation) == model.RUNNING:
            found[key] = LastSeen(survey.time)
    return found
