"""Retires a cluster. Only an admin can tell one that is gone from one whose collector has died."""

from sqlalchemy import Connection

from pbslife.errors import PbslifeError
from pbslife.store.clusters import GIVEN_UP, all_clusters, save_cluster

MAX_COLLECTOR_LAG_SECONDS = 120


def retire_cluster(connection: Connection, name: str, now: int) -> None:
    """Treats it from now on as only imported. Its read positions stay, in case a collector comes back."""
    known = {status.name: status for status in all_clusters(connection)}
    if name not in known:
        raise PbslifeError(f"the store has no cluster {name!r}; it has {', '.join(known) or 'none'}")
    seen_at = known[name].seen_at
    if seen_at is not None and abs(now - seen_at) <= MAX_COLLECTOR_LAG_SECONDS:
        raise PbslifeError(
            f"the collector of {name} was running {abs(now - seen_at)} s ago. Stop it, and retire the"
            f" cluster once it has been silent for {MAX_COLLECTOR_LAG_SECONDS} s."
        )
    spool_cursor = known[name].spool_cursor or GIVEN_UP
    save_cluster(connection, known[name]._replace(seen_at=None, spool_cursor=spool_cursor))
