"""Matches an account's rows with its deposits, and drafts the entries that make them agree."""

from collections.abc import Iterator
from typing import NamedTuple

from pbslife.bank import funds
from pbslife.bank.allocation import LATEST
from pbslife.bank.amendments import amendment_entries, void_entries
from pbslife.bank.amounts import hours_text
from pbslife.bank.funds import award_key
from pbslife.bank.model import DEPOSIT, Entry, Purse
from pbslife.bank.sync.draft import Draft, start_of
from pbslife.bank.sync.report import quoted
from pbslife.bank.sync.sheet import Award, Listed, distinct
from pbslife.bank.sync.standing import Standing
from pbslife.errors import PbslifeError

_SHOWN = ("award", "amount", "start", "end", "every")


class Synced(NamedTuple):
    """A row, and its deposit as it will be."""

    account: str
    """Its name."""
    row: int
    deposit: Entry
    used: int | None


class AccountAwards:
    def __init__(self, draft: Draft, key: str, listed: Listed, standings: list[Standing]) -> None:
        self._draft, self._key, self._name = draft, key, listed.name
        self._rows = distinct(list(self._named(listed.awards)), draft.report)
        self._known = {name: one for one in standings if one.is_voided_by_hand for name in one.names}
        live = [one for one in standings if not one.is_void]
        # A row still finds its deposit after an admin has renamed that, unless another row has the new name.
        unnamed = (one for one in live if award_key(one.deposit.award or "") not in self._rows)
        self._known |= {name: one for one in unnamed for name in one.names}
        self._known |= {award_key(one.deposit.award): one for one in live if one.deposit.award}
        matched = {self._known[name] for name in self._rows if name in self._known}
        self._unlisted = [one for one in live if one not in matched]
        self._is_faulty = listed.is_faulty
        """If so, a deposit may seem unlisted only because its row could not be read."""
        self._is_first = not any(one.deposit.award for one in standings)
        self._nameless = {award.row for award in listed.awards if award.name is None}

    def _named(self, awards: list[Award]) -> Iterator[Award]:
        """An award with no name is named after its unit and its start."""
        made: dict[str, int] = {}
        for award in awards:
            if award.name is not None:
                yield award
                continue
            start = award.terms.get("start")
            name = self._unit(award) + (f" from {self._draft.date_text(start)}" if start else "")
            if made.setdefault(name, award.row) == award.row:
                yield award._replace(name=name)
            else:
                problem = (
                    f"nothing tells its award from that of row {made[name]}; name them in the column award"
                )
                self._draft.report.fault(award.row, problem)

    def _unit(self, award: Award) -> str:
        time = max(award.terms.get("start", 0), self._draft.act.time)
        return award.terms.get("unit") or self._draft.prices.at(time).main_unit

    def sync(self) -> list[Synced]:
        found = []
        # Rows that say what they were go first, so that no other is taken for the same deposit.
        for key, award in sorted(self._rows.items(), key=lambda one: not one[1].was):
            with self._draft.report.at(award.row, f"award {quoted(award.name or '')}: "):
                if synced := self._sync(award, self._known.get(key)):
                    found.append(synced)
        return found

    def _sync(self, award: Award, old: Standing | None) -> Synced | None:
        if old is None and award.terms.get("amount") == 0 and not award.used and not award.was:
            return None
        if old is None and (old := self._renamed(award)):
            self._unlisted.remove(old)
            award = award._replace(terms={**award.terms, "award": award.name})
        if old is None:
            return Synced(self._name, award.row, self._deposit(award.row, self._new(award)), award.used)
        new, kept = old.merged(award.terms)
        if old.is_void:
            self._leave_void(award, old, new)
            return None
        if kept:
            have = ", ".join(f"{name} {self._value(new, name)}" for name in kept)
            self._draft.report.note(
                award.row, f"{quoted(new.award or '')} keeps what was set by hand: {have}"
            )
        if new.unit != old.deposit.unit:
            used = old.used if award.used is None else award.used
            return Synced(self._name, award.row, self._change_unit(award.row, old, new), used)
        if new != old.deposit:
            self._amend(award.row, old, new)
        return Synced(self._name, award.row, new, award.used)

    def _new(self, award: Award) -> Entry:
        if "amount" not in award.terms:
            raise PbslifeError("it is new, but has no amount; write 0 if there is nothing to deposit yet")
        purse = Purse(self._key, self._unit(award))
        entry = funds.funding_entry(self._draft.cluster, purse, DEPOSIT, 0, self._draft.act)
        return entry._replace(**award.terms, award=award.name)

    def _renamed(self, award: Award) -> Standing | None:
        """The deposit that a row with an unknown name stands for. If in doubt, it must not be made twice."""
        if award.was:
            for one in self._unlisted:
                if award_key(award.was) in (award_key(one.deposit.award or ""), str(one.deposit.id)):
                    return one
            raise PbslifeError(f"{self._name} has no deposit {quoted(award.was)} that is not in another row")
        if award.was is not None or not self._unlisted:
            return None
        new = self._new(award)
        alike = [one for one in self._unlisted if _resembles(one.deposit, new, award.row in self._nameless)]
        same = [one for one in alike if _terms(one.deposit) == _terms(new)]
        if same and (self._is_first or (len(same) == 1 and new.start is not None)):
            return same[0]
        if alike and not self._is_faulty:
            old = alike[0].deposit
            raise PbslifeError(
                f"it may be deposit {old.id} ({old.award or 'no name'},"
                f" {self._draft.amount_text(old.amount, old.unit)}), which no row names;"
                f" in a column `was`, write {old.id} if it is, and none if it is not"
            )
        return None

    def _deposit(self, row: int, new: Entry) -> Entry:
        draft = self._draft
        _check(new._replace(time=draft.act.time))
        dates = {name: getattr(new, name) for name in ("start", "end", "every", "award")}
        entry = funds.deposit_entry(
            draft.cluster, new.purse, new.amount, draft.act, timezone=draft.timezone, **dates
        )
        given = (name for name in ("start", "end", "every") if dates[name] is not None)
        detail = ", ".join(f"{name} {self._value(new, name)}" for name in given)
        draft.tell(row, self._name, "award deposited", entry, entry.amount, detail)
        return draft.add(entry)

    def _amend(self, row: int, standing: Standing, new: Entry) -> None:
        draft, old = self._draft, standing.deposit
        if not new.amount:
            raise PbslifeError(
                f"its amount cannot become 0; `sbank void --deposit {old.id}` takes it all back"
            )
        _check(new)
        self._check_dates(row, standing, new)
        new = new._replace(timezone=(new.timezone or draft.timezone) if new.every else None)
        for entry in amendment_entries(
            draft.connection, old, new, draft.act, has_transfers=standing.has_transfers
        ):
            draft.add(entry)
        changed = (name for name in _SHOWN if getattr(old, name) != getattr(new, name))
        detail = ", ".join(f"{name} {self._value(old, name)} -> {self._value(new, name)}" for name in changed)
        draft.tell(row, self._name, "award amended", new, new.amount - old.amount, detail)

    def _check_dates(self, row: int, standing: Standing, new: Entry) -> None:
        """A later start may be next year's award under the old name, and could undo this year's charges."""
        draft, old = self._draft, standing.deposit
        old_end = old.end or LATEST
        early = draft.charged(old.purse, start_of(old), min(start_of(new), old_end))
        carried = (standing.used or 0) if start_of(new) >= old_end else 0
        if early.number or carried:
            raise PbslifeError(
                f"its new start leaves out {draft.amount_text(early.amount + carried, old.unit)}"
                " that have been charged; give a new award a new name,"
                f" or correct this one with `sbank amend --deposit {old.id}`"
            )
        if late := draft.charged(old.purse, new.end or LATEST, old_end).amount:
            draft.report.note(
                row,
                f"{quoted(new.award or '')} no longer pays for the {draft.amount_text(late, old.unit)}"
                " charged after its new end; what no other deposit pays is a debt",
            )

    def _change_unit(self, row: int, standing: Standing, new: Entry) -> Entry:
        draft, old = self._draft, standing.deposit
        if draft.charged(old.purse, start_of(old), old.end or LATEST).number:
            raise PbslifeError(
                f"it has been charged in {old.unit}, so its unit cannot change;"
                f" give the award in {new.unit} a name of its own"
            )
        for entry in void_entries(draft.connection, old, draft.act):
            draft.add(entry)
        draft.tell(row, self._name, "award voided", old, -old.amount, f"unit {old.unit} -> {new.unit}")
        return self._deposit(row, new)

    def _leave_void(self, award: Award, old: Standing, new: Entry) -> None:
        advice = "remove the row, or give it a new name to deposit it again"
        if new.amount and _terms(new) != _terms(old.deposit):
            raise PbslifeError(f"it was voided by hand, so it cannot be amended; {advice}")
        self._draft.report.note(award.row, f"{quoted(award.name or '')} was voided by hand; {advice}")

    def _value(self, deposit: Entry, name: str) -> str:
        value = getattr(deposit, name)
        if value is None:
            return "none"
        if name in ("start", "end"):
            return self._draft.date_text(value, is_end=name == "end")
        return hours_text(value) if name == "amount" else str(value)


def _check(deposit: Entry) -> None:
    if deposit.end is not None and deposit.end <= start_of(deposit):
        raise PbslifeError(
            "it has already ended, so it needs a start"
            if deposit.start is None
            else "it would end before it starts"
        )


def _terms(deposit: Entry) -> tuple[object, ...]:
    return deposit.amount, deposit.unit, deposit.start, deposit.end, deposit.every


def _resembles(old: Entry, new: Entry, is_nameless: bool) -> bool:
    """Whether `new` may be `old` under another name, with perhaps one more change."""
    if old.unit != new.unit:
        return is_nameless and old.award is not None and _terms(old._replace(unit=new.unit)) == _terms(new)
    if max(start_of(old), start_of(new)) >= min(old.end or LATEST, new.end or LATEST):
        return False
    if old.award is None:
        return old.amount == new.amount or (old.start is not None and old.start == new.start)
    same_start = old.start == new.start or None in (old.start, new.start)
    return is_nameless or (old.amount == new.amount) + same_start + (old.end == new.end) >= 2
