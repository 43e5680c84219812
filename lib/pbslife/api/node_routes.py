"""Routes for runs, nodes and the report. Each shows only what its caller may see."""

from typing import Annotated

from fastapi import APIRouter, Depends, Response

from pbslife.api.callers import Owner
from pbslife.api.history_routes import Visible
from pbslife.api.notes import joined, only_own, only_readable
from pbslife.api.parameters import Paged, TheStore, page_model, query_of
from pbslife.history.queries import model
from pbslife.outputs.report.page import report_page

router = APIRouter(prefix="/v1", tags=["history"])

Runs = Annotated[model.RunQuery, Depends(query_of(model.RunQuery))]
Nodes = Annotated[model.NodeQuery, Depends(query_of(model.NodeQuery))]
Capacity = Annotated[model.CapacityQuery, Depends(query_of(model.CapacityQuery))]
Report = Annotated[model.ReportQuery, Depends(query_of(model.ReportQuery))]


@router.get("/runs", response_model=page_model("Runs", items=list[model.ListedRun]))
def runs(history: Visible, query: Runs, paged: Paged) -> Response:
    """Runs, as `pbslife runs` lists them."""
    note = joined(only_readable(history.viewer(), "runs", query), history.pruned_note(query))
    return paged(items=history.runs(query), note=note)


@router.get("/nodes", response_model=page_model("Nodes", items=list[model.NodeRow]))
def nodes(history: Visible, owner: Owner, query: Nodes, paged: Paged) -> Response:
    """Each node's state, and its outages and runs in the period."""
    return paged(items=history.nodes(query), note=only_own(owner, "runs"))


@router.get("/outages", response_model=page_model("Outages", items=list[model.OutageRow]))
def outages(history: Visible, owner: Owner, query: Nodes, paged: Paged) -> Response:
    """Outages, with their reasons and the runs that they ended."""
    return paged(items=history.outages(query), note=only_own(owner, "runs"))


@router.get("/capacity", response_model=page_model("Capacity", items=list[model.CapacityRow]))
def capacity(history: Visible, query: Capacity, paged: Paged) -> Response:
    """The capacity, split into used, reserved, idle and down. For admins only."""
    return paged(items=history.capacity(history.zoned(query)))


@router.get("/report", response_model=page_model("Report", html=str))
def report(history: Visible, owner: Owner, store: TheStore, query: Report, paged: Paged) -> Response:
    """The page that `pbslife report` writes."""
    html = report_page(store, history.zoned(query), owner)
    return paged(html=html, note=only_own(owner, "jobs and reservations", query.users))
