"""`pbslife jobs`."""

from typing import Annotated

import typer

from pbslife.cli import common, filters
from pbslife.cli.filters import Texts
from pbslife.cli.reading import open_history
from pbslife.errors import PbslifeError
from pbslife.history.model import JOB_STATES
from pbslife.history.queries.model import JobQuery, JobRow
from pbslife.outputs.columns import sort_key, source_of
from pbslife.outputs.listing import Format

app = common.new_app()

_TABLE = "id user account queue name state exit_status submitted_at wait elapsed cpus runs cpu_hours"
_EFFICIENCY = """id user name state cpus efficiency memory memory_efficiency walltime walltime_efficiency
    charged_hours charged_unit"""


@app.command()
def jobs(
    ids: Annotated[Texts, typer.Argument(metavar="ID", help="Only these: 13, 13[2] or 13.mars.")] = None,
    user: filters.Users = None,
    account: filters.Accounts = None,
    project: filters.Projects = None,
    queue: filters.Queues = None,
    state: Annotated[Texts, typer.Option(metavar="STATE", help=f"Any of {', '.join(JOB_STATES)}.")] = None,
    name: Annotated[
        Texts, typer.Option(metavar="PATTERN", help="The job's name; * and ? are wildcards.")
    ] = None,
    search: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Text within its name, or the start of its id.")
    ] = None,
    node: Annotated[Texts, typer.Option(metavar="PATTERN", help="A host on which it ran.")] = None,
    exit_status: Annotated[Texts, typer.Option(metavar="NUMBER", help="Its exit status.")] = None,
    since: common.SinceOption = None,
    until: common.UntilOption = None,
    subjobs: Annotated[bool, typer.Option("--subjobs", help="List an array's subjobs in its place.")] = False,
    efficiency: Annotated[
        bool, typer.Option("--efficiency", help="Show how much of its request each used, and its charge.")
    ] = False,
    columns: filters.Columns = None,
    sort: Annotated[
        Texts, typer.Option(metavar="A,-B", help="Columns to sort by; a minus reverses one.")
    ] = None,
    limit: Annotated[int | None, typer.Option(min=0, metavar="N", help="Show only the first N.")] = None,
    offset: Annotated[int | None, typer.Option(min=0, metavar="N", help="Skip the first N.")] = None,
    form: common.FormatOption = Format.TABLE,
    store: common.StoreOption = None,
    cluster: common.ClusterOption = None,
    timezone: common.TimezoneOption = None,
) -> None:
    """List jobs, past and present. A filter may be repeated, or list its values with commas."""
    keys = list(JobRow.__annotations__)
    if efficiency and columns:
        raise PbslifeError("--efficiency chooses the columns; give it or --columns")
    usual = _EFFICIENCY.split() if efficiency else _TABLE.split() if form is Format.TABLE else keys
    shown = filters.chosen_columns(columns, usual, keys)
    with open_history(store, cluster, timezone) as reader:
        query = JobQuery(
            **vars(reader.selection(since, until, user, account, queue)),
            ids=filters.words(ids),
            projects=filters.names(project),
            states=filters.keywords(state),
            names=filters.names(name),
            search=search,
            nodes=filters.names(node),
            exit_statuses=filters.exit_statuses(exit_status),
            subjobs=subjobs,
            columns=tuple(map(source_of, shown)),
            sort=tuple(map(sort_key, filters.words(sort))),
            limit=limit,
            offset=offset,
        )
        reader.show(reader.history.jobs(query), form, shown)
