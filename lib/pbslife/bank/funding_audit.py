"""Checks that the entries about funding fit one another."""

from collections.abc import Iterator, Mapping

from pbslife.bank.allocation import Funding
from pbslife.bank.amounts import amount_text, hours_text
from pbslife.bank.funds import award_key
from pbslife.bank.model import AMENDMENT, CARRIED, DEPOSIT, EXPIRY, TRANSFER, VOID, Entry, Purse
from pbslife.rules.pricing import PriceList

Problem = tuple[Entry, str]


def funding_problems(fundings: Mapping[Purse, Funding], prices: PriceList) -> Iterator[Problem]:
    """`fundings` are all of one cluster's."""
    own = [fundings[purse] for purse in sorted(fundings)]
    for funding in own:
        yield from _deposit_problems(funding.entries)
    yield from _transfer_problems([one for funding in own for one in funding.entries], prices)
    yield from _award_problems([one for funding in own for one in funding.deposits.values()])


def _deposit_problems(entries: list[Entry]) -> Iterator[Problem]:
    amounts: dict[int, int] = {}
    for entry in entries:
        name, number = f"{entry.kind} {entry.id}", entry.deposit or 0
        if entry.kind == DEPOSIT or (entry.kind == TRANSFER and entry.amount > 0):
            amounts[entry.id] = entry.amount
        elif number not in amounts:
            if number or entry.kind in (AMENDMENT, VOID, EXPIRY, CARRIED):
                yield entry, f"{name} names no deposit that the account then had in {entry.unit}"
        elif entry.kind == AMENDMENT:
            amounts[number] += entry.amount
            if amounts[number] <= 0:
                yield entry, f"{name} leaves deposit {number} at {hours_text(amounts[number])}"
        elif entry.kind == VOID and (amount := amounts.pop(number)) != -entry.amount:
            yield entry, f"{name} takes {hours_text(-entry.amount)} from a deposit of {hours_text(amount)}"


def _transfer_problems(entries: list[Entry], prices: PriceList) -> Iterator[Problem]:
    """What leaves one account arrives in the next entry, so transfers sum to nothing in each unit."""
    transfers = {entry.id: entry for entry in entries if entry.kind == TRANSFER}
    for entry in transfers.values():
        other = transfers.get(entry.id + (1 if entry.amount < 0 else -1))
        if other is None or (other.unit, other.amount) != (entry.unit, -entry.amount):
            amount = amount_text(abs(entry.amount), prices.unit(entry.unit, entry.time))
            fault = "no account got" if entry.amount < 0 else "no account gave"
            yield entry, f"transfer {entry.id} is of {amount} that {fault}"


def _award_problems(deposits: list[Entry]) -> Iterator[Problem]:
    seen: dict[tuple[str, str], Entry] = {}
    for one in deposits:
        if one.award and (first := seen.setdefault((one.account, award_key(one.award)), one)) is not one:
            yield one, f"deposits {first.id} and {one.id} are both the award {one.award!r}"
