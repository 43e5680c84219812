"""Tells which queued jobs have gone to another server. With job history off, PBS writes no record of that."""

import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from pbslife.collector.watcher.findings import LogMark
from pbslife.rules.server_settings import ServerSettings
from pbslife.server.pbs_server import PbsServer
from pbslife.server.session import Session

_MOVED = re.compile(rb"[^;]*;\w+;[^;]*;Job;([^;]+);Job moved to (\S*@\S+) at request of ")


def departures(
    server: PbsServer, session: Session, queues: Mapping[str, str | None], since: LogMark, today: int
) -> dict[str, str]:
    """The destinations of those jobs that have left. `queues` gives the last queue of each job that is gone.

    A qmove shows in the server's log. A route does not, but nothing else takes a job from a routing queue.
    """
    server_settings = ServerSettings(
        {"name": server.name, "queues": session.status("queue", ("queue_type", "route_destinations"))}
    )
    found = {}
    for job_id, queue in queues.items():
        if remote := [
            one
            for one in server_settings.queue(queue or "").destinations
            if server_settings.destination(one) is None
        ]:
            found[job_id] = ",".join(remote)
    logged = _logged_moves(server.home / "server_logs", queues, since, today)
    return found | {job_id: place for job_id, place in logged if server_settings.destination(place) is None}


def _logged_moves(
    folder: Path, ids: Collection[str], since: LogMark, today: int
) -> Iterator[tuple[str, str]]:
    for path in sorted(folder.glob("[0-9]" * 8)):
        # If the clock has been set back, PBS has returned to an earlier day's file.
        if int(path.name) >= min(since.day, today):
            with path.open("rb") as log:
                log.seek(since.size if int(path.name) == since.day else 0)
                for match in (_MOVED.match(line) for line in log if b";Job moved to " in line):
                    if match and (job_id := match[1].decode(errors="replace")) in ids:
                        yield job_id, match[2].decode(errors="replace")
