"""Keeps the terms of charges that a restore has undone, if the rates have changed since they were made.

The store has only today's rates. Without these terms, the collector would charge such a run again at those.
"""

from collections.abc import Iterable

from sqlalchemy import Connection, select

from pbslife.bank.accounts import PreparedQuery
from pbslife.bank.charge_entries import ChargeKey
from pbslife.store.database import insert_rows
from pbslife.store.tables.bank import bank_earlier_terms

_TERMS = select(*bank_earlier_terms.c["subject", "item", "terms"])
_ABOUT = PreparedQuery(_TERMS, bank_earlier_terms.c.cluster, bank_earlier_terms.c.subject)


def terms_about(connection: Connection, cluster: str, subjects: Iterable[str] | None) -> dict[ChargeKey, str]:
    return {(subject, item): terms for subject, item, terms in _ABOUT.rows(connection, cluster, subjects)}


def keep_terms(connection: Connection, cluster: str, found: dict[ChargeKey, str]) -> None:
    known = terms_about(connection, cluster, None)
    rows = [(cluster, *key, terms) for key, terms in found.items() if key not in known]
    insert_rows(connection, bank_earlier_terms.c["cluster", "subject", "item", "terms"], rows)
