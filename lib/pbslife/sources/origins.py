"""Samples accounting logs to tell which cluster wrote them.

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
"""One record is too few to match by: a job that moved can have the same record in its new server's log."""
_NEIGHBOURS = 30

ClusterHaving = Callable[[Sequence[Record]], str | None]
"""A function that returns the cluster in the store that has all of these records, if one has."""


class Origin(NamedTuple):
    server: str | None = None
    """The server that most job ids name."""
    cluster: str | None = None
    """The cluster under which the store already has this log, or other logs of its folder."""


class _Sample(NamedTuple):
    servers: Counter[str]
    cluster: str | None


def place_of(path: Path) -> Path:
    """Return the path that is assigned a cluster: the folder of a day file, or else the file itself."""
    return path.parent if _DAY_FILE.match(path.name) else path


def origins(files: Sequence[Path], cluster_having: ClusterHaving) -> dict[Path, Origin]:
    """Find each file's origin. A pipe is left out, since it can be read only once."""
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
    """List a folder's latest days. Sampling them gives a day the same cluster if it is imported alone."""
    days = [path for path in place.glob("[0-9]*") if _DAY_FILE.match(path.name) and path.is_file()]
    return sorted(days)[-_NEIGHBOURS:]


def _sample(path: Path, cluster_having: ClusterHaving) -> _Sample:
    records = []
    # What is wrong with a file is reported when it is read in full.
    with suppress(*lines.READ_ERRORS), path.open("rb") as raw:
        results = split_records(lines.pieces(lines.decompressed(raw, path)), path.name)
        for result in islice(results, LOOK_AHEAD):
            if isinstance(result, Record) and result.letter != "L":  # Two servers' license records can match.
                records.append(result)
    return _Sample(servers_named(records), cluster_having(records[:_FIRST_RECORDS]) if records else None)
