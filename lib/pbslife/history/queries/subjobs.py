"""Counts an array's subjobs by state and by range of index, without reading them."""

from sqlalchemy import Connection, func, literal_column, select

from pbslife.history.model import JOB_STATES
from pbslife.history.queries.conditions import Condition
from pbslife.history.queries.model import MOST_RANGES, JobRow, LifeQuery, SubjobRange
from pbslife.history.rows import subjobs_of
from pbslife.store.stream import starts_with
from pbslife.store.tables.history import jobs


def subjob_ranges(connection: Connection, array: JobRow, query: LifeQuery) -> list[SubjobRange]:
    """Whoever may read an array may read all its subjobs."""
    chosen, index = _chosen(array, query), jobs.c.array_index
    count, lowest, highest = connection.execute(
        select(func.count(), func.min(index), func.max(index)).where(*chosen)
    ).one()
    width = 1
    while count > query.singles and highest // width - lowest // width > MOST_RANGES:
        width *= 10
    part = (index // literal_column(str(width), index.type)).label("part")
    read = select(part, jobs.c.state, func.count(), func.min(index), func.max(index)).where(*chosen)
    rows = connection.execute(read.group_by("part", jobs.c.state)).all()
    ranges: dict[int, SubjobRange] = {}
    for number, state, many, first, last in sorted(rows, key=lambda row: (row[0], JOB_STATES.index(row[1]))):
        one = ranges.setdefault(number, SubjobRange(first_index=first, last_index=last, states={}))
        one["first_index"], one["last_index"] = min(one["first_index"], first), max(one["last_index"], last)
        one["states"][state] = many
    return list(ranges.values())


def _chosen(array: JobRow, query: LifeQuery) -> list[Condition]:
    by_id, *others = subjobs_of(array["cluster"], array["id"])
    first, last = query.first_index, query.last_index
    if first is not None:
        others.append(jobs.c.array_index >= first)
    if last is not None:
        others.append(jobs.c.array_index <= last)
    if first is not None and last is not None and len(str(first)) == len(str(last)):
        # The digits that the indices share narrow the search of the table's key.
        shared = str(first)
        while not str(last).startswith(shared):
            shared = shared[:-1]
        by_id = starts_with(jobs.c.id, array["id"].partition("]")[0] + shared)
    return [by_id, *others, jobs.c.ctime == array["submitted_at"]]
