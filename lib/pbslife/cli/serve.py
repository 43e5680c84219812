"""`pbslife serve`: the read-only HTTP API."""

import gc
import logging
from typing import Annotated

import typer

from pbslife.cli.common import StoreOption, new_app
from pbslife.config import load_config
from pbslife.errors import PbslifeError

app = new_app()


@app.command()
def serve(
    host: Annotated[
        str | None,
        typer.Option(
            "--host", metavar="ADDRESS", help="By default 127.0.0.1. Beyond loopback, it needs TLS."
        ),
    ] = None,
    port: Annotated[int | None, typer.Option("--port", min=0, max=65535, help="By default 8742.")] = None,
    store: StoreOption = None,
) -> None:
    """Answer login nodes and services over HTTP: jobs, usage, balances, events and metrics."""
    from pbslife.api.settings import serve_settings
    from pbslife.upkeep.upgrade import open_store

    config = load_config(store=store)
    settings = serve_settings(config, host, port)
    try:
        from pbslife.api.server import Server
    except ModuleNotFoundError as error:
        raise PbslifeError(f"this needs {error.name}: install pbslife with its [serve] extra") from None
    logging.basicConfig(level=logging.INFO, format="%(levelname)s %(message)s")
    with open_store(config.store_location) as opened:
        server = Server(opened, config, settings)
        logging.info("serving %s at %s", opened.location, server.url)
        # A full collection would walk all that was imported, and stall every request meanwhile.
        gc.freeze()
        server.serve_forever()
