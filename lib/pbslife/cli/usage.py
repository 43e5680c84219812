"""`pbslife usage`."""

from operator import itemgetter
from typing import Annotated

import typer

from pbslife.cli import common, filters
from pbslife.cli.filters import Texts
from pbslife.cli.reading import open_history
from pbslife.history.queries.model import USAGE_KEYS, UsageQuery, UsageRow, check_choices
from pbslife.outputs.columns import columns_from, source_of
from pbslife.outputs.listing import Format, Row

app = common.new_app()

_FIGURES = [key for key in UsageRow.__annotations__ if key not in USAGE_KEYS]
_TABLE = "jobs runs cpu_hours gpu_hours node_hours mean_wait max_wait efficiency"
_ADDITIVE = ("jobs", "runs", "cpu_seconds", "gpu_seconds", "node_seconds", "idle_reserved_cpu_seconds")
_NOT_ALWAYS_KNOWN = ("idle_cpu_seconds", "running_jobs", "running_cpu_seconds")


@app.command()
def usage(
    by: Annotated[
        Texts, typer.Option(metavar="A,B", help=f"Any of {', '.join(USAGE_KEYS)}. By default, user.")
    ] = None,
    user: filters.Users = None,
    account: filters.Accounts = None,
    project: filters.Projects = None,
    queue: filters.Queues = None,
    since: common.SinceOption = None,
    until: common.UntilOption = None,
    columns: filters.Columns = None,
    sort: Annotated[
        str | None,
        typer.Option(metavar="-COLUMN", help="Rank by a column, such as -idle_cpu_hours; a minus reverses."),
    ] = None,
    form: common.FormatOption = Format.TABLE,
    store: common.StoreOption = None,
    cluster: common.ClusterOption = None,
    timezone: common.TimezoneOption = None,
) -> None:
    """Add up cpu, gpu and node hours, waits and efficiency. A run that crosses a period's edge is split."""
    keys = filters.keywords(by) or ("user",)
    with open_history(store, cluster, timezone) as reader:
        selection = reader.selection(since, until, user, account, queue)
        query = UsageQuery(**vars(selection), by=keys, projects=filters.names(project))
        rows: list[Row] = list(reader.history.usage(query))
    ranked = sort.removeprefix("-").lower() if sort else None
    if sort and ranked:
        check_choices("column to sort by", [ranked], columns_from([*keys, *_FIGURES]))
        rows = _ranked(rows, source_of(ranked), is_reversed=sort.startswith("-"))
    figures = _FIGURES
    if form is Format.TABLE:
        has_idle = any(row["idle_reserved_cpu_seconds"] for row in rows)
        figures = _TABLE.split() + ["idle_reserved_cpu_hours"] * has_idle
        figures += ["running_jobs", "running_cpu_hours"] * any(
            row["running_jobs"] or row["running_cpu_seconds"] for row in rows
        )
        figures += [ranked] if ranked and ranked not in (*keys, *figures) else []
    shown = filters.chosen_columns(columns, [*keys, *figures], [*keys, *_FIGURES])
    if form is Format.TABLE and len(rows) > 1 and shown[0] in keys:
        rows.append(_total(rows, shown[0]))
    reader.show(rows, form, shown)


def _ranked(rows: list[Row], key: str, *, is_reversed: bool) -> list[Row]:
    """Unknown values come last."""
    known = sorted((row for row in rows if row[key] is not None), key=itemgetter(key), reverse=is_reversed)
    return known + [row for row in rows if row[key] is None]


def _total(rows: list[Row], label_column: str) -> Row:
    sums = {key: sum(value for row in rows if isinstance(value := row[key], int)) for key in _ADDITIVE}
    for key in _NOT_ALWAYS_KNOWN:
        known = [value for row in rows if isinstance(value := row[key], int)]
        if len(known) == len(rows):
            sums[key] = sum(known)
    return {label_column: "(total)", **sums}
