"""Does before the server listens what would otherwise make its first callers wait."""

import logging

from sqlalchemy import select

from pbslife.bank.queries import StatementQuery
from pbslife.bank.sql_bank import SqlBank
from pbslife.config import Config
from pbslife.errors import PbslifeError
from pbslife.store.database import Store
from pbslife.store.tables.bank import bank_members

log = logging.getLogger(__name__)


def warm_up(store: Store, config: Config) -> None:
    """Work out one member's statement in each bank. That prices the live jobs, and compiles the queries."""
    try:
        for cluster in SqlBank(store).clusters():
            a_member = select(bank_members.c.user).filter_by(cluster=cluster["cluster"]).limit(1)
            with store.read() as connection:
                user = connection.scalar(a_member)
            if user is not None:
                bank = SqlBank(store, user, timezone=config.timezone)
                bank.statement(StatementQuery(cluster=cluster["cluster"], user=(user,)))
    except PbslifeError as error:  # The history can be served all the same.
        log.warning("cannot work out a balance: %s", error)
