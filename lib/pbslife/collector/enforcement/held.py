"""The record of which holds are the bank's own. A row is written before PBS is told, so none is forgotten."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from sqlalchemy import Connection, select

from pbslife.events.fields import record_fields
from pbslife.events.model import Event
from pbslife.events.values import integer
from pbslife.history.model import Job
from pbslife.store.database import batches, insert_rows
from pbslife.store.tables.enforcement import gate_holds

SUSPECTED = "suspected"
"""It was queued on hold without the gate counting it. The server has yet to show whose the hold is."""
WAITING = "waiting"
"""It is on hold and not admitted: the gate could not judge it, or its owner may not use its account."""
ADMITTED = "admitted"
"""It is now committed. It is released if its account still covers it once the gate knows of that."""
SHORT = "short"
"""The collector holds it, because its account no longer covers it."""
UNSURE = "unsure"
"""The collector was about to hold or release it."""
FOREIGN = "foreign"
"""It is not covered, but has somebody else's hold `o`."""
WAIVED = "waived"
"""An operator has released it, and the bank leaves it be."""
JUDGED = "judged"
"""Its account covers it in the queue that qorder has put it in."""

OWN = (WAITING, ADMITTED, SHORT, UNSURE)
SETTLED = (JUDGED, WAIVED)
"""These need no further decision, unless the job's `reorders` grows beyond their `reason`."""


class Hold(NamedTuple):
    """`reason` is why the job was last refused."""

    job_id: str
    job_ctime: int
    state: str
    reason: str = ""

    @property
    def is_counted(self) -> bool:
        """A job that has not been admitted commits nothing, or anyone could tie up any account."""
        return self.state not in (SUSPECTED, WAITING)


def settled(job: Job, state: str) -> Hold:
    return Hold(job.id, job.ctime, state, str(job.reorders or ""))


def holds(connection: Connection, cluster: str) -> dict[str, Hold]:
    query = select(*(gate_holds.c[name] for name in Hold._fields)).where(gate_holds.c.cluster == cluster)
    return {row.job_id: Hold._make(row) for row in connection.execute(query)}


def has_holds(connection: Connection, cluster: str) -> bool:
    query = select(gate_holds.c.job_id).where(
        gate_holds.c.cluster == cluster, gate_holds.c.state.not_in(SETTLED)
    )
    return connection.scalar(query.limit(1)) is not None


def save(connection: Connection, cluster: str, rows: Collection[Hold], dropped: Iterable[str] = ()) -> None:
    for ids in batches([*dropped, *(row.job_id for row in rows)]):
        connection.execute(
            gate_holds.delete().where(gate_holds.c.cluster == cluster, gate_holds.c.job_id.in_(ids))
        )
    values = [(cluster, row.job_id, row.job_ctime, row.state, row.is_counted, row.reason) for row in rows]
    insert_rows(connection, gate_holds.c, values)


def suspect(connection: Connection, cluster: str, queued: Iterable[Event]) -> bool:
    """Note the jobs of these Q records that were not eligible to run, as one that the gate holds is not."""
    rows = {}
    for event in queued:
        fields = record_fields(event.body)
        if event.subject and fields.get("etime") == "0":
            rows[event.subject] = Hold(event.subject, integer(fields.get("ctime")) or event.time, SUSPECTED)
    save(connection, cluster, rows.values())
    return bool(rows)
