"""Changes a deposit, or takes it out. Hours that were transferred from it stay in step with it."""

from collections.abc import Iterator

from sqlalchemy import Connection

from pbslife.bank import funds, ledger
from pbslife.bank.accounts import account_named
from pbslife.bank.allocation import Funding
from pbslife.bank.amounts import hours_text
from pbslife.bank.model import DEPOSIT, TRANSFER, Act, Entry
from pbslife.errors import PbslifeError
from pbslife.store.database import batches
from pbslife.store.tables.bank import bank_entries

_entry = bank_entries.c


def deposit_numbered(connection: Connection, cluster: str, number: int) -> Entry:
    """The deposit as last amended, even if it has ended."""
    query = ledger.ENTRIES.where(_entry.cluster == cluster, _entry.id == number, _entry.subject.is_(None))
    entry = next(map(Entry._make, connection.execute(query)), None)
    if entry is None or entry.kind not in (DEPOSIT, TRANSFER) or entry.amount < 0:
        raise PbslifeError(f"{cluster} has no deposit {number}; `sbank deposits --ended` lists all it has")
    account_named(connection, cluster, entry.account)
    if found := ledger.fundings(connection, cluster, [entry.account])[entry.purse].deposits.get(number):
        return found
    raise PbslifeError(
        f"deposit {number} is void already; to bring it back, make it again with `sbank deposit`"
    )


def deposit_of_award(connection: Connection, cluster: str, name: str, award: str) -> Entry:
    key = account_named(connection, cluster, name).key
    for funding in ledger.fundings(connection, cluster, [key]).values():
        for deposit in funding.deposits.values():
            if deposit.award and funds.award_key(deposit.award) == funds.award_key(award):
                return deposit
    raise PbslifeError(
        f"{name} has no award {award!r}, or it is void; `sbank deposits -a {name} --ended` lists those it has"
    )


def amendment_entries(
    connection: Connection, old: Entry, new: Entry, act: Act, *, has_transfers: bool = True
) -> list[Entry]:
    """The entries that turn `old`, one of `Funding.deposits`, into `new`. None if the two are the same.

    A caller who knows that the purse has no transfer can say so, and saves the queries.
    """
    if new == old:
        return []
    if old.kind == TRANSFER and (new.amount, new.every) != (old.amount, old.every):
        raise _came_by_transfer(old)
    entries = [funds.amendment_entry(old, new, act)]
    if has_transfers:
        _check_transfers(connection, old, new)
        following = act._replace(reason="the deposit that these hours came from has a new end")
        for made in _made_from(connection, old):
            was, will_be = (Funding([one]).position({}, made.time) for one in (old, new))
            if was.grants and will_be.grants and made.end == was.expires_at:
                entries += amendment_entries(
                    connection, made, made._replace(end=will_be.expires_at), following
                )
    return entries


def void_entries(connection: Connection, old: Entry, act: Act) -> list[Entry]:
    if old.kind == TRANSFER:
        raise _came_by_transfer(old)
    _check_transfers(connection, old, None)
    return [funds.void_entry(old, act)]


def _came_by_transfer(deposit: Entry) -> PbslifeError:
    return PbslifeError(
        f"deposit {deposit.id} came from another account, so only its dates can change;"
        " give hours back with `sbank transfer`"
    )


def _transfers(connection: Connection, deposit: Entry) -> list[Entry]:
    """Those of its purse, in and out."""
    funding = ledger.fundings(connection, deposit.cluster, [deposit.account])[deposit.purse]
    return [entry for entry in funding.entries if entry.kind == TRANSFER]


def _is_taken_from(transfer: Entry, deposit: Entry) -> bool:
    return transfer.amount < 0 and transfer.deposit == deposit.id


def _made_from(connection: Connection, deposit: Entry) -> Iterator[Entry]:
    """The deposits that transfers from this one made. Each is the entry after the one that took its hours."""
    numbers = [one.id + 1 for one in _transfers(connection, deposit) if _is_taken_from(one, deposit)]
    for some in batches(numbers):
        made = list(map(Entry._make, connection.execute(ledger.ENTRIES.where(_entry.id.in_(some)))))
        funding = ledger.fundings(connection, deposit.cluster, {one.account for one in made})
        yield from filter(None, (funding[one.purse].deposits.get(one.id) for one in made))


def _check_transfers(connection: Connection, old: Entry, new: Entry | None) -> None:
    """Refuse to leave another account with hours that this one then never had, unless they have come back."""
    transfers = _transfers(connection, old)
    taken = [one for one in transfers if _is_taken_from(one, old)]
    if not taken:
        return
    back = sum(one.amount for one in transfers if one.amount > 0 and one.id > taken[0].id)
    if (short := _uncovered(new, taken)) > max(back, _uncovered(old, taken)):
        raise PbslifeError(
            f"transfers have taken {hours_text(short - back)} more from deposit {old.id} than it would then"
            f" have had. Give those back to {old.account} with `sbank transfer` first;"
            f" `sbank transactions -a {old.account}` lists them."
        )


def _uncovered(deposit: Entry | None, taken: list[Entry]) -> int:
    """How much of these transfers the deposit could not have paid."""
    total = -sum(one.amount for one in taken)
    if deposit is None:
        return total
    without = Funding([deposit, *taken])
    position = without.position({}, max(one.time for one in taken))
    return max(-position.left, 0)
