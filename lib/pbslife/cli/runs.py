"""`pbslife runs`."""

from typing import Annotated

import typer

from pbslife.cli import common, filters
from pbslife.cli.filters import Texts
from pbslife.cli.reading import open_history
from pbslife.history.queries.model import ListedRun, RunQuery
from pbslife.outputs.listing import Format

app = common.new_app()

_TABLE = "id run user account queue outcome exit_status started_at ended_at elapsed cpus nodes cpu_hours"


@app.command()
def runs(
    ids: Annotated[Texts, typer.Argument(metavar="ID", help="Only these jobs': 13, 13[] or 13[2].")] = None,
    user: filters.Users = None,
    account: filters.Accounts = None,
    project: filters.Projects = None,
    queue: filters.Queues = None,
    outcome: Annotated[
        Texts,
        typer.Option(metavar="WORD", help="Any of running, finished, failed, terminated, requeued, lost."),
    ] = None,
    name: Annotated[
        Texts, typer.Option(metavar="PATTERN", help="The job's name; * and ? are wildcards.")
    ] = None,
    node: Annotated[Texts, typer.Option(metavar="PATTERN", help="One of its hosts.")] = None,
    exit_status: Annotated[Texts, typer.Option(metavar="NUMBER", help="Its exit status.")] = None,
    since: common.SinceOption = None,
    until: common.UntilOption = None,
    columns: filters.Columns = None,
    limit: Annotated[int | None, typer.Option(min=0, metavar="N", help="Show only the first N.")] = None,
    form: common.FormatOption = Format.TABLE,
    store: common.StoreOption = None,
    cluster: common.ClusterOption = None,
    timezone: common.TimezoneOption = None,
) -> None:
    """List each stay of a job on nodes. All filters hold for the same run."""
    keys = list(ListedRun.__annotations__)
    shown = filters.chosen_columns(columns, _TABLE.split() if form is Format.TABLE else keys, keys)
    with open_history(store, cluster, timezone) as reader:
        query = RunQuery(
            **vars(reader.selection(since, until, user, account, queue)),
            ids=filters.words(ids),
            projects=filters.names(project),
            outcomes=filters.keywords(outcome),
            names=filters.names(name),
            nodes=filters.names(node),
            exit_statuses=filters.exit_statuses(exit_status),
            limit=limit,
        )
        reader.show(reader.history.runs(query), form, shown)
