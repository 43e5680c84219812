"""Surveys the server every few seconds, and spools the differences that no record explains."""

import time
from collections.abc import Callable, Container, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import Connection, select

from pbslife.collector.background import Background, Chores, Conclusion, Timer
from pbslife.collector.watcher import job_differences, reservation_differences
from pbslife.collector.watcher.comparison import GONE, Comparison, compare
from pbslife.collector.watcher.findings import Finding, LogMark, spool_findings
from pbslife.collector.watcher.lost_runs import lost_runs
from pbslife.collector.watcher.survey import Survey, take_survey
from pbslife.collector.watcher.watch_file import Watch, read_watch, write_watch
from pbslife.events import types
from pbslife.events.model import Problem
from pbslife.history import arrays, model
from pbslife.history.progress import Progress
from pbslife.server.pbs_server import PbsServer
from pbslife.server.session import Session
from pbslife.store.clusters import save_problems
from pbslife.store.database import Store
from pbslife.store.stream import last_seq
from pbslife.store.tables.events import events

SURVEY_SECONDS = 5
JOBS_PER_SECOND = 8000
"""A larger server is surveyed less often: listing this many jobs takes it about a hundredth of a second."""
IMPORT_PAUSE_SECONDS = 60
MISSING_RECORDS = "missing records"

_ENDINGS = (types.JOB_LOST, types.JOB_MOVED, types.RESERVATION_LOST)
_ON_NODES = ("R", "S", "U")


class _Start(NamedTuple):
    """How things stood before the server was asked."""

    seq: int
    accounting: LogMark
    server_log: LogMark


