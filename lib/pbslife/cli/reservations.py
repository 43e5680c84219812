"""`pbslife reservations`."""

from typing import Annotated

import typer

from pbslife.cli import common, filters
from pbslife.cli.filters import Texts
from pbslife.cli.reading import open_history
from pbslife.history.queries.model import OccurrenceRow, ReservationQuery, ReservationRow, ReservationUse
from pbslife.outputs.listing import Format

app = common.new_app()

_USE = "cpus jobs reserved_cpu_hours used_cpu_hours utilisation"
_RESERVATIONS = f"id name user account state starts_at ends_at occurrences {_USE}"
_OCCURRENCES = f"id occurrence user account state starts_at ends_at {_USE}"


@app.command()
def reservations(
    ids: Annotated[Texts, typer.Argument(metavar="ID", help="Only these: R14 or R14.mars.")] = None,
    user: filters.Users = None,
    account: filters.Accounts = None,
    queue: filters.Queues = None,
    state: Annotated[
        Texts,
        typer.Option(metavar="STATE", help="Any of submitted, confirmed, running, ended, deleted, denied."),
    ] = None,
    since: common.SinceOption = None,
    until: common.UntilOption = None,
    occurrences: Annotated[bool, typer.Option("--occurrences", help="List each occurrence.")] = False,
    columns: filters.Columns = None,
    limit: Annotated[int | None, typer.Option(min=1, metavar="N", help="Show only the last N.")] = None,
    form: common.FormatOption = Format.TABLE,
    store: common.StoreOption = None,
    cluster: common.ClusterOption = None,
    timezone: common.TimezoneOption = None,
) -> None:
    """List reservations, and how much of them jobs used."""
    kind, table = (OccurrenceRow, _OCCURRENCES) if occurrences else (ReservationRow, _RESERVATIONS)
    keys = sorted(kind.__annotations__, key=ReservationUse.__annotations__.__contains__)
    shown = filters.chosen_columns(columns, table.split() if form is Format.TABLE else keys, keys)
    with open_history(store, cluster, timezone) as reader:
        selection = reader.selection(since, until, user, account, queue)
        query = ReservationQuery(
            **vars(selection), ids=filters.words(ids), states=filters.keywords(state), limit=limit
        )
        rows = reader.history.occurrences(query) if occurrences else reader.history.reservations(query)
        reader.show(rows, form, shown)
