"""Revocable tokens for services. The store keeps only their digests."""

import logging
import re
import secrets
from hashlib import sha256
from typing import NamedTuple

from sqlalchemy import Connection, select

from pbslife.errors import PbslifeError
from pbslife.store import revocations
from pbslife.store.tables.service import tokens

ADMIN = "admin"
"""Reads everything."""
USER = "user"
"""Reads what one user may."""
MONITOR = "monitor"
"""Reads the metrics and the health check."""
ADMIN_WRITER = "admin-write"
USER_WRITER = "user-write"
WRITERS = {ADMIN_WRITER: ADMIN, USER_WRITER: USER}
"""The roles that may also write, each with the one whose reading it shares."""

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")

log = logging.getLogger(__name__)


class Token(NamedTuple):
    name: str
    role: str
    user: str | None
    created_at: int
    expires_at: int | None = None
    revoked_at: int | None = None

    def state(self, now: float) -> str:
        if self.revoked_at is not None:
            return "revoked"
        return "expired" if self.expires_at is not None and self.expires_at <= now else "valid"


def create_token(connection: Connection, token: Token) -> str:
    """Return the secret, which is never shown again. A revoked or expired token's name can be used again."""
    if not _NAME.fullmatch(token.name):
        raise PbslifeError("a token's name has up to 64 letters, digits, dots, - and _")
    if token.role in (USER, USER_WRITER) and not (
        token.user and token.user.isprintable() and " " not in token.user
    ):
        raise PbslifeError(f"{token.user!r} is not a user's name")
    for other in all_tokens(connection):
        if other.name == token.name and other.state(token.created_at) == "valid":
            raise PbslifeError(
                f"there is already a token named {token.name}; revoke it or choose another name"
            )
    secret = "pbslife_" + secrets.token_urlsafe(32)
    connection.execute(tokens.delete().filter_by(name=token.name))
    connection.execute(tokens.insert().values(**token._asdict(), digest=sha256(secret.encode()).digest()))
    return secret


def revoke_token(connection: Connection, name: str, now: int) -> None:
    if name not in {token.name for token in all_tokens(connection)}:
        raise PbslifeError("there is no token of that name; see `pbslife token list`")
    connection.execute(tokens.update().filter_by(name=name, revoked_at=None).values(revoked_at=now))
    path = revocations.list_beside(connection)
    try:
        revocations.extend_list(path, revocations.revoked_in_store(connection))
    except OSError as error:
        # The revocation itself must not fail for that.
        log.warning("%s: %s. A store put back by hand may forget this revocation.", path, error.strerror)


def all_tokens(connection: Connection) -> list[Token]:
    return _tokens(connection)


def find_token(connection: Connection, secret: bytes) -> Token | None:
    return next(iter(_tokens(connection, digest=sha256(secret).digest())), None)


def _tokens(connection: Connection, **columns: bytes) -> list[Token]:
    """Revocations are also read from a file, since a store that was put back by hand lacks later ones."""
    listed = revocations.read_list(revocations.list_beside(connection))
    found = []
    for row in connection.execute(select(tokens).filter_by(**columns).order_by("name")).mappings():
        token = Token(**{name: row[name] for name in Token._fields})
        found.append(token._replace(revoked_at=listed.get(row["digest"], token.revoked_at)))
    return found
