"""Keeps the row of each array equal to the sum of its subjobs' rows, mostly without reading those.

While an array is live, its totals grow by what changes in its subjobs. They are counted anew when it ends,
and when a subjob takes back what may have been the earliest start or the most memory.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from operator import attrgetter

from sqlalchemy import BigInteger, ColumnElement, Connection, bindparam, cast, func, select

from pbslife.events.values import MAX_NUMBER
from pbslife.history import arrays, conditions, model
from pbslife.history.arrays import SubjobTotals
from pbslife.history.fold import Fold
from pbslife.history.model import Job
from pbslife.history.rows import IS_LIVE_BY_ITSELF, subjobs_of
from pbslife.history.tables import JOB_USAGE_COLUMNS, JOBS
from pbslife.store.database import batches
from pbslife.store.tables.history import jobs

_SUMMED = ("runs", "run_seconds", "cput_seconds", *JOB_USAGE_COLUMNS.values())
COUNTED = ("state", "is_like_array", "started_at", "ended_at", "exit_status", "used_memory_bytes", *_SUMMED)
"""The columns of a subjob that bear on its array's row."""
_counted = attrgetter(*(name for name in COUNTED if name not in JOB_USAGE_COLUMNS.values()), "usage")
_IN_STATE = select(jobs.c.id).where(
    *IS_LIVE_BY_ITSELF,
    *(jobs.c[name] == bindparam(name) for name in ("array_id", "cluster", "state", "ctime")),
)
_ANY_IN_STATE = select(_IN_STATE.exists())


@dataclass
class _Growth:
    sums: Counter[str] = field(default_factory=Counter)
    started_at: int | None = None
    used_memory_bytes: int = 0
    has_cput: bool = False

    def add(self, row: Job) -> None:
        self.sums.update(_sums(row))
        self.started_at = min(filter(None, (self.started_at, row.started_at)), default=None)
        self.used_memory_bytes = max(self.used_memory_bytes, row.used_memory_bytes or 0)
        self.has_cput |= row.cput_seconds is not None


def _sums(row: Job) -> dict[str, int]:
    return {
        "subjobs": row.subjobs or 1,
        "alike": row.subjobs_alike or int(bool(row.is_like_array)),
        "runs": row.runs,
        "run_seconds": row.run_seconds,
        "cput_seconds": row.cput_seconds or 0,
        **row.usage,
    }


def _takes_back(old: Job, new: Job) -> bool:
    return (
        (old.started_at is not None and (new.started_at is None or new.started_at > old.started_at))
        or (old.used_memory_bytes or 0) > (new.used_memory_bytes or 0)
        or (old.cput_seconds is not None and new.cput_seconds is None)
    )


