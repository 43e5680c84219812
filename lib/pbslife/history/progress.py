"""What the collector tells its tasks after each step."""

from typing import NamedTuple

from pbslife.events.model import Event
from pbslife.history.model import Folded


class Progress(NamedTuple):
    now: int
    """The time at which the step began, before it read the spool and the log."""
    events: list[Event]
    """The events that this step stored."""
    folded: Folded
    position: int
    """Every record and hook event before this accounting position is stored."""
    caught_up: bool
    """Whether all that had been written by `now` is stored."""
