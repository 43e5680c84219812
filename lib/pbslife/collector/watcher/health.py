"""What `pbslife doctor` says about the watcher. It asks the server itself, and so trusts no collector."""

from contextlib import closing

from pbslife.collector.watcher.watch_file import read_watch
from pbslife.rules.values import duration_text
from pbslife.server.pbs_server import PbsServer
from pbslife.store.database import Store, rows_among
from pbslife.store.tables.history import jobs

LATE_SECONDS = 180
"""The watcher counts as late after this long. Even with a million jobs, surveys are closer together."""
NEW_JOB_SECONDS = 30


def problems(server: PbsServer, store: Store, cluster: str, now: int) -> list[str]:
    found = []
    watch = read_watch(server.folder)
    if watch is None or watch.surveyed_at is None:
        found.append("the collector has not yet compared the history with the server; its log says why")
    elif (silence := abs(now - watch.surveyed_at)) > LATE_SECONDS:
        found.append(
            f"the collector last compared the history with the server {duration_text(silence)} ago; "
            "its log says why"
        )
    with closing(server.session()) as session:
        shown = session.jobs(["ctime"])
    ids = {job_id for job_id, job in shown.items() if abs(now - int(job["ctime"])) > NEW_JOB_SECONDS}
    with store.read() as connection:
        rows = rows_among(connection, jobs.c.id, ids, jobs.c.id, jobs.c.cluster)
        lacking = sorted(ids - {job_id for job_id, its_cluster in rows if its_cluster == cluster})
    if lacking:
        count = f"{len(lacking):,} job{'s' * (len(lacking) != 1)}"
        found.append(f"the server has {count} that the store lacks, such as {lacking[0]}")
    return found
