"""`pbslife report`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pbslife.cli import filters
from pbslife.cli.backend import open_backend
from pbslife.cli.common import ClusterOption, SinceOption, StoreOption, TimezoneOption, UntilOption, new_app
from pbslife.cli.reading import open_history
from pbslife.errors import PbslifeError
from pbslife.history.queries.model import ReportQuery

if TYPE_CHECKING:
    from pbslife.api.client import Client
    from pbslife.store.database import Store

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
        int | None,
        typer.Option(min=1, max=10**9, metavar="N", help="The machine's size, if its nodes are unknown."),
    ] = None,
    title: Annotated[str | None, typer.Option(metavar="TEXT", help="The heading.")] = None,
    store: StoreOption = None,
    cluster: ClusterOption = None,
    timezone: TimezoneOption = None,
) -> None:
    """Write one HTML file with plots of capacity, waits, top accounts, job sizes and idle reservations."""
    with open_history(store, cluster, timezone) as reader:
        query = ReportQuery(
            **vars(reader.selection(since, until, user, account, queue)), cpus=cpus, title=title
        )

    def on_store(opened: "Store") -> str:
        from pbslife.outputs.report.page import report_page

        if output.exists() and opened.is_sqlite and output.samefile(opened.location):
            raise PbslifeError(f"{output} is the store; give the report a name of its own")
        return report_page(opened, query, None)

    def on_server(client: "Client") -> str:
        return str(client.whole("/v1/report", query)["html"])

    with open_backend(reader.config, "pbslife", on_store=on_store, on_server=on_server) as page:
        if str(output) == "-":
            sys.stdout.write(page.encode("ascii", "xmlcharrefreplace").decode())
        else:
            output.write_text(page, encoding="utf-8")
            print(f"Wrote {output}")
