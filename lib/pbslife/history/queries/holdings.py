"""When a run or a reservation held how many cpus and gpus, and on which vnodes."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row

from pbslife.events import placement
from pbslife.events.fields import record_fields
from pbslife.events.model import STAMP_LAG_SECONDS
from pbslife.events.values import Chunk, chunks
from pbslife.history.kept_records import records_about
from pbslife.history.model import Occurrence
from pbslife.history.sizes import assigned

_PLACED, PAUSED, _RESUMED = "Scs", "zC", "rT"


class Size(NamedTuple):
    cpus: int
    gpus: int


class Holding(NamedTuple):
    """`size` is more than `exec_vnode` adds up to if whole nodes were taken."""

    start: int
    end: int
    size: Size
    exec_vnode: str

    def by_vnode(self, offered: Mapping[str, Size]) -> dict[str, Size]:
        """What exceeds the chunks fills their vnodes, and then its hosts' others in `offered`."""
        parts: defaultdict[str, list[Chunk]] = defaultdict(list)
        for part in filter(None, self.exec_vnode.replace("(", "").replace(")", "").split("+")):
            name, _, amounts = part.partition(":")
            parts[name] += chunks(amounts)
        sums = {name: placement.sums(parts[name]) for name in {**parts, **offered}}
        cpus_left = max(self.size.cpus - sum(one["ncpus"] for one in sums.values()), 0)
        gpus_left = max(self.size.gpus - sum(one["ngpus"] for one in sums.values()), 0)
        found = {}
        for name, asked in sums.items():
            whole = offered.get(name, Size(0, 0))
            cpus = min(cpus_left, max(whole.cpus - asked["ncpus"], 0))
            gpus = min(gpus_left, max(whole.gpus - asked["ngpus"], 0))
            cpus_left, gpus_left = cpus_left - cpus, gpus_left - gpus
            found[name] = Size(asked["ncpus"] + cpus, asked["ngpus"] + gpus)
        return found


def of_runs(
    connection: Connection, cluster: str, runs: Sequence[Row[Any]]
) -> Iterator[tuple[Row[Any], Holding]]:
    """A run has one holding for each time between suspensions and releases of nodes, as its records tell.

    Each run has `job_id`, `start`, `end`, `cpus` and `gpus`.
    """
    records = defaultdict(list)
    for record in records_about(connection, {run.job_id for run in runs}):
        if record.cluster == cluster and record.record in _PLACED + PAUSED + _RESUMED:
            records[record.subject].append(record)
    for run in runs:
        held, is_paused = Holding(run.start, run.end, Size(run.cpus, run.gpus), ""), False
        for record in sorted(records[run.job_id], key=lambda one: one.position):
            earliest = run.start - STAMP_LAG_SECONDS * (record.record == "S")
            if not earliest <= record.time < run.end:
                continue
            if record.time > held.start and (held.exec_vnode or record.record != "S"):
                if not is_paused:
                    yield run, held._replace(end=record.time)
                held = held._replace(start=record.time)
            is_paused = record.record in PAUSED or (is_paused and record.record in "cs")
            if record.record in _PLACED:
                fields = record_fields(record.body)
                amounts = assigned(fields)[0]
                size = Size(amounts["ncpus"], amounts["ngpus"])
                held = held._replace(size=size, exec_vnode=fields.get("exec_vnode", ""))
        if not is_paused:
            yield run, held


def of_occurrence(one: Occurrence) -> Iterator[Holding]:
    size = Size(one.assigned.get("ncpus", 0), one.assigned.get("ngpus", 0))
    held = Holding(one.start, one.end, size, one.exec_vnode or "")
    for time, exec_vnode in json.loads(one.later_nodes or "[]"):
        yield held._replace(end=min(time, one.end))
        amounts = placement.placed_size(exec_vnode)
        held = Holding(max(time, one.start), one.end, Size(amounts["ncpus"], amounts["ngpus"]), exec_vnode)
    yield held
