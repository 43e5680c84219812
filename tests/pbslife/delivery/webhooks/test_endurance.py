"""The whole way from the accounting log to a receiver, with every kind of mishap on it."""

import json
import os
import random
import time

from cloudevents.v1.http import from_json
from standardwebhooks import Webhook

from tests.support.collecting import CollectedLog
from tests.support.receiver import SECRET, wait_for, webhook_config, webhook_toml

EVENTS = int(os.environ.get("PBSLIFE_TEST_WEBHOOK_EVENTS", "4000"))
ROUNDS = 4


def test_every_event_arrives_in_order_through_failures_hangs_restarts_and_kills(
    store_location, receiver, tmp_path
):
    settings = {"url": receiver.url, "batch_size": 100, "timeout_seconds": 1}
    config = webhook_config(tmp_path, portal=settings)
    hang, hang_up = (lambda out: time.sleep(1.5)), (lambda out: None)
    share, chance = EVENTS // ROUNDS, random.Random(7)
    with CollectedLog(tmp_path, store_location, webhook_toml(config)) as collector:
        for number, mishap in enumerate([hang, hang_up, (429, {"Retry-After": 1}), 503]):
            goal = (number + 1) * share
            receiver.script(204, 500, 204, mishap, 204, 204, *chance.choices([204, 503], [50, 1], k=300))
            seen = len(receiver.posts)
            collector.write_jobs(range(goal - share, goal))
            wait_for(lambda seen=seen: len(receiver.posts) >= seen + share // 150, 300)
            collector.kill()
            receiver.stop()
            collector.start()
            time.sleep(1)
            receiver.start()
            wait_for(lambda goal=goal: receiver.accepted[-1].numbers[-1] == goal, 300)

    first_arrivals = {}
    for post in receiver.accepted:
        events = Webhook(SECRET).verify(post.body, post.headers)
        assert post.numbers == list(range(post.numbers[0], post.numbers[0] + len(events)))
        for event in events:
            first_arrivals.setdefault(event["id"], from_json(json.dumps(event))["subject"])
    assert list(first_arrivals.values()) == [f"{number}.mars" for number in range(share * ROUNDS)]
    print(f"{len(first_arrivals)} events, {len(receiver.numbers) - len(first_arrivals)} repeats")
