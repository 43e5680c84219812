"""The speed tricks of the listings, kept apart so that the rest of the code can be plain.

Each one saves over a tenth of the CPU time of a whole command; docs/measurements.md has the figures. None
changes what is printed: where a shortcut does not apply, it says so and the caller takes the ordinary way.
"""

import atexit
import gc
import re
from collections.abc import Sequence

# The start of a formula, or of a list or dict, which CSV gets as JSON.
_NEEDS_CARE = re.compile(r", *[-=+@\[{]")


def plain_csv_line(values: Sequence[object]) -> str | None:
    """The row's line, or None if a cell may need quoting or escaping.

    Checking and joining a whole line is much quicker than checking each cell and calling `csv`.
    """
    line = ",".join(["" if value is None else str(value) for value in values])
    has_quoting = not line or '"' in line or line.count(",") >= len(values)
    return None if has_quoting or not line.isprintable() or _NEEDS_CARE.search("," + line) else line + "\n"


def is_plain_ascii(cells: Sequence[str]) -> bool:
    """If so, no cell of a table's column needs to be escaped, or to have its width on a terminal measured."""
    text = "".join(cells)
    return text.isascii() and text.isprintable()


def collect_garbage_rarely() -> None:
    """Most of a quick command's time goes to imports, which leave no garbage to collect, even at exit."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
