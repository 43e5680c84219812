"""Works out what became of the jobs and runs that have gone from the server with no record in its log."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from sqlalchemy import Connection, select

from pbslife.collector.tasks import TaskContext
from pbslife.collector.watcher.findings import Finding, LogMark
from pbslife.collector.watcher.job_differences import LiveJob
from pbslife.collector.watcher.watch_file import LastSeen, Watch
from pbslife.events import types
from pbslife.history import model
from pbslife.history.runs import JUST_STARTED_SECONDS
from pbslife.rules.server_settings import ServerSettings
from pbslife.store.tables.history import runs

_MOVED = re.compile(rb"[^;]*;\w+;[^;]*;Job;([^;]+);Job moved to (\S*@\S+) at request of ")


def gone_job(job: LiveJob, watch: Watch, destination: str | None = None) -> Finding:
    which = {"ctime": str(job.ctime)}
    if destination:
        return Finding(types.JOB_MOVED, job.id, which, {"destination": destination})
    # A deleted range of queued subjobs has no record, and neither has their array if none of it had begun.
    may_be_in_range = "[" in job.id and job.state == model.QUEUED
    was_watched = job.ctime > watch.since or job.id in watch.sightings
    return Finding(types.JOB_LOST, job.id, which, lacks_record=was_watched and not may_be_in_range)


def requeued_subjob(subjob: LiveJob) -> Finding:
    change = {"old": subjob.state, "new": model.QUEUED, "unset": False}
    details = {"state": model.QUEUED, "changes": {"state": change}}
    was_on_nodes = subjob.state in model.LIVE_STATES
    return Finding(types.JOB_CHANGED, subjob.id, {"ctime": str(subjob.ctime)}, details, was_on_nodes)


def destinations(context: TaskContext, gone: list[LiveJob], watch: Watch, today: int) -> dict[str, str]:
    """The other servers' queues to which these jobs have gone. With job history off, no record tells.

    A qmove shows in the server's log. A route does not, but nothing else takes a job from a routing queue.
    """
    last_queues = {job.id: job.queue or "" for job in gone if job.state == model.QUEUED and not job.array_id}
    if not last_queues:
        return {}
    queues = context.session.status("queue", ("queue_type", "route_destinations"))
    settings = ServerSettings({"name": context.server.name, "queues": queues})
    found = {}
    for job_id, queue in last_queues.items():
        if remote := [one for one in settings.queue(queue).destinations if settings.destination(one) is None]:
            found[job_id] = ",".join(remote)
    since = next(iter(watch.server_log), LogMark(today, 0))
    logged = _logged_moves(context.server.home / "server_logs", last_queues, since, today)
    return found | {job_id: place for job_id, place in logged if settings.destination(place) is None}


def _logged_moves(logs: Path, ids: Collection[str], since: LogMark, today: int) -> Iterator[tuple[str, str]]:
    for path in sorted(logs.glob("[0-9]" * 8)):
        # If the clock has been set back, PBS has returned to an earlier day's file.
        if int(path.name) >= min(since.day, today):
            with path.open("rb") as log:
                log.seek(since.size if int(path.name) == since.day else 0)
                for match in (_MOVED.match(line) for line in log if b";Job moved to " in line):
                    if match and (job_id := match[1].decode(errors="replace")) in ids:
                        yield job_id, match[2].decode(errors="replace")


def lost_runs(
    connection: Connection, cluster: str, findings: Sequence[Finding], seen: Mapping[str, LastSeen]
) -> list[Finding]:
    """Gives a run whose usage was never logged the time for which the watcher saw it.

    Those are the runs that `findings` end, and those that a record with no usage has ended.
    """
    if not seen:
        return []
    ended = {one.subject: one.attributes["ctime"] for one in findings if _takes_off_nodes(one)}
    unpaid = select(runs.c.job_id, runs.c.job_ctime, runs.c.started_at, runs.c.ended_at).where(
        runs.c.cluster == cluster,
        runs.c.ended_at >= min(sighting.time for sighting in seen.values()),
        runs.c.cput_seconds.is_(None),
        runs.c.seconds == 0,
    )
    still_running = {one.subject for one in findings if "run_count" in one.details.get("changes", {})}
    for job_id, ctime, started_at, ended_at in connection.execute(unpaid):
        was_seen = job_id in seen and started_at + JUST_STARTED_SECONDS < seen[job_id].time <= ended_at
        if was_seen and job_id not in still_running:
            ended[job_id] = str(ctime)
    return [_lost_run(job_id, ctime, seen[job_id]) for job_id, ctime in ended.items() if job_id in seen]


def _lost_run(job_id: str, ctime: str, last: LastSeen) -> Finding:
    attributes = {"ctime": ctime} | ({"resources_used.walltime": last.walltime} if last.walltime else {})
    return Finding(types.JOB_RUN_LOST, job_id, attributes, {"last_seen_at": last.time}, lacks_record=True)


def _takes_off_nodes(finding: Finding) -> bool:
    change = finding.details.get("changes", {}).get("state", {})
    is_requeued = change.get("old") in model.LIVE_STATES and change["new"] == model.QUEUED
    return finding.type == types.JOB_LOST or is_requeued
