"""The real server is put back after a test."""

import re
import time
import unittest

import pytest

from fakepbs.real.cluster import RealCluster
from tests.support.hook_files import SUBMIT, write_hook


def configuration(cluster):
    listings = ("print server", "print node @default", "list hook", "print sched")
    return [
        re.sub("set sched state.*", "", cluster.run(f"qmgr -c '{listing}'").stdout) for listing in listings
    ] + [cluster.run(command).stdout for command in ("qselect", "pbs_rstat -B")]


def test_closing_undoes_the_test_and_keeps_what_was_there(real_cluster, tmp_path):
    real_cluster.run(SUBMIT)
    real_cluster.run("qmgr -c 'set server acl_users=\"alice,bob\"'")
    before = configuration(real_cluster)
    start = time.strftime("%Y%m%d%H%M", time.localtime(time.time() + 600))
    with RealCluster(real_cluster.name) as cluster:
        cluster.add_resource("site_long")
        for command in (
            "qmgr -c 'create queue other queue_type=execution,enabled=true,started=true'",
            "qmgr -c 'set server default_queue=other,job_history_enable=true,acl_users=root'",
            "qmgr -c 'set queue workq resources_available.site_long=3'",
            "qmgr -c 'set queue workq max_run=\"[u:alice=1]\"'",
            "qmgr -c 'set sched default preempt_order=R,log_events=1,only_explicit_psets=true'",
            "qsub -l site_long=1 -- /bin/true",
            "qsub -J 1-3 -l site_long=1 -- /bin/sleep 600",
            f"pbs_rsub -R {start} -D 60",
            f"pbsnodes -o -C away {cluster.name}",
        ):
            reply = cluster.run(command)
            assert reply.returncode == 0, reply.stderr
        cluster.install_hook(write_hook(tmp_path, "e.reject()"), event="queuejob,modifyjob")
        cluster.stop_server()
    assert configuration(real_cluster) == before


def test_closing_keeps_each_of_an_attributes_limits(real_cluster):
    for limit in "[u:PBS_GENERIC=3]", "[u:alice=1]":
        real_cluster.run(["qmgr", "-c", f'set queue workq max_run += "{limit}"'])
    before = configuration(real_cluster)
    assert before[0].count("max_run") == 2
    with RealCluster(real_cluster.name) as cluster:
        assert cluster.run(["qmgr", "-c", 'set queue workq max_run += "[u:bob=2]"']).returncode == 0
    assert configuration(real_cluster) == before


def test_what_only_a_simulation_can_do_skips(real_cluster):
    with pytest.raises(unittest.SkipTest, match="add_node"):
        real_cluster.add_node("n1")
