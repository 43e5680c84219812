"""Nodes and their outages. As in `pbslife nodes`, a user sees every node, and only their own runs."""

from collections import Counter, defaultdict
from collections.abc import Callable
from operator import itemgetter
from typing import NamedTuple

from flask import Blueprint, abort, render_template

from pbslife.events.node_news import DOWN, OFFLINE, REMOVED, UP
from pbslife.history.queries.model import ListedRun, NodeQuery, NodeRow, Query, RunQuery, check_choices
from pbslife.web.looking_back import look_back
from pbslife.web.visit import page_number, text, texts, visit

PAGE_SIZE = 50
MOST_CELLS = 400
"""A map of more nodes shows them in groups."""
_MOST_GROUPS = 120
_RUNS_SHOWN, _RUNS_READ = 20, 500
_RUN_WINDOWS = (7 * 86400, 86400, 3 * 3600, 900, 60)
_SORTED_BY = ("node", "availability", "runs", "runs_failed", "outages")

blueprint = Blueprint("nodes", __name__)


class Cell(NamedTuple):
    node: str
    look: str
    """Busy, free, offline or down. For a reader who may not know which are busy, the first two are `up`."""


class Group(NamedTuple):
    prefix: str
    cells: list[Cell]

    @property
    def counts(self) -> Counter[str]:
        return Counter(cell.look for cell in self.cells)


@blueprint.get("/nodes")
def listing() -> str:
    here, period, page, order = visit(), look_back("7d"), page_number(), text("sort") or "node"
    column = order.removeprefix("-")
    check_choices("column to sort by", [column], _SORTED_BY)
    rows = list(here.history.nodes(_query(period.since, texts("name"))))
    if not text("state"):
        rows = [row for row in rows if row["state"] != REMOVED]
    cells = _cells(rows)
    if column != "node":
        known = (row for row in rows if row.get(column) is not None)
        unknown = [row for row in rows if row.get(column) is None]
        rows = sorted(known, key=itemgetter(column), reverse=order != column) + unknown
    elif order != column:
        rows.reverse()
    return render_template(
        "nodes.html",
        nodes=rows[(page - 1) * PAGE_SIZE : page * PAGE_SIZE],
        count=len(rows),
        page=page,
        has_more=len(rows) > page * PAGE_SIZE,
        order=order,
        period=period,
        whole=Group("", cells),
        groups=_groups(cells),
        has_cells=len(cells) <= MOST_CELLS,
    )


@blueprint.get("/nodes/<name:name>")
def node(name: str) -> str:
    """The name may also be a host's, since that is what a job's runs give."""
    here, period = visit(), look_back("30d")
    query = NodeQuery(cluster=here.cluster, since=period.since, names=(name.replace("*", "?"),))
    vnodes = [row for row in here.history.nodes(query) if name in (row["node"], row["host"])]
    found = [
        one for one in here.history.outages(query) if one["node"] in {name, *(v["node"] for v in vnodes)}
    ]
    host = vnodes[0]["host"] if vnodes else name
    runs, is_newest = _recent_runs(host.replace("*", "?"))
    runs = [run for run in runs if host in run["hosts"].split()]
    if not (vnodes or runs):
        abort(404, f"No node named {name} is known in this period. The page of nodes lists them all.")
    return render_template(
        "node.html",
        name=name,
        host=host,
        vnodes=vnodes,
        outages=found[::-1],
        rows=PAGE_SIZE,
        runs=runs,
        is_newest=is_newest,
        period=period,
    )


@blueprint.get("/outages")
def outages() -> str:
    period, page = look_back("30d"), page_number()
    rows = list(visit().history.outages(_query(period.since, texts("name"))))[::-1]
    return render_template(
        "outages.html",
        everything=rows,
        outages=rows[(page - 1) * PAGE_SIZE : page * PAGE_SIZE],
        page=page,
        has_more=len(rows) > page * PAGE_SIZE,
        period=period,
    )


def _query(since: int, names: tuple[str, ...]) -> NodeQuery:
    states = tuple(state for typed in texts("state") for state in typed.split(","))
    return NodeQuery(cluster=visit().cluster, since=since, names=names, states=states)


def _cells(rows: list[NodeRow]) -> list[Cell]:
    here = visit()
    busy = None
    if here.is_admin:
        busy = {one["host"] for one in here.operations.busy_hosts(Query(cluster=here.cluster))}

    def look(row: NodeRow) -> str:
        if row["state"] != UP:
            return OFFLINE if OFFLINE in row["state"] else DOWN
        return UP if busy is None else "busy" if row["host"] in busy else "free"

    return [Cell(row["node"], look(row)) for row in rows if row["state"] != REMOVED]


def _groups(cells: list[Cell]) -> list[Group]:
    """Few nodes are grouped by their names without the last number. Many are grouped by as long a
    beginning as keeps the groups few, so that each leads to a smaller map."""
    if len(cells) <= MOST_CELLS:
        return _grouped(cells, lambda name: name.partition("[")[0].rstrip("0123456789"))
    length, longest = 1, max(len(cell.node) for cell in cells)
    while length < longest and len({cell.node[: length + 1] for cell in cells}) <= _MOST_GROUPS:
        length += 1
    return _grouped(cells, lambda name: name[:length])


def _grouped(cells: list[Cell], prefix_of: Callable[[str], str]) -> list[Group]:
    found = defaultdict(list)
    for cell in cells:
        found[prefix_of(cell.node)].append(cell)
    return [Group(*pair) for pair in found.items()]


def _recent_runs(host: str) -> tuple[list[ListedRun], bool]:
    """The latest runs, and whether they surely are. Runs come oldest first, so a busy host's are asked for
    over ever shorter times."""
    here = visit()
    for seconds in _RUN_WINDOWS:
        query = RunQuery(cluster=here.cluster, since=here.now - seconds, nodes=(host,), limit=_RUNS_READ + 1)
        found = list(here.history.runs(query))
        if len(found) <= _RUNS_READ:
            break
    return found[: -_RUNS_SHOWN - 1 : -1], len(found) <= _RUNS_READ
