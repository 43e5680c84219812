"""Reads the name of a statement's period, and cuts the period into months."""

import re
from datetime import datetime, tzinfo
from typing import NamedTuple

from pbslife.errors import PbslifeError

_NAME = re.compile(r"(19[7-9]\d|2[01]\d\d)(?:-(0?[1-9]|1[0-2])|-?Q([1-4]))?", re.ASCII | re.IGNORECASE)


class Months(NamedTuple):
    """A period, up to the present. A quarter's or a year's figures are the sums of its months'."""

    name: str
    edges: list[int]
    """The start of each month, and the end of the last."""
    is_over: bool


def months_of(typed: str | None, zone: tzinfo | None, now: int) -> Months:
    """`2026-11`, `2026-Q4`, `2026`, or `last` for the month before this one. None is the present month."""
    today = datetime.fromtimestamp(now, zone)
    if typed is None or typed == "last":
        year, month = divmod(today.year * 12 + today.month - 1 - (typed == "last"), 12)
        typed = f"{year}-{month + 1}"
    found = _NAME.fullmatch(typed.strip())
    if not found:
        raise PbslifeError(
            f"cannot read the period {typed[:40]!r}; write 2026-11, 2026-Q4, 2026, or `last` for last month"
        )
    year = int(found[1])
    if found[2]:
        name, first, length = f"{year}-{int(found[2]):02}", int(found[2]) - 1, 1
    elif found[3]:
        name, first, length = f"{year}-Q{found[3]}", 3 * (int(found[3]) - 1), 3
    else:
        name, first, length = str(year), 0, 12
    edges = [
        int(datetime(year + month // 12, month % 12 + 1, 1, tzinfo=zone).timestamp())
        for month in range(first, first + length + 1)
    ]
    if now < edges[0]:
        raise PbslifeError(f"{name} has not begun; `sbank deposits` lists the deposits that are to come")
    if now < edges[-1]:
        return Months(name, [*(edge for edge in edges if edge <= now), now + 1], is_over=False)
    return Months(name, edges, is_over=True)
