"""`pbslife queues`."""

from typing import Annotated

import typer

from pbslife.cli import common, filters
from pbslife.cli.operating import open_operations
from pbslife.operations.model import QueueRow, ReasonRow
from pbslife.outputs.listing import Format

app = common.new_app()

_QUEUES = (
    "queue running_jobs running_cpus queued_jobs queued_cpus held_jobs suspended_jobs oldest_queued_at"
    " recent_starts median_wait_seconds long_wait_seconds"
)
_REASONS = "queue waiting_for jobs cpus first_submitted_at"


@app.command()
def queues(
    why: Annotated[bool, typer.Option("--why", help="Count the waiting jobs by their reason.")] = False,
    columns: filters.Columns = None,
    form: common.FormatOption = Format.TABLE,
    store: common.StoreOption = None,
    cluster: common.ClusterOption = None,
    timezone: common.TimezoneOption = None,
) -> None:
    """Show admins each queue's live jobs, and the waits of the last hour."""
    with open_operations(store, cluster, timezone) as reader:
        reader.collected("the queues")
        if why:
            reader.show_chosen(reader.operations.reasons(reader.query), ReasonRow, form, columns, _REASONS)
        else:
            reader.show_chosen(reader.operations.queues(reader.query), QueueRow, form, columns, _QUEUES)
