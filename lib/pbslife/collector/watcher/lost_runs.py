"""Gives a run whose end record is lost the time for which the watcher saw it."""

from collections.abc import Sequence

from sqlalchemy import Connection, select

from pbslife.collector.watcher.findings import Finding
from pbslife.collector.watcher.watch_file import Watch
from pbslife.events import types
from pbslife.history import model
from pbslife.history.runs import JUST_STARTED_SECONDS
from pbslife.store.tables.history import runs


def lost_runs(
    connection: Connection, cluster: str, findings: Sequence[Finding], watch: Watch
) -> list[Finding]:
    """For the runs that `findings` end, and those that a record with no usage has ended."""
    last_seen = watch.last_seen
    if not last_seen:
        return []
    ended = {
        one.subject: one.attributes["ctime"]
        for one in findings
        if one.subject in last_seen and _takes_off_nodes(one)
    }
    unpaid = select(runs.c.job_id, runs.c.job_ctime, runs.c.started_at, runs.c.ended_at).where(
        runs.c.cluster == cluster,
        runs.c.ended_at >= min(last_seen.values()),
        runs.c.cput_seconds.is_(None),
        runs.c.seconds == 0,
    )
    still_on = {one.subject for one in findings if "run_count" in one.details.get("changes", {})}
    for job_id, ctime, started_at, ended_at in connection.execute(unpaid):
        if (
            started_at + JUST_STARTED_SECONDS < last_seen.get(job_id, 0) <= ended_at
            and job_id not in still_on
        ):
            ended[job_id] = str(ctime)
    return [_run_lost(job_id, ctime, watch) for job_id, ctime in ended.items()]


def _run_lost(job_id: str, ctime: str, watch: Watch) -> Finding:
    used = {"resources_used.walltime": watch.walltimes[job_id]} if job_id in watch.walltimes else {}
    details = {"last_seen_at": watch.last_seen[job_id]}
    return Finding(types.JOB_RUN_LOST, job_id, {"ctime": ctime} | used, details, lacks_record=True)


def _takes_off_nodes(finding: Finding) -> bool:
    change = finding.details.get("changes", {}).get("state", {})
    is_requeued = change.get("old") in model.LIVE_STATES and change["new"] == model.QUEUED
    return finding.type == types.JOB_LOST or is_requeued
