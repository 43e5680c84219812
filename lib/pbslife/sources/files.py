"""Reads log files into batches of events."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import tzinfo
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple

from pbslife.errors import PbslifeError
from pbslife.events.model import Event, Problem
from pbslife.sources import lines
from pbslife.sources.accounting import read_accounting
from pbslife.sources.kth import read_kth
from pbslife.sources.origins import Origin, place_of
from pbslife.sources.swf import read_swf

BATCH_ITEMS = 25_000
BATCH_BYTES = 16 * 2**20
UNNAMED_CLUSTER = "pbs"
REFUSED = "refused file"


class Kind(StrEnum):
    PBS = "pbs"
    SWF = "swf"
    KTH = "kth"


class Input(NamedTuple):
    files: Sequence[Path]
    kind: Kind
    zone: tzinfo
    cluster: str | None
    """The name that was asked for, if any."""
    known_servers: Mapping[str, str | None]
    """The server of each cluster in the store."""
    origins: Mapping[Path, Origin]


@dataclass
class FileBatch:
    events: list[Event] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    servers: dict[str, str | None] = field(default_factory=dict)
    """The server of each cluster whose log began in this batch."""
    clusters: dict[Path, str] = field(default_factory=dict)
    """The cluster that was chosen for each log or folder of day files."""
    files_read: int = 0
    bytes_read: int = 0


def log_files(paths: Sequence[Path]) -> list[Path]:
    """The files named, and those in the folders named, but for hidden ones."""
    found = []
    for path in paths:
        if not path.exists():
            raise PbslifeError(f"{path}: no such file or folder")
        inside = (file for file in path.rglob("*") if "/." not in f"/{file.relative_to(path)}")
        files = sorted(file for file in inside if file.is_file()) if path.is_dir() else [path]
        if not files:
            raise PbslifeError(f"{path}: there are no files in this folder")
        found += files
    return found


def read_batches(wanted: Input) -> Iterator[FileBatch]:
    return _Reader(wanted).batches()


class _Reader:
    def __init__(self, wanted: Input) -> None:
        self._wanted = wanted
        self._batch = FileBatch()
        self._known = dict(wanted.known_servers)

    def batches(self) -> Iterator[FileBatch]:
        size = 0
        # A file with no ids to tell its cluster by is read after those that have some.
        for path in sorted(self._wanted.files, key=lambda path: self._wanted.origins.get(path) == Origin()):
            for item in self._items(path):
                if isinstance(item, Problem):
                    self._batch.problems.append(item)
                else:
                    self._batch.events.append(item)
                    size += len(item.body)
                if len(self._batch.events) + len(self._batch.problems) >= BATCH_ITEMS or size >= BATCH_BYTES:
                    yield self._batch
                    self._batch, size = FileBatch(), 0
        yield self._batch

    def _items(self, path: Path) -> Iterator[Event | Problem]:
        kind, name = self._wanted.kind, str(path)
        try:
            with path.open("rb") as raw:
                pieces = lines.pieces(lines.decompressed(raw, path))
                pieces = self._counted(pieces, raw) if raw.seekable() else pieces
                if kind is Kind.PBS:
                    yield from read_accounting(
                        pieces, name, partial(self._cluster_of, path), self._wanted.zone
                    )
                else:
                    yield from (read_swf if kind is Kind.SWF else read_kth)(
                        pieces, name, self._wanted.cluster
                    )
            self._batch.files_read += 1
        except (PbslifeError, *lines.READ_ERRORS) as error:
            message = getattr(error, "strerror", None) or str(error)
            yield Problem(REFUSED, name, message.removeprefix(f"{name}: "))

    def _counted(self, pieces: Iterator[bytes], raw: BinaryIO) -> Iterator[bytes]:
        counted = 0
        for number, piece in enumerate(pieces):
            if not number % 1000:
                self._batch.bytes_read += raw.tell() - counted
                counted = raw.tell()
            yield piece
        self._batch.bytes_read += raw.tell() - counted

    def _cluster_of(self, path: Path, server: str | None) -> str:
        origin = self._wanted.origins.get(path, Origin(server))
        name = self._wanted.cluster or origin.cluster or self._name_of(origin.server)
        if origin.server:
            self._batch.servers[name] = self._known[name] = self._known.get(name) or origin.server
        self._batch.clusters[place_of(path)] = name
        return name

    def _name_of(self, server: str | None) -> str:
        """The name under which the store knows this server, else its own."""
        known = [name for name, its_server in self._known.items() if server in (its_server, None)]
        if server and len(known) > 1 and server not in known:
            raise PbslifeError(
                f"clusters {' and '.join(known)} have a server {server}; choose with --cluster"
            )
        return known[0] if len(known) == 1 else server or UNNAMED_CLUSTER
