"""What imported workloads say of their machines."""

from collections import defaultdict

from sqlalchemy import Connection

from pbslife.events import types
from pbslife.events.model import Event, hook_data
from pbslife.sources.workload_header import DESCRIPTION_SUBJECT, WorkloadHeader
from pbslife.store.database import select_fields
from pbslife.store.tables.events import events


def descriptions(connection: Connection) -> defaultdict[str, list[WorkloadHeader]]:
    """The headers of imported workloads, by the cluster name under which each was imported."""
    found = defaultdict(list)
    described = (events.c.subject == DESCRIPTION_SUBJECT, events.c.type == types.TRACE_DESCRIBED)
    for event in map(Event._make, connection.execute(select_fields(events, Event).where(*described))):
        found[event.cluster].append(WorkloadHeader(**hook_data(event).details))
    return found
