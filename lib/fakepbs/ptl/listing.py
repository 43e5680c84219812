"""Reads the long listings of qstat, pbs_rstat, pbsnodes and qmgr into one dictionary for each object."""

import re
from collections.abc import Collection

Status = dict[str, str]
"""An object's attributes as text, with its name under "id"."""

_HEADING = re.compile(
    r"(?:(?:Job Id|Resv ID|Queue|Server):|Server|Queue|Node|Sched|Hook|Resource) +(\S+)|(\S+)"
)
_ASSIGNMENT = re.compile(r"\s*([\w.\-\[\]]+) = ?(.*)")


def parse_listing(text: str) -> list[Status]:
    objects: list[Status] = []
    # A long value goes on after a newline and a tab.
    for line in text.replace("\n\t", "").splitlines():
        if assignment := _ASSIGNMENT.fullmatch(line):
            name, value = assignment[1], assignment[2].strip()
            if objects:
                current = objects[-1]
                current[name] = f"{current[name]},{value}" if name in current else value
        elif heading := _HEADING.fullmatch(line.rstrip()):
            objects.append({"id": heading[1] or heading[2]})
    return objects


def narrowed(objects: list[Status], wanted: Collection[str]) -> list[Status]:
    """Keep only the wanted attributes, and drop the objects that have none of them."""
    names = {name.lower() for name in wanted} | {"id"}
    kept = ({key: value for key, value in status.items() if key.lower() in names} for status in objects)
    return [status for status in kept if len(status) > 1]
