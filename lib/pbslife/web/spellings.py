"""The filters by which templates write values. An unknown value is a dash.

A rounded figure keeps its exact value, which is the command's, in the element's `value` or `datetime`.
"""

from collections.abc import Callable
from datetime import datetime
from functools import wraps
from typing import TypeVar

from markupsafe import Markup

from pbslife.outputs import words
from pbslife.outputs.columns import size_text
from pbslife.rules.values import duration_text
from pbslife.web.visit import visit

T = TypeVar("T")


def _figure(spell: Callable[[T], str]) -> Callable[[T | None], Markup]:
    @wraps(spell)
    def element(value: T | None) -> Markup:
        return (
            Markup("-") if value is None else Markup('<data value="{}">{}</data>').format(value, spell(value))
        )

    return element


def _time(spell: Callable[[datetime], str]) -> Callable[[int | None], Markup]:
    def element(moment: int | None) -> Markup:
        if moment is None:
            return Markup("-")
        local = datetime.fromtimestamp(moment, visit().zone)
        return Markup('<time datetime="{}" title="{}">{}</time>').format(
            local.isoformat(), local.strftime("%a %-d %B %Y, %H:%M:%S %Z"), spell(local)
        )

    element.__name__ = spell.__name__
    return element


def _signed(value: float) -> str:
    return "\N{MINUS SIGN}" * (value < 0) + words.amount(abs(value))


@_figure
def amount(value: float) -> str:
    """A count, or an amount of the bank."""
    return _signed(value)


@_figure
def exact(value: float) -> str:
    """An amount in a statement or a ledger, which must be seen to add up."""
    return f"{value:,.2f}".replace("-", "\N{MINUS SIGN}")


@_figure
def hours(seconds: float) -> str:
    return _signed(seconds / 3600)


@_figure
def percent(share: float) -> str:
    return words.percent(share)


@_figure
def span(seconds: int) -> str:
    """Such as `3.5 h`."""
    return words.span(seconds)


@_figure
def duration(seconds: int) -> str:
    """Such as `03:30:00`, as PBS writes a walltime."""
    return duration_text(seconds)


@_figure
def size(count: int) -> str:
    return size_text(count)


@_time
def day(local: datetime) -> str:
    return _date(local)


@_time
def when(local: datetime) -> str:
    return f"{_date(local)}, {local:%H:%M}"


@_time
def clock(local: datetime) -> str:
    return f"{local:%H:%M:%S}"


@_time
def ago(local: datetime) -> str:
    """Such as `5 min ago`, or `in 2 h`."""
    seconds = visit().now - int(local.timestamp())
    return f"{words.span(seconds)} ago" if seconds >= 0 else f"in {words.span(-seconds)}"


def text(given: str | None) -> Markup:
    """Users' text. It cannot hide characters, or turn the writing around it."""
    return Markup("<bdi>{}</bdi>").format(words.name(given)) if given else Markup("-")


def sentence(message: str) -> str:
    """A command's message, which begins in lower case and has no full stop, as a sentence."""
    first = message.partition(" ")[0]
    begun = message[0].upper() + message[1:] if first in _OPENINGS else message
    return begun if begun.endswith((".", "?")) else begun + "."


_OPENINGS = {
    "a",
    "an",
    "cannot",
    "job",
    "jobs",
    "no",
    "only",
    "some",
    "the",
    "there",
    "this",
    "unknown",
    "you",
}
"""A message may also begin with a name, whose case must stay."""


def _date(local: datetime) -> str:
    is_near = abs(local.timestamp() - visit().now) < 150 * 86400
    return local.strftime("%-d %b" if is_near else "%-d %b %Y")


FILTERS = (amount, exact, hours, percent, span, duration, size, day, when, clock, ago, text, sentence)
