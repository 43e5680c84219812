"""Puts a backup in the store's place.

A copy of the backup is checked, upgraded and made ready first. The store is touched last and in one step,
so a restore that fails or is interrupted changes nothing.
"""

import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import Connection, func, select

from pbslife.bank.clusters import all_settings
from pbslife.bank.earlier_terms import keep_terms
from pbslife.bank.model import CHARGE
from pbslife.bank.settlement import outdated_terms
from pbslife.collector.lock import collector_lock
from pbslife.collector.safeguard import PUT_BACK, is_put_back_by_hand, kept_mark
from pbslife.config import Config
from pbslife.errors import PbslifeError
from pbslife.server.pbs_server import PbsServer
from pbslife.store import erasures, replacement, restores, revocations, schema
from pbslife.store.copy import copy_store, copy_table
from pbslife.store.database import Database, Store, sqlite_path
from pbslife.store.errors import StoreDamagedError, StoreFailedError
from pbslife.store.heartbeats import heartbeats, running_collector
from pbslife.store.integrity import verify
from pbslife.store.marks import Mark, is_mixture
from pbslife.store.prunings import all_prunings, first_event
from pbslife.store.stream import last_seq
from pbslife.store.tables.bank import bank_entries, bank_requests
from pbslife.store.tables.events import events, problems
from pbslife.store.tables.service import tokens
from pbslife.upkeep.erasure.erasing import erase_again
from pbslife.upkeep.own_store import hand_to_collector
from pbslife.upkeep.repeating.finding import lost_steps
from pbslife.upkeep.repeating.steps import Step, write_steps
from pbslife.upkeep.unspooled import carry_unspooled
from pbslife.upkeep.upgrade import open_store

_STOP = "is running. Stop it, restore, and start it again; nothing is changed"


class Lost(NamedTuple):
    """What the replaced store had, and the collector cannot read again."""

    steps: list[Step]
    imported_events: int
    archives: list[str]
    """Those of the prunings since the backup. They may have events that neither store has."""


class Restored(NamedTuple):
    location: str
    events: int
    kept_as: str | None
    lost: Lost | None
    """None if the replaced store was missing, unreadable or not whole."""
    steps_file: Path
    """It is there if any steps were lost."""


def restore_store(config: Config, server: PbsServer | None, backup: str, now: int) -> Restored:
    """`server` is this host's, if it has one."""
    location, path = config.store_location, sqlite_path(config.store_location)
    folder = server.folder if server and server.folder.is_dir() else None
    own_cluster = (config.cluster or server.cluster) if server and folder else None
    if backup == location or (path and path.exists() and _is_same_file(path, sqlite_path(backup))):
        raise PbslifeError("the backup is the store itself; name a copy of it")
    with ExitStack() as stack:
        if folder:
            stack.enter_context(collector_lock(folder, f"the collector {_STOP}"))
        if running := running_collector(lambda: _other_heartbeats(location, own_cluster)):
            raise PbslifeError(f"the collector of {running} {_STOP}")
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
        beside = path.resolve().parent if path else None
        scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="restoring-", dir=beside))
        staged = Path(scratch, "backup.db")
        lists = filter(None, (folder and folder / erasures.FILE, path and erasures.list_beside(path)))
        with _checked_copy(backup, staged) as new:
            erase_again(new, [*_erasures_in(location), *chain(*map(erasures.read_list, lists))])
        with Store(staged) as new, new.write() as connection:
            count = connection.scalar(select(func.count()).select_from(events)) or 0
            backup_seq = last_seq(connection)
            kept = kept_mark(folder, own_cluster) if folder and own_cluster else None
            highest_seq, lost = _salvage(location, connection, Path(scratch), kept, now)
            if folder and own_cluster:
                hand_to_collector(connection, folder, own_cluster, highest_seq, now)
            else:
                restores.note_restore(connection, last_seq(connection), highest_seq, now)
            if server and own_cluster and lost is not None:
                # A store that cannot be read to its end leaves the gap open, and the collector reports it.
                with suppress(StoreFailedError), _as_if_upgraded(location) as old, connection.begin_nested():
                    carry_unspooled(old, connection, config, server.spool, own_cluster, backup_seq)
            for place in filter(None, (folder, revocations.folder_beside(path))):
                revocations.revoke_again(connection, revocations.read_list(place / revocations.FILE))
        label = time.strftime("replaced-%Y%m%d-%H%M%S", time.localtime(now))
        steps_file = _unused(beside or folder or Path.home(), label)
        try:
            if lost and lost.steps:
                write_steps(steps_file, lost.steps)
            if path:
                return Restored(
                    str(path), count, replacement.replace_file(path, staged, label), lost, steps_file
                )
            with Database(location) as present, Database(staged) as ready:
                kept_as = replacement.replace_tables(present, ready, label)
            return Restored(present.location, count, kept_as, lost, steps_file)
        except (PbslifeError, OSError):
            steps_file.unlink(missing_ok=True)
            raise


def _unused(folder: Path, label: str) -> Path:
    path = folder / f"pbslife-{label}.steps"
    return _unused(folder, label + "a") if path.exists() else path


def _is_same_file(path: Path, other: Path | None) -> bool:
    return other is not None and other.exists() and path.samefile(other)


def _other_heartbeats(location: str, own_cluster: str | None) -> dict[str, int]:
    if _exists(location):
        with suppress(StoreFailedError), Database(location) as present, present.read() as connection:
            return {name: at for name, at in heartbeats(connection).items() if name != own_cluster}
    return {}


def _erasures_in(location: str) -> list[erasures.Erasure]:
    if _exists(location):
        with suppress(StoreFailedError), Database(location) as present, present.read() as connection:
            return erasures.all_erasures(connection)
    return []


