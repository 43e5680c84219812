"""`pbslife usage`."""

from collections import Counter
from collections.abc import Iterable
from itertools import chain
from typing import Annotated, cast

import typer

from pbslife.cli import common, filters
from pbslife.cli.filters import Texts
from pbslife.cli.reading import open_history
from pbslife.disk_sort import DiskSort, Key
from pbslife.history.queries.model import USAGE_KEYS, UsageQuery, UsageRow, check_choices
from pbslife.outputs.columns import columns_from, source_of
from pbslife.outputs.listing import Format, Row

app = common.new_app()

_FIGURES = [key for key in UsageRow.__annotations__ if key not in USAGE_KEYS]
_TABLE = "jobs runs cpu_hours gpu_hours node_hours mean_wait max_wait efficiency"
_ADDITIVE = """jobs runs cpu_seconds gpu_seconds node_seconds idle_reserved_cpu_seconds idle_cpu_seconds
    running_jobs running_cpu_seconds""".split()  # noqa: SIM905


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
    ranked = sort.removeprefix("-").lower() if sort else None
    with open_history(store, cluster, timezone) as reader:
        selection = reader.selection(since, until, user, account, queue)
        query = UsageQuery(**vars(selection), by=keys, projects=filters.names(project))
        rows: Iterable[Row] = reader.history.usage(query)
        if sort and ranked:
            check_choices("column to sort by", [ranked], columns_from([*keys, *_FIGURES]))
            rows = _ranked(rows, source_of(ranked), is_reversed=sort.startswith("-"))
        total, figures = _Total(), _FIGURES
        if form is Format.TABLE:
            rows = DiskSort(map(total.count, rows))
            figures = total.figures()
            figures += [ranked] if ranked and ranked not in (*keys, *figures) else []
        shown = filters.chosen_columns(columns, [*keys, *figures], [*keys, *_FIGURES])
        if total.rows > 1 and shown[0] in keys:
            rows = chain(rows, [total.row(shown[0])])
        reader.show(rows, form, shown)


def _ranked(rows: Iterable[Row], key: str, *, is_reversed: bool) -> Iterable[Row]:
    """Unknown values come last."""

    def rank(row: Row) -> Key:
        return (row[key] is None) != is_reversed, cast(float | str, 0 if row[key] is None else row[key])

    return DiskSort(rows, rank, reverse=is_reversed)


class _Total:
    """A table's last row. It also tells which columns the table needs."""

    def __init__(self) -> None:
        self.rows = 0
        self._sums: Counter[str] = Counter()
        self._unknown: set[str] = set()

    def count(self, row: Row) -> Row:
        self.rows += 1
        for key in _ADDITIVE:
            if isinstance(value := row[key], int):
                self._sums[key] += value
            else:
                self._unknown.add(key)
        return row

    def figures(self) -> list[str]:
        has_running = self._sums["running_jobs"] or self._sums["running_cpu_seconds"]
        idle = ["idle_reserved_cpu_hours"] if self._sums["idle_reserved_cpu_seconds"] else []
        return [*_TABLE.split(), *idle, *(["running_jobs", "running_cpu_hours"] if has_running else [])]

    def row(self, label_column: str) -> Row:
        known = {key: self._sums[key] for key in _ADDITIVE if key not in self._unknown}
        return {label_column: "(total)", **known}
