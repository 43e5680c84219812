"""`pbslife web`: the portal, for the user who starts it."""

import logging
from typing import Annotated

import typer

from pbslife.cli.common import ClusterOption, StoreOption, TimezoneOption, new_app
from pbslife.config import load_config
from pbslife.history.queries.model import check_choices
from pbslife.history.queries.periods import zone_or_local

app = new_app()


@app.command()
def web(
    port: Annotated[int, typer.Option("--port", min=0, max=65535, help="0 takes a free one.")] = 0,
    store: StoreOption = None,
    cluster: ClusterOption = None,
    timezone: TimezoneOption = None,
) -> None:
    """See your jobs, hours and machine in a browser. Prints a private link."""
    from pbslife.web.backends import opener
    from pbslife.web.server import Server
    from pbslife.web.visit import Visit

    logging.basicConfig(format="pbslife: %(message)s")
    open_backend = opener(load_config(store=store, cluster=cluster, timezone=timezone))
    with open_backend() as backend:
        # A wrong setting is better told here than on a page.
        check_choices("cluster", [cluster] if cluster else [], Visit.through(backend).clusters)
        zone_or_local(timezone)
    Server(open_backend, port).serve_forever()
