"""The scheduler's file, as a test edits it."""

import pytest

from fakepbs import NotModelledError
from tests.support.fake import qmgr, submit

pytestmark = pytest.mark.fake_only


def test_resource_added_by_hand_survives_add_resource(cluster):
    file = cluster.home / "sched_priv" / "sched_config"
    qmgr(cluster, "create resource first type=long,flag=nh")
    file.write_text(file.read_text().replace("ncpus", "ncpus, first") + "backfill_prime:\tfalse\tALL\n")
    cluster.add_resource("second", flags="nh")
    cluster.signal_daemon("scheduler", "HUP")
    jobs = [submit(cluster, f"-l select=1:{name}=1") for name in ("first", "second")]
    assert [cluster.job(job).state for job in jobs] == ["Q", "Q"]


def test_another_policy_raises(cluster):
    (cluster.home / "sched_priv" / "sched_config").write_text("strict_ordering: true ALL\n")
    with pytest.raises(NotModelledError, match="strict_ordering"):
        cluster.signal_daemon("scheduler", "HUP")
