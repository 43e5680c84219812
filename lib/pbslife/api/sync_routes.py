"""`sbank sync` for a portal."""

from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import Connection

from pbslife.api.writes import AdminWrite
from pbslife.bank import clusters
from pbslife.bank.model import Act
from pbslife.bank.names import checked_name
from pbslife.bank.selection import chosen_cluster
from pbslife.bank.sync import apply
from pbslife.bank.sync.notation import DateOrder, DecimalMark
from pbslife.bank.sync.report import Report, SheetError
from pbslife.bank.sync.table import read_table
from pbslife.errors import NoBankError
from pbslife.events.model import Json
from pbslife.store.clusters import all_clusters
from pbslife.store.erasures import refuse_unfinished

router = APIRouter(prefix="/v1", tags=["bank"])


class SyncRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    csv: Annotated[str, Field(description="The text of the file.")]
    dry_run: bool = False
    remove_members: bool = False
    remove_accounts: bool = False
    decimal: DecimalMark | None = None
    dates: DateOrder | None = None
    cluster: str | None = None
    reason: str = ""


class SyncChange(BaseModel):
    row: int | None
    account: str
    change: str
    name: str | None
    hours: float | None
    unit: str | None
    detail: str | None


class SyncRemark(BaseModel):
    row: int | None
    text: str


class SyncReply(BaseModel):
    dry_run: bool
    summary: str
    changes: list[SyncChange]
    notes: list[SyncRemark]


@router.post("/sync", response_model=SyncReply)
def sync(write: AdminWrite, body: SyncRequest) -> Response:
    """Bring accounts, members and awards into line with a spreadsheet. A 400 lists the rows' `faults`."""
    choices = apply.Choices(body.remove_members, body.remove_accounts, body.decimal, body.dates)
    report = Report()

    def do(connection: Connection, act: Act) -> Json:
        refuse_unfinished(connection)
        named = body.cluster and checked_name("a cluster", body.cluster)
        cluster = chosen_cluster(connection, named or write.config.cluster)
        if cluster not in clusters.all_settings(connection):
            raise NoBankError(f"{cluster.name} has no bank; an admin starts it with `sbank cluster create`")
        stored = {one.name: one.timezone for one in all_clusters(connection)}
        site = replace(write.config, timezone=write.config.timezone or stored.get(cluster.name))
        apply.sync(
            connection, cluster.name, table, choices, act._replace(zone=site.zone), site.timezone, report
        )
        return {
            "dry_run": body.dry_run,
            "summary": report.summary(),
            "changes": [change._asdict() for change in report.changes],
            "notes": [note._asdict() for note in report.notes],
        }

    try:
        table = read_table(body.csv.encode(errors="replace"), report)
        return write(do, body.reason, dry_run=body.dry_run)
    except SheetError as error:
        return JSONResponse({"detail": str(error), "faults": [one._asdict() for one in error.faults]}, 400)
