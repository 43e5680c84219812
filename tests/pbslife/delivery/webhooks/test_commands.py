import stat
import time

import pytest
from cloudevents.v1.http import from_http
from standardwebhooks import Webhook

from pbslife.config import load_config
from pbslife.delivery.webhooks.dispatcher import Dispatcher
from tests.support.cli import listing, run
from tests.support.receiver import SECRET, store_events, wait_for, webhook_config, webhook_toml


@pytest.fixture(autouse=True)
def config_file(store_location, receiver, tmp_path, monkeypatch):
    path = tmp_path / "pbslife.toml"
    path.write_text(webhook_toml(webhook_config(tmp_path, portal={"url": receiver.url})))
    monkeypatch.setenv("PBSLIFE_CONFIG", str(path))
    monkeypatch.setenv("PBSLIFE_STORE", store_location)
    return path


@pytest.fixture
def dispatcher(store):
    with Dispatcher(store, load_config()) as started:
        yield started


def webhooks(*arguments):
    reply = run("pbslife", "webhooks", *arguments)
    assert reply.returncode == 0, reply.stderr
    return reply.stdout


def status():
    [row] = listing("pbslife", "webhooks", "list")
    return row


def refused():
    return [row["sequence"] for row in listing("pbslife", "webhooks", "refused")]


def test_list_shows_lag_and_cause_and_retry_ends_the_wait(store, receiver, dispatcher):
    receiver.script(410)
    store_events(store, 3, at=int(time.time()) - 500)
    store_events(store, 9, live=False)
    dispatcher.drain()
    row = status()
    assert (row["state"], row["lag_events"], row["error"]) == ("failing", 3, "HTTP 410: the receiver is gone")
    assert row["lag_seconds"] >= 500
    assert "T0PS3CRET" not in webhooks("list") + str(row)
    webhooks("retry", "portal")
    wait_for(lambda: status()["state"] == "current")
    assert receiver.numbers == [1, 2, 3]


def test_a_test_event_is_signed_and_its_failure_shown(receiver):
    receiver.script(204, 401)
    assert "HTTP 204" in webhooks("test", "portal")
    [post] = receiver.posts
    Webhook(SECRET).verify(post.body, post.headers)
    assert from_http(post.headers, post.body)["type"] == "pbslife.webhook.test"
    assert "did not take the test event: HTTP 401" in run("pbslife", "webhooks", "test", "portal").stderr


def test_refused_events_can_be_sent_again_or_discarded(store, receiver, dispatcher):
    receiver.script(400, 400, 400, 204, 400)
    store_events(store, 4)
    dispatcher.drain()
    assert (refused(), status()["set_aside"]) == ([1, 2, 3], 3)
    webhooks("resend", "portal", 2)
    dispatcher.drain()
    assert (refused(), len(receiver.posts)) == ([1, 2, 3], 5)
    webhooks("discard", "portal", 1)
    assert "2 events" in webhooks("resend", "portal")
    dispatcher.drain()
    assert (refused(), receiver.numbers, status()["position"]) == ([], [4, 2, 3], 4)


def test_discarding_a_resend_that_fails_frees_the_stream(store, receiver, dispatcher):
    receiver.script(400, (500, {"Retry-After": 300}))
    store_events(store, 1)
    dispatcher.drain()
    webhooks("resend", "portal")
    dispatcher.drain()
    store_events(store, 1)
    webhooks("discard", "portal")
    wait_for(lambda: receiver.numbers == [2])


def test_replay_from_a_number_clears_what_was_set_aside(store, receiver, dispatcher):
    receiver.script(204, 204, 400)
    store_events(store, 4)
    dispatcher.drain()
    assert "3 events" in webhooks("replay", "portal", "--from", 2)
    wait_for(lambda: receiver.numbers == [1, 2, 4, 2, 3, 4] and not refused())


def test_replay_sends_imported_history_only_on_request(store, receiver, dispatcher):
    now = int(time.time())
    store_events(store, 1, at=now - 9000)
    store_events(store, 1, at=now - 100)
    store_events(store, 2, at=now - 200, live=False)
    store_events(store, 2, at=now - 9000, live=False)
    dispatcher.drain()
    assert "--imported adds 2 events" in webhooks("replay", "portal", "--since", "1h")
    wait_for(lambda: receiver.numbers == [1, 2, 2])
    webhooks("replay", "portal", "--since", "1h", "--imported")
    store_events(store, 2, live=False)
    store_events(store, 1)
    wait_for(lambda: receiver.numbers == [1, 2, 2, 2, 3, 4, 9])


def test_only_skip_passes_over_events_that_wait(store, receiver, dispatcher):
    receiver.answer = lambda post: (500, {"Retry-After": 300}) if post.numbers in ([1], [3]) else 204
    store_events(store, 5)
    dispatcher.drain()
    assert "5 events" in webhooks("replay", "portal", "--from", 4)
    assert "Set aside event 1" in webhooks("skip", "portal")
    wait_for(lambda: status()["position"] == 2)
    assert "3 events" in webhooks("skip", "portal", "--all")
    store_events(store, 1)
    wait_for(lambda: receiver.numbers == [2, 6])
    assert refused() == [1]


def test_a_subscriber_can_be_given_history_before_its_first_start(store, receiver):
    store_events(store, 2)
    assert status()["state"] == "new"
    webhooks("replay", "portal", "--from", 0)
    with Dispatcher(store, load_config()) as dispatcher:
        dispatcher.drain()
    assert receiver.numbers == [1, 2]


def test_remove_forgets_only_a_subscriber_that_is_not_configured(store, config_file):
    webhooks("retry", "portal")
    assert "first take [webhooks.portal] out" in run("pbslife", "webhooks", "remove", "portal").stderr
    config_file.write_text("")
    webhooks("remove", "portal")
    assert listing("pbslife", "webhooks", "list") == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("replay portal", "either --from SEQUENCE or --since TIME"),
        ("replay other --from 1", "there is no subscriber 'other'"),
        ("resend portal 99999999999999999999", "is not set aside"),
        ("skip portal", "no event waits"),
        ("test other", "has no [webhooks.other]"),
    ],
)
def test_mistakes_are_explained(store, arguments, message):
    assert message in run("pbslife", "webhooks", *arguments.split()).stderr


def test_a_new_secret_is_private_and_replaces_none(tmp_path):
    path = tmp_path / "pbslife" / "new.secret"
    said = webhooks("new-secret", path)
    secret = path.read_text()
    assert secret.startswith("whsec_") and secret.strip() not in said
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert "File exists" in run("pbslife", "webhooks", "new-secret", path).stderr
    assert path.read_text() == secret
