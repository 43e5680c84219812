"""Keeps the replies to writes, so that a request which is sent again does nothing twice."""

import json
from collections.abc import Callable
from typing import NamedTuple

from sqlalchemy import Connection, func, select

from pbslife.bank.desk import KEY_SECONDS
from pbslife.errors import PbslifeError
from pbslife.events.model import Json
from pbslife.store.tables.bank import bank_requests

DAY = 86400
MAX_DAILY_WRITES = 1000
"""For one caller who is not an admin. The record of changes is kept for good, so nobody may flood it."""

_request = bank_requests.c


class Sent(NamedTuple):
    caller: str
    key: str
    """The caller's own name for the request."""
    digest: str
    """It differs if anything in the request does."""


def once(connection: Connection, sent: Sent, now: int, do: Callable[[], Json], *, is_limited: bool) -> Json:
    """The reply of `do`, or the one that it gave before. It is stored in the same transaction."""
    connection.execute(bank_requests.delete().where(_request.time < now - KEY_SECONDS))
    earlier = connection.execute(select(bank_requests).filter_by(caller=sent.caller, key=sent.key)).first()
    if earlier is not None:
        if earlier.digest != sent.digest:
            raise PbslifeError("that Idempotency-Key was used for another request; give each one its own")
        return dict(json.loads(earlier.reply))
    today = select(func.count()).where(_request.caller == sent.caller, _request.time > now - DAY)
    if is_limited and (connection.scalar(today) or 0) >= MAX_DAILY_WRITES:
        raise PbslifeError(f"you have made {MAX_DAILY_WRITES:,} changes in 24 hours; wait, or ask an admin")
    reply = do()
    connection.execute(bank_requests.insert().values(**sent._asdict(), reply=json.dumps(reply), time=now))
    return reply
