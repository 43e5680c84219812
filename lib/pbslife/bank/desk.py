"""What managers and members ask of the bank, and the rows that answer them.

As in `bank.queries`, all of it holds only JSON's types, so that the API can carry it. An admin may do each of
these things to any account. For anyone else, a foreign account is the same as one that does not exist.
"""

from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Protocol, TypedDict

from pbslife.bank.queries import AccountQuery
from pbslife.errors import PbslifeError
from pbslife.events.model import Json
from pbslife.history.queries.model import Query

KEY_SECONDS = 7 * 86400
"""How long the key of an order is remembered."""


class _OnlyNumbers:
    """Keeps the API from taking `true` for 1, without importing Pydantic on a login node."""

    def __get_pydantic_core_schema__(self, source: type, handler: Any) -> Json:
        return {**handler(source), "strict": True}


Hours = Annotated[float, _OnlyNumbers()]


class ChangeQuery(AccountQuery):
    user: tuple[str, ...] = ()
    """The member or manager whom a change is about."""
    author: tuple[str, ...] = ()
    since: int | None = None
    until: int | None = None
    limit: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.limit is not None and self.limit < 1:
            raise PbslifeError("the limit must be at least 1")


class Order(Query):
    """A change to make. With no `cluster`, it is about the only one that has the account."""

    path: ClassVar[str]
    """Where the API takes it."""
    __pydantic_config__: ClassVar[Json] = {"extra": "forbid"}

    account: str
    reason: str = ""


class AddMembers(Order):
    """Make users members of an account."""

    path = "/v1/members/add"

    users: list[str]
    default: bool | None = None
    """Whether it becomes their default account. Only an admin may ask that, and does unless this is False."""


class RemoveMembers(Order):
    """Take users out of an account. Only an admin can take out one of its own managers."""

    path = "/v1/members/remove"

    users: list[str]


class SetCaps(Order):
    """Limit what members may use of an account. If `hours` is null, lift their caps."""

    path = "/v1/caps"

    users: list[str]
    hours: Hours | None
    unit: str | None = None


class Transfer(Order):
    """Move hours from `account` to another. Both must lie below one account that the caller manages."""

    path = "/v1/transfers"

    to: str
    hours: Hours
    unit: str | None = None


class ChooseDefault(Order):
    """Make one of a user's accounts their default. Only an admin may choose for another user."""

    path = "/v1/default-account"

    user: str


ORDERS: tuple[type[Order], ...] = (AddMembers, RemoveMembers, SetCaps, Transfer, ChooseDefault)


class Outcome(TypedDict):
    cluster: str
    lines: list[str]
    """What is now so, in plain sentences."""


class CapRow(TypedDict):
    user: str
    unit: str
    hours: float
    left_hours: float
    """The cap, less the user's usage and commitments."""


class CreditRow(TypedDict):
    unit: str
    hours: float


class ProjectRow(TypedDict):
    cluster: str
    account: str
    title: str | None
    cost_centre: str | None
    parent: str | None
    parent_visible: bool
    """Whether it has a parent that the caller is a member of or manages."""
    pi: list[str]
    deputies: list[str]
    members: list[str]
    credit: list[CreditRow]
    managed: bool
    """Whether the caller manages it. If not, they get only their own caps, and none of what follows."""
    caps: list[CapRow]
    """Those of former members too, since they hold again if such a user comes back."""
    addresses: list[str]
    sub_accounts: list[str]


class ChangeRow(TypedDict):
    """As `bank.changes.Change`."""

    id: int
    time: int
    cluster: str
    account: str | None
    action: str
    details: Json
    author: str
    reason: str


class Desk(Protocol):
    """Serves managers and members, from a store or through `pbslife serve`."""

    def projects(self, query: AccountQuery) -> list[ProjectRow]:
        """The accounts that the caller is a member of or manages."""

    def changes(self, query: ChangeQuery) -> Iterator[ChangeRow]:
        """The changes to accounts that the caller manages, oldest first. `limit` keeps the latest."""

    def carry_out(self, order: Order, key: str | None = None) -> Outcome:
        """Do all of it, or raise PbslifeError and do none.

        If it was done with that key within `KEY_SECONDS`, it gives the same outcome and does nothing.
        """
