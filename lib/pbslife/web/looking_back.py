"""The period that an admin's page covers: from the address's `since` until now."""

from typing import NamedTuple

from pbslife.errors import PbslifeError
from pbslife.web.visit import text, visit

_LABELS = {"24h": "1 day", "7d": "7 days", "30d": "30 days", "90d": "90 days", "365d": "1 year"}


class LookBack(NamedTuple):
    typed: str
    """As the commands take it, and the list of jobs."""
    since: int
    choices: dict[str, str]

    @property
    def days(self) -> float:
        return (visit().now - self.since) / 86400


def look_back(default: str, *, shortest: str = "24h") -> LookBack:
    typed = text("since") or default
    since = visit().time("since", default) or 0
    if not 0 < since < visit().now:
        raise PbslifeError(f"the period must begin in the past, and after 1970; {typed!r} does not")
    offered = list(_LABELS)
    return LookBack(typed, since, {key: _LABELS[key] for key in offered[offered.index(shortest) :]})
