"""Compares attribute values as PTL does: 00:10:00 equals 600, and 1mb equals 1024kb."""

import operator
import random
import re
import string
from collections.abc import Callable

from fakepbs.ptl.constants import EQ, GE, GT, LE, LT, MATCH, MATCH_RE, NE, NOT, SET, UNSET
from fakepbs.rules.values import parse_duration, parse_size

SYMBOLS = {LE: "<=", GE: ">=", NE: "!=", EQ: "=", GT: ">", LT: "<", MATCH_RE: "~"}
WORDS = SYMBOLS | {MATCH: "contains", SET: "set", UNSET: "unset", NOT: "is not"}
_ORDERINGS: dict[int, Callable[[float, float], bool]] = {
    LT: operator.lt,
    LE: operator.le,
    GT: operator.gt,
    GE: operator.ge,
}


def decode(value: object) -> int | float | str:
    """A number, a duration in seconds, a size in kilobytes, or else the text."""
    text = str(value)
    if re.fullmatch(r"-?\d+", text):
        return int(text)
    if re.fullmatch(r"-?\d*\.\d+", text):
        return float(text)
    if re.fullmatch(r"(\d+:){1,2}\d+", text):
        return parse_duration(text)
    if re.fullmatch(r"\d+[kmgtp]?b", text, re.IGNORECASE):
        size_bytes = parse_size(text).in_bytes()
        return size_bytes // 1024 if size_bytes % 1024 == 0 else size_bytes / 1024
    return text


def compare(actual: object, op: int, wanted: object) -> bool:
    """Whether an attribute that is set stands in this relation to the wanted value."""
    left, right = decode(actual), decode(wanted)
    if op in _ORDERINGS:
        if isinstance(left, str) and isinstance(right, str):
            return _ORDERINGS[op]((left > right) - (left < right), 0)
        return not isinstance(left, str) and not isinstance(right, str) and _ORDERINGS[op](left, right)
    if op == MATCH_RE:
        return re.search(str(right), str(left)) is not None
    if op == MATCH:
        return str(right) in str(left)
    return {EQ: left == right, NE: left != right, SET: True}.get(op, False)


class PbsAttribute:
    decode_value = staticmethod(decode)

    @staticmethod
    def random_str(length: int = 1, prefix: str = "") -> str:
        return prefix + "".join(random.choices(string.ascii_letters, k=length))
