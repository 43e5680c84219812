import json
import logging
import time

import pytest
from cloudevents.v1.http import from_http, from_json
from sqlalchemy import text
from standardwebhooks import Webhook

from pbslife.delivery.webhooks import sender
from pbslife.delivery.webhooks.control import events_aside
from pbslife.delivery.webhooks.dispatcher import Dispatcher
from pbslife.delivery.webhooks.subscriptions import subscription_named
from pbslife.store.database import Store
from tests.support.receiver import SECRET, Receiver, store_events, wait_for, webhook_config


@pytest.fixture
def dispatch(store, receiver, tmp_path):
    return lambda **keys: Dispatcher(store, webhook_config(tmp_path, portal={"url": receiver.url, **keys}))


def stored(store):
    with store.read() as connection:
        return subscription_named(connection, "portal")


def test_single_events_are_signed_cloudevents_in_order(store, receiver, dispatch):
    with dispatch() as dispatcher:
        numbers = store_events(store, 5)
        dispatcher.drain()
    assert receiver.numbers == numbers
    for post in receiver.posts:
        Webhook(SECRET).verify(post.body, post.headers)
        event = from_http(post.headers, post.body)
        assert (event["type"], event["id"]) == ("pbs.job.queued", post.headers["webhook-id"])
        assert post.headers["Content-Type"].startswith("application/cloudevents+json")


def test_batches_are_signed_arrays_of_bounded_size(store, receiver, dispatch):
    with dispatch(batch_size=4) as dispatcher:
        store_events(store, 9)
        dispatcher.drain()
        store_events(store, 3, padding="x" * 400_000)
        dispatcher.drain()
    assert [post.numbers for post in receiver.posts] == [[1, 2, 3, 4], [5, 6, 7, 8], [9], [10, 11], [12]]
    for post in receiver.posts:
        assert post.headers["Content-Type"].startswith("application/cloudevents-batch+json")
        for event in Webhook(SECRET).verify(post.body, post.headers):
            assert from_json(json.dumps(event))["specversion"] == "1.0"


def test_only_wanted_news_is_sent(store, receiver, dispatch):
    store_events(store, 3, type="pbs.job.ended")
    with dispatch(types=["ended", "site.*"], cluster="mars") as dispatcher:
        store_events(store, 3, type="pbs.job.ended", live=False)
        store_events(store, 3, type="pbs.job.ended", cluster="venus")
        wanted = store_events(store, 2, type="pbs.job.ended")
        last = store_events(store, 3)[-1]
        dispatcher.drain()
    assert receiver.numbers == wanted
    assert stored(store).position == last


def test_a_restart_goes_on_from_the_stored_position(store, receiver, dispatch):
    with dispatch() as dispatcher:
        store_events(store, 3)
        dispatcher.drain()
    store_events(store, 2)
    with dispatch() as dispatcher:
        dispatcher.drain()
    assert receiver.numbers == [1, 2, 3, 4, 5]


def test_a_failed_message_is_repeated_with_growing_waits(store, receiver, dispatch):
    receiver.script(204, 500, 503, 404, 401, lambda out: None, 302)
    with dispatch():
        store_events(store, 3)
        wait_for(lambda: len(receiver.accepted) == 3)
    assert [post.numbers for post in receiver.posts] == [[1], *[[2]] * 7, [3]]
    assert len({post.headers["webhook-id"] for post in receiver.posts[1:-1]}) == 1
    assert receiver.posts[7].time - receiver.posts[6].time >= sender.FIRST_BACKOFF_SECONDS * 2**4
    assert (stored(store).failures, stored(store).error) == (0, None)


def test_retry_after_outlasts_new_events_and_a_restart(store, receiver, dispatch):
    receiver.script((429, {"Retry-After": 300}))
    for _ in range(2):
        with dispatch() as dispatcher:
            store_events(store, 1)
            dispatcher.drain()
    assert len(receiver.posts) == 1
    assert stored(store).retry_at == pytest.approx(time.time() + 300, abs=60)


