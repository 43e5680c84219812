"""Times as users type and read them."""

import re
import time
from datetime import datetime, tzinfo

from pbslife.errors import PbslifeError

_AGO = re.compile(r"(\d{1,6})([smhdw])", re.ASCII)
_MONTH = re.compile(r"\d{4}-\d\d", re.ASCII)
_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}


def parse_time(text: str, zone: tzinfo) -> int:
    """Read an ISO month, date or time (in `zone` unless it gives its own), or a time ago such as `7d`."""
    text = text.strip()
    if ago := _AGO.fullmatch(text):
        return int(time.time()) - int(ago[1]) * _UNIT_SECONDS[ago[2]]
    try:
        moment = datetime.fromisoformat(text + "-01" if _MONTH.fullmatch(text) else text)
        return int(moment.replace(tzinfo=moment.tzinfo or zone).timestamp())
    except (ValueError, OverflowError):
        raise PbslifeError(
            f"cannot read the time {text!r}; "
            "write 2026-03, 2026-03-31, 2026-03-31T14:00, or 7d for 7 days ago"
        ) from None


def local_text(epoch: int, zone: tzinfo | None) -> str:
    return datetime.fromtimestamp(epoch, zone).isoformat(" ")[:19]
