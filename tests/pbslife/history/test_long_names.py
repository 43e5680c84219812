import random

from pbslife.history.queries.model import JobQuery, UsageQuery
from pbslife.history.queries.sql_history import SqlHistory
from tests.support.bank import START, Bank, queued, whole_job

LONG = random.Random(1).randbytes(4000).hex()


def test_an_account_too_long_for_postgresqls_indexes_stops_no_import(store):
    job = {"account": LONG, "more": f"project={LONG}"}
    Bank(store).feed(queued("1.mars", START, **job), *whole_job("2.mars", START, 1, **job))
    history = SqlHistory(store)
    assert [(row["account"], row["project"]) for row in history.jobs(JobQuery())] == [(LONG[:500],) * 2] * 2
    assert [row["cpu_hours"] for row in history.usage(UsageQuery(accounts=(LONG[:500],)))] == [1]
