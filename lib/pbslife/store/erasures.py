"""The list of erased users. It has a salted digest of each name, by which a later import knows the name.

A file outside the store repeats the list, so that an older store does not bring a name back.
"""

import json
import os
import secrets
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import Connection, select

from pbslife.errors import PbslifeError
from pbslife.events.erasing import Eraser
from pbslife.store.database import save_row, select_fields
from pbslife.store.tables.erasures import erasures
from pbslife.store.tables.events import events

FILE = "erased-users"

BEGUN, SWEPT, FINISHED = "begun", "swept", "finished"
"""Once it is swept, no row has the name. Once it is finished, no unused part of the store's file has."""


class Erasure(NamedTuple):
    pseudonym: str
    salt: str
    digest: str
    erased_at: int
    """Whoever has the login after this time is another person."""
    has_account: bool = False
    """This and the next two are explained by `Eraser`."""
    has_group: bool = False
    is_ambiguous: bool = False
    stage: str = BEGUN

    def is_of(self, name: str) -> bool:
        return _digest(self.salt, name) == self.digest

    def eraser(self, name: str | None) -> Eraser:
        """Without the name, it can still remove the free text of the jobs that have the pseudonym."""
        return Eraser(
            name or self.pseudonym,
            self.pseudonym,
            has_account=self.has_account,
            has_group=self.has_group,
            is_ambiguous=self.is_ambiguous,
        )


_ALL = select_fields(erasures, Erasure).order_by(erasures.c.erased_at, erasures.c.pseudonym)


def all_erasures(connection: Connection) -> list[Erasure]:
    """Oldest first."""
    return list(map(Erasure._make, connection.execute(_ALL)))


def unswept_erasures(connection: Connection) -> list[Erasure]:
    """Those that have yet to reach every row."""
    return [one for one in all_erasures(connection) if one.stage == BEGUN]


def new_erasure(name: str, earlier: Sequence[Erasure], now: int) -> Erasure:
    """A store keeps to one salt, so that an import takes no longer for a thousand erasures than for one."""
    salt = earlier[-1].salt if earlier else secrets.token_hex(16)
    return Erasure(f"erased-{secrets.token_hex(5)}", salt, _digest(salt, name), now)


def _digest(salt: str, name: str) -> str:
    return blake2b(name.encode(errors="replace"), digest_size=16, salt=bytes.fromhex(salt)).hexdigest()


def names_among(known: Collection[Erasure], words: Collection[str]) -> dict[str, str]:
    """The words that are erased names, by their digests."""
    wanted, candidates = {one.digest for one in known}, {*words, *map(str.lower, words)}
    digests = ((_digest(salt, word), word) for salt in {one.salt for one in known} for word in candidates)
    return {digest: word for digest, word in digests if digest in wanted}


def unfinished_text(erasure: Erasure) -> str:
    return (
        "an erasure is not finished. Unless it is running, "
        f"run `pbslife store erase --user {erasure.pseudonym}`."
    )


def refuse_unfinished(connection: Connection) -> None:
    """Until an erasure has reached every row, the ledger and the history can name a user differently.

    Whatever goes over old charges would then make them anew, or count them under the wrong account.
    """
    if unswept := unswept_erasures(connection):
        raise PbslifeError(unfinished_text(unswept[0]))


def read_list(path: Path) -> list[Erasure]:
    found = []
    with suppress(FileNotFoundError, PermissionError):
        for line in path.read_bytes().splitlines():
            with suppress(ValueError, TypeError):  # A full disk can cut a line short.
                found.append(Erasure(**json.loads(line)))
    return found


def extend_list(path: Path, known: Iterable[Erasure]) -> None:
    if new := {one._replace(stage=BEGUN) for one in known} - set(read_list(path)):
        with open(path, "a", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.writelines("\n" + json.dumps(one._asdict()) for one in sorted(new))
            file.flush()
            os.fsync(file.fileno())


def lacking(connection: Connection, listed: Iterable[Erasure]) -> list[Erasure]:
    """Those that this store has not begun, oldest first. One that was run again counts as last run."""
    latest = {one.pseudonym: one for one in sorted(listed, key=lambda one: one.erased_at)}
    known = {one.pseudonym: one.erased_at for one in all_erasures(connection)}
    return [
        one._replace(stage=BEGUN) for one in latest.values() if one.erased_at > known.get(one.pseudonym, -1)
    ]


def adopt(connection: Connection, folder: Path) -> None:
    """Take over the list in a collector's folder, for a store that is new or was put back by hand."""
    for erasure in lacking(connection, read_list(folder / FILE)):
        is_new = connection.scalar(select(events.c.seq).limit(1)) is None
        save_row(connection, erasures, erasure._replace(stage=FINISHED if is_new else BEGUN))


def list_beside(sqlite_file: Path) -> Path:
    """Each store has its own, so that a trial on a copy erases nobody in a later restore of the original."""
    return sqlite_file.with_name(f"{sqlite_file.name}.{FILE}")
