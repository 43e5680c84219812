"""Draws plots as SVG. The style sheet colours each mark by its class, and a tooltip gives its value."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple
from zlib import crc32

from markupsafe import Markup

from pbslife.outputs.words import amount

_LEFT, _TOP, _BOTTOM = 52, 14, 44
_NARROW_TICKS = 4
_PATTERNS = {"hatched": "M3,0V6", "crossed": "M3,0V6M0,3H6"}


class Series(NamedTuple):
    label: str
    colour: str
    values: Sequence[float]
    pattern: str = ""
    """`hatched` or `crossed` tells an area from its neighbours without colour."""


class Frame(NamedTuple):
    """A plot's area, and the value at its top."""

    width: int
    height: int
    top: float = 1

    @property
    def inner_width(self) -> int:
        return self.width - _LEFT - 8

    def x(self, fraction: float) -> float:
        return _LEFT + fraction * self.inner_width

    def y(self, value: float) -> float:
        return _TOP + (1 - value / self.top) * (self.height - _TOP - _BOTTOM)


def timeline(
    title: str,
    edges: Sequence[float],
    layers: Sequence[Series],
    ticks: Sequence[tuple[float, str]],
    tips: Sequence[str],
    limit: tuple[int, str] | None = None,
) -> Markup:
    """Stack the layers as steps between `edges`. Edges and ticks are fractions of the plot's width.

    It is drawn twice, and the style sheet shows the one that suits the screen.
    """
    stacked = [
        [sum(values) for values in zip(*(one.values for one in layers[: n + 1]), strict=True)]
        for n in range(len(layers))
    ]
    levels = grid_levels(max(*stacked[-1], limit[0] if limit else 0))

    def drawn(frame: Frame, labels: Sequence[tuple[float, str]]) -> list[Markup]:
        marks = list(grid(frame, levels, amount))
        for layer, heights in reversed(list(zip(layers, stacked, strict=True))):
            marks += _area(frame, edges, heights, layer, f"{title} {frame.width}")
        if limit:
            marks.append(rule(frame, limit[0], "limit"))
            marks.append(label_at(frame.x(1), frame.y(limit[0]) - 4, limit[1], "end strong"))
        return [*marks, *tick_marks(frame, labels)]

    wide, narrow = Frame(1000, 300, levels[-1]), Frame(330, 230, levels[-1])
    hovers = [
        box("hover", left, _TOP, right - left, wide.y(0) - _TOP, tip)
        for (left, right), tip in zip(pairwise(map(wide.x, edges)), tips, strict=True)
    ]
    few = ticks[:: math.ceil(len(ticks) / _NARROW_TICKS) or 1]
    return svg(wide.width, wide.height - 18, title, drawn(wide, ticks) + hovers, "for-wide") + svg(
        narrow.width, narrow.height - 18, title, drawn(narrow, few), "for-narrow"
    )


def _area(
    frame: Frame, edges: Sequence[float], heights: Sequence[float], layer: Series, plot_name: str
) -> Iterator[Markup]:
    steps = zip(map(frame.y, heights), map(frame.x, edges[1:]), strict=True)
    outline = "".join(f"V{y:.1f}H{right:.1f}" for y, right in steps)
    shape = f"M{_LEFT},{frame.y(0):.1f}{outline}V{frame.y(0):.1f}Z"
    yield mark("path", layer.colour, d=shape)
    if layer.pattern:
        # A pattern in a hidden plot cannot be used, so each plot has its own.
        name = f"{layer.pattern}-{crc32(plot_name.encode()):x}"
        lines = mark("path", layer.pattern, d=_PATTERNS[layer.pattern])
        placed = {"patternUnits": "userSpaceOnUse", "patternTransform": "rotate(45)"}
        yield mark("pattern", "", lines, id=name, width=6, height=6, **placed)
        yield mark("path", "", d=shape, fill=f"url(#{name})")


def tick_marks(frame: Frame, ticks: Iterable[tuple[float, str]]) -> Iterator[Markup]:
    for fraction, label in ticks:
        x, y = frame.x(fraction), frame.y(0)
        yield mark("line", "axis", x1=x, x2=x, y1=y, y2=y + 5)
        yield label_at(x, y + 19, label)


