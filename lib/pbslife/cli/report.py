"""`pbslife report`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from pbslife.cli import filters
from pbslife.cli.common import ClusterOption, SinceOption, StoreOption, TimezoneOption, UntilOption, new_app
from pbslife.cli.reading import open_whole_store
from pbslife.errors import PbslifeError

app = new_app()


@app.command()
def report(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="Where to write it; - is standard output.")
    ] = Path("report.html"),
    since: SinceOption = None,
    until: UntilOption = None,
    user: filters.Users = None,
    account: filters.Accounts = None,
    queue: filters.Queues = None,
    cpus: Annotated[
        int | None, typer.Option(min=1, max=10**9, metavar="N", help="The machine's size, for utilisation.")
    ] = None,
    title: Annotated[str | None, typer.Option(metavar="TEXT", help="The heading.")] = None,
    store: StoreOption = None,
    cluster: ClusterOption = None,
    timezone: TimezoneOption = None,
) -> None:
    """Write one HTML file with plots of utilisation, waits, top accounts, job sizes and idle reservations."""
    from pbslife.history.queries.overview import overview
    from pbslife.outputs.report.page import render

    with open_whole_store(store, cluster, timezone) as (reader, opened), opened.read() as connection:
        if output.exists() and opened.is_sqlite and output.samefile(opened.location):
            raise PbslifeError(f"{output} is the store; give the report a name of its own")
        selection = reader.selection(since, until, user, account, queue)
        page = render(overview(connection, selection, cpus), selection, title)
    if str(output) == "-":
        sys.stdout.write(page.encode("ascii", "xmlcharrefreplace").decode())
    else:
        output.write_text(page, encoding="utf-8")
        print(f"Wrote {output}")
