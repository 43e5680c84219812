"""From a command that a user types to what a subscriber reads."""

import json
import time
from itertools import islice

import pytest

from tests.support.gate import DAY, HOUR, site
from tests.support.receiver import Receiver, webhook_config, webhook_toml
from tests.support.serving import serving

__all__ = ["site"]


def test_every_event_reaches_a_webhook_and_the_live_stream(site, tmp_path):
    with Receiver() as receiver, serving(site.store) as api:
        site.configure(webhook_toml(webhook_config(tmp_path, portal={"url": receiver.url})))
        site.crash()
        before = len(site.events())
        with api.caller("admin")("/v1/events/live", stream=True) as stream:
            job = site.submit("-q parked -l walltime=1:00:00")
            site.run(f"qalter -N renamed {job}")
            site.refusal("qsub -l walltime=1000:00:00")
            site.collect()
            stored = site.events()[before:]
            data = (line for line in stream.iter_lines(decode_unicode=True) if line.startswith("data: "))
            assert [json.loads(line[6:]) for line in islice(data, len(stored))] == stored
        site.crash()
    kinds = ["submit.requested", "queued", "alter.requested", "altered", "refused", "waiting"]
    assert [event["type"] for event in stored] == [f"pbs.job.{kind}" for kind in kinds]
    assert [event for post in receiver.accepted for event in post.events] == stored


def test_a_later_dated_file_stops_nothing(site):
    (site.server.accounting / "24001231").touch()
    try:
        site.collect()
        site.submit("-q parked -l walltime=60:00:00")
        assert site.committed() == 60
        site.crash()
        site.submit("-q parked -l walltime=30:00:00")
        assert site.committed() == 90
        assert site.types().count("pbs.job.queued") == 2
    finally:
        (site.server.accounting / "24001231").unlink()


@pytest.mark.fake_only
@pytest.mark.parametrize("steps", [(40 * DAY, -40 * DAY), (DAY, -DAY, DAY), (-DAY, DAY)])
@pytest.mark.parametrize("is_running", [True, False])
def test_a_clock_that_steps_loses_nothing_and_commits_nothing_twice(site, steps, is_running):
    # If a job ended after midnight, nothing would show whether that was before or after the clock's step.
    site.cluster.advance((6 - time.localtime(site.now()).tm_hour) % 24 * HOUR)
    site.create("old", 100, start=site.now() - 9 * DAY)
    site.collect()
    jobs = []
    for step in (0, *steps):
        site.cluster.step_clock(step)
        jobs.append(site.submit("-A old -l walltime=1:00:00", seconds=HOUR // 2))
        site.submit("-A old -q parked -l walltime=2:00:00")
        site.cluster.advance(HOUR)
        site.collect() if is_running else site.crash()
    site.collect(after=60)
    assert site.committed("old") == 2 * len(jobs)
    assert site.balance("old").usage == len(jobs) * site.balance("old").limit // 200
    kinds = ("submit.requested", "queued", "started", "submit.requested", "queued", "ended")
    recorded = [kind for kind in site.types() if kind != "pbs.job.waiting"]
    assert recorded == [f"pbs.job.{kind}" for kind in kinds] * len(jobs)
