"""Routes for the present state of the machine and of pbslife. They are for admins."""

from typing import Annotated, get_type_hints

from fastapi import APIRouter, Depends, HTTPException, Response

from pbslife.api.callers import Owner
from pbslife.api.parameters import Paged, TheStore, page_model, query_of
from pbslife.history.queries.model import Query
from pbslife.operations import model
from pbslife.operations.sql_operations import ADMINS_ONLY, SqlOperations

router = APIRouter(prefix="/v1/operations", tags=["operations"])


async def _operations(store: TheStore, owner: Owner) -> SqlOperations:
    if owner is not None:
        raise HTTPException(403, ADMINS_ONLY)
    return SqlOperations(store)


Admins = Annotated[SqlOperations, Depends(_operations)]
OneCluster = Annotated[Query, Depends(query_of(Query))]
LatestBefore = Annotated[model.LatestQuery, Depends(query_of(model.LatestQuery))]


@router.get("/machine", response_model=page_model("Machine", items=list[model.MachineRow]))
def machine(operations: Admins, query: OneCluster, paged: Paged) -> Response:
    """The nodes, cpus and gpus now, as `pbslife nodes --now` counts them."""
    return paged(items=operations.machine(query))


@router.get("/busy-hosts", response_model=page_model("BusyHosts", items=list[model.BusyHostRow]))
def busy_hosts(operations: Admins, query: OneCluster, paged: Paged) -> Response:
    """The hosts that have runs now, as `pbslife nodes --busy` lists them."""
    return paged(items=operations.busy_hosts(query))


@router.get("/queues", response_model=page_model("Queues", items=list[model.QueueRow]))
def queues(operations: Admins, query: OneCluster, paged: Paged) -> Response:
    """Live jobs and recent waits, as `pbslife queues` lists them."""
    return paged(items=operations.queues(query))


@router.get("/reasons", response_model=page_model("Reasons", items=list[model.ReasonRow]))
def reasons(operations: Admins, query: OneCluster, paged: Paged) -> Response:
    """Why jobs wait, as `pbslife queues --why` lists it."""
    return paged(items=operations.reasons(query))


@router.get("/hooks", response_model=page_model("Hooks", items=list[model.HookRow]))
def hooks(operations: Admins, query: OneCluster, paged: Paged) -> Response:
    """Each site hook's figures, as `pbslife hooks status` lists them."""
    return paged(items=operations.hooks(query))


@router.get("/collectors", response_model=page_model("Collectors", items=list[model.CollectorLagRow]))
def collectors(operations: Admins, query: OneCluster, paged: Paged) -> Response:
    """Each collector's lag, as `pbslife health --collectors` lists it."""
    return paged(items=operations.collectors(query))


@router.get("/losses", response_model=page_model("Losses", items=list[model.LossRow]))
def losses(operations: Admins, query: OneCluster, paged: Paged) -> Response:
    """The latest losses of events, as `pbslife health --losses` lists them."""
    return paged(items=operations.losses(query))


@router.get("/subscribers", response_model=page_model("Subscribers", items=list[model.SubscriberRow]))
def subscribers(operations: Admins, query: OneCluster, paged: Paged) -> Response:
    """Subscribers, as `pbslife webhooks list` shows them."""
    return paged(items=operations.subscribers(query))


@router.get("/health", response_model=page_model("Verdict", **get_type_hints(model.Verdict)))
def verdict(operations: Admins, query: OneCluster, paged: Paged) -> Response:
    """What /health finds, with what to do about each, as `pbslife health` lists it."""
    return paged(None, **operations.health(query))


@router.get("/latest", response_model=page_model("Latest", **get_type_hints(model.Latest)))
def latest(operations: Admins, query: LatestBefore, paged: Paged) -> Response:
    """The last events that were stored, newest first. Programs that must miss none should use /v1/events."""
    return paged(None, **operations.latest(query))