class ArrayRows:
    """Make it before any row of these arrays is changed, tell it of each change, and then call `write`."""

    def __init__(self, connection: Connection, cluster: str, array_ids: Collection[str]) -> None:
        self._connection, self._cluster = connection, cluster
        self._stored: dict[str, list[Job]] = {array_id: [] for array_id in array_ids}
        for row in self._rows(array_ids):
            self._stored[row.id].append(row)
        self._growth: dict[str, dict[int, _Growth]] = defaultdict(lambda: defaultdict(_Growth))
        self._to_count: set[str] = set()

    def _rows(self, ids: Iterable[str]) -> list[Job]:
        return [row for row in JOBS.among(self._connection, "id", ids) if row.cluster == self._cluster]

    def count_anew(self, array_id: str) -> None:
        self._to_count.add(array_id)

    def notice(self, subjob_ids: Iterable[str], new: Iterable[Job]) -> None:
        """Call it before the rows with these ids are replaced by the subjobs among `new`."""
        stored = {(row.id, row.ctime): row for row in self._rows(subjob_ids)}
        for row in (row for row in new if row.array_id):
            old, array_id = stored.pop((row.id, row.ctime), None), str(row.array_id)
            if old and _counted(old) == _counted(row):
                continue
            growth = self._growth[array_id][row.ctime]
            growth.add(row)
            if old:
                growth.sums.subtract(_sums(old))
                if _takes_back(old, row):
                    self.count_anew(array_id)
        self._to_count.update(str(row.array_id) for row in stored.values())

    def write(self, result: Fold) -> None:
        """Replace the arrays' rows, and add them to `result`, which has the arrays' own events folded."""
        found = [row for array_id in self._stored for row in self._array_rows(array_id, result)]
        for batch in batches(self._stored):
            self._connection.execute(
                jobs.delete().filter_by(cluster=self._cluster).where(jobs.c.id.in_(batch))
            )
        JOBS.insert(self._connection, found)
        result.rows.jobs.extend(found)

    def _array_rows(self, array_id: str, result: Fold) -> list[Job]:
        totals = self._grown_totals(array_id) or self._counted_totals(array_id)
        own = {array.ctime: array.rows()[0] for array in result.arrays.get(array_id, ())}
        for ctime in totals:
            if ctime not in own or own[ctime].user is None:
                # No record describes the array, as in TORQUE, so its first described subjob does.
                first = JOBS.select().where(*subjobs_of(self._cluster, array_id), jobs.c.ctime == ctime)
                first = first.order_by(jobs.c.user.is_(None), jobs.c.array_index).limit(1)
                subjob = JOBS.read(self._connection.execute(first).one())
                own[ctime] = replace(subjob, id=array_id, array_id=None, array_index=None)
        found = [arrays.array_row(row, totals.get(ctime, ())) for ctime, row in own.items()]
        for row in found:
            row.holds = row.waiting_for = None
            conditions.show(row, result.conditions.get((array_id, row.ctime), conditions.Conditions()))
        return found

    def _grown_totals(self, array_id: str) -> dict[int, list[SubjobTotals]] | None:
        """None if the stored rows and the changes do not tell."""
        stored, growths = (
            {row.ctime: row for row in self._stored[array_id] if row.subjobs},
            self._growth[array_id],
        )
        if array_id in self._to_count or growths.keys() - stored.keys():
            return None
        totals = {}
        for ctime, row in stored.items():
            is_changed, grown = ctime in growths, growths[ctime]
            grown.add(row)
            state = self._live_state(row, grown.sums["alike"]) if is_changed else row.state
            if state is None or max(*row.usage.values(), *grown.sums.values()) >= MAX_NUMBER:
                return None
            total = SubjobTotals(
                state=state,
                subjobs=grown.sums["subjobs"],
                alike=grown.sums["alike"],
                started_at=grown.started_at,
                ended_at=row.ended_at,
                exit_status=row.exit_status,
                runs=grown.sums["runs"],
                run_seconds=grown.sums["run_seconds"],
                usage={name: grown.sums[name] for name in model.JOB_USAGE},
                cput_seconds=grown.sums["cput_seconds"] if grown.has_cput else None,
                used_memory_bytes=grown.used_memory_bytes,
            )
            totals[ctime] = [total]
        return totals

    def _live_state(self, array: Job, alike: int) -> str | None:
        own = {"array_id": array.id, "cluster": array.cluster, "ctime": array.ctime}
        for state in (model.RUNNING, model.SUSPENDED, model.QUEUED):
            if self._connection.scalar(_ANY_IN_STATE, own | {"state": state}):
                return state
        return model.QUEUED if alike else None

    def _counted_totals(self, array_id: str) -> dict[int, list[SubjobTotals]]:
        totals: dict[int, list[SubjobTotals]] = defaultdict(list)
        query = _TOTALS.where(*subjobs_of(self._cluster, array_id))
        for sums in map(dict, self._connection.execute(query).mappings()):
            ctime, usage = sums.pop("ctime"), {name: sums.pop(key) for name, key in JOB_USAGE_COLUMNS.items()}
            totals[ctime].append(SubjobTotals(usage=usage, **sums))
        return totals


def _sum(name: str) -> ColumnElement[int]:
    return cast(func.sum(jobs.c[name]), BigInteger).label(name)


_TOTALS = select(
    jobs.c.ctime,
    jobs.c.state,
    func.count().label("subjobs"),
    func.count(jobs.c.is_like_array).label("alike"),
    func.min(jobs.c.started_at).label("started_at"),
    *(func.max(jobs.c[name]).label(name) for name in ("ended_at", "exit_status", "used_memory_bytes")),
    *map(_sum, _SUMMED),
).group_by(jobs.c.ctime, jobs.c.state)
