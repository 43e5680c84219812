"""Writes numbers briefly, for sentences and for the report."""

from pbslife.outputs.listing import printable

_UNITS = ((2 * 86400, 86400, "days"), (3600, 3600, "h"), (60, 60, "min"))


def amount(value: float) -> str:
    """A whole number from 100 up. A smaller number keeps two or three significant digits."""
    if value >= 100 or value == int(value):
        return f"{value:,.0f}"
    return f"{value:.1f}" if value >= 1 else f"{value:.2g}" if value >= 0.001 else "<0.001"


def hours(seconds: float) -> str:
    return amount(seconds / 3600)


def percent(part: float, whole: float = 1) -> str:
    if not whole:
        return "-"
    return "<1%" if 0 < part / whole < 0.005 else f"{part / whole:.0%}"


def span(seconds: int | None) -> str:
    if seconds is None:
        return "-"
    for least, size, unit in _UNITS:
        if seconds >= least:
            return f"{round(seconds / size, 1 if seconds < 10 * size else None):g} {unit}"
    return f"{seconds} s"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def name(text: str | None) -> str:
    return "(none)" if text is None else printable(text)
