"""`pbslife export`."""

import sys
from typing import Annotated

import typer

from pbslife.cli import filters
from pbslife.cli.common import ClusterOption, SinceOption, StoreOption, TimezoneOption, UntilOption, new_app
from pbslife.cli.reading import open_whole_store
from pbslife.outputs.outlet import printing_ahead
from pbslife.outputs.words import counted

app = new_app("Write the history as a workload trace.")


@app.callback()
def export() -> None:
    pass


@app.command()
def swf(
    since: SinceOption = None,
    until: UntilOption = None,
    user: filters.Users = None,
    account: filters.Accounts = None,
    queue: filters.Queues = None,
    with_names: Annotated[
        bool,
        typer.Option(
            "--names", help="Say in the header which user, group, job name and queue each number is."
        ),
    ] = False,
    cpus: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The machine's size, for MaxProcs.")
    ] = None,
    store: StoreOption = None,
    cluster: ClusterOption = None,
    timezone: TimezoneOption = None,
) -> None:
    """Write the jobs submitted in a period to standard output, as anonymous SWF 2.2."""
    from pbslife.outputs.swf import write_swf

    with (
        printing_ahead(),
        open_whole_store(store, cluster, timezone) as (reader, opened),
        opened.read() as connection,
    ):
        selection = reader.selection(since, until, user, account, queue)
        tally = write_swf(connection, selection, sys.stdout, names=with_names, cpus=cpus)
    if tally.left_out:
        print(f"Left out {counted(tally.left_out, 'job')} that had not ended here.", file=sys.stderr)
