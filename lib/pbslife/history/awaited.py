"""Decides, from one answer of the history after another, when the jobs that someone waits for have ended.

The history is always a little behind PBS. A job that was submitted a moment ago is not in it, and an older
job with the same id may be. So nothing is concluded until the collector has stored all that PBS had written
when the wait began.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from pbslife.errors import PbslifeError
from pbslife.history.model import LIVE_STATES, MOVED
from pbslife.history.queries.model import MAX_VALUES, CollectorRow, History, Standing, StandingQuery


class UnknownJobError(PbslifeError):
    pass


class _Collectors:
    """Tells which collectors have caught up since the first look, without comparing two hosts' clocks.

    A collector's next report may be of a reading that began before that look. The one after it cannot be.
    """

    def __init__(self) -> None:
        self._reports: dict[str, list[int | None]] = {}
        self.rows: Sequence[CollectorRow] = ()

    def note(self, rows: Sequence[CollectorRow]) -> None:
        self.rows = rows
        for row in rows:
            reports = self._reports.setdefault(row["cluster"], [])
            if len(reports) < 3 and row["caught_up_at"] not in reports[-1:]:
                reports.append(row["caught_up_at"])

    def behind(self) -> list[str]:
        return [row["cluster"] for row in self.rows if len(self._reports[row["cluster"]]) < 3]

    def that_could_have(self, typed: str) -> set[str]:
        server = typed.partition(".")[2].partition(".")[0]
        own = {row["cluster"] for row in self.rows if row["server"] == server}
        return own or {row["cluster"] for row in self.rows}


class Awaited:
    def __init__(self, ids: Iterable[str], cluster: str | None) -> None:
        self._cluster = cluster
        self._collectors = _Collectors()
        self.jobs: dict[str, Standing | None] = dict.fromkeys(ids)
        """The job that each typed id means, once that is certain."""
        self._since_move: dict[str, _Collectors] = {}
        self._ended: set[str] = set()
        self.awaited_collectors: set[str] = set()
        """The clusters whose collectors the last look had to wait for."""

    @property
    def pending(self) -> list[str]:
        return [typed for typed in self.jobs if typed not in self._ended]

    def look(self, history: History) -> None:
        pending = self.pending
        self.awaited_collectors = set()
        for first in range(0, len(pending), MAX_VALUES):
            ids = tuple(pending[first : first + MAX_VALUES])
            found = history.standings(StandingQuery(cluster=self._cluster, ids=ids))
            self._collectors.note(found["collectors"])
            by_number = defaultdict(list)
            for job in found["jobs"]:
                by_number[_number(job["id"])].append(job)
            for typed in ids:
                self._judge(typed, [job for job in by_number[_number(typed)] if _has_server(job, typed)])

    def _judge(self, typed: str, named: list[Standing]) -> None:
        if known := self.jobs[typed]:
            # If a restore has taken the job out of the store, the collector will bring it back.
            named = [job for job in named if _is_or_follows(job, known)] or [known]
        elif late := self._collectors.that_could_have(typed).intersection(self._collectors.behind()):
            self.awaited_collectors |= late
            return
        job = self.jobs[typed] = _meant(typed, named)
        if job["state"] == MOVED:
            # It may yet appear in the cluster to which it went.
            since_move = self._since_move.setdefault(typed, _Collectors())
            since_move.note([row for row in self._collectors.rows if row["cluster"] != job["cluster"]])
            self.awaited_collectors.update(since_move.behind())
            if since_move.behind():
                return
        else:
            self._since_move.pop(typed, None)
        if job["state"] not in LIVE_STATES:
            self._ended.add(typed)


def _number(job_id: str) -> str:
    return job_id.partition(".")[0].removesuffix("[]")


def _has_server(job: Standing, typed: str) -> bool:
    server = typed.partition(".")[2]
    return not server or (job["id"].partition(".")[2] + ".").startswith(server + ".")


def _is_or_follows(job: Standing, known: Standing) -> bool:
    """Whether it is the known job, here or on the server to which it was moved."""
    if job["cluster"] == known["cluster"]:
        return (job["id"], job["submitted_at"]) == (known["id"], known["submitted_at"])
    return job["id"] == known["id"] and job["submitted_at"] >= known["submitted_at"]


def _meant(typed: str, named: list[Standing]) -> Standing:
    """Of the jobs that have had an id, the latest. `named` is in order of submission."""
    if not named:
        raise UnknownJobError(f"found no job {typed!r}; `pbslife jobs` lists the jobs that you may see")
    latest = {job["cluster"]: job for job in named}.values()
    staying = [job for job in latest if job["state"] != MOVED] or list(latest)[-1:]
    if len(staying) > 1:
        listed = ", ".join(f"{job['id']} of {job['cluster']}" for job in staying)
        raise UnknownJobError(f"{typed!r} could be {listed}; give the whole id, or --cluster")
    return staying[0]
