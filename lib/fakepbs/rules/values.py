"""Numbers, booleans, durations, sizes and lists, as PBS reads and writes them.

Every parser raises ValueError for a text that PBS refuses.
"""

import array
import math
import re
import shlex
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

_SIZE = re.compile(r"\s*[-+]?(\d+)([kmgtp]?)([bw]?)", re.IGNORECASE | re.ASCII)
_DURATION = re.compile(r"((?:\d+:){0,2}\d*)(?:(?<=\d)\.(\d*))?", re.ASCII)
_INTEGER = re.compile(r"[+-]?\d+", re.ASCII)
_PREFIXES = ("", "k", "m", "g", "t", "p")
TRUE_WORDS = ("True", "TRUE", "true", "T", "t", "Y", "y", "1")
FALSE_WORDS = ("False", "FALSE", "false", "F", "f", "N", "n", "0")
_LARGEST_LONG = 2**63 - 1
WORD_BYTES = 8
WORD_BYTES_IN_PBS_MODULE = 4
"""The `pbs` module compares sizes with this word length, although it adds them as the server does."""


def parse_integer(text: str) -> int:
    if not _INTEGER.fullmatch(text) or abs(int(text)) > _LARGEST_LONG:
        raise ValueError(text)
    return int(text)


def parse_boolean(text: str) -> bool:
    if text not in TRUE_WORDS + FALSE_WORDS:
        raise ValueError(text)
    return text in TRUE_WORDS


def format_float(number: float) -> str:
    """PBS keeps a float in 32 bits. It prints up to four decimals, and stops before three 0s or three 9s."""
    [kept] = array.array("f", [number])
    decimals = next((count for count in range(4) if abs(math.remainder(kept * 10**count, 1)) < 0.001), 4)
    return f"{kept:.{decimals}f}"


@lru_cache(maxsize=4096)
def parse_duration(text: str) -> int:
    """The seconds in [[HH:]MM:]SS[.fraction], rounded."""
    match = _DURATION.fullmatch(text)
    if not match or not text:
        raise ValueError(text)
    seconds = 0
    for field in match[1].split(":"):
        seconds = seconds * 60 + int(field or 0)
    if seconds >= _LARGEST_LONG:
        raise ValueError(text)
    return seconds + ((match[2] or "") >= "5")


def format_duration(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes // 60:02d}:{minutes % 60:02d}:{rest:02d}"


class Size(NamedTuple):
    """An amount of memory or disk: `number` times 1024 to the `power`, in bytes ("b") or words ("w")."""

    number: int
    power: int = 0
    unit: str = "b"

    def __str__(self) -> str:
        return f"{self.number}{_PREFIXES[self.power]}{self.unit}"

    def in_bytes(self, word_bytes: int = WORD_BYTES) -> int:
        return (self.number << 10 * self.power) * (word_bytes if self.unit == "w" else 1)


@lru_cache(maxsize=4096)
def parse_size(text: str) -> Size:
    """PBS ignores a minus sign, and takes a number that is too large as the largest that it can hold."""
    match = _SIZE.fullmatch(text)
    if not match:
        raise ValueError(text)
    number, prefix, unit = match.groups()
    return Size(min(int(number), 2**64 - 1), _PREFIXES.index(prefix.lower()), unit.lower() or "b")


def sum_sizes(terms: Sequence[tuple[int, Size]]) -> Size:
    """The sum of (count, size) terms. It has the smallest unit among them, but at least kb or kw."""
    if len(terms) == 1:
        [(count, size)] = terms
        return size._replace(number=count * size.number)
    unit = "w" if all(size.unit == "w" for _, size in terms) else "b"
    step = Size(1, max(1, min(size.power for _, size in terms)), unit)
    total = 0
    for count, size in terms:
        steps = -(-abs(count) * size.in_bytes() // step.in_bytes())  # Each term is rounded up by itself.
        total += steps if count > 0 else -steps
    return step._replace(number=total)


def split_list(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def split_unquoted(text: str, separator: str) -> list[str]:
    """Split at each separator that is outside quotes. The quotes stay."""
    if "'" not in text and '"' not in text:
        return text.split(separator)
    parts, quote = [""], ""
    for character in text:
        if character == separator and not quote:
            parts.append("")
            continue
        if character == quote:
            quote = ""
        elif character in "'\"" and not quote:
            quote = character
        parts[-1] += character
    if quote:
        raise ValueError(text)
    return parts


def shell_words(line: str) -> list[str]:
    """As `shlex.split`, which is slow, and needed only for a line with quotes or escapes."""
    return shlex.split(line) if re.search(r"""['"\\]""", line) else re.findall(r"[^ \t\r\n]+", line)


def unquote(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" else text


def config_lines(text: str) -> list[str]:
    """The lines of a configuration file that are neither blank nor comments."""
    return [line for line in map(str.strip, text.splitlines()) if line and not line.startswith("#")]
