"""Runs a worker for each subscriber."""

from typing import Self

from pbslife.config import Config
from pbslife.config.tables import Subscriber
from pbslife.delivery.sender_lock import Confirm
from pbslife.delivery.webhooks.endpoint import Endpoint
from pbslife.delivery.webhooks.sender import Sender
from pbslife.delivery.webhooks.subscriptions import Subscription, find_subscription, subscribe
from pbslife.delivery.workers import Worker, Workers
from pbslife.http_client import origin
from pbslife.store.database import Store


def subscription_of(subscriber: Subscriber) -> Subscription:
    destination, types = origin(subscriber.url), " ".join(subscriber.types)
    return Subscription(
        name=subscriber.name, destination=destination, types=types, cluster=subscriber.cluster
    )


class Dispatcher(Workers):
    """A new subscriber gets the events that are stored from this context manager's first entry on."""

    def __init__(self, store: Store, config: Config) -> None:
        self._store, self._subscribers = store, config.webhooks.values()
        super().__init__([_Webhook(store, subscriber) for subscriber in self._subscribers])

    def __enter__(self) -> Self:
        if self._subscribers:
            with self._store.write() as connection:
                for subscriber in self._subscribers:
                    subscribe(connection, subscription_of(subscriber))
        return super().__enter__()


class _Webhook(Worker):
    def __init__(self, store: Store, subscriber: Subscriber) -> None:
        super().__init__(store, f"webhook {subscriber.name}", subscriber.name)
        self._batch_size = subscriber.batch_size or 1
        self._configured = subscription_of(subscriber)
        self._endpoint = Endpoint(subscriber)

    def begin(self, confirm: Confirm) -> Sender:
        return Sender(self._store, self._configured, self._endpoint, self._batch_size, confirm)

    def cut(self) -> None:
        self._endpoint.client.cut()

    def close(self) -> None:
        self._endpoint.client.close()

    def stand_by(self) -> None:
        ours = self._configured
        with self._store.read() as connection:
            theirs = find_subscription(connection, ours.name) or ours
        if (theirs.destination, theirs.types, theirs.cluster) != (ours.destination, ours.types, ours.cluster):
            self.complain(
                "another collector sends under this name with other settings, so ours are not in use; "
                "make them the same, or rename one"
            )
