"""`pbslife serve`: the HTTP API."""

import gc
import logging
from dataclasses import replace
from typing import Annotated

import typer

from pbslife.cli.backend import service_config
from pbslife.cli.common import StoreOption, new_app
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
    from pbslife.api.warming import kept_warm
    from pbslife.upkeep.upgrade import open_store

    config = service_config(
        store, None, unused_tables=("hooks", "bank", "efficiency", "webhooks", "mail", "client")
    )
    host, port = config.serve.host if host is None else host, config.serve.port if port is None else port
    try:
        config = replace(config, serve=replace(config.serve, host=host, port=port))
    except ValueError as error:
        raise PbslifeError(str(error)) from None
    try:
        from pbslife.api.server import Server
    except ModuleNotFoundError as error:
        raise PbslifeError(f"this needs {error.name}: install pbslife with its [serve] extra") from None
    with open_store(config.store_location) as opened, kept_warm(opened, config):
        server = Server(opened, config)
        logging.info("serving %s at %s", opened.location, server.url)
        if config.serve.writes:
            logging.info("writes are on")
        # A full garbage collection would visit every imported object, and stall all requests meanwhile.
        gc.freeze()
        server.serve_forever()
