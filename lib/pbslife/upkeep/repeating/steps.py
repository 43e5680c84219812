"""The steps that a restore has undone, and the file that keeps them for `sbank repeat`.

A step holds the rows and entries themselves, not the command that made them. So they come back with their
own times and authors, and no statement changes.
"""

import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pbslife.bank.changes import Change
from pbslife.bank.model import Entry
from pbslife.errors import PbslifeError
from pbslife.store import schema

Row = dict[str, Any]
Identity = tuple[Entry, int]
"""An entry about funding without its ids, which a restore changes, and how many just like it came before."""

_HEADER = f"pbslife: steps to repeat, for schema {schema.REVISION}\n"


class RowChange(NamedTuple):
    table: str
    old: Row | None
    new: Row | None


class Step(NamedTuple):
    """Either settings of the cluster or of one account, or else what entered the ledger in one second."""

    cluster: str
    rows: Sequence[RowChange] = ()
    records: Sequence[Change] = ()
    entries: Sequence[Entry] = ()
    identities: Sequence[tuple[int, Identity]] = ()
    """By their former ids, its own entries about funding, and the earlier ones that they build on."""


def identities(funding_entries: Iterable[Entry]) -> dict[int, Identity]:
    """By id. Each purse's entries must all be there, in order."""
    seen: Counter[Entry] = Counter()
    found = {}
    for entry in funding_entries:
        bare = entry._replace(id=0, deposit=None)
        found[entry.id] = bare, seen[bare]
        seen[bare] += 1
    return found


def write_steps(path: Path, steps: Iterable[Step]) -> None:
    """Only its owner can read the file, as with the store."""
    with open(path, "x", encoding="ascii", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(_HEADER)
        file.writelines(json.dumps(step, separators=(",", ":")) + "\n" for step in steps)
        file.flush()
        os.fsync(file.fileno())


def step_lines(path: Path) -> list[bytes]:
    header, *lines = path.read_bytes().splitlines(keepends=True) or [b""]
    if header != _HEADER.encode():
        raise PbslifeError(f"{path} is not a file that `pbslife store restore` of this version wrote")
    return lines


def read_steps(lines: Sequence[bytes], numbers: Iterable[int]) -> Iterator[tuple[int, Step]]:
    for number in numbers:
        try:
            cluster, rows, records, entries, known = json.loads(lines[number - 1])
            step = Step(
                cluster=cluster,
                rows=list(map(RowChange._make, rows)),
                records=list(map(Change._make, records)),
                entries=list(map(Entry._make, entries)),
                identities=[(former, (Entry._make(bare), twins)) for former, (bare, twins) in known],
            )
        except (ValueError, TypeError):
            raise PbslifeError(f"step {number} of the file is damaged, so nothing was changed") from None
        yield number, step