def test_a_wait_does_not_grow_when_the_clock_is_set_back(store, receiver, dispatch, mocker):
    receiver.script(500)
    with dispatch() as dispatcher:
        ahead = mocker.patch.object(sender, "time", wraps=time)
        ahead.time.side_effect = lambda: time.time() + 86400 * (not stored(store).failures)
        numbers = store_events(store, 1)
        dispatcher.wake()
        wait_for(lambda: receiver.numbers == numbers)


def test_only_the_refused_events_of_a_batch_are_set_aside(store, receiver, dispatch):
    receiver.answer = lambda post: 422 if {3, 8} & set(post.numbers) else 204
    with dispatch(batch_size=10) as dispatcher:
        store_events(store, 12)
        dispatcher.drain()
    assert receiver.numbers == [1, 2, 4, 5, 6, 7, 9, 10, 11, 12]
    with store.read() as connection:
        aside = [(each.sequence, each.reason) for each in events_aside(connection, "portal")]
    assert aside == [(3, "HTTP 422"), (8, "HTTP 422")]


def test_a_hanging_subscriber_delays_neither_another_nor_the_store(store, receiver, tmp_path):
    with Receiver() as hanging:
        hanging.answer = lambda post: lambda out: hanging.closing.wait()
        config = webhook_config(
            tmp_path, slow={"url": hanging.url, "timeout_seconds": 600}, portal={"url": receiver.url}
        )
        with Dispatcher(store, config):
            store_events(store, 1)
            wait_for(lambda: hanging.posts)
            store_events(store, 20)
            wait_for(lambda: len(receiver.numbers) == 21)
        assert len(hanging.posts) == 1


def test_collectors_that_share_a_store_take_turns(store, store_location, receiver, tmp_path):
    config = webhook_config(tmp_path, portal={"url": receiver.url})
    with Store(store_location) as other:
        first = Dispatcher(store, config).__enter__()
        first.drain()
        with Dispatcher(other, config):
            for _ in range(10):
                store_events(store, 3)
                store_events(other, 3, cluster="venus")
            first.drain()
            first.__exit__()
            store_events(other, 5, cluster="venus")
            wait_for(lambda: len(receiver.numbers) >= 65)
    assert receiver.numbers == list(range(1, 66))


def test_a_collector_says_when_its_settings_are_not_the_ones_in_use(dispatch, caplog):
    with dispatch(cluster="mars") as first:
        first.drain()
        with dispatch(cluster="venus") as second:
            second.drain()
    assert "another collector sends under this name with other settings" in caplog.text


def test_delivery_outlives_the_database_session(postgresql_url, receiver, tmp_path):
    config = webhook_config(tmp_path, portal={"url": receiver.url})
    with Store(postgresql_url, create=True) as store, Dispatcher(store, config) as dispatcher:
        store_events(store, 2)
        dispatcher.drain()
        with store.read() as connection:
            holders = "FROM pg_locks WHERE locktype = 'advisory' AND classid = 'subscriptions'::regclass"
            assert connection.scalars(text(f"SELECT pg_terminate_backend(pid) {holders}")).all() == [True]
        store_events(store, 2)
        wait_for(lambda: len(receiver.numbers) >= 4)
    assert receiver.numbers == [1, 2, 3, 4]


def test_logs_and_the_store_hold_no_secret(store, receiver, dispatch, caplog):
    caplog.set_level(logging.DEBUG)
    receiver.script(400, lambda out: out.write(b"HTTP/1.1 500 T0PS3CRET\r\nbroken header\r\n\r\n"), 500)
    with dispatch(url=receiver.url.replace("//", "//me:T0PS3CRET@") + "?key=T0PS3CRET"):
        store_events(store, 2)
        wait_for(lambda: receiver.accepted)
    seen = caplog.text + repr(stored(store))
    assert "HTTP 400" in seen and "HTTP 500" in seen
    assert "T0PS3CRET" not in seen and SECRET[6:] not in seen
