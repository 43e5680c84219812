"""Does ahead of time what would otherwise make a server's callers wait."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread

from sqlalchemy import select

from pbslife.bank import kept_claims
from pbslife.bank.queries import StatementQuery
from pbslife.bank.sql_bank import SqlBank
from pbslife.config import Config
from pbslife.errors import PbslifeError
from pbslife.store.database import Store
from pbslife.store.tables.bank import bank_members

log = logging.getLogger(__name__)


@contextmanager
def kept_warm(store: Store, config: Config) -> Iterator[None]:
    """Warm up now, and again whenever the kept prices of the live jobs have grown too old to be used."""
    is_over, period = Event(), kept_claims.MOST_SECONDS

    def repeat() -> None:
        while not is_over.wait(period - time.time() % period):
            _warm_up(store, config)

    kept_claims.keep_claims(store)
    _warm_up(store, config)
    thread = Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        is_over.set()
        thread.join()


def _warm_up(store: Store, config: Config) -> None:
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
