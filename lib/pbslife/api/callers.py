"""Who is calling, and what they may read and write."""

import grp
import os
import pwd
import time
from contextlib import suppress
from typing import Annotated, NamedTuple

from fastapi import Depends, HTTPException, Request
from starlette.types import Scope

from pbslife.api import munge, tokens
from pbslife.api.munge import CredentialError
from pbslife.config.tables import ServeSettings
from pbslife.store.database import Store


class Caller(NamedTuple):
    name: str
    """A Unix user's name, or `token:` and a token's."""
    role: str
    restricted_to: str | None
    """The user whose data a caller with the role `user` may read."""
    token: bytes | None = None
    may_write: bool = False
    vouched_body: bytes | None = None
    """For a POST with MUNGE, the `munge.body_text` that its body must have."""

    @property
    def author(self) -> str:
        """Who a change is recorded under."""
        return f"{self.restricted_to} ({self.name})" if self.token and self.restricted_to else self.name

    def __repr__(self) -> str:
        return self.name


def request_target(scope: Scope) -> bytes:
    query: bytes = scope["query_string"]
    return bytes(scope["raw_path"]) + (b"?" + query if query else b"")


def authenticate(scope: Scope, store: Store, settings: ServeSettings) -> Caller:
    """Raises CredentialError unless the Authorization header proves who it is."""
    headers = dict(scope["headers"])
    scheme, _, proof = headers.get(b"authorization", b"").partition(b" ")
    if scheme.lower() == b"bearer":
        return token_caller(store, proof.strip())
    if scheme.upper() == munge.SCHEME.encode():
        uid, payload = munge.decode(proof.strip(), settings.munge_socket)
        head = munge.request_text(
            scope["method"], request_target(scope), headers.get(b"idempotency-key", b"")
        )
        has_body = scope["method"] != "GET"
        if not (payload.startswith(head) if has_body else payload == head):
            raise CredentialError("the MUNGE credential was made for another request")
        vouched = payload.removeprefix(head) if has_body else None
        return _unix_caller(uid, settings)._replace(may_write=True, vouched_body=vouched)
    raise CredentialError("say who you are, with `Authorization: MUNGE CREDENTIAL` or `Bearer TOKEN`")


def token_caller(store: Store, secret: bytes) -> Caller:
    with store.read() as connection:
        token = tokens.find_token(connection, secret)
    state = token.state(time.time()) if token else "unknown"
    if token is None or state != "valid":
        raise CredentialError(f"the token is {state}")
    role = tokens.WRITERS.get(token.role, token.role)
    return Caller(f"token:{token.name}", role, token.user, secret, may_write=token.role in tokens.WRITERS)


def _unix_caller(uid: int, settings: ServeSettings) -> Caller:
    try:
        user = pwd.getpwuid(uid)
    except KeyError:
        raise CredentialError(f"the server's host knows no user with uid {uid}") from None
    if user.pw_name in settings.admins or _is_in(user, settings.admin_groups):
        return Caller(user.pw_name, tokens.ADMIN, None)
    return Caller(user.pw_name, tokens.USER, user.pw_name)


def _is_in(user: pwd.struct_passwd, groups: tuple[str, ...]) -> bool:
    """Ask this host's group database: a credential has only one gid, that of the process that made it."""
    for name in groups:
        with suppress(KeyError):
            if grp.getgrnam(name).gr_gid in os.getgrouplist(user.pw_name, user.pw_gid):
                return True
    return False


async def _caller(request: Request) -> Caller:
    caller: Caller = request.state.caller
    return caller


TheCaller = Annotated[Caller, Depends(_caller)]


async def _owner(caller: TheCaller) -> str | None:
    if caller.role == tokens.ADMIN:
        return None
    if caller.role == tokens.USER and caller.restricted_to:
        return caller.restricted_to
    raise HTTPException(403, "this token reads only /metrics and /health")


Owner = Annotated[str | None, Depends(_owner)]
"""The only user whose jobs and accounts the answer may show. None for an admin."""


async def require_operator(caller: TheCaller) -> None:
    if caller.role not in (tokens.ADMIN, tokens.MONITOR):
        raise HTTPException(403, "this needs an admin or a monitor's token")
