"""Reads where PBS placed a job or reservation: `exec_host` and `exec_vnode`."""

import re
from functools import lru_cache
from typing import NamedTuple

from pbslife.events.values import MAX_NUMBER, chunks, index_ranges, integer, size_bytes

_EXEC_VNODE = re.compile(r"\([\w.\[\]@#/,^-]+(:\w[\w-]*=.*)?\)", re.ASCII)


class Size(NamedTuple):
    cpus: int = 0
    gpus: int = 0
    nodes: int = 0
    memory_bytes: int = 0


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


@lru_cache(maxsize=64)
def node_request(nodes: str) -> tuple[int, int]:
    """The cpus and gpus of TORQUE's `2:ppn=4:gpus=1+n7:ppn=2`, in which a part counts nodes or names one."""
    cpus = gpus = 0
    for number, resources in chunks(nodes.partition("#")[0]):
        cpus += number * (integer(resources.get("ppn")) or 1)
        gpus += number * (integer(resources.get("gpus")) or 0)
    return cpus, gpus


def vnodes(exec_vnode: str) -> list[str]:
    """The distinct vnodes of `(n1:ncpus=2)+(n2[0]:ncpus=1+n2[1]:ncpus=1)`, in order."""
    return list(dict.fromkeys(part.strip("()").partition(":")[0] for part in exec_vnode.split("+") if part))


def is_exec_vnode(text: str) -> bool:
    return bool(_EXEC_VNODE.fullmatch(text))


@lru_cache(maxsize=64)
def placed_size(exec_vnode: str) -> Size:
    cpus = gpus = memory_bytes = 0
    for number, resources in chunks(exec_vnode.replace("(", "").replace(")", "")):
        cpus += number * (integer(resources.get("ncpus")) or 0)
        gpus += number * (integer(resources.get("ngpus")) or 0)
        memory_bytes += number * (size_bytes(resources.get("mem")) or 0)
    nodes = len({name.partition("[")[0] for name in vnodes(exec_vnode)})
    return Size._make(min(total, MAX_NUMBER) for total in (cpus, gpus, nodes, memory_bytes))
