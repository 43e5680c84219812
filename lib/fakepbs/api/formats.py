"""Which texts PBS takes for a size, a duration, a select and its other formats."""

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from fakepbs.rules.resources import Resource

_SIZE = re.compile(r"\s*[-+]?([0-9]+)([kmgtp]?)([bw]?)", re.IGNORECASE)
_DURATION = re.compile(r"(?:(?:([0-9]+):)?([0-9]+):)?([0-9]*)(?:\.([0-9]*))?")
_CHUNK_RESOURCE = r"""[A-Za-z][\w-]*=(?:"[^"]*"|'[^']*'|[^:+"'])+"""
_CHUNK = rf"(?:[0-9]+|{_CHUNK_RESOURCE})(?::{_CHUNK_RESOURCE})*"
_PLACEMENTS = {
    **dict.fromkeys(("free", "pack", "scatter", "vscatter"), "arrangement"),
    **dict.fromkeys(("excl", "exclhost", "shared"), "sharing"),
}
_DEPENDENCY = re.compile(r"(?:(?:after|before)(?:ok|notok|any)?|runone)((?::[^:]+)+)|(?:on|synccount):.+")
_JOB_ID = re.compile(r"[0-9]+(?:\[\])?(?:\.([^@]+))?(?:@.+)?")
_BOOLEANS = {
    **dict.fromkeys(("True", "TRUE", "true", "T", "t", "y", "1"), True),
    **dict.fromkeys(("False", "FALSE", "false", "F", "f", "n", "0"), False),
}
PREFIXES = ("", "k", "m", "g", "t", "p")


class Size(NamedTuple):
    """`number` times 1024 to the `power`, in bytes ("b") or words ("w")."""

    number: int
    power: int
    unit: str

    def __str__(self) -> str:
        return f"{self.number}{PREFIXES[self.power]}{self.unit}"


def parse_size(text: str) -> Size | None:
    match = _SIZE.fullmatch(text)
    if not match:
        return None
    number, prefix, unit = match.groups()
    return Size(min(int(number), 2**64 - 1), PREFIXES.index(prefix.lower()), unit.lower() or "b")


def parse_duration(text: str) -> int | None:
    """The seconds in [[HH:]MM:]SS[.fraction], rounded."""
    match = _DURATION.fullmatch(text)
    if not match or text.startswith("."):
        return None
    hours, minutes, seconds, fraction = match.groups("")
    return int(hours or 0) * 3600 + int(minutes or 0) * 60 + int(seconds or 0) + (fraction >= "5")


def parse_boolean(text: str) -> bool | None:
    return _BOOLEANS.get(text)


def is_place(text: str, resources: Mapping[str, Resource]) -> bool:
    settled = set()
    for word in text.split(":"):
        key, _, group = word.partition("=")
        if key.lower() == "group":
            if group not in resources or not resources[group].type.startswith("string"):
                return False
            continue
        aspect = _PLACEMENTS.get(word.lower())
        if aspect is None or aspect in settled:
            return False
        settled.add(aspect)
    return True


def is_depend(text: str, is_server: Callable[[str], bool]) -> bool:
    for clause in text.split(","):
        match = _DEPENDENCY.fullmatch(clause)
        if not match:
            return False
        for job_id in (match[1] or "").split(":")[1:]:
            job = _JOB_ID.fullmatch(job_id.rstrip())
            if not job or (job[1] and not is_server(job[1])):
                return False
    return True


def is_range(text: str) -> bool:
    match = re.fullmatch(r"([0-9]+)-([0-9]+)(?::([0-9]+))?", text)
    return match is not None and int(match[1]) < int(match[2]) and int(match[3] or 1) > 0


def is_priority(text: str) -> bool:
    return re.fullmatch(r"[-+]?[0-9]+", text) is not None and -1024 <= int(text) <= 1023


def _matches(pattern: str) -> Callable[[str], bool]:
    compiled = re.compile(pattern, re.ASCII)
    return lambda text: compiled.fullmatch(text) is not None


def _one_for_each_host(item: str) -> Callable[[str], bool]:
    """A list of ITEM[@HOST] in which no host, nor the lack of one, comes twice."""
    well_formed = _matches(rf"{item}(?:@[^\s#]+)?")

    def check(text: str) -> bool:
        entries = text.split(",")
        hosts = {entry.partition("@")[2] for entry in entries}
        return len(hosts) == len(entries) and all(map(well_formed, entries))

    return check


is_select = _matches(rf" *{_CHUNK}(?:\+{_CHUNK})*")
is_name = _matches(r"[\w+.-]{1,230}")
is_project = _matches(r"""[^"*+,/:;<>?\[\]|]*""")
is_hold_types = _matches(r"n+|[uosp]+")
is_join_path = _matches(r"oe|eo|n")
is_keep_files = _matches(r"n|d*[oe][oed]*")
is_mail_points = _matches(r"n|j*[abe][abej]*")
is_checkpoint = _matches(r"[unscw]|[cw]=[0-9]+")
is_sandbox = _matches(r"(?i:HOME|PRIVATE|O_WORKDIR)")
is_path = _matches(r"(?=.)(?:[\w.-]+:)?[^:]{0,1025}")  # PBS also looks the host up.
is_staging_list = _matches(r"[^@,]+@[^:,]+:[^,]+(?:,[^@,]+@[^:,]+:[^,]+)*")
is_address_list = _matches(r"[^\s#,]+(?:, *[^\s#,]+)*")
is_user_list = _one_for_each_host(r"[^\s#@]{1,1024}")
is_path_list = _one_for_each_host(r"/[^\s#@]*")
