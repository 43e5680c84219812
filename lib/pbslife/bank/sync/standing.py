"""What the ledger has of an account's awards, and which of it an admin has changed by hand."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from pbslife.bank.allocation import Funding
from pbslife.bank.funds import award_key
from pbslife.bank.model import AMENDMENT, DEPOSIT, EXPIRY, TRANSFER, VOID, Entry

_BY_SYNC = '{"by":"sync"}'
_FIELDS = ("amount", "start", "end", "every", "award")


def by_sync(entry: Entry) -> Entry:
    """Marks the entry, so that a later sync can tell it from those made by hand."""
    return entry._replace(terms=_BY_SYNC)


class Standing:
    """One deposit and all that has been done to it."""

    def __init__(self, entries: list[Entry]) -> None:
        self.is_void = any(entry.kind == VOID for entry in entries)
        kept = [entry for entry in entries if entry.kind != VOID]
        funding = Funding(kept)
        self.deposit = funding.deposits[entries[0].id]
        """As last amended."""
        self.used: int | None = funding.carried.get(self.deposit.id)
        self.has_transfers = any(entry.kind == TRANSFER for entry in entries)
        self.is_voided_by_hand = any(one.kind == VOID and one.terms != _BY_SYNC for one in entries)
        self._state, self._replaced = _replay(kept)
        self.names = {award_key(name) for name in (self.deposit.award, *self._replaced["award"]) if name}
        """The keys of its name, and of those that an admin has replaced."""

    def merged(self, terms: Mapping[str, Any]) -> tuple[Entry, list[str]]:
        """The deposit with a row's terms, and the fields in which it keeps what was set by hand instead.

        Those are the fields in which the row still has a value that an admin has since replaced.
        """
        now = self._state._asdict()
        kept = [name for name, value in terms.items() if value != now[name] and value in self._replaced[name]]
        return self._state._replace(**{name: terms[name] for name in terms if name not in kept}), kept


def _replay(entries: list[Entry]) -> tuple[Entry, defaultdict[str, set[Any]]]:
    """The deposit, and for each field the values that were replaced by hand since a sync last changed it.

    An expiry by a sync is left out: an award that ended because its account was absent comes back with it.
    """
    counted = [
        one
        for one in entries
        if one.kind in (DEPOSIT, AMENDMENT) or (one.kind == EXPIRY and one.terms != _BY_SYNC)
    ]
    state, replaced = counted[0], defaultdict[str, set[Any]](set)
    for count, entry in enumerate(counted[1:], 2):
        before, state = state, Funding(counted[:count]).deposits[state.id]
        for name in (name for name in _FIELDS if getattr(before, name) != getattr(state, name)):
            if entry.terms == _BY_SYNC:
                replaced[name].clear()
            else:
                replaced[name].add(getattr(before, name))
    return state, replaced


def standings(entries: Iterable[Entry]) -> list[Standing]:
    """Of one account's funding entries, oldest first. Hours that were transferred to it are no award."""
    found: dict[int, list[Entry]] = {}
    for entry in sorted(entries, key=lambda one: one.id):
        if entry.kind == DEPOSIT:
            found[entry.id] = [entry]
        elif entry.deposit in found and (entry.kind != TRANSFER or entry.amount < 0):
            found[entry.deposit].append(entry)
    return list(map(Standing, found.values()))
