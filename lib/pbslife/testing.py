"""For the tests of a site's own hooks. `cluster` is fakepbs's fixture."""

import os
import sys
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from pbslife.admin.site_hooks.manifest import read_manifest
from pbslife.admin.site_hooks.trial import AnyCluster, install_on
from pbslife.events import types
from pbslife.events.cloudevent import event_data
from pbslife.events.model import Event, Json
from pbslife.hook import layout
from pbslife.sources.spool import SpoolReader


class EmittedEvent(NamedTuple):
    type: str
    subject: str | None
    data: Json


def install_manifest(
    cluster: AnyCluster, path: str | os.PathLike[str], only: Collection[str] | None = None
) -> None:
    """Install a manifest's hooks as `pbslife hooks apply` would: all of them, or `only` those named."""
    manifest = read_manifest(Path(path))
    install_on(
        cluster, manifest if only is None else manifest.only([only] if isinstance(only, str) else only)
    )


def emitted_events(cluster: AnyCluster) -> list[EmittedEvent]:
    """What hooks have passed to `emit`, oldest first, as far as no collector has taken it from the spool."""
    spool = SpoolReader(Path(f"{cluster.home}{layout.FOLDER}", layout.SPOOL), cluster.name, None)
    events = [spooled.item for spooled in spool.read(sys.maxsize) if isinstance(spooled.item, Event)]
    return [
        EmittedEvent(type=event.type, subject=event.subject, data=event_data(event))
        for event in events
        if event.type.startswith(types.SITE_PREFIX)
    ]
