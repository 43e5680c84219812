"""`pbslife doctor`."""

import time

import typer

from pbslife.admin.doctor import examine
from pbslife.admin.doctor.findings import CheckResult, Status
from pbslife.cli.common import ClusterOption, FormatOption, StoreOption, new_app
from pbslife.config import load_config
from pbslife.outputs.listing import Format, write_listing
from pbslife.server.pbs_server import local_server

ANSWER_SECONDS = 15
"""Short, so that a monitoring system gets a report even when the server hangs."""

app = new_app()


@app.command()
def doctor(
    store: StoreOption = None, cluster: ClusterOption = None, form: FormatOption = Format.TABLE
) -> None:
    """Check the hooks, the spool and the collector on this PBS server. Exits 1 if something is wrong."""
    config = load_config(store=store, cluster=cluster, strict=False)
    findings = examine(local_server(ANSWER_SECONDS), config, int(time.time()))
    write_listing((found._asdict() for found in findings), CheckResult._fields, form)
    if any(found.status is Status.WRONG for found in findings):
        raise typer.Exit(1)
