"""Whether the allocation bank needs the hooks' gate on a server."""

from pbslife.bank import clusters
from pbslife.config import Config
from pbslife.errors import PbslifeError
from pbslife.hook import layout
from pbslife.server.pbs_server import PbsServer
from pbslife.store.database import Store

MARKERS = (layout.ENFORCING, layout.CHARGING)


def bank_is_on(server: PbsServer, config: Config) -> bool:
    """By the store, or by the files through which the collector tells the hooks."""
    if any((server.folder / marker).exists() for marker in MARKERS):
        return True
    try:
        with Store(config.store_location) as store, store.read() as connection:
            return clusters.settings(connection, config.cluster or server.cluster).mode != "off"
    except PbslifeError:
        # Hooks are usually deployed before there is a store.
        return False
