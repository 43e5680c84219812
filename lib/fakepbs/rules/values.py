"""Attribute and resource values: what PBS accepts, how it spells them back, and their amounts.

Every parser raises ValueError for a text that PBS refuses.
"""

import re
from functools import lru_cache

_SIZE = re.compile(r"\+?(\d+)([kmgtp]?)([bw]?)", re.IGNORECASE | re.ASCII)
_DURATION = re.compile(r"(\d*(?::\d*){0,2})(?:\.(\d*))?", re.ASCII)
_INTEGER = re.compile(r"[+-]?\d+", re.ASCII)
_PREFIXES = ("", "k", "m", "g", "t", "p")
_WORD_BYTES = 8


def parse_integer(text: str) -> int:
    if not _INTEGER.fullmatch(text):
        raise ValueError(text)
    return int(text)


def parse_boolean(text: str) -> bool:
    if text.lower() not in ("true", "t", "y", "1", "false", "f", "n", "0"):
        raise ValueError(text)
    return text.lower() in ("true", "t", "y", "1")


@lru_cache(maxsize=4096)
def parse_duration(text: str) -> int:
    """Seconds in [[HH:]MM:]SS[.fraction], rounded."""
    match = _DURATION.fullmatch(text)
    if not match or not text:
        raise ValueError(text)
    seconds = 0
    for field in match[1].split(":"):
        seconds = seconds * 60 + int(field or 0)
    return seconds + ((match[2] or "0")[0] >= "5")


def format_duration(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes // 60:02d}:{minutes % 60:02d}:{rest:02d}"


def _split_size(text: str) -> tuple[int, int, str]:
    """The number, the power of 1024, and b or w."""
    match = _SIZE.fullmatch(text)
    if not match:
        raise ValueError(text)
    return int(match[1]), _PREFIXES.index(match[2].lower()), match[3].lower() or "b"


def parse_size(text: str) -> int:
    number, power, unit = _split_size(text)
    return (number << 10 * power) * (_WORD_BYTES if unit == "w" else 1)


def sum_sizes(terms: list[tuple[int, str]]) -> str:
    """PBS gives a sum in the smallest unit among its terms, though not below kb."""
    if len(terms) == 1:
        number, power, unit = _split_size(terms[0][1])
        return f"{number * terms[0][0]}{_PREFIXES[power]}{unit}"
    power = max(1, min(_split_size(text)[1] for _, text in terms))
    total = sum(-(-count * parse_size(text) >> 10 * power) for count, text in terms)
    return f"{total}{_PREFIXES[power]}b"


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


def unquote(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" else text


def config_lines(text: str) -> list[str]:
    """The lines of a configuration file that are neither blank nor comments."""
    return [line for line in map(str.strip, text.splitlines()) if line and not line.startswith("#")]
