"""`pbslife doctor`."""

import os
import time

import typer

from pbslife.admin.doctor import Finding, Status, examine
from pbslife.cli.common import ClusterOption, FormatOption, StoreOption, new_app
from pbslife.config import Config, load_config
from pbslife.errors import PbslifeError
from pbslife.outputs.listing import Format, write_listing
from pbslife.server.pbs_server import local_server

ANSWER_SECONDS = 15
"""A monitoring system should hear of a server that hangs, not hang with it."""

app = new_app()


@app.command()
def doctor(
    store: StoreOption = None, cluster: ClusterOption = None, form: FormatOption = Format.TABLE
) -> None:
    """Check the hooks, the spool and the collector on this PBS server. Exits 1 if something is wrong."""
    server = local_server(ANSWER_SECONDS)
    try:
        config = load_config(store=store, cluster=cluster)
        findings = examine(server, config, int(time.time()))
    except PbslifeError as error:
        config = Config(store=store or os.environ.get("PBSLIFE_STORE"), cluster=cluster)
        others = [
            found for found in examine(server, config, int(time.time())) if found.part != "configuration"
        ]
        findings = [Finding("configuration", Status.WRONG, str(error)), *others]
    write_listing((found._asdict() for found in findings), Finding._fields, form)
    if any(found.status is Status.WRONG for found in findings):
        raise typer.Exit(1)
