"""The speed tricks of the listings, kept apart so that the rest of the code can be plain.

docs/measurements.md has what each saves. None changes what is printed: where a shortcut does not apply, it
says so and the caller takes the ordinary way.
"""

import atexit
import gc
import re
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, tzinfo
from functools import cache

# A cell that may be a formula, even after spaces, or a list or dict, which CSV gets as JSON.
_NEEDS_CARE = re.compile(r",[-=+@ \[{]")
_TWO_DIGITS = [f"{number:02}" for number in range(60)]


def plain_csv_line(values: Sequence[object]) -> str | None:
    """The row's line, or None if a cell may need quoting or escaping.

    Checking and joining a whole line is much quicker than checking each cell and calling `csv`.
    """
    line = ",".join(["" if value is None else f"{value}" for value in values])
    has_quoting = not line or '"' in line or line.count(",") >= len(values)
    return None if has_quoting or not line.isprintable() or _NEEDS_CARE.search("," + line) else line + "\n"


def has_just_these_keys(row: Mapping[str, object], keys: list[str]) -> bool:
    """If so, the row can be written as JSON without first being copied, column by column."""
    return type(row) is dict and list(row) == keys


def is_plain_ascii(cells: Sequence[str]) -> bool:
    """If so, no cell of a table's column needs to be escaped, or to have its width on a terminal measured."""
    text = "".join(cells)
    return text.isascii() and text.isprintable()


def time_speller(zone: tzinfo | None, *, with_offset: bool) -> Callable[[int], str]:
    """Writes times as `2026-03-02 11:30:00+01:00`, and asks the slow `datetime` only once for each hour."""

    def exactly(moment: int) -> str:
        return (
            datetime.fromtimestamp(moment, zone)
            .astimezone(zone)
            .isoformat(" ")[: None if with_offset else 19]
        )

    @cache
    def around_minutes(hour: int) -> tuple[str, str] | None:
        """The text before and after the minutes and seconds, unless it changes within that hour of UTC."""
        before, _, after = exactly(hour * 3600).partition(":00:00")
        return (before, after) if exactly(hour * 3600 + 3599) == f"{before}:59:59{after}" else None

    def spell(moment: int) -> str:
        if around := around_minutes(moment // 3600):
            return f"{around[0]}:{_TWO_DIGITS[moment // 60 % 60]}:{_TWO_DIGITS[moment % 60]}{around[1]}"
        return exactly(moment)

    return spell


@cache
def collect_garbage_rarely() -> None:
    """Most of a quick command's time goes to imports, which leave no garbage to collect, even at exit.

    It acts once in a process. What is frozen is never freed, and a process may run many commands.
    """
    gc.set_threshold(40_000)  # A command that opens the store passes this while it is still importing.
    gc.callbacks.append(_collect_more_often)
    atexit.register(gc.freeze)


def _collect_more_often(*_: object) -> None:
    """A finished statement's few objects can hold thousands of values, and a long collection is a stall."""
    gc.freeze()  # All so far is the program itself.
    gc.set_threshold(10_000)
    gc.callbacks.remove(_collect_more_often)
