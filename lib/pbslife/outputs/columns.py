"""Decides from a column's name how to show its times, durations, hours and sizes.

Every `*_seconds` and `*_bytes` field of the history's rows also has a readable column: `wait_seconds` has
`wait`, `cpu_seconds` has `cpu_hours`, and `memory_bytes` has `memory`. A new field needs no change here.
"""

from collections.abc import Iterable, Sequence
from datetime import tzinfo
from functools import partial

from pbslife.history.queries.model import CapacityRow, JobRow, NodeRow, ReservationUse, RunRow, UsageRow
from pbslife.outputs.listing import Column, Format, Spelling
from pbslife.outputs.shortcuts import time_speller
from pbslife.rules.resources import RESOURCES
from pbslife.rules.values import duration_text
from pbslife.times import local_text


def size_text(size: float) -> str:
    for unit in ("b", "kb", "mb", "gb"):
        if size < 1024:
            return f"{round(size, 1):g}{unit}"
        size /= 1024
    return f"{round(size, 1):g}tb"


def _readable_columns(keys: list[str]) -> dict[str, Column]:
    durations, sizes = dict.fromkeys(Format, duration_text), dict.fromkeys(Format, size_text)
    hours: dict[Format, Spelling] = dict.fromkeys(Format, lambda seconds: round(seconds / 3600, 6))
    hours[Format.TABLE] = lambda seconds: f"{seconds / 3600:,.2f}"
    usage = [key for key in keys if key.endswith(tuple(resource.usage_column for resource in RESOURCES))]
    timed = [key for key in keys if key.endswith("_seconds") and key not in (*usage, "run_seconds")]
    columns = [
        *(Column(key.removesuffix("_seconds"), key, durations) for key in timed),
        Column("elapsed", "run_seconds", durations),
        *(Column(key.removesuffix("_seconds") + "_hours", key, hours) for key in usage),
        *(Column(key.removesuffix("_bytes"), key, sizes) for key in keys if key.endswith("_bytes")),
    ]
    return {column.name: column for column in columns}


_READABLE = _readable_columns(
    [
        key
        for row in (JobRow, RunRow, ReservationUse, UsageRow, NodeRow, CapacityRow)
        for key in row.__annotations__
    ]
)
_IN_TABLES: dict[str, Spelling] = {
    **dict.fromkeys(
        ("efficiency", "memory_efficiency", "walltime_efficiency", "gpu_efficiency"), "{:.0%}".format
    ),
    **dict.fromkeys(("charged_hours", "energy_kwh"), "{:,.2f}".format),
    "availability": "{:.2%}".format,
    "utilisation": "{:.0%}".format,
    **dict.fromkeys(("took_effect", "watched"), lambda is_so: "yes" if is_so else "no"),
    **dict.fromkeys(("mean_ms", "longest_ms"), "{:,.2f}".format),
}


def source_of(name: str) -> str:
    """The key of a history row from which a column is made."""
    return _READABLE[name].key if name in _READABLE else name


def sort_key(typed: str) -> str:
    """Likewise for a column to sort by, which may have a minus before it."""
    return "-" * typed.startswith("-") + source_of(typed.removeprefix("-").lower())


def columns_from(keys: Sequence[str]) -> list[str]:
    """Every column that history rows with these keys can give."""
    return [*keys, *(name for name, column in _READABLE.items() if column.key in keys and name not in keys)]


def history_columns(names: Iterable[str], zone: tzinfo | None) -> list[Column]:
    """Times (`*_at`) are epoch seconds in JSON, and local times in a table and in CSV."""
    # The offset tells apart the two passes of the hour that repeats when clocks go back.
    times = {form: time_speller(zone, with_offset=form is Format.CSV) for form in (Format.TABLE, Format.CSV)}

    def column(name: str) -> Column:
        if name.endswith("_at"):
            return Column(name, name, times)
        return _READABLE.get(name) or Column(
            name, name, {Format.TABLE: _IN_TABLES[name]} if name in _IN_TABLES else {}
        )

    return list(map(column, names))


def exact_columns(names: Iterable[str], zone: tzinfo) -> list[Column]:
    """For the bank's and the admin's rows. Only a table has local times, rounded hours and joined lists."""

    def spell(name: str, value: object) -> object:
        if isinstance(value, int) and (name in ("time", "dated", "start", "end") or name.endswith("_at")):
            return local_text(value, zone)
        if isinstance(value, int | float) and name.endswith("hours"):
            return f"{value:,.2f}" if not value or abs(value) >= 0.01 else f"{value:.4f}"
        return (",".join(value) or None) if isinstance(value, list) else value

    return [Column(name, name, {Format.TABLE: partial(spell, name)}) for name in names]
