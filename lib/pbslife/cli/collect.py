"""`pbslife collect`."""

import logging
import signal
import threading
from typing import Annotated

import typer

from pbslife.cli.backend import service_config
from pbslife.cli.common import ClusterOption, StoreOption, new_app
from pbslife.collector.loop import RETRY_SECONDS, Collector, log
from pbslife.collector.safeguard import StorePutBackError
from pbslife.server.pbs_server import local_server
from pbslife.store.errors import StoreUnavailableError
from pbslife.upkeep.own_store import refuse_foreign_store
from pbslife.upkeep.upgrade import open_store

app = new_app()


@app.command()
def collect(
    once: Annotated[bool, typer.Option("--once", help="Store what there is now, then stop.")] = False,
    store: StoreOption = None,
    cluster: ClusterOption = None,
) -> None:
    """Follow the hooks' spool and the accounting log, and store their events."""
    # Alembic would list its plugins, and wrongly say that a SQLite migration is not in a transaction.
    logging.getLogger("alembic").setLevel(logging.WARNING)
    config = service_config(store, cluster, unused_tables=("hooks", "efficiency", "serve", "client"))
    server = local_server()
    if once:
        refuse_foreign_store(config, server)
        with (
            open_store(config.store_location, create=True) as opened,
            Collector(opened, config, server) as collector,
        ):
            print(f"Stored {collector.drain():,} new events.")
        return
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        # Setting an event takes a lock, which the interrupted thread may hold.
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    while not stop.is_set():
        try:
            refuse_foreign_store(config, server)
            with (
                open_store(config.store_location, create=True) as opened,
                Collector(opened, config, server) as collector,
            ):
                log.info("collecting cluster %s into %s", collector.cluster, opened.location)
                collector.run(stop)
        except StoreUnavailableError as error:
            log.warning("%s; waiting", error)
            stop.wait(5 * RETRY_SECONDS)
        except StorePutBackError as error:
            log.warning("%s; beginning anew", error)
