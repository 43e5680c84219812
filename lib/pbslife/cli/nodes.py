"""`pbslife nodes`."""

from collections.abc import Iterable
from typing import Annotated

import typer

from pbslife.cli import common, filters
from pbslife.cli.filters import Texts
from pbslife.cli.operating import open_operations
from pbslife.cli.reading import open_history
from pbslife.disk_sort import DiskSort
from pbslife.errors import PbslifeError
from pbslife.history.queries.model import CapacityQuery, CapacityRow, NodeQuery, NodeRow, OutageRow
from pbslife.operations.model import BusyHostRow, MachineRow
from pbslife.outputs.listing import Format, Row

app = common.new_app()

_NODES = "node state changed_at cpus gpus outages outage availability runs runs_failed runs_ended reason"
_OUTAGES = "node state started_at ended_at outage author runs_ended jobs reason"
_PARTS = ("capacity", "used", "reserved", "idle", "down")


@app.command()
def nodes(
    names: Annotated[
        Texts, typer.Argument(metavar="PATTERN", help="Only these nodes or hosts; * and ? are wildcards.")
    ] = None,
    state: Annotated[Texts, typer.Option(metavar="STATE", help="Any of up, offline, down, removed.")] = None,
    outages: Annotated[
        bool, typer.Option("--outages", help="List each outage, with the runs that it ended.")
    ] = False,
    capacity: Annotated[
        bool, typer.Option("--capacity", help="Split the capacity into used, reserved, idle and down.")
    ] = False,
    by: Annotated[
        str | None,
        typer.Option(metavar="PERIOD", help="With --capacity: a row for each hour, day, week or month."),
    ] = None,
    now: Annotated[
        bool, typer.Option("--now", help="Count the nodes, cpus and gpus by what they are doing now.")
    ] = False,
    busy: Annotated[bool, typer.Option("--busy", help="List the hosts that have runs now.")] = False,
    since: common.SinceOption = None,
    until: common.UntilOption = None,
    columns: filters.Columns = None,
    form: common.FormatOption = Format.TABLE,
    store: common.StoreOption = None,
    cluster: common.ClusterOption = None,
    timezone: common.TimezoneOption = None,
) -> None:
    """List nodes with their state, outages and failed runs."""
    if now or busy:
        if (now and busy) or any((names, state, outages, capacity, by, since, until)):
            raise PbslifeError("--now and --busy are each of the whole cluster at present; give one alone")
        with open_operations(store, cluster, timezone) as present:
            present.collected("the nodes")
            ask = present.operations.machine if now else present.operations.busy_hosts
            present.show_chosen(ask(present.query), MachineRow if now else BusyHostRow, form, columns)
        return
    if capacity and (outages or names or state):
        raise PbslifeError("--capacity is of the whole cluster, and takes no node, --state or --outages")
    if by is not None and not capacity:
        raise PbslifeError("--by needs --capacity")
    with open_history(store, cluster, timezone) as reader:
        asked = reader.selection(since, until, None, None, None)
        period = {name: getattr(asked, name) for name in ("cluster", "timezone", "since", "until")}
        query = NodeQuery(**period, names=filters.names(names), states=filters.keywords(state))
        rows: Iterable[Row]
        if capacity:
            rows = reader.history.capacity(CapacityQuery(**period, by=by))
        else:
            rows = reader.history.outages(query) if outages else reader.history.nodes(query)
        usual = keys = list((CapacityRow if capacity else OutageRow if outages else NodeRow).__annotations__)
        if form is Format.TABLE:
            rows = DiskSort(rows)
            usual = _capacity_table(rows) if capacity else (_OUTAGES if outages else _NODES).split()
            usual = ["cluster", *usual] if len({row["cluster"] for row in rows}) > 1 else usual
        reader.show(rows, form, filters.chosen_columns(columns, usual, keys))


def _capacity_table(rows: Iterable[Row]) -> list[str]:
    units = ["cpu", "gpu"] if any(row["capacity_gpu_seconds"] for row in rows) else ["cpu"]
    hours = [f"{part}_{unit}_hours" for unit in units for part in _PARTS]
    return ["started_at", "ended_at", "utilisation", "availability", *hours]
