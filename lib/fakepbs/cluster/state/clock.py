"""The virtual clock and its timers. Timers that are due together fire in the order they were set.

`now` is the wall clock of the server's host, which can be stepped. `steady` is true time, which cannot.
They read the same until the first step.
"""

import heapq
import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(slots=True)
class Timer:
    action: Callable[[], None] | None
    is_steady: bool = False

    def cancel(self) -> None:
        self.action = None


class Clock:
    def __init__(self, start: float) -> None:
        self.now = start
        self._ahead: float = 0
        self._steps: list[tuple[float, float]] = []
        """For each step of the wall clock, its steady time and its size in seconds."""
        self._timers: list[tuple[float, int, Timer]] = []
        self._order = itertools.count()

    @property
    def seconds(self) -> int:
        """The time as attributes and records give it."""
        return int(self.now)

    @property
    def steady(self) -> float:
        return self.now - self._ahead

    def reading_at(self, steady: float) -> float:
        """What the wall clock showed at a steady time in the past."""
        return steady + sum(seconds for when, seconds in self._steps if when <= steady)

    def steady_at(self, reading: float) -> float:
        """The steady time at which the wall clock reached, or jumped over, a reading in the past."""
        return max([reading - self._ahead, *(when for when, _ in self._steps[-1:])])

    def at(self, when: float, action: Callable[[], None]) -> Timer:
        """Set a timer by the wall clock, as the server sets its own."""
        return self._add(when, Timer(action))

    def at_steady(self, when: float, action: Callable[[], None]) -> Timer:
        return self._add(when + self._ahead, Timer(action, is_steady=True))

    def after(self, seconds: float, action: Callable[[], None]) -> Timer:
        """Set a timer that fires once so much time has really passed, even if the clock is stepped."""
        return self._add(self.now + seconds, Timer(action, is_steady=True))

    def _add(self, when: float, timer: Timer) -> Timer:
        heapq.heappush(self._timers, (when, next(self._order), timer))
        return timer

    def step(self, seconds: float) -> None:
        self._steps.append((self.steady, seconds))
        self.now += seconds
        self._ahead += seconds
        self._timers = sorted(
            (when + seconds if timer.is_steady else when, order, timer) for when, order, timer in self._timers
        )

    def seconds_to_next(self) -> float:
        return max(self._timers[0][0] - self.now, 0) if self._timers else math.inf

    def move_to_next(self, until: float) -> Callable[[], None] | None:
        """Move to the first timer that is due by `until`, and return its action."""
        while self._timers and self._timers[0][0] <= until:
            when, _, timer = heapq.heappop(self._timers)
            if timer.action:
                self.now = max(self.now, when)
                return timer.action
        return None
