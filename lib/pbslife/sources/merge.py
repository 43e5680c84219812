"""Merges the spool and the accounting files into the order in which the server wrote them.

The spool is in true order, and each hook notes which file PBS was writing and its size. So the hooks' events
decide the order, even if the clock was set. Where they do not, an earlier day's file goes first.
"""

import re
from collections import defaultdict, deque
from typing import NamedTuple

from pbslife.events import types
from pbslife.events.model import STAMP_LAG_SECONDS, Event, Problem, hook_position, position_day
from pbslife.sources.follower import LogFollower
from pbslife.sources.log_file import LogFile
from pbslife.sources.spool import Spooled, SpoolReader


class MergedBatch(NamedTuple):
    events: list[Event]
    problems: list[Problem]
    spool_cursor: str | None
    log_cursor: str
    bytes_read: dict[int, int]
    """The new offset of each accounting file that was read further, by day."""
    is_caught_up: bool
    """Whether everything that was written before this batch was asked for has now been taken."""


class Merger:
    def __init__(self, spool: SpoolReader, spool_cursor: str | None, log: LogFollower) -> None:
        self._spool, self._log = spool, log
        self._spool_cursor = spool_cursor
        self._spooled: deque[Spooled] = deque()
        self._hooks: defaultdict[int, deque[int]] = defaultdict(deque)
        """The positions of the hooks' events in `_spooled`, by the day of their accounting file."""
        self._day = log.day
        """The day of the file that PBS was writing when the last merged event happened."""
        self._merged: list[Event | Problem] = []
        """The batch so far. It is kept here so that a read which fails midway loses nothing."""

    def take(self, limit: int, now: int) -> MergedBatch:
        # A hook runs before its record is written. So with the log looked at first, no record gets ahead of
        # its hook. A hook's event that is ahead of the log waits until the log has been looked at again.
        self._log.look(now)
        waited = len(self._spooled)
        spool_is_read = waited < limit and not (self._read_spool(limit) and self._read_spool(1))
        while len(self._merged) < limit and (self._spooled or spool_is_read):
            head = self._spooled[0].item if self._spooled else None
            if not isinstance(head, Problem) and (file := self._file_before(head)):
                self._merged.append(self._log.take(file))
                self._day = file.day
            elif head and (waited > 0 or isinstance(head, Problem) or self._is_reached(head)):
                self._take_spooled()
                waited -= 1
            else:
                break
        has_records = any(file.peek() for file in self._log.files.values())
        merged, self._merged = self._merged, []
        return MergedBatch(
            events=[result for result in merged if isinstance(result, Event)],
            problems=[result for result in merged if isinstance(result, Problem)],
            spool_cursor=self._spool_cursor,
            log_cursor=self._log.cursor,
            bytes_read=self._log.take_progress(),
            is_caught_up=spool_is_read and not self._spooled and not has_records,
        )

    def _read_spool(self, limit: int) -> bool:
        spooled = self._spool.read(limit)
        self._spooled += spooled
        for result, _ in spooled:
            if isinstance(result, Event) and _is_from_hook(result):
                self._hooks[position_day(result.position)].append(result.position)
        return bool(spooled)

    def _take_spooled(self) -> None:
        result, cursor = self._spooled[0]
        if isinstance(result, Event):
            day, result = position_day(result.position), self._with_record_time(result)
            if _is_from_hook(result):
                self._day = day
                self._hooks[day].popleft()
                if not self._hooks[day]:
                    del self._hooks[day]
        self._spooled.popleft()
        self._merged.append(result)
        self._spool_cursor = cursor

    def _file_before(self, head: Event | None) -> LogFile | None:
        """Return the file whose record comes next, or None if `head`, the spool's next event, does."""
        ready = {day: file for day, file in self._log.files.items() if self._is_ready(file, head)}
        current = ready.get(self._day)
        following = current.peek() if current else None
        steps_back = following is not None and following.steps_back
        goal = position_day(head.position) if head else self._day
        if goal == self._day:
            # PBS has stayed in this file, unless its stamps show that the clock was set back meanwhile.
            earlier = next((file for day, file in ready.items() if day < goal and steps_back), None)
            return earlier or current or (None if head else next(iter(ready.values()), None))
        # PBS has left this file. If it returned later, the records after a step back belong to that return.
        if current and not (steps_back and (self._day in self._hooks or goal < self._day)):
            return current
        first_hooked = min([goal, *self._hooks])
        between = (file for day, file in ready.items() if day < first_hooked and file is not current)
        return next(between, None) or ready.get(goal)

    def _is_ready(self, file: LogFile, head: Event | None) -> bool:
        """Whether the file has a next record, and no spooled event is known to come before it."""
        following = file.peek()
        if following is None:
            return False
        if head and not _is_from_hook(head) and following.position >= head.position:
            return False
        if head and isinstance(following.result, Event) and _precedes_start(head, following.result):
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

    def _with_record_time(self, event: Event) -> Event:
        """Give a hook's event the time of its record, which is stamped at the request's arrival. Give a
        release a place before its job's start."""
        file = self._log.files.get(position_day(event.position))
        following = file.peek() if file else None
        if following and isinstance(following.result, Event):
            if _precedes_start(event, following.result):
                return event._replace(position=min(event.position, following.position - 1))
            lag = event.time - following.result.time
            return event._replace(time=following.result.time) if 0 < lag <= STAMP_LAG_SECONDS else event
        return event


def _precedes_start(head: Event, record: Event) -> bool:
    """A released job starts at once, so its record is there before the release has been spooled."""
    if record.record != "S" or head.type not in types.CONDITIONS or head.time > record.time:
        return False
    return re.sub(r"\[\d+\]", "[]", record.subject or "") == head.subject


def _is_from_hook(event: Event) -> bool:
    """Whether a hook wrote it. The watcher spools its findings late, so they cannot decide the order."""
    return event.type not in types.FROM_COLLECTOR