class Watcher:
    """`on_survey` is given, in the background, the Hold_Types of every job."""

    def __init__(
        self,
        store: Store,
        cluster: str,
        server: PbsServer,
        session: Session,
        background: Background,
        clock: Callable[[], float],
        on_survey: Callable[[Mapping[str, str]], None],
    ) -> None:
        self._store, self._cluster, self._server = store, cluster, server
        self._session, self._clock, self._on_survey = session, clock, on_survey
        self._chores, self._timer = Chores(background), Timer(SURVEY_SECONDS)
        self._watch = read_watch(server.folder)
        self._compared: dict[str, str] = {}
        """The `mtime` with which each job and reservation was last found to be as the history has it."""
        self._import_checked_to: int | None = None
        self._imported_at: int | None = None

    @property
    def is_busy(self) -> bool:
        return self._chores.is_busy

    def hasten(self) -> None:
        self._timer.hasten()

    def step(self, progress: Progress) -> None:
        """Call it after each commit, and when idle."""
        self._chores.step(progress)
        if progress.caught_up and not self.is_busy and self._timer.is_due(progress.now):
            self._timer.restart(progress.now)
            self._chores.start(self._look)

    def _look(self) -> Conclusion:
        now = int(self._clock())
        watch = self._watch = self._watch or Watch(since=now)
        with self._store.read() as connection:
            seq = last_seq(connection)
        today = int(time.strftime("%Y%m%d", time.localtime(now)))
        logs = self._server.accounting, self._server.home / "server_logs"
        start = _Start(seq, *(_mark(folder, today) for folder in logs))
        survey = take_survey(self._session, now, self._compared)
        self._timer.seconds = max(SURVEY_SECONDS, len(survey.states) // JOBS_PER_SECOND)
        self._on_survey(survey.holds)
        comparison = compare(
            self._store, self._cluster, self._server, self._session, survey, watch, self._compared, today
        )
        return partial(self._conclude, start, survey, comparison, watch)

    def _conclude(
        self, start: _Start, survey: Survey, comparison: Comparison, watch: Watch, _: Progress
    ) -> None:
        """Every record from before the server's answer is stored by now."""
        with self._store.read() as connection:
            overtaken = _subjects_since(connection, self._cluster, start.seq)
            has_imported = self._notice_import(connection, start.seq, survey.time)
            findings, postponed = [], set()
            for finding in comparison.findings:
                subjects = {finding.subject, (arrays.array_of(finding.subject) or [finding.subject])[0]}
                if subjects & overtaken or self._awaits_import(finding, survey.time, watch):
                    postponed |= subjects
                else:
                    findings.append(finding)
            findings[:0] = lost_runs(connection, self._cluster, findings, watch)
        self._report(findings, survey.time, start.accounting)
        self._remember(survey, comparison, findings, postponed | overtaken)
        if has_imported:
            self._compared = {}
        last_seen = _last_seen(survey, watch, comparison.live)
        self._watch = watch._replace(
            surveyed_at=survey.time,
            last_seen=last_seen,
            walltimes=_walltimes(survey, watch, last_seen),
            server_log=[*watch.server_log[-1:], start.server_log],
        )
        write_watch(self._server.folder, self._watch)

    def _notice_import(self, connection: Connection, seq: int, now: int) -> bool:
        after = seq if self._import_checked_to is None else self._import_checked_to
        imported = select(events.c.seq).where(
            events.c.seq > after, events.c.cluster == self._cluster, events.c.live.is_(False)
        )
        self._import_checked_to = last_seq(connection)
        if connection.scalar(imported.limit(1)) is None:
            return False
        self._imported_at = now
        return True

    def _awaits_import(self, finding: Finding, now: int, watch: Watch) -> bool:
        """An import that is under way leaves old jobs live whose ends are in its next files."""
        is_importing = self._imported_at is not None and abs(now - self._imported_at) < IMPORT_PAUSE_SECONDS
        return is_importing and finding.type in _ENDINGS and int(finding.attributes["ctime"]) < watch.since

    def _report(self, findings: list[Finding], now: int, accounting: LogMark) -> None:
        if not findings:
            return
        if subjects := sorted({one.subject for one in findings if one.lacks_record}):
            others = f" and {len(subjects) - 1:,} more" if subjects[1:] else ""
            message = (
                f"the server shows {subjects[0]}{others} otherwise than the accounting log does. "
                "The history now follows the server; `pbslife import` any copy of the log that is whole."
            )
            place = f"{self._server.accounting / str(accounting.day)} (before byte {accounting.size})"
            with self._store.write() as connection:
                problem = Problem(MISSING_RECORDS, place, message, len(subjects))
                save_problems(connection, self._cluster, [problem], now)
        spool_findings(self._server, findings, now, accounting)

    def _remember(
        self, survey: Survey, comparison: Comparison, findings: list[Finding], undecided: set[str]
    ) -> None:
        shown = survey.states.keys() | survey.reservations.keys()
        compared = {
            key: mtime
            for key, mtime in self._compared.items()
            if key in (comparison.live if mtime == GONE else shown)
        }
        for key, job in survey.jobs.items():
            if job_differences.is_decided(survey, key) and key not in undecided:
                compared[key] = job["mtime"]
        for key, one in survey.reservations.items():
            if survey.is_settled(one) and reservation_differences.state_shown(one) and key not in undecided:
                compared[key] = one["mtime"]
        self._compared = compared | {one.subject: GONE for one in findings if one.type in _ENDINGS}


def _mark(folder: Path, day: int) -> LogMark:
    path = folder / str(day)
    return LogMark(day, path.stat().st_size if path.exists() else 0)


def _subjects_since(connection: Connection, cluster: str, seq: int) -> set[str]:
    """Those with a record that was stored after the server was asked. It may be newer than the answer."""
    query = select(events.c.subject).where(
        events.c.seq > seq, events.c.cluster == cluster, events.c.record.is_not(None)
    )
    return set(connection.scalars(query))


def _last_seen(survey: Survey, watch: Watch, live: Mapping[str, str]) -> dict[str, int]:
    """What has left its nodes is kept until the history has it off them too."""
    running = [key for key, state in survey.states.items() if state in _ON_NODES]
    running += [
        key
        for key, one in survey.reservations.items()
        if reservation_differences.state_shown(one) == model.RUNNING
    ]
    on_nodes = (model.RUNNING, model.SUSPENDED)
    kept = {key: at for key, at in watch.last_seen.items() if live.get(key) in on_nodes}
    return kept | dict.fromkeys(running, survey.time)


def _walltimes(survey: Survey, watch: Watch, ids: Container[str]) -> dict[str, str]:
    running = {key: job for key, job in survey.jobs.items() if job["job_state"] in _ON_NODES}
    known = watch.walltimes | {key: job.get("resources_used.walltime", "") for key, job in running.items()}
    return {key: text for key, text in known.items() if text and key in ids}
