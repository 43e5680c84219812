"""Plots of consecutive periods, for the report and the portal."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from markupsafe import Markup

from pbslife.history.queries.periods import Calendar, Period, Unit
from pbslife.outputs import words
from pbslife.outputs.report import plots
from pbslife.outputs.report.plots import Series


class Part(NamedTuple):
    label: str
    colour: str
    pattern: str = ""

    @property
    def look(self) -> str:
        """The classes of its key in a legend."""
        return f"{self.colour} {self.pattern}".strip()


PARTS = {
    "used": Part("Used", "used"),
    "reserved": Part("Reserved, unused", "idle", "hatched"),
    "idle": Part("Idle", "free"),
    "down": Part("Down or offline", "down", "crossed"),
}
"""The parts of the capacity."""
_MOST_TICKS = 13
_TICKS: tuple[tuple[Unit | int, int, str], ...] = (
    (10, 10, "%H:%M:%S"),
    (60, 60, "%H:%M"),
    (600, 600, "%H:%M"),
    (3600, 3600, "%a %H:%M"),
    ("day", 86400, "%-d %b"),
    ("week", 7 * 86400, "%-d %b"),
)


@dataclass(frozen=True)
class TimeAxis:
    calendar: Calendar
    """It must have a start and an end."""
    periods: Sequence[Period]

    @property
    def step_name(self) -> str:
        unit = self.calendar.unit
        if isinstance(unit, int):
            return {60: "minute", 3600: "hour"}.get(unit) or words.span(unit)
        return str(unit)

    def plot(self, title: str, layers: Sequence[Series], limit: tuple[int, str] | None = None) -> Markup:
        form = "%a %-d %b %Y" + " %H:%M:%S" * isinstance(self.calendar.unit, int)
        tips = [
            "\n".join(
                [
                    self.when(period.start, form),
                    *(f"{one.label}: {words.amount(one.values[place])}" for one in layers),
                ]
            )
            for place, period in enumerate(self.periods)
        ]
        edges = [0, *(self.fraction(period.end) for period in self.periods)]
        return plots.timeline(title, edges, layers, self.ticks(), tips, limit)

    def capacity_plot(self, unit: str, seconds: Mapping[str, Sequence[int]], known: Period) -> Markup:
        """`unit` is cpus or gpus. `seconds` has, for each of PARTS, those in each period within `known`."""
        lengths = [max(min(one.end, known.end) - max(one.start, known.start), 1) for one in self.periods]
        layers: list[Series] = []
        for name, part in PARTS.items():
            means = [amount / length for amount, length in zip(seconds[name], lengths, strict=True)]
            if any(means) or not layers:
                layers.append(Series(part.label, part.colour, means, part.pattern))
        return self.plot(f"Used, reserved, idle and down {unit} over time", layers)

    def ticks(self) -> list[tuple[float, str]]:
        start, end = self.calendar.whole
        fitting = (tick for tick in _TICKS if end - start <= tick[1] * _MOST_TICKS * 3)
        unit, _, form = next(fitting, ("month", 0, "%b %Y"))
        periods = Calendar(unit, self.calendar.zone, None, None).periods(start, end)
        starts = [period.start for period in periods if 0 <= self.fraction(period.start) < 0.97] or [start]
        return [
            (self.fraction(at), self.when(at, form)) for at in starts[:: math.ceil(len(starts) / _MOST_TICKS)]
        ]

    def fraction(self, moment: int) -> float:
        start, end = self.calendar.whole
        return (moment - start) / (end - start)

    def when(self, moment: int, form: str) -> str:
        return datetime.fromtimestamp(moment, self.calendar.zone).strftime(form)
