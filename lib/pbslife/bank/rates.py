"""Stores the rates of `sbank rate`. `bank.rate_tariffs` explains them."""

from collections.abc import Mapping

from sqlalchemy import Connection, bindparam, select

from pbslife.bank import changes, clusters
from pbslife.bank.model import Act
from pbslife.bank.rate_tariffs import RateTable
from pbslife.rules.pricing import RATE_SCALE
from pbslife.store.tables.bank import bank_rates

_RATES = select(*bank_rates.c["queue", "resource", "rate"]).filter_by(cluster=bindparam("cluster"))


def rates(connection: Connection, cluster: str) -> RateTable:
    table: RateTable = {}
    for queue, resource, rate in connection.execute(_RATES, {"cluster": cluster}):
        table.setdefault(queue, {})[resource] = rate
    return table


def set_rates(
    connection: Connection, cluster: str, queue: str, new: Mapping[str, int | None], act: Act
) -> None:
    """Set rates by resource. None removes a rate, so that the cluster's or the default one applies again."""
    for resource, rate in new.items():
        key = {"cluster": cluster, "queue": queue, "resource": resource}
        connection.execute(bank_rates.delete().filter_by(**key))
        if rate is not None:
            insert = bank_rates.insert().values(**key, rate=rate, set_at=act.time, set_by=act.author)
            connection.execute(insert)
    clusters.save_settings(connection, clusters.settings(connection, cluster))
    shown = {name: None if rate is None else rate / RATE_SCALE for name, rate in new.items()}
    changes.record(connection, cluster, None, changes.RATES, act, queue=queue or None, **shown)
