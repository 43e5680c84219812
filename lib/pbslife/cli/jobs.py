"""`pbslife jobs`."""

from typing import Annotated

import typer

from pbslife.cli.common import (
    ClusterOption,
    FormatOption,
    SinceOption,
    StoreOption,
    TimezoneOption,
    UntilOption,
    new_app,
)
from pbslife.cli.selection import (
    AccountOption,
    ColumnsOption,
    ProjectOption,
    QueueOption,
    Texts,
    UserOption,
    chosen_columns,
    names,
    open_site,
    words,
)
from pbslife.errors import PbslifeError
from pbslife.events.values import integer
from pbslife.history.model import JOB_STATES
from pbslife.history.queries.model import JobQuery, JobRow
from pbslife.outputs.columns import columns_from, source_of, write_rows
from pbslife.outputs.listing import Format

app = new_app()

_TABLE = "id user account queue name state exit_status submitted_at wait elapsed cpus runs cpu_hours"


@app.command()
def jobs(
    ids: Annotated[Texts, typer.Argument(metavar="ID", help="Only these: 13, 13[2] or 13.mars.")] = None,
    user: UserOption = None,
    account: AccountOption = None,
    project: ProjectOption = None,
    queue: QueueOption = None,
    state: Annotated[Texts, typer.Option(metavar="STATE", help=f"Any of {', '.join(JOB_STATES)}.")] = None,
    name: Annotated[
        Texts, typer.Option(metavar="PATTERN", help="The job's name; * and ? are wildcards.")
    ] = None,
    node: Annotated[Texts, typer.Option(metavar="PATTERN", help="A host on which it ran.")] = None,
    exit_status: Annotated[Texts, typer.Option(metavar="NUMBER", help="Its exit status.")] = None,
    since: SinceOption = None,
    until: UntilOption = None,
    subjobs: Annotated[bool, typer.Option("--subjobs", help="List an array's subjobs in its place.")] = False,
    columns: ColumnsOption = None,
    sort: Annotated[
        Texts, typer.Option(metavar="A,-B", help="Columns to sort by; a minus reverses one.")
    ] = None,
    limit: Annotated[int | None, typer.Option(min=0, metavar="N", help="Show only the first N.")] = None,
    form: FormatOption = Format.TABLE,
    store: StoreOption = None,
    cluster: ClusterOption = None,
    timezone: TimezoneOption = None,
) -> None:
    """List jobs, past and present. A filter may be repeated, or list its values with commas."""
    keys = list(JobRow.__annotations__)
    shown = chosen_columns(columns, _TABLE.split() if form is Format.TABLE else keys, columns_from(keys))
    with open_site(store, cluster, timezone) as site:
        query = JobQuery(
            **site.scope(since, until),
            ids=words(ids),
            users=names(user),
            accounts=names(account),
            projects=names(project),
            queues=names(queue),
            states=tuple(word.lower() for word in words(state)),
            names=names(name),
            nodes=names(node),
            exit_statuses=tuple(map(_exit_status, words(exit_status))),
            subjobs=subjobs,
            columns=tuple(map(source_of, shown)),
            sort=tuple(map(_sort_key, words(sort))),
            limit=limit,
        )
        write_rows(site.history.jobs(query), shown, form, site.zone)


def _exit_status(typed: str) -> int:
    status = integer(typed)
    if status is None:
        raise PbslifeError(f"an exit status is a whole number, such as 0 or -29, not {typed!r}")
    return status


def _sort_key(typed: str) -> str:
    return "-" * typed.startswith("-") + source_of(typed.removeprefix("-").lower())
