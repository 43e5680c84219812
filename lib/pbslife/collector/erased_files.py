"""Takes erased users out of the files in the collector's folder, on whichever host `store erase` was run.

No hook waits for this, or loses a line. The spool's current file is first put away, as it is every day. The
other files that hooks write are changed in place, without changing their length.
"""

import gzip
import json
import os
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from sqlalchemy import select

from pbslife.bank import clusters as bank_clusters
from pbslife.bank.model import OFF
from pbslife.collector.tasks import TaskContext, Timer
from pbslife.events.model import Event, hook_data
from pbslife.history.erased_users import without_erased
from pbslife.history.progress import Progress
from pbslife.hook import layout
from pbslife.hook.gate import snapshot, tally
from pbslife.hook.watch import counts
from pbslife.sources.hook_activity import fault_event_id
from pbslife.sources.kept_spool import KeptSpool
from pbslife.sources.lines import READ_ERRORS
from pbslife.sources.spool import KEPT, SpoolReader, spooled_event
from pbslife.store import clusters, erasures
from pbslife.store.database import batches, insert_rows
from pbslife.store.erasures import Erasure
from pbslife.store.tables import erasures as tables
from pbslife.store.tables.events import events

LOOK_SECONDS = 1
_DAMAGED = b"damaged\n"
_TALLY_USER = 7


class ErasedFiles:
    def __init__(self, context: TaskContext, spool: SpoolReader, fault_copying: Timer) -> None:
        """`fault_copying` is the timer by which the hooks' faults are copied to the store."""
        self._fault_copying = fault_copying
        self._store, self._cluster, self._server = context.store, context.cluster, context.server
        self._spool, self.timer = spool, Timer(LOOK_SECONDS)
        self._work: Iterator[None] | None = None

    @property
    def is_busy(self) -> bool:
        return self._work is not None

    def step(self, progress: Progress) -> None:
        """Each call does one file at most, so that events are not held up."""
        if self._work is None and self.timer.is_due(progress.now):
            self.timer.restart(progress.now)
            self._work = self._clean(progress)
        if work := self._work:
            self._work = None
            with suppress(StopIteration):
                next(work)
                self._work = work

    def _clean(self, progress: Progress) -> Iterator[None]:
        with self._store.read() as connection:
            known = erasures.all_erasures(connection)
            if not known:
                return
            done = select(tables.erased_files.c.pseudonym).filter_by(cluster=self._cluster)
            due = {one.pseudonym for one in known if one.stage != erasures.BEGUN} - {
                *connection.scalars(done)
            }
            cursor = clusters.cluster_status(connection, self._cluster).spool_cursor
            is_bank_off = bank_clusters.settings(connection, self._cluster).mode == OFF
        if not due:
            return
        erasures.extend_list(self._server.folder / erasures.FILE, known)
        self._clean_faults(known)
        if not progress.caught_up or (cursor and not self._spool.discard_all(cursor, progress.now)):
            self.timer.expire()
            return
        for path in Path(tally.folder_of(str(self._server.folder))).glob("[0-9]*"):
            _overwrite(path, lambda line: _tally_line(known, line))
        if is_bank_off:  # Otherwise the snapshot is written anew. It is too when the bank is turned on.
            for kind in (snapshot.ACCOUNTS, snapshot.DEFAULTS):
                shutil.rmtree(self._server.folder / "bank" / kind, ignore_errors=True)
            (self._server.folder / "bank" / snapshot.SITE).unlink(missing_ok=True)
        for kept in KeptSpool(self._server.spool / KEPT).files:
            yield
            with suppress(FileNotFoundError):
                self._clean_kept(known, kept.path)
        # A hook that was counting a fault at that moment may have written the old message back.
        self._clean_faults(known)
        self._fault_copying.expire()
        yield
        with self._store.write() as connection:
            insert_rows(connection, tables.erased_files.c, [(self._cluster, pseudonym) for pseudonym in due])

    def _clean_kept(self, known: Sequence[Erasure], path: Path) -> None:
        draft = path.with_name("draft")
        draft.touch(mode=0o600)
        with self._store.read() as connection, gzip.open(draft, "wb", compresslevel=1) as target:
            for lines in batches(_readable_lines(path), 2000):
                read = [self._event(line) for line in lines]
                erased = iter(without_erased(connection, known, list(filter(None, read))))
                for line, event in zip(lines, read, strict=True):
                    if event is None:
                        target.write(_DAMAGED if line.strip() else line)
                    else:
                        new = next(erased)
                        target.write(line if new.body == event.body else _spool_line(line, new))
        with draft.open("rb") as written:
            os.fsync(written.fileno())
        draft.replace(path)

    def _event(self, line: bytes) -> Event | None:
        try:
            return spooled_event(json.loads(line), self._cluster)
        except (ValueError, KeyError, TypeError, RecursionError):
            return None

    def _clean_faults(self, known: Sequence[Erasure]) -> None:
        for path in (self._server.folder / layout.WATCHED).glob(f"*/*{counts.FAULTS_SUFFIX}"):
            _overwrite(path, lambda line: self._fault_line(known, line))

    def _fault_line(self, known: Sequence[Erasure], line: str) -> str:
        """The message goes if that of its event has changed, or if nothing is left to tell whose it is."""
        place = counts.Place(line)
        with self._store.read() as connection:
            event = select(events.c.body).filter_by(id=fault_event_id(place, self._cluster))
            body = connection.scalar(event)
        if body is None:
            is_erased = place.event_time <= known[-1].erased_at
        else:
            message = json.loads(body)["details"].get("message", "")
            is_erased = any(one.pseudonym in message for one in known)
        if is_erased:
            place.message = "-" * len(place.message)
        return place.line().rstrip("\n")


def _readable_lines(path: Path) -> Iterator[bytes]:
    with gzip.open(path) as file:
        try:
            yield from file
        except READ_ERRORS:
            yield _DAMAGED


def _spool_line(line: bytes, event: Event) -> bytes:
    spooled, data = json.loads(line), hook_data(event)
    spooled |= {name: value for name, value in data._asdict().items() if name in spooled}
    if spooled.get("refusal"):
        spooled["refusal"] = data.details["reason"]
    return json.dumps(spooled, separators=(",", ":")).encode() + b"\n"


def _tally_line(known: Sequence[Erasure], line: str) -> str:
    fields = line.split("\t")
    entry = tally.TallyEntry(fields)
    for erasure in known:
        if entry.time <= erasure.erased_at and erasure.is_of(entry.user):
            fields[_TALLY_USER] = "-" * len(entry.user)
            if erasure.has_account and entry.accounts[0] == entry.user.lower():
                fields[_TALLY_USER + 2] = fields[_TALLY_USER]
    return "\t".join(fields)


def _overwrite(path: Path, changed: Callable[[str], str]) -> None:
    """`changed` keeps a line's length, and raises ValueError for one that it cannot read."""
    with suppress(FileNotFoundError), path.open("r+b", buffering=0) as file:
        for found in re.finditer(rb"(.+)\n", file.read()):
            with suppress(ValueError):
                new = changed(found[1].decode()).encode()
                if new != found[1] and len(new) == len(found[1]):
                    os.pwrite(file.fileno(), new, found.start())
