"""Looks into accounting logs to tell whose they are.

No record names the server that wrote it. Job ids mostly do, but a job keeps its id when it moves to a peer,
and a server can be renamed. So a log belongs to the cluster that has its first records already, if one does,
and the day files of one folder are judged together.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from pbslife.sources import lines
from pbslife.sources.accounting import LOOK_AHEAD, most_common, servers_named
from pbslife.sources.records import Record, split_records

_DAY_FILE = re.compile(r"\d{8}(\.|\Z)")
_FIRST_RECORDS = 3
"""A peer's log can have one record word for word, that of a job that moved there."""
_NEIGHBOURS = 30

ClusterHaving = Callable[[Sequence[Record]], str | None]
"""Gives the cluster in the store that has all of these records."""


class Origin(NamedTuple):
    server: str | None = None
    """The one that most ids name."""
    cluster: str | None = None
    """The one under which the store has this log, or others of its folder."""


class _Sample(NamedTuple):
    servers: Counter[str]
    cluster: str | None


def place_of(path: Path) -> Path:
    """What is judged as one: a folder of day files, or any other file."""
    return path.parent if _DAY_FILE.match(path.name) else path


def origins(files: Sequence[Path], cluster_having: ClusterHaving) -> dict[Path, Origin]:
    """A pipe can be read only once, so it has none."""
    groups = defaultdict(list)
    for path in filter(Path.is_file, files):
        groups[place_of(path)].append(path)
    found: dict[Path, Origin] = {}
    for place, paths in groups.items():
        samples = {path: _sample(path, cluster_having) for path in sorted({*paths, *_latest_days(place)})}
        servers: Counter[str] = sum((sample.servers for sample in samples.values()), Counter())
        cluster = most_common(Counter(sample.cluster for sample in samples.values() if sample.cluster))
        found |= {path: Origin(most_common(servers), samples[path].cluster or cluster) for path in paths}
    return found


def _latest_days(place: Path) -> Iterable[Path]:
    """They count even if they are not imported, so that a day goes to the same cluster when it is alone."""
    days = [path for path in place.glob("[0-9]*") if _DAY_FILE.match(path.name) and path.is_file()]
    return sorted(days)[-_NEIGHBOURS:]


def _sample(path: Path, cluster_having: ClusterHaving) -> _Sample:
    records = []
    # What is wrong with a file is reported when it is read in full.
    with suppress(*lines.READ_ERRORS), path.open("rb") as raw:
        for item in islice(split_records(lines.pieces(lines.decompressed(raw, path)), path.name), LOOK_AHEAD):
            if isinstance(item, Record) and item.letter != "L":  # Servers' license records can be alike.
                records.append(item)
    return _Sample(servers_named(records), cluster_having(records[:_FIRST_RECORDS]) if records else None)
