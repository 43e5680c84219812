"""Shows history rows with times, durations and sizes as people read them.

A column means the same in every format. Beside each exact one, such as `wait_seconds`, stands a readable
one, `wait`. Times (`*_at`) are epoch seconds in JSON, and local times in a table and in CSV.
"""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, tzinfo
from functools import cache

from pbslife.outputs.listing import Format, Row, Spelling, write_listing
from pbslife.rules.values import duration_text


def size_text(size: float) -> str:
    for unit in ("b", "kb", "mb", "gb"):
        if size < 1024:
            return f"{round(size, 1):g}{unit}"
        size /= 1024
    return f"{round(size, 1):g}tb"


def _hours(seconds: int) -> float:
    return round(seconds / 3600, 6)


_READABLE: dict[str, tuple[str, Spelling]] = {
    **{
        name: (f"{name}_seconds", duration_text)
        for name in ("wait", "mean_wait", "max_wait", "walltime", "suspended", "cput")
    },
    "elapsed": ("run_seconds", duration_text),
    **{
        f"{name}_hours": (f"{name}_seconds", _hours)
        for name in ("cpu", "gpu", "node", "reserved_cpu", "used_cpu", "idle_cpu", "idle_reserved_cpu")
    },
    "memory": ("memory_bytes", size_text),
    "used_memory": ("used_memory_bytes", size_text),
}


def source_of(column: str) -> str:
    """The key of a row that a column is made from."""
    return _READABLE[column][0] if column in _READABLE else column


def columns_from(keys: Sequence[str]) -> list[str]:
    """Every column that rows with these keys can give."""
    return [*keys, *(name for name, (source, _) in _READABLE.items() if source in keys and name not in keys)]


def write_rows(rows: Iterable[Row], columns: Sequence[str], form: Format, zone: tzinfo | None) -> None:
    derived = {name: (source_of(name), spell) for name in columns if (spell := spelling(name, form, zone))}
    write_listing(rows, columns, form, derived=derived)


def spelling(column: str, form: Format, zone: tzinfo | None) -> Spelling | None:
    """How to write a column's values, unless they stay as they are."""
    if column.endswith("_at") and form is not Format.JSON:
        # The offset tells apart the two passes of an hour that clocks repeat.
        return clock(zone, with_offset=form is Format.CSV)
    if form is Format.TABLE:
        if column.endswith("_hours"):
            return lambda seconds: f"{seconds / 3600:,.2f}"
        if column in ("efficiency", "utilisation"):
            return "{:.0%}".format
        if column == "took_effect":
            return lambda took: "yes" if took else "no"
    return _READABLE[column][1] if column in _READABLE else None


def clock(zone: tzinfo | None, *, with_offset: bool) -> Callable[[int], str]:
    """Spells times as `2026-03-02 11:30:00+01:00`. `datetime` is slow, so it is asked once for each hour."""

    def exactly(moment: int) -> str:
        return datetime.fromtimestamp(moment, zone).astimezone(zone).isoformat(" ")

    @cache
    def frame(hour: int) -> tuple[str, str] | None:
        """The text around the minutes and seconds, unless it changes within that hour of UTC."""
        first = exactly(hour * 3600)
        is_steady = exactly(hour * 3600 + 3599) == f"{first[:14]}59:59{first[19:]}"
        return (first[:14], first[19:] * with_offset) if is_steady else None

    def spell(moment: int) -> str:
        if around := frame(moment // 3600):
            return f"{around[0]}{moment // 60 % 60:02}:{moment % 60:02}{around[1]}"
        return exactly(moment)[: None if with_offset else 19]

    return spell
