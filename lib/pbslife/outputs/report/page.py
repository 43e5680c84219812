"""Turns the figures of an `Overview` into the report's HTML page."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from pbslife import __version__
from pbslife.history.queries.model import OutageRow, ReportQuery, Selection
from pbslife.history.queries.overview import DURATION_EDGES, Overview, RunGroup, overview
from pbslife.history.queries.periods import local_zone_name
from pbslife.history.queries.usage_sums import Totals
from pbslife.outputs import words
from pbslife.outputs.report import plots
from pbslife.outputs.report.plots import Series
from pbslife.outputs.report.time_axis import PARTS, TimeAxis
from pbslife.store.database import Store

ROWS = 10
"""The most rows in a table. The rest are summed in one more row."""

_DURATIONS = [*("≤" + words.span(edge).replace("days", "d") for edge in DURATION_EDGES), "longer"]
_MOST_SIZES = 10


class Consumer(NamedTuple):
    name: str
    totals: Totals


def report_page(store: Store, query: ReportQuery, owner: str | None) -> str:
    with store.read() as connection:
        found = overview(connection, query, owner)
    return _render(found, replace(query, users=query.users or (owner,)) if owner else query, query.title)


def _render(found: Overview | None, selection: Selection, title: str | None = None) -> str:
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    spellings = (words.amount, words.hours, words.percent, words.span, words.counted, words.name)
    environment.filters |= {spell.__name__: spell for spell in spellings}
    clusters = ", ".join(found.clusters) if found else selection.cluster
    filters = {"user": selection.users, "account": selection.accounts, "queue": selection.queues}
    return environment.get_template("report.html").render(
        title=words.name(title or (f"Usage of {clusters}" if clusters else "Usage")),
        filters={kind: values for kind, values in filters.items() if values},
        timezone=selection.timezone or local_zone_name() or "local time",
        version=__version__,
        page=Page(found) if found else None,
        bar=plots.bar,
        rows=ROWS,
        parts=PARTS,
    )


class Page:
    """What the template shows."""

    def __init__(self, found: Overview) -> None:
        self.found = found
        self.total = found.total
        self.distributions = found.distributions
        self.start, self.end = found.calendar.whole
        self.axis = TimeAxis(found.calendar, [step.period for step in found.steps])
        self.available = found.capacity * (self.end - self.start)
        self.running = sum(step.running_cpu_seconds for step in found.steps)
        self.used = self.running + sum(step.totals.cpu_seconds for step in found.steps)
        self.reserved = sum(one.use["reserved_cpu_seconds"] for one in found.reserved)
        self.median_wait, self.long_wait = found.distributions.everything.wait_quantiles(0.5, 0.9)
        self.accounts, self.users = _leaders(found.accounts), _leaders(found.users)
        self.limited_runs = found.distributions.tenths.total()
        self.runs_under_half = sum(found.distributions.tenths[tenth] for tenth in range(5))

    @property
    def period(self) -> str:
        start, end = self.found.period
        form = "%-d %B %Y" if end - start > 2 * 86400 else "%-d %B %Y, %H:%M"
        return f"{self.axis.when(start, form)} to {self.axis.when(end - 1, form)}"

    @property
    def first_logged_day(self) -> str | None:
        return self.axis.when(self.start, "%-d %B %Y") if self.start > self.found.period.start else None

    def active(self, consumers: Mapping[str | None, Totals]) -> int:
        return sum(1 for name, totals in consumers.items() if name and (totals.runs or totals.cpu_seconds))

    def cpu_layers(self) -> list[Series]:
        steps = self.found.steps
        layers = [
            self._means("Used by jobs", "used", [step.totals.cpu_seconds for step in steps]),
            self._means("Jobs still running", "running", [step.running_cpu_seconds for step in steps]),
            self._means(
                "Reserved but idle", "idle", [step.totals.idle_reserved_cpu_seconds for step in steps]
            ),
        ]
        return [layers[0], *(layer for layer in layers[1:] if any(layer.values))]

    def cpu_plot(self) -> Markup:
        size = self.found.capacity
        label = f"{size:,} cpus" if self.found.is_capacity_known else f"peak: {size:,} cpus"
        return self.axis.plot("CPUs in use over time", self.cpu_layers(), (size, label) if size else None)

    def gpu_plot(self) -> Markup:
        used = self._means("Used by jobs", "second", [step.totals.gpu_seconds for step in self.found.steps])
        return self.axis.plot("GPUs in use over time", [used])

    def capacity_plot(self, unit: str) -> Markup:
        """`unit` is cpus or gpus."""
        machine = self.found.machine
        assert machine
        seconds = {part: [getattr(getattr(step, unit), part) for step in machine.steps] for part in PARTS}
        return self.axis.capacity_plot(unit, seconds, machine.extent.period)

    def worst_outages(self) -> list[OutageRow]:
        outages = self.found.machine.outages if self.found.machine else []
        return sorted(outages, key=lambda one: (-one["runs_ended"], -one["outage_seconds"]))[:ROWS]

    def minute(self, moment: int) -> str:
        return self.axis.when(moment, "%-d %b %Y, %H:%M")

    def wait_plot(self) -> Markup:
        waits = self.distributions.waits
        shares = [waits[place] / waits.total() for place in range(len(_DURATIONS))]
        return plots.columns(
            "Waits", _DURATIONS, [Series("Runs", "used", shares)], words.percent, "Time in the queue"
        )

    def queues(self) -> list[tuple[str | None, RunGroup]]:
        return sorted(self.distributions.by_queue.items(), key=lambda pair: -pair[1].cpu_seconds)

    def sizes(self) -> list[tuple[str, RunGroup]]:
        """The runs by their number of cpus. If there are many powers of two, neighbours share a class."""
        by_size = self.distributions.by_size
        joined = math.ceil((max(by_size) - min(by_size) + 1) / _MOST_SIZES)
        found = []
        for first in range(min(by_size), max(by_size) + 1, joined):
            part = RunGroup()
            for size in by_size.keys() & range(first, first + joined):
                part.cpu_seconds += by_size[size].cpu_seconds
                part.waits += by_size[size].waits
            least, most = 2**first // 2 + 1, 2 ** (first + joined - 1)
            found.append((f"{least:,}\N{EN DASH}{most:,}" if least < most else str(most), part))
        return found

    def size_plot(self) -> Markup:
        labels, parts = zip(*self.sizes(), strict=True)
        if len(labels[-1]) > 7:
            labels = tuple("≤" + label.rpartition("\N{EN DASH}")[2] for label in labels)
        whole = self.distributions.everything
        series = [
            Series("Runs", "second", [len(part.waits) / (len(whole.waits) or 1) for part in parts]),
            Series("CPU hours", "used", [part.cpu_seconds / (whole.cpu_seconds or 1) for part in parts]),
        ]
        return plots.columns("Job sizes", labels, series, words.percent, "CPUs")

    def limit_map(self) -> Markup:
        title = "Requested against used time"
        return plots.heat_map(title, _DURATIONS, self.distributions.limits, ("Requested", "Used"))

    def limit_plot(self) -> Markup:
        labels = [*(f"<{tenth}0" for tenth in range(1, 11)), "all"]
        shares = [self.distributions.tenths[tenth] / self.limited_runs for tenth in range(11)]
        series = [Series("Runs", "used", shares)]
        return plots.columns(
            "Share of the limit used", labels, series, words.percent, "Per cent of the requested time used"
        )

    def _means(self, label: str, colour: str, seconds: Sequence[int]) -> Series:
        lengths = (step.period.end - step.period.start for step in self.found.steps)
        return Series(label, colour, [used / length for used, length in zip(seconds, lengths, strict=True)])


def _leaders(consumers: Mapping[str | None, Totals]) -> list[Consumer]:
    active = [name for name, totals in consumers.items() if totals.runs or totals.cpu_seconds]
    active.sort(key=lambda name: (-consumers[name].cpu_seconds, name or ""))
    rows = [Consumer(words.name(name), consumers[name]) for name in active[:ROWS]]
    if others := active[ROWS:]:
        rest = Totals()
        for name in others:
            rest.add(consumers[name])
        rows.append(Consumer(words.counted(len(others), "other"), rest))
    return rows
