"""Merges the spool and the accounting files into the order in which the server wrote them.

The spool is in true order, and each hook notes the file that PBS was writing and its size. So the hooks
lead, also through a step of the clock. Where no hook tells, an earlier day's file goes first.
"""

from collections import defaultdict, deque
from typing import NamedTuple

from pbslife.events import types
from pbslife.events.model import Event, Problem, Reading, hook_position, position_day
from pbslife.sources.follower import LogFollower
from pbslife.sources.log_file import STAMP_LAG_SECONDS, LogFile
from pbslife.sources.spool import SpoolReader


class Batch(NamedTuple):
    events: list[Event]
    problems: list[Problem]
    spool_cursor: str | None
    log_cursor: str
    bytes_read: dict[int, int]
    """Of each accounting file that it has read further."""
    is_all: bool
    """Whether nothing that was written before the batch was asked for is left."""


class Merger:
    def __init__(self, spool: SpoolReader, spool_cursor: str | None, log: LogFollower) -> None:
        self._spool, self._log = spool, log
        self._spool_cursor = spool_cursor
        self._spooled: deque[Reading] = deque()
        self._hooks: defaultdict[int, deque[int]] = defaultdict(deque)
        """The positions of the hooks among them, for each day that has any."""
        self._day = log.day
        """The file that PBS was writing at the last item taken."""
        self._items: list[Event | Problem] = []
        """They outlast a read that fails midway."""

    def take(self, limit: int, now: int) -> Batch:
        # A hook runs before its record is written. So with the log looked at first, no record gets ahead of
        # its hook. A hook's event that is ahead of the log waits until the log has been looked at again.
        self._log.look(now)
        waited = len(self._spooled)
        spool_is_read = waited < limit and not (self._read_spool(limit) and self._read_spool(1))
        while len(self._items) < limit and (self._spooled or spool_is_read):
            head = self._spooled[0].item if self._spooled else None
            if not isinstance(head, Problem) and (file := self._file_before(head)):
                self._items.append(self._log.take(file))
                self._day = file.day
            elif head and (waited > 0 or isinstance(head, Problem) or self._is_reached(head)):
                self._take_spooled()
                waited -= 1
            else:
                break
        has_records = any(file.peek() for file in self._log.files.values())
        items, self._items = self._items, []
        return Batch(
            events=[item for item in items if isinstance(item, Event)],
            problems=[item for item in items if isinstance(item, Problem)],
            spool_cursor=self._spool_cursor,
            log_cursor=self._log.cursor,
            bytes_read=self._log.take_progress(),
            is_all=spool_is_read and not self._spooled and not has_records,
        )

    def _read_spool(self, limit: int) -> bool:
        readings = self._spool.read(limit)
        self._spooled += readings
        for item, _ in readings:
            if isinstance(item, Event) and _is_hooks(item):
                self._hooks[position_day(item.position)].append(item.position)
        return bool(readings)

    def _take_spooled(self) -> None:
        item, cursor = self._spooled[0]
        if isinstance(item, Event):
            day, item = position_day(item.position), self._in_step_with_log(item)
            if _is_hooks(item):
                self._day = day
                self._hooks[day].popleft()
                if not self._hooks[day]:
                    del self._hooks[day]
        self._spooled.popleft()
        self._items.append(item)
        self._spool_cursor = cursor

    def _file_before(self, head: Event | None) -> LogFile | None:
        """The file whose next record was written first, if that was before the spool's next event."""
        ready = {day: file for day, file in self._log.files.items() if self._is_ready(file, head)}
        current = ready.get(self._day)
        following = current.peek() if current else None
        steps_back = following is not None and following.steps_back
        goal = position_day(head.position) if head else self._day
        if goal == self._day:
            # PBS has stayed in this file, unless its stamps show that the clock was set back meanwhile.
            earlier = next((file for day, file in ready.items() if day < goal and steps_back), None)
            return earlier or current or (None if head else next(iter(ready.values()), None))
        # PBS has left this file. If it came back later, what follows a step back is from that time.
        if current and not (steps_back and (self._day in self._hooks or goal < self._day)):
            return current
        first_hooked = min([goal, *self._hooks])
        between = (file for day, file in ready.items() if day < first_hooked and file is not current)
        return next(between, None) or ready.get(goal)

    def _is_ready(self, file: LogFile, head: Event | None) -> bool:
        """Whether it has a record, and no event of the spool is known to come before that."""
        following = file.peek()
        if following is None:
            return False
        if head and not _is_hooks(head) and following.position >= head.position:
            return False
        return file.day not in self._hooks or following.position < self._hooks[file.day][0]

    def _is_reached(self, head: Event) -> bool:
        """Whether the last look at the log saw all that was written before this event."""
        file = self._log.files.get(position_day(head.position))
        if file is None:
            return False
        return bool(file.peek()) or (
            file.day == self._day and head.position <= hook_position(file.day, file.bytes_read)
        )

    def _in_step_with_log(self, event: Event) -> Event:
        """A record bears the time at which its request came in, which may be the second before its hook's."""
        file = self._log.files.get(position_day(event.position))
        following = file.peek() if file else None
        if following and isinstance(following.item, Event):
            lag = event.time - following.item.time
            return event._replace(time=following.item.time) if 0 < lag <= STAMP_LAG_SECONDS else event
        return event


def _is_hooks(event: Event) -> bool:
    """The watcher spools its findings some seconds after it has noted their place, so they cannot lead."""
    return event.type not in types.FINDINGS
