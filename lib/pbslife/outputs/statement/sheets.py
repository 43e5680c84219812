"""What a statement shows to a reader. Figures have two decimals, and are rounded so that they add up."""

from calendar import month_name
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, tzinfo
from itertools import groupby
from typing import Any, NamedTuple

from pbslife.bank.amounts import amount_of
from pbslife.bank.queries import PeriodRow
from pbslife.bank.rounding import nearest, shared_out
from pbslife.outputs.listing import printable
from pbslife.rules.pricing import UNITS_PER_HOUR

SIGNS = {"deposits": 1, "charges": -1, "refunds": 1, "expired": -1, "transfers": 1, "corrections": 1}
USE_FLOWS = ("charges", "refunds", "transfers", "corrections")

_STEP = UNITS_PER_HOUR // 100
_NO_MEMBERS = {
    "transfers": "hours moved to or from other accounts",
    "corrections": "deductions, changes to deposits or sub-accounts, or use from before the first deposit",
}


class Line(NamedTuple):
    name: str
    cells: list[str]


class Part:
    """An account's statement in one unit. Its figures are in hundredths."""

    def __init__(self, row: PeriodRow) -> None:
        self.row, self.label = row, printable(row["label"])
        self._uses: list[Mapping[str, Any]] = [*row["members"], *row["sub_accounts"]]
        self._given: Mapping[str, Any] = dict(row)
        # The balances are rounded by themselves, so that one statement opens as the last one closed.
        opening, closing = (nearest(amount_of(self._given[name]), _STEP) for name in ("opening", "closing"))
        exact = [sign * amount_of(self._given[name]) for name, sign in SIGNS.items()]
        flows = zip(SIGNS.items(), shared_out(closing - opening, exact, _STEP), strict=True)
        self.figures = {
            "opening": opening,
            **{name: sign * n for (name, sign), n in flows},
            "closing": closing,
        }

    def sum_lines(self) -> list[tuple[str, str, str]]:
        """The sign, name and figure of each line of the sum."""
        shown = (name for name in SIGNS if self.figures[name] or name not in ("transfers", "corrections"))
        return [
            ("", "Opening balance", figure(self.figures["opening"])),
            *(("+" if SIGNS[one] > 0 else "-", one.capitalize(), figure(self.figures[one])) for one in shown),
            ("=", "Closing balance", figure(self.figures["closing"])),
        ]

    def detail(self) -> tuple[list[str], list[Line]]:
        """The headings, and a line for each member and sub-account and for their total."""
        members, below, uses = self.row["members"], self.row["sub_accounts"], self._uses
        if not uses:
            return [], []
        names = [
            *(one["user"] for one in members),
            *(f"{one['account']} (sub-account)" if one["account"] else "(sub-accounts)" for one in below),
        ]
        flows = [name for name in USE_FLOWS if name == "charges" or any(one[name] for one in uses)]
        columns = {name: self._column(name) for name in flows}
        if len(flows) > 1:
            columns["net"] = [
                -sum(SIGNS[name] * columns[name][place] for name in flows) for place in range(len(uses))
            ]
        cells = {name.capitalize(): list(map(figure, [*own, sum(own)])) for name, own in columns.items()}
        if self.row["cost"] is not None and members:
            costs = [*(one["cost"] for one in members), *(None for _ in below), self.row["cost"]]
            cells["Cost"] = ["-" if cost is None else f"{cost:,.2f}" for cost in costs]
        lines = zip([*names, "Total"], *cells.values(), strict=True)
        return list(cells), [Line(printable(name), own) for name, *own in lines]

    def costs(self) -> list[tuple[str, str]]:
        """What is billed at each price, and what that costs. Several prices have a total too."""
        found = [
            (
                f"{_billed(one['billed'])} {self.label} at {money(one['price'], one['currency'])}",
                money(f"{one['cost']:,.2f}", one["currency"]),
            )
            for one in self.row["prices"]
        ]
        if len(found) > 1 and self.row["cost"] is not None:
            found.append(("Total", money(f"{self.row['cost']:,.2f}", self.row["currency"])))
        return found

    def notes(self) -> list[str]:
        row, notes = self.row, []
        if row["sub_accounts"]:
            costed = " The cost does not: each of them has a statement of its own." if row["prices"] else ""
            notes.append(f"The charges include those of the accounts below this one.{costed}")
        if self.figures["expired"] < 0:
            notes.append(
                "Expired is negative because hours that had expired came back: they paid for a run that"
                " began before they expired, or their deposit was changed."
            )
        for name, causes in _NO_MEMBERS.items():
            if self._uses and (rest := self.figures[name] - sum(self._column(name))):
                notes.append(f"Of the {name}, {figure(rest)} belong to no member: {causes}.")
        return notes

    def _column(self, name: str) -> list[int]:
        """If the members make up the whole of a flow, they add up to the figure that the sum shows."""
        amounts = [amount_of(one[name]) for one in self._uses]
        is_whole = abs(sum(amounts) - amount_of(self._given[name])) <= len(amounts)
        return shared_out(self.figures[name] if is_whole else nearest(sum(amounts), _STEP), amounts, _STEP)


class Sheet(NamedTuple):
    """One account's statement."""

    account: str
    title: str | None
    period: str
    facts: list[tuple[str, str]]
    parts: list[Part]


def sheets(rows: Iterable[PeriodRow], zone: tzinfo) -> list[Sheet]:
    return [_sheet(list(own), zone) for _, own in groupby(rows, key=lambda row: row["account"])]


def period_text(row: PeriodRow, zone: tzinfo) -> str:
    """Such as `November 2026`, with the time up to which it counts if it is not over."""
    year, _, part = row["period"].partition("-")
    name = f"{month_name[int(part)] if part.isdigit() else part} {year}".strip()
    last = datetime.fromtimestamp(row["end"] - 1, zone)
    return name if row["complete"] else f"{name}, up to {last:%Y-%m-%d %H:%M %Z}"


def figure(hundredths: int) -> str:
    return f"{'-' * (hundredths < 0)}{abs(hundredths) // 100:,}.{abs(hundredths) % 100:02}"


def money(number: str, currency: str | None) -> str:
    return f"{number} {printable(currency or '')}"


def _billed(hours: float) -> str:
    return figure(nearest(amount_of(hours), _STEP))


def _sheet(rows: Sequence[PeriodRow], zone: tzinfo) -> Sheet:
    row = rows[0]
    facts = {"Cluster": row["cluster"], "Cost centre": row["cost_centre"], "Part of": row["parent"]}
    return Sheet(
        account=row["account"],
        title=row["title"] and printable(row["title"]),
        period=period_text(row, zone),
        facts=[(name, printable(text)) for name, text in facts.items() if text],
        parts=list(map(Part, rows)),
    )
