import json

import pytest

from pbslife.api import event_routes, guard
from pbslife.api.tokens import revoke_token
from tests.support.receiver import store_events, wait_for


@pytest.fixture(autouse=True)
def short_polls(monkeypatch):
    monkeypatch.setattr(event_routes, "POLL_SECONDS", 0.01)


def numbers(stream):
    lines = stream.iter_lines(decode_unicode=True)
    return (int(json.loads(line[6:])["sequence"]) for line in lines if line.startswith("data: "))


def test_pages_go_by_sequence(api):
    admin = api.caller("admin")
    store_events(api.store, 3, live=False)
    store_events(api.store, 2, type="pbs.job.ended")
    store_events(api.store, 1, cluster="venus")

    def page(query):
        answer = admin(f"/v1/events?{query}").json()
        return [int(event["sequence"]) for event in answer["items"]], answer["after"]

    assert page("page_size=4") == ([1, 2, 3, 4], 4)
    assert page("page_size=4&after=4") == ([5, 6], 6)
    assert page("after=6") == ([], 6)
    assert page("types=ended") == ([4, 5], 6)
    assert page("imported=false&cluster=mars") == ([4, 5], 6)
    assert page("ids=2&ids=6") == ([2, 6], 6)


def test_the_live_stream_sends_news_and_resumes(api):
    admin = api.caller("admin")
    store_events(api.store, 2)
    with admin("/v1/events/live", stream=True) as stream:
        assert stream.headers["Content-Type"].startswith("text/event-stream")
        store_events(api.store, 2, live=False)
        store_events(api.store, 1)
        assert next(numbers(stream)) == 5
    with admin("/v1/events/live?after=0&page_size=1", stream=True, headers={"Last-Event-ID": "1"}) as stream:
        following = numbers(stream)
        assert [next(following), next(following)] == [2, 5]


def test_a_users_stream_has_only_their_own(site):
    with site.caller("user", "alice")("/v1/events/live?after=0&imported=true", stream=True) as stream:
        for line in stream.iter_lines(decode_unicode=True):
            assert "classified" not in line and "bob" not in line
            if '"8.mars"' in line:
                return
    pytest.fail("alice's last job never came")


def test_revoking_a_token_ends_its_stream(api):
    with api.caller("admin", name="feed")("/v1/events/live", stream=True) as stream:
        with api.store.write() as connection:
            revoke_token(connection, "feed", 1)
        store_events(api.store, 1)
        assert list(numbers(stream)) == []


def test_a_callers_streams_are_bounded_and_hold_up_nothing(site, monkeypatch):
    monkeypatch.setattr(guard, "MAX_STREAMS_PER_CALLER", 4)
    admin = site.caller("admin")
    streams = [admin("/v1/events/live", stream=True) for _ in range(5)]
    assert [stream.status_code for stream in streams] == [200, 200, 200, 200, 429]
    assert admin("/v1/jobs").ok
    for stream in streams:
        stream.close()
    wait_for(lambda: admin("/v1/events/live", stream=True).ok)
