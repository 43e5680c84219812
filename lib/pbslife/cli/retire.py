"""`pbslife retire`."""

import time
from typing import Annotated

import typer

from pbslife.cli.common import StoreOption, new_app
from pbslife.config import load_config
from pbslife.upkeep.retirement import retire_cluster
from pbslife.upkeep.upgrade import open_store

app = new_app()


@app.command()
def retire(
    cluster: Annotated[str, typer.Argument(metavar="CLUSTER", help="A cluster that is gone for good.")],
    store: StoreOption = None,
) -> None:
    """Stop expecting a collector for a cluster. Its history and its bank stay."""
    with open_store(load_config(store=store).store_location) as opened, opened.write() as connection:
        retire_cluster(connection, cluster, int(time.time()))
    print(f"Retired {cluster}: /health and /metrics expect no collector for it, until one runs again.")
