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
def parse_select(text: str, default_count: int = 1) -> tuple[Chunk, ...]:
    if not re.fullmatch(SELECT_PATTERN, text, re.ASCII):
        raise ValueError(text)
    return tuple(_parse_chunk(part, default_count) for part in values.split_unquoted(text, "+"))


def _parse_chunk(text: str, default_count: int) -> Chunk:
    fields = [field.strip() for field in values.split_unquoted(text, ":")]
    count = int(fields.pop(0)) if fields[0].isdigit() else default_count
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
    per_process = [int(given.pop("ncpus", given.pop("cpp", 0))) for _, given in parts]
    processes = [int(given.pop("ppn", 0)) for _, given in parts]
    per_node = [max(cpus, 1) * max(number, 1) for cpus, number in zip(per_process, processes, strict=True)]
    all_cpus = sum(count * cpus for (count, _), cpus in zip(parts, per_node, strict=True))
    # A job-wide ncpus multiplies the cpus of each process, unless the parts give those themselves.
    factor, rest = divmod(int(totals.get("ncpus", all_cpus)), max(all_cpus, 1))
    if not factor or rest or (factor > 1 and any(per_process)):
        raise ValueError(text)
    chunks = []
    for (count, given), cpus, number in zip(parts, per_node, processes, strict=True):
        resources = {"ncpus": str(cpus * factor)}
        if "mem" in totals:
            resources["mem"] = f"{-(-values.parse_size(totals['mem']).in_bytes() // 1024) // node_count}KB"
        resources |= given
        if number:
            resources["mpiprocs"] = str(number)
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
