"""`pbs.size` and `pbs.duration`, with PBS's own arithmetic."""

import operator
from collections.abc import Callable
from typing import Self

from fakepbs.api.errors import BadAttributeValueError, BadResourceValueError, shown_in
from fakepbs.rules.values import WORD_BYTES_IN_PBS_MODULE, Size, parse_duration, parse_size, sum_sizes


def _read_size(value: object) -> Size:
    if isinstance(value, _size):
        return value._amount
    if isinstance(value, int):
        if value < 0:
            raise TypeError("_size instance cannot be negative")
        return Size(int(value))
    if not isinstance(value, str):
        raise TypeError("Bad _size value")
    try:
        return parse_size(value)
    except ValueError:
        raise TypeError(f"{value}: bad value for _size") from None


class _size:
    def __init__(self, value: object) -> None:
        self._amount = _read_size(value)

    def __repr__(self) -> str:
        return str(self._amount)


_size.__module__ = "builtins"


@shown_in("_base_types")
class size(_size):
    """An amount of memory or disk. It can be added, subtracted and compared, but it is not a number."""

    _accepts = (_size,)

    def _combine(self, other: object, sign: int) -> "size":
        if isinstance(other, int):
            other = size(str(other))
        if not isinstance(other, _size):
            raise TypeError("Bad _size value")
        total = sum_sizes([(1, self._amount), (sign, other._amount)])
        if total.number < 0:
            raise ArithmeticError("expression evaluates to negative _size value")
        return size(str(total))

    def _compare(self, other: object, holds: Callable[[int, int], bool]) -> bool:
        """Only a size or an int can be compared. With anything else, even "1gb", the result is False."""
        if isinstance(other, int):
            other = size(str(other))
        return isinstance(other, _size) and holds(to_bytes(self), to_bytes(other))

    def __add__(self, other: object) -> "size":
        return self._combine(other, 1)

    def __sub__(self, other: object) -> "size":
        return self._combine(other, -1)

    def __eq__(self, other: object) -> bool:
        return self._compare(other, operator.eq)

    def __lt__(self, other: object) -> bool:
        return self._compare(other, operator.lt)

    def __le__(self, other: object) -> bool:
        return self._compare(other, operator.le)

    def __gt__(self, other: object) -> bool:
        return self._compare(other, operator.gt)

    def __ge__(self, other: object) -> bool:
        return self._compare(other, operator.ge)


def wordsize() -> int:
    return WORD_BYTES_IN_PBS_MODULE


def to_bytes(value: object) -> int:
    try:
        return parse_size(str(value)).in_bytes(WORD_BYTES_IN_PBS_MODULE)
    except ValueError:
        return int(str(value))


def size_to_kbytes(value: object) -> int:
    return -(-value._amount.in_bytes() // 1024) if isinstance(value, _size) else 0


@shown_in("_base_types")
class duration(int):
    """A number of seconds that prints as it was written."""

    _accepts = (int,)
    duration_str: str

    def __new__(cls, value: object) -> Self:
        try:
            self = super().__new__(cls, parse_duration(str(value) or "0"))
        except ValueError:
            raise BadResourceValueError(
                f"input value {value} not of the right format for 'walltime'"
            ) from None
        self.duration_str = str(value)
        return self

    def __str__(self) -> str:
        return self.duration_str


def duration_to_secs(text: str) -> int:
    try:
        return parse_duration(text or "0")
    except ValueError:
        raise BadAttributeValueError(f"input value '{text}' not of the right format") from None
