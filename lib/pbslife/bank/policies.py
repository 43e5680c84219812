"""Keeps a cluster's policies with their dates. The rates of `sbank rate` hold until the first one starts.

A policy is stored twice: `source` is the admin's file, and `compiled` is the JSON that `rules.pricing` reads.

    {"units": [{"name", "label", "short", "price", "currency",
                "credit", "credit_percent", "queue", "refuses_sub_accounts"}],
     "tariffs": [{"name", "queues", "when", "reservations", "unit", "weights", "largest",
                  "formula", "counted"}]}

`formula` is the price in words, and `counted` names the resources that are weighted as numbers, not sizes.
"""

import json
from functools import lru_cache
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, select

from pbslife.bank import changes, clusters
from pbslife.bank.model import Act
from pbslife.bank.rate_tariffs import policy_of
from pbslife.bank.rates import rates
from pbslife.errors import PbslifeError
from pbslife.events.model import Json
from pbslife.rules.pricing import PriceList
from pbslife.rules.server_settings import ServerSettings
from pbslife.store.database import save_row, select_fields
from pbslife.store.tables.bank import bank_entries, bank_policies

ALWAYS = 0
"""The start of a policy that holds for all of the past too."""


class StoredPolicy(NamedTuple):
    cluster: str
    number: int
    starts_at: int
    applied_at: int
    author: str
    reason: str
    source: str
    compiled: str
    replaced_at: int | None = None
    """When it was withdrawn, or another was applied from an earlier date. It then prices nothing more."""


_policy = bank_policies.c
_ALL = select_fields(bank_policies, StoredPolicy).filter_by(cluster=bindparam("cluster"))
_STANDING = (
    select(_policy.starts_at, _policy.compiled)
    .where(_policy.cluster == bindparam("cluster"), _policy.replaced_at.is_(None))
    .order_by(_policy.starts_at)
)


def stored_policies(connection: Connection, cluster: str) -> list[StoredPolicy]:
    return list(map(StoredPolicy._make, connection.execute(_ALL.order_by("number"), {"cluster": cluster})))


def listed_policies(connection: Connection, cluster: str) -> list[Json]:
    """The policies that stand, in order of their starts, as `PriceList` takes them."""
    listed: list[Json] = json.loads(_listed_text(connection, cluster))
    return listed


def price_list(connection: Connection, cluster: str) -> PriceList:
    return _parsed(_listed_text(connection, cluster), clusters.server_settings(connection, cluster))


def _listed_text(connection: Connection, cluster: str) -> str:
    rows = connection.execute(_STANDING, {"cluster": cluster}).all()
    texts = [f'{{"start": {start}, {compiled[1:]}' for start, compiled in rows]
    if not rows or rows[0].starts_at != ALWAYS:
        texts.insert(0, json.dumps(policy_of(rates(connection, cluster))))
    return f"[{','.join(texts)}]"


@lru_cache(maxsize=16)
def _parsed(text: str, server: ServerSettings) -> PriceList:
    return PriceList(json.loads(text), server)


def in_force(connection: Connection, cluster: str, time: int) -> StoredPolicy | None:
    """None while the rates hold."""
    standing = (one for one in stored_policies(connection, cluster) if one.replaced_at is None)
    return max(
        (one for one in standing if one.starts_at <= time), key=lambda one: one.starts_at, default=None
    )


def apply_policy(
    connection: Connection, cluster: str, source: str, compiled: Json, act: Act, start: int | None = None
) -> StoredPolicy | None:
    """Price what starts from `start` by this policy. Return None if that changes nothing.

    It replaces those that have begun since `start`. Those that are still to begin after it stay.
    """
    known = stored_policies(connection, cluster)
    if start is None:
        is_unused = not connection.scalar(select(bank_entries.c.id).filter_by(cluster=cluster).limit(1))
        start = ALWAYS if is_unused else act.time
    text = json.dumps(compiled, separators=(",", ":"))
    replaced = [
        one for one in known if not one.replaced_at and start <= one.starts_at <= max(start, act.time)
    ]
    then = in_force(connection, cluster, start)
    if then and all(one.source == source for one in (then, *replaced)):
        return None
    for one in replaced:
        save_row(connection, bank_policies, one._replace(replaced_at=act.time))
    policy = StoredPolicy(cluster, len(known) + 1, start, act.time, act.author, act.reason, source, text)
    save_row(connection, bank_policies, policy)
    _changed(connection, policy, changes.POLICY_APPLIED, act)
    return policy


def withdraw_policy(connection: Connection, cluster: str, number: int, act: Act) -> StoredPolicy:
    """Take a policy out, so that the one before it goes on. What it has already charged stays."""
    policy = numbered(connection, cluster, number)
    if policy.replaced_at is not None:
        raise PbslifeError(f"policy {number} has already been withdrawn or replaced")
    save_row(connection, bank_policies, policy._replace(replaced_at=act.time))
    _changed(connection, policy, changes.POLICY_WITHDRAWN, act)
    return policy


def numbered(connection: Connection, cluster: str, number: int) -> StoredPolicy:
    for policy in stored_policies(connection, cluster):
        if policy.number == number:
            return policy
    raise PbslifeError(f"{cluster} has no policy {number}; `sbank policy list` shows those it has")


def _changed(connection: Connection, policy: StoredPolicy, action: str, act: Act) -> None:
    clusters.save_settings(connection, clusters.settings(connection, policy.cluster))
    changes.record(
        connection, policy.cluster, None, action, act, policy=policy.number, start=policy.starts_at
    )
