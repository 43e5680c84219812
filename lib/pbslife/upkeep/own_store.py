"""While a server's bank is on, keeps its collector from using another store, until an admin adopts that one.

A disk that is not mounted, or a typing error in the configuration, would give it a store with no bank. It
would then open the gate and release the bank's holds.
"""

from pathlib import Path

from sqlalchemy import Connection

from pbslife.bank.clusters import settings
from pbslife.bank.model import OFF
from pbslife.collector.enforcement.uninstall import UNINSTALLED
from pbslife.collector.lock import collector_lock
from pbslife.collector.safeguard import kept_mark
from pbslife.config import Config
from pbslife.errors import PbslifeError
from pbslife.hook import layout
from pbslife.server.pbs_server import PbsServer
from pbslife.store import erasures, marks, restores, schema
from pbslife.store.clusters import cluster_status
from pbslife.store.database import Database, sqlite_path
from pbslife.store.stream import last_seq
from pbslife.upkeep.upgrade import open_store


def refuse_foreign_store(config: Config, server: PbsServer) -> None:
    """It creates nothing, and takes no lock that would be in the way of a restore."""
    has_bank = any((server.folder / marker).exists() for marker in (layout.ENFORCING, layout.CHARGING))
    if not has_bank or (server.folder / UNINSTALLED).exists():
        return
    cluster, path = config.cluster or server.cluster, sqlite_path(config.store_location)
    fault = f"there is no store at {path}"
    if path is None or path.exists():
        with Database(config.store_location) as database, database.read() as connection:
            if _is_own(connection, cluster):
                return
        fault = f"no collector of {cluster} has written to {database.location}"
    raise PbslifeError(
        f"{fault}, but this server's bank is on. Check `store` and `cluster` in the configuration, and "
        "that the disk is mounted. If the store is lost, run `pbslife store restore BACKUP`. To go on "
        "without its history and its bank, run `pbslife store adopt`."
    )


def _is_own(connection: Connection, cluster: str) -> bool:
    revision = schema.stored_revision(connection)
    if revision is None:
        return False
    if cluster_status(connection, cluster).log_cursor:
        return True
    if revision == schema.REVISION and marks.stored_mark(connection, cluster).commits:
        return True
    # The bank can be set up and deployed before the collector's first start.
    return settings(connection, cluster).mode != OFF


def hand_to_collector(connection: Connection, folder: Path, cluster: str, highest_seq: int, now: int) -> None:
    """Notes that an admin has chosen this store to replace one whose last event had number `highest_seq`."""
    highest_seq = max(highest_seq, kept_mark(folder, cluster).seq)
    restores.note_restore(connection, last_seq(connection), highest_seq, now)
    marks.advance_mark(connection, marks.stored_mark(connection, cluster))


def adopt_store(config: Config, server: PbsServer, now: int) -> tuple[str, str]:
    """Returns where the store is, and the mode of its bank for this server."""
    cluster = config.cluster or server.cluster
    if not server.folder.is_dir():
        raise PbslifeError(f"there is no {server.folder}; run this on the PBS server's host, after deploying")
    with (
        collector_lock(server.folder, "the collector is running. Stop it first; nothing is changed"),
        open_store(config.store_location, create=True) as store,
        store.write() as connection,
    ):
        if cluster_status(connection, cluster).log_cursor:
            raise PbslifeError(f"{store.location} is the store of {cluster} already; start the collector")
        hand_to_collector(connection, server.folder, cluster, 0, now)
        erasures.adopt(connection, server.folder)
        return store.location, settings(connection, cluster).mode
