"""For the tests of a site's own hooks that use pbslife's library. `cluster` is fakepbs's fixture."""

import sys
from pathlib import Path
from typing import NamedTuple, Protocol

from pbslife.events import types
from pbslife.events.cloudevent import event_data
from pbslife.events.model import Event, Json
from pbslife.hook import layout
from pbslife.sources.spool import SpoolReader


class _Cluster(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def home(self) -> Path: ...


class EmittedEvent(NamedTuple):
    type: str
    subject: str | None
    data: Json


def emitted_events(cluster: _Cluster) -> list[EmittedEvent]:
    """What hooks have passed to `emit`, oldest first, as far as no collector has taken it from the spool."""
    spool = SpoolReader(Path(f"{cluster.home}{layout.FOLDER}", layout.SPOOL), cluster.name, None)
    events = [spooled.item for spooled in spool.read(sys.maxsize) if isinstance(spooled.item, Event)]
    return [
        EmittedEvent(type=event.type, subject=event.subject, data=event_data(event))
        for event in events
        if event.type.startswith(types.SITE_PREFIX)
    ]
