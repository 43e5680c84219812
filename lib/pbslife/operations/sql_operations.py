"""Answers admins' questions about the present from a store."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import TypeVar

from sqlalchemy import Connection

from pbslife.errors import PbslifeError
from pbslife.history.queries.model import Query
from pbslife.operations import machine, model, service
from pbslife.operations.hooks import hook_rows
from pbslife.operations.latest import read_latest
from pbslife.store.database import Store

Row = TypeVar("Row")

ADMINS_ONLY = "only admins may see this, since it tells of other users' jobs or of the site's services"


class SqlOperations:
    """An `Operations`."""

    def __init__(self, store: Store, *, is_admin: bool = True) -> None:
        self._store, self._is_admin = store, is_admin

    def machine(self, query: Query) -> list[model.MachineRow]:
        return self._of_each_cluster(query, machine.machine_rows)

    def busy_hosts(self, query: Query) -> list[model.BusyHostRow]:
        return self._of_each_cluster(query, machine.busy_host_rows)

    def queues(self, query: Query) -> list[model.QueueRow]:
        return self._of_each_cluster(query, partial(machine.queue_rows, now=int(time.time())))

    def reasons(self, query: Query) -> list[model.ReasonRow]:
        return self._of_each_cluster(query, machine.reason_rows)

    def hooks(self, query: Query) -> list[model.HookRow]:
        return self._of_each_cluster(query, hook_rows)

    def collectors(self, query: Query) -> list[model.CollectorLagRow]:
        with self._read() as connection:
            return service.collector_rows(connection, query.cluster, int(time.time()))

    def losses(self, query: Query) -> list[model.LossRow]:
        with self._read() as connection:
            return service.loss_rows(connection, query.cluster)

    def subscribers(self, query: Query) -> list[model.SubscriberRow]:
        with self._read() as connection:
            return service.subscriber_rows(connection, query.cluster, int(time.time()))

    def health(self, query: Query) -> model.Verdict:
        with self._read() as connection:
            return service.verdict(connection, query.cluster, int(time.time()))

    def latest(self, query: model.LatestQuery) -> model.Latest:
        with self._read() as connection:
            return read_latest(connection, query)

    def _of_each_cluster(self, query: Query, rows_of: Callable[[Connection, str], list[Row]]) -> list[Row]:
        with self._read() as connection:
            clusters = service.collected(connection, query.cluster)
            return [row for cluster in clusters for row in rows_of(connection, cluster)]

    def _read(self) -> AbstractContextManager[Connection]:
        if not self._is_admin:
            raise PbslifeError(ADMINS_ONLY)
        return self._store.read()
