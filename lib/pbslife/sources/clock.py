"""Turns the stamps of an accounting log, which are local time with no zone, into epoch seconds.

Records that also give their time as epoch seconds show the server's offset from UTC, so a log from
any zone is read rightly with no configuration. The site's zone settles what they leave open.
"""

import re
from datetime import UTC, datetime, timedelta, tzinfo

_ANCHORS = {
    letter: re.compile(rf" {field}=(\d{{9,11}})(?= |\Z)")
    for letter, field in {"Q": "qtime", "S": "start", "E": "end", "R": "end"}.items()
}
_OFFSET_STEP = 900
_LARGEST_OFFSET = 14 * 3600
_WRITE_DELAY = 5
_EPOCH = datetime(1970, 1, 1)


def shown_offset(stamp: int, letter: str, body: str) -> int | None:
    """Return the server's offset from UTC, if the record gives its own time in epoch seconds too."""
    found = _ANCHORS[letter].findall(body) if letter in _ANCHORS else None
    if not found:
        return None
    steps, delay = divmod(stamp - int(found[-1]), _OFFSET_STEP)
    offset = steps * _OFFSET_STEP
    return offset if delay <= _WRITE_DELAY and abs(offset) <= _LARGEST_OFFSET else None


class LogClock:
    """Converts one log's stamps, in order. A stamp is the local time, counted as if it were UTC."""

    def __init__(self, zone: tzinfo, first: tuple[int, int] | None = None) -> None:
        """`first` is the stamp and offset of the log's first record that shows an offset, if known."""
        self._zone = zone
        self._trusts_zone = first is None or first[1] in self._zone_offsets(first[0])
        self._offset = first[1] if first else 0
        self._stamp = 0
        self._is_shown = False

    def epoch(self, stamp: int, letter: str, body: str) -> int:
        went_back = stamp < self._stamp - _OFFSET_STEP
        if went_back or stamp // _OFFSET_STEP != self._stamp // _OFFSET_STEP:
            self._guess(stamp, went_back and stamp > self._stamp - 3600)
        self._stamp = stamp
        if not self._is_shown and (offset := shown_offset(stamp, letter, body)) is not None:
            self._offset, self._is_shown = offset, True
            self._trusts_zone = offset in self._zone_offsets(stamp)
        return stamp - self._offset

    def _guess(self, stamp: int, clocks_went_back: bool) -> None:
        self._is_shown = False
        earlier, later = self._zone_offsets(stamp)
        if self._trusts_zone:
            self._offset = later if clocks_went_back or self._offset == later else earlier
        elif clocks_went_back:
            self._offset -= 3600

    def _zone_offsets(self, stamp: int) -> list[int]:
        """Return the zone's two possible offsets, which differ only in a repeated or skipped hour."""
        local = _EPOCH + timedelta(seconds=stamp)
        moments = (local.replace(tzinfo=self._zone, fold=fold) for fold in (0, 1))
        return [stamp - int(moment.astimezone(UTC).timestamp()) for moment in moments]
