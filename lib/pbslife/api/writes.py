"""How a route changes the store: in one transaction, on record under its caller's name, and only once."""

import time
from collections.abc import Callable
from hashlib import sha256
from typing import Annotated, NamedTuple

from fastapi import Depends, Header, HTTPException, Request, Response
from fastapi.responses import JSONResponse
from sqlalchemy import Connection

from pbslife.api.callers import Caller, Owner, TheCaller, request_target
from pbslife.api.parameters import TheConfig, TheStore
from pbslife.bank.model import Act
from pbslife.bank.names import checked_text
from pbslife.bank.repeats import Sent, once
from pbslife.config import Config
from pbslife.events.model import Json
from pbslife.store.database import Store

Key = Annotated[
    str,
    Header(
        alias="Idempotency-Key",
        pattern=r"^[A-Za-z0-9_.:-]{1,100}$",
        description="New for each request, and the same when that request is sent again.",
    ),
]


class Write(NamedTuple):
    store: Store
    config: Config
    caller: Caller
    sent: Sent

    def __call__(
        self, do: Callable[[Connection, Act], Json], reason: str = "", *, dry_run: bool = False
    ) -> Response:
        """Reply with what `do` returns. A dry run is rolled back, so it does not use up its key."""
        reason = checked_text("reason", reason).strip()
        with self.store.write() as connection:
            # The time is taken under the lock, so that entries are in order of time.
            act = Act(int(time.time()), self.caller.author, reason, self.config.zone)
            is_limited = self.caller.restricted_to is not None
            reply = once(connection, self.sent, act.time, lambda: do(connection, act), is_limited=is_limited)
            if dry_run:
                connection.rollback()
        return JSONResponse(reply)


async def _write(request: Request, store: TheStore, config: TheConfig, caller: TheCaller, key: Key) -> Write:
    """The guard has checked that the site and the caller's token allow writing."""
    # A revoked token's name can be given to another user's.
    parts = repr((caller.restricted_to, request_target(request.scope))).encode(), await request.body()
    return Write(store, config, caller, Sent(caller.name, key, sha256(b"\n".join(parts)).hexdigest()))


UserWrite = Annotated[Write, Depends(_write)]
"""For a route that itself decides what `caller.restricted_to` may do."""


async def _admin_write(write: UserWrite, owner: Owner) -> Write:
    if owner is not None:
        raise HTTPException(403, "only an admin may do this")
    return write


AdminWrite = Annotated[Write, Depends(_admin_write)]
