"""Asks the server, and works out what differs from the history. It runs in the background, and only reads."""

from collections.abc import Mapping
from typing import NamedTuple

from pbslife.bank.reserved import live_reservations
from pbslife.collector.watcher import reservation_differences
from pbslife.collector.watcher.departures import departures
from pbslife.collector.watcher.findings import Finding, LogMark
from pbslife.collector.watcher.job_differences import JobDifferences, LiveJob
from pbslife.collector.watcher.survey import Survey
from pbslife.collector.watcher.watch_file import Watch
from pbslife.events import types
from pbslife.history import model
from pbslife.server.pbs_server import PbsServer
from pbslife.server.session import Session
from pbslife.store.database import Store

GONE = "gone"
"""Stands for the `mtime` of what has been reported gone."""


class Comparison(NamedTuple):
    findings: list[Finding]
    """Suspicions only: the records that explain them may be in the log, still unread."""
    live: dict[str, str]
    """The state of each job and reservation that the history had live, without the queued subjobs."""


def compare(
    store: Store,
    cluster: str,
    server: PbsServer,
    session: Session,
    survey: Survey,
    watch: Watch,
    compared: Mapping[str, str],
    today: int,
) -> Comparison:
    reported = {key for key, mtime in compared.items() if mtime == GONE}
    with store.read() as connection:
        jobs = JobDifferences(connection, cluster, survey, watch.since)
        gone = [job for job in jobs.gone(reported) if job.id not in reported]
        misplaced = list(jobs.misplaced_subjobs())
        reservations = {one.id: one for one in live_reservations(connection, cluster)}
        changed = [key for key, one in survey.reservations.items() if compared.get(key) != one["mtime"]]
        shown = [
            *jobs.shown_otherwise(),
            *reservation_differences.shown_otherwise(connection, survey, changed, reservations, watch.since),
        ]
    waiting = {job.id: job.queue for job in gone if job.state == model.QUEUED and not job.array_id}
    since = next(iter(watch.server_log), LogMark(today, 0))
    moved = departures(server, session, waiting, since, today) if waiting else {}
    findings = [_gone(job, watch, moved.get(job.id)) for job in gone]
    findings += [_requeued(job) if is_queued else _gone(job, watch, None) for job, is_queued in misplaced]
    for key in reservations.keys() - survey.reservations.keys() - reported:
        details = {"last_seen_at": watch.last_seen[key]} if key in watch.last_seen else {}
        ctime = reservations[key].ctime
        findings.append(
            Finding(types.RESERVATION_LOST, key, {"ctime": str(ctime)}, details, ctime > watch.since)
        )
    live = {job.id: job.state for job in jobs.live} | {key: one.state for key, one in reservations.items()}
    return Comparison(findings + shown, live)


def _gone(job: LiveJob, watch: Watch, destination: str | None) -> Finding:
    which = {"ctime": str(job.ctime)}
    if destination:
        return Finding(types.JOB_MOVED, job.id, which, {"destination": destination})
    # A deleted range of queued subjobs has no record, and neither has their array if none of it had begun.
    may_be_in_range = "[" in job.id and job.state == model.QUEUED
    was_watched = job.ctime > watch.since or job.id in watch.last_seen
    return Finding(types.JOB_LOST, job.id, which, lacks_record=was_watched and not may_be_in_range)


def _requeued(subjob: LiveJob) -> Finding:
    change = {"old": subjob.state, "new": model.QUEUED, "unset": False}
    details = {"state": model.QUEUED, "changes": {"state": change}}
    was_on_nodes = subjob.state in model.LIVE_STATES
    return Finding(types.JOB_CHANGED, subjob.id, {"ctime": str(subjob.ctime)}, details, was_on_nodes)
