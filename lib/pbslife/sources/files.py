"""Reads log files into batches of events."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import tzinfo
from enum import StrEnum
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO, NamedTuple

from pbslife.errors import PbslifeError
from pbslife.events.model import Event, Problem
from pbslife.sources import lines
from pbslife.sources.accounting import read_accounting
from pbslife.sources.archive import is_archive, read_archive
from pbslife.sources.kth import read_kth
from pbslife.sources.old_server_logs import is_server_log, read_server_log, start_of_server_log
from pbslife.sources.origins import Origin, place_of
from pbslife.sources.swf import read_swf

BATCH_LINES = 25_000
BATCH_BYTES = 16 * 2**20
UNNAMED_CLUSTER = "pbs"
REFUSED = "refused file"


class FileFormat(StrEnum):
    PBS = "pbs"
    SWF = "swf"
    KTH = "kth"


class ImportPlan(NamedTuple):
    files: Sequence[Path]
    kind: FileFormat
    zone: tzinfo
    cluster: str | None
    """The cluster name that the user gave, if any."""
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
    """List the files that are named, and those inside the named folders that are not hidden."""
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


def read_batches(wanted: ImportPlan) -> Iterator[FileBatch]:
    return _Reader(wanted).batches()


class _Reader:
    def __init__(self, wanted: ImportPlan) -> None:
        self._wanted = wanted
        self._batch, self._batch_bytes = FileBatch(), 0
        self._servers = dict(wanted.known_servers)
        self._of_server_logs: dict[Path, str] = {}

    def batches(self) -> Iterator[FileBatch]:
        for path in sorted(self._wanted.files, key=self._turn):
            try:
                with path.open("rb") as raw:
                    yield from self._full_batches(path, raw)
            except (PbslifeError, *lines.READ_ERRORS) as error:
                message = getattr(error, "strerror", None) or str(error)
                self._batch.problems.append(Problem(REFUSED, str(path), message.removeprefix(f"{path}: ")))
        yield self._batch

    def _turn(self, path: Path) -> tuple[tuple[bytes, ...], bool]:
        """Server logs come last and oldest first, since a node's return is news only after its outage.

        A file with no job ids cannot name its cluster, so it is read after the files that can.
        """
        return start_of_server_log(path), self._wanted.origins.get(path) == Origin()

    def _full_batches(self, path: Path, raw: BinaryIO) -> Iterator[FileBatch]:
        """Read one file into the current batch, and yield the batch whenever it is full."""
        counted = 0
        for result in self._parse(path, lines.pieces(lines.decompressed(raw, path))):
            batch = self._batch
            if isinstance(result, Problem):
                batch.problems.append(result)
            else:
                batch.events.append(result)
                self._batch_bytes += len(result.body)
            if len(batch.events) + len(batch.problems) >= BATCH_LINES or self._batch_bytes >= BATCH_BYTES:
                counted = self._count_bytes(raw, counted)
                self._batch, self._batch_bytes = FileBatch(), 0
                yield batch
        self._count_bytes(raw, counted)
        self._batch.files_read += 1

    def _parse(self, path: Path, pieces: Iterator[bytes]) -> Iterator[Event | Problem]:
        if self._wanted.kind is FileFormat.PBS:
            first = list(islice(pieces, 1))
            pieces = chain(first, pieces)
            if any(map(is_archive, first)):
                return self._of_archive(read_archive(pieces, str(path)))
            if any(map(is_server_log, first)):
                return read_server_log(pieces, partial(self._cluster_of_server_log, path), self._wanted.zone)
            return read_accounting(pieces, str(path), partial(self._cluster_of, path), self._wanted.zone)
        read = read_swf if self._wanted.kind is FileFormat.SWF else read_kth
        return read(pieces, str(path), self._wanted.cluster)

    def _of_archive(self, results: Iterator[Event | Problem]) -> Iterator[Event | Problem]:
        """An event's id depends on its cluster, so `--cluster` cannot give it another."""
        for result in results:
            if isinstance(result, Event):
                self._batch.servers.setdefault(result.cluster, self._servers.get(result.cluster))
            yield result

    def _count_bytes(self, raw: BinaryIO, counted: int) -> int:
        offset = raw.tell() if raw.seekable() else 0
        self._batch.bytes_read += offset - counted
        return offset

    def _cluster_of(self, path: Path, server: str | None) -> str:
        origin = self._wanted.origins.get(path, Origin(server))
        name = self._wanted.cluster or origin.cluster or self._name_of(origin.server)
        if origin.server:
            self._batch.servers[name] = self._servers[name] = self._servers.get(name) or origin.server
        self._batch.clusters[place_of(path)] = name
        return name

    def _cluster_of_server_log(self, path: Path, names: Sequence[str]) -> str:
        """A day with no jobs names only the server's host, so a folder keeps its first file's cluster."""
        place = place_of(path)
        if place not in self._of_server_logs:
            origin = self._wanted.origins.get(path, Origin())
            known = (name for name in names if name in self._servers.values())
            server = origin.server or next(known, None) or next(iter(names), None)
            self._of_server_logs[place] = self._wanted.cluster or self._name_of(server)
        name = self._batch.clusters[place] = self._of_server_logs[place]
        self._batch.servers.setdefault(name, self._servers.get(name))
        return name

    def _name_of(self, server: str | None) -> str:
        """Return the cluster that the store has for this server, or else name one after the server."""
        names = [name for name, its_server in self._servers.items() if server in (its_server, None)]
        if server and len(names) > 1 and server not in names:
            both = " and ".join(names)
            raise PbslifeError(f"clusters {both} have a server {server}; choose with --cluster")
        return names[0] if len(names) == 1 else server or UNNAMED_CLUSTER
