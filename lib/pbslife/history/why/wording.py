"""How the sentences write times, sizes and lists."""

from collections.abc import Sequence
from datetime import datetime, tzinfo
from typing import NamedTuple

MB, GB = 2**20, 2**30


class Cause(NamedTuple):
    word: str
    """A fixed word for programs. docs/why.md lists them."""
    text: str
    next_step: str | None = None


def when(moment: int, zone: tzinfo | None) -> str:
    return f"{datetime.fromtimestamp(moment, zone):%Y-%m-%d %H:%M}"


def length(seconds: int) -> str:
    """The two largest units: `2 h 5 min`."""
    minutes, second = divmod(seconds, 60)
    hours, minute = divmod(minutes, 60)
    parts = ((hours, "h"), (minute, "min")) if hours else ((minute, "min"), (second, "s"))
    return " ".join(f"{number:,} {unit}" for number, unit in parts if number) or "0 s"


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{round(value, 1):g}" if value >= 1 else f"{value:.2g}"


def size(amount: int) -> str:
    return f"{number(amount / GB)} GB" if amount >= GB else f"{number(amount / MB)} MB"


def percent(share: float) -> str:
    return "under 1%" if 0 < share < 0.01 else f"{share:.0%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(parts[:-1]), parts[-1])))


def quoted(text: str) -> str:
    return f'PBS says: "{text.strip().rstrip(".")}".'


def for_shell(job_id: str) -> str:
    """Some shells refuse brackets that are not quoted."""
    return f"'{job_id}'" if "[" in job_id else job_id
