"""The syntax of `select`, `place` and the older `nodes`. Parsers raise ValueError for bad text."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache

from fakepbs.rules import values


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
    group: str = ""

    @property
    def exclusive(self) -> bool:
        return self.sharing in ("excl", "exclhost")


@lru_cache(maxsize=4096)
def parse_select(text: str) -> tuple[Chunk, ...]:
    return tuple(_parse_chunk(part) for part in values.split_unquoted(text, "+"))


def _parse_chunk(text: str) -> Chunk:
    fields = [field.strip() for field in values.split_unquoted(text, ":")]
    count = int(fields.pop(0)) if fields[0].isascii() and fields[0].isdigit() else 1
    pairs = [field.partition("=") for field in fields]
    if not all(name and value for name, _, value in pairs):
        raise ValueError(text)
    return Chunk(count, tuple((name, value) for name, _, value in pairs))


def format_select(chunks: Iterable[Chunk]) -> str:
    return "+".join(map(str, chunks))


@lru_cache(maxsize=256)
def parse_place(text: str) -> Place:
    parts: dict[str, str] = {}
    for word in text.split(":"):
        if word.lower() in ("free", "pack", "scatter", "vscatter"):
            kind, value = "arrangement", word.lower()
        elif word.lower() in ("excl", "exclhost", "shared"):
            kind, value = "sharing", word.lower()
        elif re.fullmatch(r"group=\w+", word):
            kind, value = "group", word.removeprefix("group=")
        else:
            raise ValueError(text)
        if kind in parts:
            raise ValueError(text)
        parts[kind] = value
    return Place(**parts)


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
            resources["mem"] = f"{values.parse_size(totals['mem']) // 1024 // node_count}KB"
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
        given[name] = value if equals else "True"
    return int(first) if first.isdigit() else 1, given
