"""The header of a workload file. It is stored as one event, beside the events of the file's jobs."""

from collections.abc import Iterable
from typing import NamedTuple

DESCRIPTION_SUBJECT = "workload"


class WorkloadHeader(NamedTuple):
    start: int
    """The epoch time from which the jobs' submit times are counted."""
    timezone: str | None
    header: list[str]
    """The comment lines, without their semicolons."""


def header_value(header: Iterable[str], wanted: str) -> str | None:
    for line in header:
        name, colon, value = line.partition(":")
        if colon and name.strip().lower() == wanted.lower():
            return value.strip()
    return None
