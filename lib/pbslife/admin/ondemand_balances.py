"""What Open OnDemand's balance warning reads: a document for each member of an account."""

import math
from collections import defaultdict
from typing import NamedTuple

from pbslife.bank.queries import Bank, MemberQuery, StatementQuery
from pbslife.bank.states import worth_showing
from pbslife.errors import PbslifeError
from pbslife.events.model import Json


class _Figure(NamedTuple):
    cluster: str
    account: str
    label: str
    value: int
    is_cap: bool


def balance_documents(bank: Bank, cluster: str | None, unit: str | None, now: int) -> dict[str, Json]:
    if caller := bank.caller():
        raise PbslifeError(
            f"`pbslife serve` shows this caller only the accounts of {caller}. Everyone's balances need an"
            " admin: name root in the server's `admins`, or use an admin's token."
        )
    clusters = [cluster] if cluster else [row["cluster"] for row in bank.clusters() if row["mode"] != "off"]
    figures: defaultdict[str, list[_Figure]] = defaultdict(list)
    units: set[str] = set()
    for name in clusters:
        # A statement's users include former members, who may no longer see the account.
        members = {row["account"]: row["members"] for row in bank.accounts(MemberQuery(cluster=name))}
        rows = bank.statement(StatementQuery(cluster=name))
        units.update(row["unit"] for row in rows)
        for row in worth_showing(rows):
            if unit not in (None, row["unit"]):
                continue
            available = math.floor(row["available_hours"])
            rooms = {cap["user"]: max(math.floor(cap["left_hours"]), 0) for cap in row["caps"]}
            for user in members.get(row["account"], ()):
                value = min(available, rooms.get(user, available))
                figures[user].append(_Figure(name, row["account"], row["label"], value, value < available))
    if unit and units and unit not in units:
        raise PbslifeError(f"no account has the unit {unit}; they have {', '.join(sorted(units))}")
    return {user: _document(user, own, len(clusters) > 1, now) for user, own in figures.items()}


def _document(user: str, figures: list[_Figure], names_cluster: bool, now: int) -> Json:
    """OnDemand takes one unit for a whole file, so several have to go in the accounts' names."""
    labels = {one.label for one in figures}

    def title(one: _Figure) -> str:
        remarks = [one.label] * (len(labels) > 1) + ["your cap"] * one.is_cap
        name = f"{one.account} on {one.cluster}" if names_cluster else one.account
        return f"{name} ({', '.join(remarks)})" if remarks else name

    return {
        "version": 1,
        "timestamp": now,
        "config": {"unit": min(labels) if len(labels) == 1 else "", "project_type": "account"},
        "balances": [{"user": user, "project": title(one), "value": one.value} for one in figures],
    }
