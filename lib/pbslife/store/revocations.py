"""Lists revoked tokens in a file outside the store, so that restoring a backup does not revive them.

A line is a token's digest and the time of its revocation. Neither is a secret, and `serve` must read them.
"""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from sqlalchemy import Connection, select

from pbslife import config
from pbslife.store.tables.service import tokens

FILE = "revoked-tokens"

_LINE = re.compile(rb"([0-9a-f]{64}) (\d+)\n")


def folder_beside(sqlite_file: Path | None) -> Path:
    """The folder of the store's file. PostgreSQL has none, so it uses the folder of the default store."""
    return (sqlite_file or Path(config.DEFAULT_STORE)).parent


def list_beside(connection: Connection) -> Path:
    is_sqlite = connection.dialect.name == "sqlite"
    return folder_beside(Path(str(connection.engine.url.database)) if is_sqlite else None) / FILE


def read_list(path: Path) -> dict[bytes, int]:
    try:
        text = path.read_bytes()
    except (FileNotFoundError, PermissionError):
        return {}
    return {bytes.fromhex(digest.decode()): int(time) for digest, time in _LINE.findall(text)}


def extend_list(path: Path, revoked: Mapping[bytes, int]) -> None:
    if new := revoked.keys() - read_list(path).keys():
        if not path.parent.exists():
            path.parent.mkdir(parents=True)
            path.parent.chmod(0o755)
        with path.open("a") as file:
            os.fchmod(file.fileno(), 0o644)
            file.writelines(f"{digest.hex()} {revoked[digest]}\n" for digest in sorted(new))
            file.flush()
            os.fsync(file.fileno())


def revoked_in_store(connection: Connection) -> dict[bytes, int]:
    query = select(tokens.c.digest, tokens.c.revoked_at).where(tokens.c.revoked_at.is_not(None))
    return {row.digest: row.revoked_at for row in connection.execute(query)}


def revoke_again(connection: Connection, revoked: Mapping[bytes, int]) -> None:
    for digest in connection.scalars(select(tokens.c.digest).filter_by(revoked_at=None)).all():
        if digest in revoked:
            connection.execute(tokens.update().filter_by(digest=digest).values(revoked_at=revoked[digest]))
