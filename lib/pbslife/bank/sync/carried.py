"""Drafts the entries for used-so-far, and refuses those that would count a run twice or undo a charge."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from pbslife.bank.accounts import lineage
from pbslife.bank.allocation import Funding
from pbslife.bank.amounts import hours_text
from pbslife.bank.funds import funding_entry
from pbslife.bank.model import CARRIED, Account, Purse
from pbslife.bank.sync.awards import Synced
from pbslife.bank.sync.draft import Draft, start_of
from pbslife.errors import PbslifeError
from pbslife.rules.pricing import UNITS_PER_HOUR


def carry(draft: Draft, rows: list[Synced], tree: Mapping[str, Account]) -> None:
    """`tree` has the accounts as they will be."""
    moving = {
        one.deposit.purse for one in rows if one.used and not _has_carried(draft.before[one.deposit.purse])
    }
    for one in rows:
        purse = one.deposit.purse
        if one.used is None:
            continue
        had = draft.before[purse].carried.get(one.deposit.id, 0)
        with draft.report.at(one.row, "used-so-far: "):
            if one.used != had:
                _check(draft, one, had)
                _add(draft, one, had)
            elif _marks_move(draft, one, not moving.isdisjoint(_above(tree, purse))):
                _add(draft, one, had)
    _check_levels(draft, rows, tree, moving)


def _moved_at(funding: Funding) -> int | None:
    return min((entry.time for entry in funding.entries if entry.kind == CARRIED), default=None)


def _has_carried(funding: Funding) -> bool:
    return any(funding.carried.get(number) for number in funding.deposits)


def _above(tree: Mapping[str, Account], purse: Purse) -> Iterator[Purse]:
    return (Purse(key, purse.unit) for key in lineage(tree, tree[purse.account].parent))


def _marks_move(draft: Draft, one: Synced, is_parent_moving: bool) -> bool:
    """Whether a 0 is another bank's figure. In a purse that is in use here, it says that there is none."""
    purse = one.deposit.purse
    return (
        (is_parent_moving or not draft.before[purse].entries)
        and start_of(one.deposit) < draft.act.time
        and _moved_at(draft.after(purse)) is None
        and not draft.charged(purse).number
    )


def _check(draft: Draft, one: Synced, had: int) -> None:
    deposit, more = one.deposit, (one.used or 0) - had
    if more < 0:
        return
    moved_at, charged = _moved_at(draft.before[deposit.purse]), draft.charged(deposit.purse)
    own = f"this bank has itself charged {one.account} {draft.amount_text(charged.amount, deposit.unit)}"
    if moved_at is None and charged.number:
        raise PbslifeError(
            f"{own}, which the figure would replace; leave the cell empty, or use `sbank deduct`"
        )
    if charged.amount and abs(more - charged.amount) < UNITS_PER_HOUR:
        raise PbslifeError(f"{own}, which would count twice; give only what the old bank charged")
    moved_at = moved_at or draft.act.time
    if start_of(deposit) > moved_at:
        raise PbslifeError(
            f"the award starts after the move to this bank ({draft.date_text(moved_at)}),"
            " so no other bank can have charged it; leave the cell empty, or give an earlier start"
        )
    if len(Funding([deposit]).begun(moved_at)) > 1:
        raise PbslifeError(
            "it does not say which period of a recurring award was used;"
            " start the award with the period of the move, and give that period's use"
        )
    if charged.number:
        draft.report.note(one.row, f"used-so-far has risen; {own}, which the figure must leave out")


def _add(draft: Draft, one: Synced, had: int) -> None:
    deposit, used = one.deposit, one.used or 0
    entry = funding_entry(draft.cluster, deposit.purse, CARRIED, had - used, draft.act)
    is_first = not any(
        old.kind == CARRIED and old.deposit == deposit.id and old.amount
        for old in draft.before[deposit.purse].entries
    )
    draft.add(
        entry._replace(
            deposit=deposit.id, award=deposit.award, dated=deposit.dated if is_first else entry.dated
        )
    )
    detail = f"used-so-far {'' if is_first else hours_text(had) + ' -> '}{hours_text(used)}"
    draft.tell(one.row, one.account, "usage figure carried", deposit, had - used, detail)


def _check_levels(draft: Draft, rows: list[Synced], tree: Mapping[str, Account], moving: set[Purse]) -> None:
    """A parent's figure includes the use of the accounts below it, so their runs must not be charged too."""
    by_purse = defaultdict(list)
    for one in rows:
        by_purse[one.deposit.purse].append(one)
    after = {purse: draft.after(purse) for purse in draft.purses()}
    for purse, funding in sorted(after.items()):
        if (since := funding.charged_from) is None:
            continue
        is_changed = since != draft.before[purse].charged_from
        for parent in filter(after.__contains__, _above(tree, purse)):
            name, parent_name = tree[purse.account].name, tree[parent.account].name
            if _has_carried(after[parent]):
                blamed = by_purse[purse] if is_changed else by_purse[parent] if parent in moving else []
                if blamed and since < (_moved_at(after[parent]) or 0):
                    draft.report.fault(
                        blamed[0].row,
                        f"the runs of {name} since {draft.date_text(since)} would count twice against"
                        f" {parent_name}, whose used-so-far includes them; give both a figure, or neither",
                    )
            elif purse in moving and not draft.before[parent].entries:
                for one in by_purse[parent]:
                    if one.used is None and start_of(one.deposit) < draft.act.time:
                        draft.report.fault(
                            one.row, f"{parent_name} needs a used-so-far that includes the accounts below it"
                        )
