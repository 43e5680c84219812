"""Limits that keep a job from running, and the time that it is eligible meanwhile."""

import pytest

from tests.support.fake import qmgr, submit


def test_old_style_resource_limit_is_for_each_user(cluster):
    qmgr(cluster, "set server max_user_res.ncpus=2")
    jobs = [submit(cluster, "-l ncpus=2", user=user) for user in ("alice", "alice", "bob")]
    cluster.advance(2)
    assert [cluster.job(job).state for job in jobs] == ["R", "Q", "R"]


@pytest.mark.fake_only
def test_eligible_time_adds_up_over_a_hold_and_stops_at_the_start(cluster):
    qmgr(cluster, "set server eligible_time_enable=true")
    submit(cluster, "-l ncpus=8", seconds=100)
    job = submit(cluster)
    for command, seconds in ("qstat", 10), (f"qhold {job}", 30), (f"qrls {job}", 200):
        cluster.run(command)
        cluster.advance(seconds)
    assert cluster.job(job).attributes["eligible_time"] == "00:01:10"
