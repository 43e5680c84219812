"""Reads where PBS placed a job or reservation: `exec_host` and `exec_vnode`."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

from pbslife.events.values import MAX_NUMBER, amount, chunks, index_ranges, integer
from pbslife.rules.resources import NAMES, Amounts
from pbslife.rules.sizing import chunk_sums

_EXEC_VNODE = re.compile(r"\([\w.\[\]@#/,^-]+(:\w[\w-]*=.*)?\)", re.ASCII)


def hosts(exec_host: str) -> list[str]:
    """The distinct hosts of `n1/0*4+n2/0*4`, in order."""
    return list(dict.fromkeys([part.partition("/")[0] for part in exec_host.split("+") if part]))


def slots(exec_host: str) -> int:
    """Count cpus as PBS (`n1/0*4`) or TORQUE (`n1/0-3,6`) lists them."""
    total = 0
    for part in filter(None, exec_host.split("+")):
        listed, _, factor = part.partition("/")[2].partition("*")
        total += (integer(factor) or 0) if factor else sum(map(len, index_ranges(listed) or [range(1)]))
    return min(total, MAX_NUMBER)


def vnodes(exec_vnode: str) -> list[str]:
    """The distinct vnodes of `(n1:ncpus=2)+(n2[0]:ncpus=1+n2[1]:ncpus=1)`, in order."""
    return list(dict.fromkeys(part.strip("()").partition(":")[0] for part in exec_vnode.split("+") if part))


def is_exec_vnode(text: str) -> bool:
    return bool(_EXEC_VNODE.fullmatch(text))


@lru_cache(maxsize=64)
def placed_size(exec_vnode: str) -> Amounts:
    nodes = len({name.partition("[")[0] for name in vnodes(exec_vnode)})
    return sums(chunks(exec_vnode.replace("(", "").replace(")", ""))) | {"nodect": nodes}


def sums(parts: Iterable[tuple[int, Mapping[str, str]]]) -> Amounts:
    """Sum chunks from a log. A resource that none names, or whose value cannot be read, counts as 0."""
    readable = [
        (number, {name: text for name, text in chunk.items() if amount(name, text) is not None})
        for number, chunk in parts
    ]
    found = chunk_sums(readable)
    return {name: min(found.get(name, 0), MAX_NUMBER) for name in NAMES}