def _exists(location: str) -> bool:
    path = sqlite_path(location)
    return path is None or path.exists()


def _checked_copy(backup: str, staged: Path) -> Store:
    path = sqlite_path(backup)
    try:
        if path is None:
            with open_store(backup) as source:
                copy_store(source, str(staged))
        else:
            _copy_file(path, staged)
        with ExitStack() as stack:
            store = stack.enter_context(open_store(staged))
            verify(store)
            _refuse_empty(store)
            stack.pop_all()
        return store
    except StoreDamagedError as error:
        raise PbslifeError(
            f"the backup is damaged: {error.fault}. Try an earlier one; nothing is changed."
        ) from None
    except PbslifeError as error:
        raise PbslifeError(f"{str(error).replace(str(staged), str(path))}; nothing is changed") from None


def _refuse_empty(backup: Store) -> None:
    with backup.read() as connection:
        if not (first_event(connection) or all_settings(connection)):
            raise PbslifeError("the backup has no events and no bank. Try an earlier one")


def _copy_file(path: Path, staged: Path) -> None:
    if not path.is_file():
        raise PbslifeError(f"there is no backup at {path}")
    with path.open("rb") as file:
        if file.read(15) != b"SQLite format 3":
            raise PbslifeError(
                f"{path} is not a file from `pbslife store copy`. If it is from pg_dump, load it into a new "
                "database, and give that one's URL"
            )
    for suffix in ("", "-wal"):
        if (part := Path(f"{path}{suffix}")).exists():
            Path(f"{staged}{suffix}").touch(mode=0o600)
            shutil.copyfile(part, f"{staged}{suffix}")


def _salvage(
    location: str, new: Connection, scratch: Path, kept: Mark | None, now: int
) -> tuple[int, Lost | None]:
    """Copies what is safe to take from the store that will be replaced, as far as that can be read.

    Returns its last sequence number and, if it has all that happened since the backup, what the backup lacks.
    """
    highest_seq = 0
    if _exists(location):
        with suppress(StoreFailedError):
            with Database(location) as present, present.read() as old:
                if schema.stored_revision(old) is None:
                    return 0, None
                _carry_tokens(old, new)
                highest_seq = old.scalar(select(func.max(events.c.seq))) or 0
            with _as_if_upgraded(location) as old:
                if _continues_backup(old, new, kept):
                    _carry_terms(old, new, now)
                    _carry_requests(old, new)
                    return highest_seq, _lost(old, new, scratch)
    return highest_seq, None


@contextmanager
def _as_if_upgraded(location: str) -> Iterator[Connection]:
    """Read the store with today's tables. The migration is undone, so an older pbslife can still use it."""
    with Database(location) as present:
        with present.read() as old:
            if (schema.stored_revision(old) or "") >= schema.REVISION:
                yield old
                return
        with present.write() as old, old.begin_nested() as migration:
            schema.migrate(old)
            yield old
            migration.rollback()


@contextmanager
def _bank_as_if_erased(old: Connection, scratch: Path) -> Iterator[Connection]:
    """The backup's erasures are finished by now. Rows that still have a name would pass for lost steps."""
    if not erasures.unswept_erasures(old):
        yield old
        return
    with Store(scratch / "bank.db", create=True) as copy:
        with copy.write() as connection:
            for table in schema.metadata.sorted_tables:
                if table.name.startswith("bank_") or table.name == "erasures":
                    copy_table(table, old, connection)
        erase_again(copy, [])
        with copy.read() as connection:
            yield connection


def _lost(old: Connection, new: Connection, scratch: Path) -> Lost:
    imported = select(func.count()).where(events.c.seq > last_seq(new), events.c.live.is_(False))
    archives = [one.archive for one in all_prunings(old) if one.last_seq > last_seq(new)]
    with _bank_as_if_erased(old, scratch) as bank:
        return Lost(lost_steps(bank, new), old.scalar(imported) or 0, archives)


def _continues_backup(old: Connection, new: Connection, kept: Mark | None) -> bool:
    """A store that was made anew, or was itself put back by hand, lacks some of what followed the backup."""
    if first_event(new) not in (None, first_event(old)):
        return False
    if is_mixture(old) or (kept and is_put_back_by_hand(old, kept)):
        return False
    put_backs = select(problems.c.place).filter_by(kind=PUT_BACK)
    return set(old.scalars(put_backs)) <= set(new.scalars(put_backs))


def _carry_terms(old: Connection, new: Connection, now: int) -> None:
    last_entry = new.scalar(select(func.max(bank_entries.c.id))) or 0
    later_charges = bank_entries.c.kind == CHARGE, bank_entries.c.id > last_entry
    since = old.scalar(select(func.min(bank_entries.c.end)).where(*later_charges)) or now
    for settings in all_settings(old):
        keep_terms(new, settings.name, outdated_terms(old, settings, since, now))


def _carry_requests(old: Connection, new: Connection) -> None:
    """`sbank repeat` does what these writes did, so one that is sent again must not do it too."""
    if rows := old.execute(select(bank_requests)).mappings().all():
        new.execute(bank_requests.delete())
        new.execute(bank_requests.insert(), list(map(dict, rows)))


def _carry_tokens(old: Connection, new: Connection) -> None:
    """Each name keeps its latest token, and one that either store has revoked stays revoked."""
    revoked = revocations.revoked_in_store(new) | revocations.revoked_in_store(old)
    for token in old.execute(select(tokens)).all():
        own = tokens.c.name == token.name
        if not new.scalar(select(tokens.c.name).where(own, tokens.c.created_at > token.created_at)):
            new.execute(tokens.delete().where(own))
            new.execute(tokens.insert().values(token._asdict()))
    revocations.revoke_again(new, revoked)
