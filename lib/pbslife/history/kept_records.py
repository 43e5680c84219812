"""What is kept of a pruned job's records: where each run was, what it asked for, and when it was paused.

Prices, the use of each node and the machine's capacity go by that, and no row of `runs` has it.
"""

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from sqlalchemy import Connection

from pbslife.events.fields import Fields, record_fields, shortened
from pbslife.events.model import Event
from pbslife.events.values import integer
from pbslife.rules.names import RESOURCE_PREFIX
from pbslife.store.database import rows_among
from pbslife.store.tables.events import events
from pbslife.store.tables.pruning import pruned_records

_OF_A_RUN = frozenset("ScszCrT")
_NAMES = ("start", "run_count", "exec_host", "exec_vnode", "exec_gpus")
_PREFIXES = (RESOURCE_PREFIX, "resource_assigned.")


class KeptRecord(NamedTuple):
    """The fields are those of an `Event`."""

    subject: str
    cluster: str
    time: int
    position: int
    record: str
    body: str


def records_about(connection: Connection, subjects: Collection[str]) -> Iterator[KeptRecord]:
    """The records about these ids, of any cluster, and what is kept of those that were pruned."""
    for table in (pruned_records, events):
        rows = rows_among(connection, table.c.subject, subjects, *table.c[KeptRecord._fields])
        yield from (KeptRecord._make(row) for row in rows if row.record)


def to_keep(own: Iterable[Event]) -> Iterator[KeptRecord]:
    """Of the events of a job that ran. An end stands in for a missing start, and a Q for both."""
    parsed = [(event, record_fields(event.body)) for event in own if event.record]
    starts = {
        start
        for event, fields in parsed
        if event.record == "S" and (start := integer(fields.get("start"))) and start <= event.time
    }
    is_placed = any(event.record in ("S", "E", "R") for event, _ in parsed)
    for event, fields in parsed:
        lacks_start = event.record in ("E", "R") and integer(fields.get("start")) not in starts
        if event.record in _OF_A_RUN or lacks_start or (event.record == "Q" and not is_placed):
            yield KeptRecord(
                subject=str(event.subject),
                cluster=event.cluster,
                time=event.time,
                position=event.position,
                record=str(event.record),
                body=_text(fields),
            )


def _text(fields: Fields) -> str:
    kept = ((name, text) for name, text in fields.items() if name in _NAMES or name.startswith(_PREFIXES))
    return shortened(" ".join(f"{name}={_quoted(text)}" for name, text in kept))


def _quoted(text: str) -> str:
    quote = "" if " " not in text else "'" if '"' in text else '"'
    return quote + text + quote
