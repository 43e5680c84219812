"""`pbslife health`."""

from typing import Annotated

import typer

from pbslife.cli import common
from pbslife.cli.operating import open_operations
from pbslife.errors import PbslifeError
from pbslife.operations.model import LATEST_LOSSES, CollectorLagRow, Finding, LossRow
from pbslife.outputs.listing import Format

app = common.new_app()


@app.command()
def health(
    collectors: Annotated[bool, typer.Option("--collectors", help="List each collector's lag.")] = False,
    losses: Annotated[
        bool, typer.Option("--losses", help=f"List the last {LATEST_LOSSES} losses of events.")
    ] = False,
    form: common.FormatOption = Format.TABLE,
    store: common.StoreOption = None,
    cluster: common.ClusterOption = None,
    timezone: common.TimezoneOption = None,
) -> None:
    """Show admins what the store tells of collectors and subscribers. Exits 1 if a collector is behind."""
    if collectors and losses:
        raise PbslifeError("give either --collectors or --losses")
    with open_operations(store, cluster, timezone) as reader:
        if collectors:
            reader.show_chosen(reader.operations.collectors(reader.query), CollectorLagRow, form, None)
        elif losses:
            reader.show_chosen(reader.operations.losses(reader.query), LossRow, form, None)
        else:
            if cluster is not None:
                reader.collected(f"anything of {cluster}")
            verdict = reader.operations.health(reader.query)
            if verdict["findings"] or form is not Format.TABLE:
                reader.show_chosen(verdict["findings"], Finding, form, None)
            else:
                print("No collector or subscriber is behind, and no event was lost in the last day.")
            if verdict["status"] == "failing":
                raise typer.Exit(1)
