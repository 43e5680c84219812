"""The one way in for events: they are stored, folded and charged in one transaction."""

import time
from collections.abc import Iterable

from sqlalchemy import Connection

from pbslife.bank.settlement import settle
from pbslife.config import Config
from pbslife.events.model import Event
from pbslife.history.fold_ahead import FoldedAhead
from pbslife.history.updates import Added, add_events


def ingest(
    connection: Connection,
    config: Config,
    events: Iterable[Event],
    now: int | None = None,
    ahead: FoldedAhead | None = None,
) -> Added:
    added = add_events(connection, events, ahead)
    settle(connection, config, added.folded, int(time.time()) if now is None else now)
    return added
