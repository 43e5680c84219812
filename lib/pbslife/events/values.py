"""PBS's values as logs and events have them. A log can hold any text, so what cannot be read is None.

The readers are cached, since a log repeats a few values very many times.
"""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import NamedTuple

from pbslife.rules import resources, values

MAX_ARRAY_SIZE = 1_000_000
"""A hundred times PBS's default max_array_size."""
MAX_NUMBER = 2**63 - 1
LAST_EPOCH = 253_370_764_800
"""The year 9999, after which no date can be written."""
_MAX_SECONDS = 10**15
"""This limit lets a database sum many durations without overflow."""

_INTEGER = re.compile(r"[-+]?\d{1,18}", re.ASCII)
_DECIMAL = re.compile(r"[-+]?\d{1,18}\.\d{1,18}", re.ASCII)
DURATIONS = {*resources.WALLTIMES, "soft_walltime", "cput", "pcput", "mppt"}
SIZES = {*resources.SIZES, "vmem", "pmem", "pvmem", "file", "hpmem", "accelerator_memory"}
_TEXTS = {"select", "place", "nodes", "neednodes", "host", "vnode", "site", "arch", "software", "aoe", "eoe"}

Value = int | float | bool | str


class Chunk(NamedTuple):
    number: int
    resources: Mapping[str, str]


def _read(reader: Callable[[str], int], text: str | None, most: int) -> int | None:
    try:
        number = reader(text) if text else None
    except ValueError:
        return None
    return None if number is None or number > most else number


@lru_cache(maxsize=4096)
def seconds(text: str | None) -> int | None:
    return _read(values.seconds, text, _MAX_SECONDS)


@lru_cache(maxsize=4096)
def size_bytes(text: str | None) -> int | None:
    return _read(values.size_bytes, text, MAX_NUMBER)


@lru_cache(maxsize=4096)
def amount(name: str, text: str | None) -> int | None:
    """Read the value of a resource that `rules.resources.NAMES` lists."""
    return _read(lambda given: resources.amount(name, given), text, MAX_NUMBER)


@lru_cache(maxsize=4096)
def integer(text: str | None) -> int | None:
    return int(text) if text and _INTEGER.fullmatch(text) else None


def epoch(text: str | None, latest: int = LAST_EPOCH) -> int | None:
    """Read a time. Return None for 0, which is PBS's "never", and for a damaged time after `latest`."""
    value = int(text) if text and _INTEGER.fullmatch(text) else 0  # Times would flood `integer`'s cache.
    return value if 0 < value <= latest else None


def chunks(select: str) -> list[Chunk]:
    """Split a select statement into chunks. `2:ncpus=4+mem=1gb` has two, with the counts 2 and 1."""
    counted = ((integer(count), pairs) for count, pairs in values.chunk_parts(select))
    return [Chunk(1 if number is None else number, dict(pairs)) for number, pairs in counted]


def index_ranges(text: str) -> list[range] | None:
    try:
        return values.index_ranges(text)
    except ValueError:
        return None


def typed_resource(name: str, text: str) -> Value:
    """Convert durations to seconds and sizes to bytes. A site's own resource is typed by how it looks."""
    value: Value | None = None
    if name in _TEXTS:
        return text
    if name in DURATIONS or text.count(":") == 2:
        value = seconds(text)
    elif name in SIZES or text[-1:] in ("b", "B", "w", "W"):
        value = size_bytes(text)
    elif text in ("True", "False"):
        value = text == "True"
    elif _DECIMAL.fullmatch(text):
        value = float(text)
    else:
        value = integer(text)
    return text if value is None else value
