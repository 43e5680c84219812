"""The syntax of `select`, `place` and the older `nodes`. Parsers raise ValueError for bad text."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache

from fakepbs.rules import values

_CHUNK_RESOURCE = r"""[A-Za-z][\w-]*=(?:"[^"]*"|'[^']*'|[^:+"'])+"""
_CHUNK = rf"(?:[0-9]+|{_CHUNK_RESOURCE})(?::{_CHUNK_RESOURCE})*"
SELECT_PATTERN = rf" *{_CHUNK}(?:\+{_CHUNK})*"


@dataclass(frozen=True, slots=True)
class Chunk:
    count: int
    resources: tuple[tuple[str, str], ...]

    def __str__(self) -> str:
        return ":".join([str(self.count), *(f"{name}={value}" for name, value in self.resources)])


@dataclass(frozen=True, slots=True)
class Place:
    arrangement: str = "free"
    sharing: str = ""
    groups: tuple[str, ...] = ()

    @property
    def exclusive(self) -> bool:
        return self.sharing in ("excl", "exclhost")


@lru_cache(maxsize=4096)
def parse_select(text: str) -> tuple[Chunk, ...]:
    if not re.fullmatch(SELECT_PATTERN, text, re.ASCII):
        raise ValueError(text)
    return tuple(_parse_chunk(part) for part in values.split_unquoted(text, "+"))


def _parse_chunk(text: str) -> Chunk:
    fields = [field.strip() for field in values.split_unquoted(text, ":")]
    count = int(fields.pop(0)) if fields[0].isdigit() else 1
    return Chunk(count, tuple(field.partition("=")[::2] for field in fields))


def format_select(chunks: Iterable[Chunk]) -> str:
    return "+".join(map(str, chunks))


@lru_cache(maxsize=256)
def parse_place(text: str) -> Place:
    words = text.split(":")
    arrangements = [word for word in map(str.lower, words) if word in ("free", "pack", "scatter", "vscatter")]
    sharings = [word for word in map(str.lower, words) if word in ("excl", "exclhost", "shared")]
    groups = [word.partition("=")[2] for word in words if word.lower().startswith("group=")]
    if arrangements[1:] or sharings[1:] or len(arrangements + sharings + groups) < len(words):
        raise ValueError(text)
    return Place(arrangement="".join(arrangements) or "free", sharing="".join(sharings), groups=tuple(groups))


def convert_nodes(text: str, totals: Mapping[str, str]) -> tuple[str, str]:
    """The select and place that `-l nodes=` stands for. Job-wide ncpus and mem are shared out."""
    specification, _, sharing = text.partition("#")
    parts = [_parse_nodes_part(part) for part in specification.split("+")]
    node_count = sum(count for count, _ in parts)
    if not node_count:
        raise ValueError(text)
    chunks = []
    for count, given in parts:
        processes = int(given.pop("ppn", 0))
        cpus = int(given.pop("ncpus", given.pop("cpp", 0)))
        shared_out = 0 if cpus else int(totals.get("ncpus", 0)) // node_count
        if processes and shared_out % processes:
            raise ValueError(text)
        resources = {"ncpus": str(shared_out or max(cpus, 1) * max(processes, 1))}
        if "mem" in totals:
            resources["mem"] = f"{values.parse_size(totals['mem']).in_bytes() // 1024 // node_count}KB"
        resources |= given
        if processes:
            resources["mpiprocs"] = str(processes)
        chunks.append(Chunk(count, tuple(resources.items())))
    return format_select(chunks), "scatter:excl" if sharing == "excl" else "scatter"


def _parse_nodes_part(text: str) -> tuple[int, dict[str, str]]:
    first, *fields = text.split(":")
    if not first:
        raise ValueError(text)
    given = {} if first.isdigit() else {"host": first}
    for field in fields:
        name, equals, value = field.partition("=")
        if equals and name not in ("ppn", "ncpus", "cpp"):
            raise ValueError(text)
        given[name] = value if equals else "True"
    return int(first) if first.isdigit() else 1, given
