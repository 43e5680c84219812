"""Draws lines over time as SVG."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from markupsafe import Markup

from pbslife.outputs.report import plots
from pbslife.outputs.report.plots import Frame
from pbslife.outputs.words import amount

_NARROW_TICKS = 4


class Line(NamedTuple):
    kind: str
    """Its class. One of the kind `area` is closed along the axis."""
    points: Sequence[tuple[float, float | None]]
    """Fractions of the plot's width, and values. None leaves a gap."""


class Tip(NamedTuple):
    left: float
    right: float
    text: str


def line_plot(
    title: str,
    lines: Sequence[Line],
    ticks: Sequence[tuple[float, str]],
    moments: Sequence[tuple[float, str]],
    tips: Sequence[Tip],
) -> Markup:
    """`moments` are upright rules with labels. It is drawn twice, as `plots.timeline` is."""
    values = [0, *(value for line in lines for _, value in line.points if value is not None)]
    levels = plots.grid_levels(max(values) - min(values))
    step = levels[1]
    # A debt gets only the room that it needs, and no grid line unless it reaches one.
    floor = min(values)
    levels = [step * n for n in range(math.ceil(floor / step), max(math.ceil(max(values) / step), 1) + 1)]

    def drawn(width: int, height: int, labels: Sequence[tuple[float, str]], kind: str) -> Markup:
        frame = Frame(width, height, levels[-1] - floor)
        top, bottom, zero = frame.y(frame.top), frame.y(0), frame.y(-floor)
        marks = []
        for level in levels:
            marks.append(plots.rule(frame, level - floor, "grid" if level else "axis"))
            marks.append(plots.label_at(frame.x(0) - 7, frame.y(level - floor) + 4, _short(level), "end"))
        for line in lines:
            marks.append(plots.mark("path", line.kind, d="".join(_outline(frame, line, floor, zero))))
        for number, (fraction, label) in enumerate(moments):
            x, is_late = frame.x(fraction), fraction > 0.75
            marks.append(plots.mark("line", "moment", x1=x, x2=x, y1=top, y2=bottom))
            side = "strong end" if is_late else "strong start"
            marks.append(plots.label_at(x + (-5 if is_late else 5), top + 12 + 15 * number, label, side))
        marks += plots.tick_marks(frame, labels)
        for tip in tips if kind == "for-wide" else ():
            left, right = frame.x(tip.left), frame.x(tip.right)
            marks.append(plots.box("hover", left, top, right - left, bottom - top, tip.text))
        return plots.svg(width, height - 18, title, marks, kind)

    few = ticks[:: math.ceil(len(ticks) / _NARROW_TICKS) or 1]
    return drawn(1000, 290, ticks, "for-wide") + drawn(330, 230, few, "for-narrow")


def _outline(frame: Frame, line: Line, floor: float, zero: float) -> Iterator[str]:
    for _, run in groupby(line.points, lambda point: point[1] is None):
        points = [(frame.x(x), frame.y(value - floor)) for x, value in run if value is not None]
        if points:
            yield "M" + "L".join(f"{x:.1f},{y:.1f}" for x, y in points)
            if line.kind == "area":
                yield f"V{zero:.1f}H{points[0][0]:.1f}Z"


def _short(level: float) -> str:
    size = abs(level)
    text = f"{size / 1e6:,g} M" if size >= 1e6 else amount(round(size, 9))
    return "\N{MINUS SIGN}" * (level < 0) + text
