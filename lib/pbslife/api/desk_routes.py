"""Routes for managers and members. `bank.orders` decides who may change what."""

from typing import Annotated

from fastapi import APIRouter, Depends, Response

from pbslife.api.callers import Owner, TheCaller
from pbslife.api.notes import only_managed, only_own_accounts
from pbslife.api.parameters import Paged, TheStore, described, page_model, query_of
from pbslife.api.writes import UserWrite
from pbslife.bank import desk
from pbslife.bank.orders import carry_out
from pbslife.bank.queries import AccountQuery
from pbslife.bank.sql_desk import SqlDesk

router = APIRouter(prefix="/v1", tags=["people"])


async def _desk(store: TheStore, owner: Owner, caller: TheCaller) -> desk.Desk:
    return SqlDesk(store, owner, caller.author)


Visible = Annotated[desk.Desk, Depends(_desk)]
Accounts = Annotated[AccountQuery, Depends(query_of(AccountQuery))]
Changes = Annotated[desk.ChangeQuery, Depends(query_of(desk.ChangeQuery))]


@router.get("/projects", response_model=page_model("Projects", items=list[desk.ProjectRow]))
def projects(visible: Visible, owner: Owner, query: Accounts, paged: Paged) -> Response:
    """Accounts with their details, managers, members, caps and credit."""
    return paged(items=visible.projects(query), note=only_own_accounts(owner, query.account))


@router.get("/changes", response_model=page_model("Changes", items=list[desk.ChangeRow]))
def changes(visible: Visible, owner: Owner, query: Changes, paged: Paged) -> Response:
    """Who changed what, oldest first, by `account`, `user`, `author` and period. `limit` keeps the latest."""
    return paged(items=visible.changes(query), note=only_managed(owner, query.account))


def _add_route(kind: type[desk.Order]) -> None:
    def take(write: UserWrite, owner: Owner, order: desk.Order) -> Response:
        return write(lambda connection, act: dict(carry_out(connection, order, owner, act)))

    take.__annotations__["order"] = kind
    path = kind.path.removeprefix(router.prefix)
    router.post(path, name=kind.__name__, description=kind.__doc__, response_model=described(desk.Outcome))(
        take
    )


for _kind in desk.ORDERS:
    _add_route(_kind)
