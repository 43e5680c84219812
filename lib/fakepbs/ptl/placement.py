"""A job's exec_vnode and exec_host, in the pieces that PTL's tests read."""

import re
from dataclasses import dataclass, field

from fakepbs.ptl.unmodelled import PartlyModelled


@dataclass
class PbsTypeChunk(PartlyModelled):
    """A chunk on one vnode. One that is spread over several has only `vchunk`, which lists its parts."""

    vnode: str | None = None
    resources: dict[str, str] = field(default_factory=dict)
    vchunk: list["PbsTypeChunk"] = field(default_factory=list)


def _chunk(text: str) -> PbsTypeChunk:
    if "+" in text:
        return PbsTypeChunk(vchunk=[_chunk(part) for part in text.split("+")])
    vnode, *resources = text.split(":")
    return PbsTypeChunk(vnode, dict(resource.partition("=")[::2] for resource in resources))


class PbsTypeExecVnode(list[PbsTypeChunk], PartlyModelled):
    def __init__(self, s: str) -> None:
        super().__init__(map(_chunk, re.findall(r"\(([^)]*)\)", s)))
        self.num_chunks = len(self)


class PbsTypeExecHost(str, PartlyModelled):
    @property
    def hosts(self) -> list[dict[str, dict[str, str | int]]]:
        """For each chunk, its host with the slot and the cpus. As in PTL, only a single cpu is a number."""
        slots = re.findall(r"([^+/]+)/(\d+)(?:\*(\d+))?", self)
        return [{host: {"task": slot, "ncpus": ncpus or 1}} for host, slot, ncpus in slots]
