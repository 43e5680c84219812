"""Makes short what grows with a job's size: its hosts, its subjobs, and PBS's texts that name them."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from pbslife.errors import PbslifeError
from pbslife.history.queries.model import SubjobRange

MOST_CHARACTERS = 200
MOST_HOSTS = 8
_NUMBERED = re.compile(r"(.*?)(\d{1,18})(\D*)", re.ASCII)


def shortened(text: str, most: int = MOST_CHARACTERS) -> str:
    """Its middle goes, since a comment ends with how the job did."""
    return text if len(text) <= most else f"{text[: most * 2 // 3]} ... {text[-(most // 4) :]}"


def brief_hosts(hosts: str, most: int = MOST_HOSTS) -> str:
    """A few hosts stay as they are. More become at most that many ranges, such as `n[001-128]`."""
    names = hosts.split()
    if len(names) <= most:
        return hosts
    series = _series(names)
    rest = sum(map(len, series[most:]))
    listed = " ".join(map(_range, series[:most]))
    return f"{len(names):,} hosts: {listed}" + (f" and {rest:,} more" if rest else "")


def _series(names: Iterable[str]) -> list[list[tuple[str, str, str]]]:
    """The names that count up by one, each as the text before its number, the digits, and the rest."""
    parts = [
        (found[1], found[2], found[3]) if (found := _NUMBERED.fullmatch(name)) else (name, "", "")
        for name in names
    ]
    series: list[list[tuple[str, str, str]]] = []
    following = None
    for part in sorted(parts, key=lambda part: (part[0], part[2], len(part[1]), part[1])):
        if part != following:
            series.append([])
        series[-1].append(part)
        before, digits, after = part
        following = (before, str(int(digits) + 1).zfill(len(digits)), after) if digits else None
    return series


def _range(series: Sequence[tuple[str, str, str]]) -> str:
    (before, first, after), last = series[0], series[-1][1]
    return f"{before}[{first}-{last}]{after}" if len(series) > 1 else before + first + after


def tally(ranges: Iterable[SubjobRange]) -> Counter[str]:
    """How many subjobs are in each state."""
    return sum((Counter(one["states"]) for one in ranges), Counter())


def read_indices(typed: str | None) -> tuple[int, int] | tuple[None, None]:
    if typed is None:
        return None, None
    found = re.fullmatch(r"(\d{1,18})(?:-(\d{1,18}))?", typed, re.ASCII)
    if not found or int(found[1]) > int(found[2] or found[1]):
        raise PbslifeError(
            f"cannot read the indices {typed!r}; write the first and the last, such as 200-299"
        )
    return int(found[1]), int(found[2] or found[1])


def indices(one: SubjobRange) -> str:
    return "-".join(map(str, dict.fromkeys((one["first_index"], one["last_index"]))))
