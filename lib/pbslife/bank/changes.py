"""The record of who changed what in the bank. What changes a balance is in the ledger instead."""

import json
from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import Connection, func, select

from pbslife.bank.model import Act
from pbslife.store.database import insert_rows
from pbslife.store.tables.bank import bank_changes

RATES = "rates"
POLICY_APPLIED = "policy-applied"
POLICY_WITHDRAWN = "policy-withdrawn"
CREDIT = "credit"
CAP = "cap"
PASS = "pass"
PASS_CANCELLED = "pass-cancelled"
PARENT = "parent"
"""Its details have the keys of the `old` and the `new` parent. Statements of earlier periods go by them."""


class Change(NamedTuple):
    cluster: str
    account: str | None
    """The key of the account, unless the change is to the whole cluster."""
    action: str
    details: str
    """A JSON object."""
    time: int
    author: str
    reason: str
    id: int = 0


def change(cluster: str, account: str | None, action: str, act: Act, /, **details: object) -> Change:
    return Change(cluster, account, action, json.dumps(details), act.time, act.author, act.reason)


def record(
    connection: Connection, cluster: str, account: str | None, action: str, act: Act, /, **details: object
) -> None:
    record_all(connection, [change(cluster, account, action, act, **details)])


def record_all(connection: Connection, made: Iterable[Change]) -> None:
    last = connection.scalar(select(func.max(bank_changes.c.id))) or 0
    numbered = (one._replace(id=number) for number, one in enumerate(made, last + 1))
    insert_rows(connection, bank_changes.c[Change._fields], numbered)