def columns(
    title: str, labels: Sequence[str], series: Sequence[Series], spell: Callable[[float], str], caption: str
) -> Markup:
    """A bar chart, in which each label has one column for each series."""
    levels = grid_levels(max(value for one in series for value in one.values))
    frame = Frame(500, 270, levels[-1])
    marks = list(grid(frame, levels, spell))
    slot = frame.inner_width / len(labels)
    width = min(slot * 0.76 / len(series), 56)
    size = "strong" if width >= 28 else "strong small"
    for place, label in enumerate(labels):
        middle = frame.x((place + 0.5) / len(labels))
        marks.append(label_at(middle, frame.y(0) + 17, label))
        for number, one in enumerate(series):
            value, left = one.values[place], middle + (number - len(series) / 2) * width
            tip = f"{one.label}, {label}: {spell(value)}"
            marks.append(box(one.colour, left, frame.y(value), width - 1, frame.y(0) - frame.y(value), tip))
            if value and width >= 18:
                marks.append(label_at(left + width / 2, frame.y(value) - 4, spell(value), size))
    marks.append(label_at(frame.x(0.5), frame.height - 5, caption))
    return svg(frame.width, frame.height, title, marks)


def heat_map(
    title: str, labels: Sequence[str], counts: Mapping[tuple[int, int], int], captions: tuple[str, str]
) -> Markup:
    """The keys of `counts` are (column, row). Columns and rows both have `labels`."""
    frame = Frame(500, 270, len(labels))
    most, total = max(counts.values()), sum(counts.values())
    left = _LEFT + 22
    width, height = (frame.x(1) - left) / len(labels), frame.y(0) - frame.y(1)
    marks = [label_at(frame.x(0.5), frame.height - 5, captions[0])]
    marks.append(
        mark("text", "", captions[1], transform=f"translate(11,{frame.y(len(labels) / 2):.0f}) rotate(-90)")
    )
    for column, label in enumerate(labels):
        x = left + column * width
        marks += [
            label_at(x + width / 2, frame.y(0) + 17, label),
            label_at(left - 6, frame.y(column + 0.5) + 4, label, "end"),
        ]
        for row, row_label in enumerate(labels):
            count = counts.get((column, row), 0)
            shade = math.ceil(5 * math.sqrt(count / most))
            tip = f"{captions[0]} {label}, {captions[1].lower()} {row_label}: {count:,} runs"
            marks.append(box(f"heat{shade}", x, frame.y(row + 1), width - 2, height - 2, tip))
            if count / total >= 0.005:
                tone = "light" if shade > 3 else "strong"
                marks.append(
                    label_at(x + width / 2 - 1, frame.y(row + 0.5) + 3, f"{count / total:.0%}", tone)
                )
    return svg(frame.width, frame.height, title, marks)


def bar(whole: float, **parts: float) -> Markup:
    """A stacked bar for a table's cell. Each keyword names a colour, and gives its part of the whole."""
    marks, left = [], 0.0
    for colour, part in parts.items():
        width = 100 * part / whole if whole else 0
        marks.append(mark("rect", colour, x=left, width=width, height=1))
        left += width
    opening = Markup('<svg class="bar" viewBox="0 0 100 1" preserveAspectRatio="none" aria-hidden="true">')
    return opening + Markup().join(marks) + Markup("</svg>")


def grid_levels(highest: float) -> list[float]:
    """Round numbers for the grid lines, from 0 to at least `highest`."""
    highest = highest or 1
    power = 10.0 ** math.floor(math.log10(highest / 6))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor * 6 >= highest * 0.9999)
    return [round(step * count, 12) for count in range(math.ceil(highest / step) + 1)]


def grid(frame: Frame, levels: Iterable[float], spell: Callable[[float], str]) -> Iterator[Markup]:
    for level in levels:
        yield rule(frame, level, "grid" if level else "axis")
        yield label_at(_LEFT - 7, frame.y(level) + 4, spell(level), "end")


def rule(frame: Frame, value: float, kind: str) -> Markup:
    return mark("line", kind, x1=_LEFT, x2=frame.x(1), y1=frame.y(value), y2=frame.y(value))


def box(kind: str, x: float, y: float, width: float, height: float, tip: str) -> Markup:
    return mark("rect", kind, Markup("<title>{}</title>").format(tip), x=x, y=y, width=width, height=height)


def label_at(x: float, y: float, text: str, kind: str = "") -> Markup:
    return mark("text", kind, text, x=x, y=y)


def mark(tag: str, kind: str, content: str = "", **attributes: float | str) -> Markup:
    values = {key: value if isinstance(value, str) else round(value, 2) for key, value in attributes.items()}
    listed = Markup().join(Markup(' {}="{}"').format(*pair) for pair in values.items())
    return Markup('<{0} class="{1}"{2}>{3}</{0}>').format(tag, kind, listed, content)


def svg(width: int, height: int, title: str, marks: Iterable[Markup], kind: str = "") -> Markup:
    """A plot of the kind `for-narrow` is shown only on a phone, and one `for-wide` everywhere else."""
    return Markup('<svg class="{}" viewBox="0 0 {} {}" role="img" aria-label="{}">{}</svg>').format(
        f"plot {kind}".strip(), width, height, title, Markup().join(marks)
    )
