"""Gives the desk the orders of forms, each at most once however often its form is sent."""

import secrets
from collections.abc import Callable, Sequence
from dataclasses import replace
from hashlib import sha256
from typing import NamedTuple

from flask import request

from pbslife.bank.amounts import MAX_HOURS, parse_number
from pbslife.bank.desk import KEY_SECONDS, Order
from pbslife.errors import PbslifeError, TemporaryError
from pbslife.web.visit import visit


class Result(NamedTuple):
    """What came of a form. The default is that none was sent."""

    lines: Sequence[str] = ()
    """What is now so, or why nothing was changed."""
    status: int = 200
    to_confirm: Order | None = None

    @property
    def is_done(self) -> bool:
        return self.status == 200 and bool(self.lines)


def new_key() -> str:
    """It holds its time, so that a form which is older than the desk's memory of keys can be refused."""
    return f"{visit().now}-{secrets.token_hex(12)}"


def typed(field: str) -> str:
    return request.form.get(field, "").strip()


def typed_hours(field: str) -> float:
    return float(parse_number(typed(field), "the amount", MAX_HOURS))


def take_order(read: Callable[[], Order], *, confirm: bool = False) -> Result:
    """`read` makes the order from the form. With `confirm`, it waits for a form that has `confirmed`."""
    if request.method != "POST":
        return Result()
    if not visit().backend.may_write:
        return Result(["Changes are turned off here, so nothing was changed."], 403)
    try:
        order = replace(read(), cluster=visit().cluster)
        if confirm and not typed("confirmed"):
            return Result(to_confirm=order)
    except PbslifeError as error:
        return Result(str(error).splitlines(), 400)
    _ = visit().zone  # If the server then goes away, the page must not need it to say so.
    try:
        return Result(visit().desk.carry_out(order, _key(order))["lines"])
    except TemporaryError as error:
        advice = "It may have been done. You can safely press the button again: it is never done twice."
        return Result([str(error).splitlines()[0], advice], 503, order if confirm else None)
    except PbslifeError as error:
        return Result(str(error).splitlines(), 400)


def _key(order: Order) -> str:
    """A reader who goes back and types something else sends the same key with another order."""
    made_at = typed("key").partition("-")[0]
    if not (made_at.isdecimal() and len(made_at) < 12 and visit().now - int(made_at) < KEY_SECONDS - 86400):
        raise PbslifeError("this form was too old. Check that the change is still needed, and send it again")
    return sha256(ascii((typed("key"), order)).encode()).hexdigest()
