"""Reads the lines that qhold and qrls leave in the server's log."""

import re
from collections.abc import Iterator, Sequence

from pbslife.events import types
from pbslife.events.reasons import hold_letters
from pbslife.sources.line_readers import Change, LineReader
from pbslife.sources.server_log import LogLine

_JOB_ID = re.compile(r"\d{1,20}(\[\])?(\.[\w.-]{1,255})?", re.ASCII)
"""PBS holds no single subjob at anyone's request."""
_MESSAGE = re.compile(r"Holds ([uosp]+) (set|released) at request of ([^\s@]{1,256})@([\w.:-]{1,255})")


def _read(lines: Sequence[LogLine]) -> Iterator[Change]:
    for line in lines:
        match = _MESSAGE.fullmatch(line.message)
        if match and line.object_type == "Job" and _JOB_ID.fullmatch(line.name):
            letters, verb, user, host = match.groups()
            kind = types.JOB_HELD if verb == "set" else types.JOB_RELEASED
            yield Change(line, kind, line.name, user, host, details={"holds": hold_letters(letters)})


HOLDS = LineReader(marker=b";Holds ", start=lambda: _read, log_class=0x8, tells="who held or released a job")
