"""Releases, swaps, maintenance, clock steps and a peer, mixed at random, leave nothing held."""

import random

import pytest

from fakepbs import Cluster
from tests.support.fake import later, qmgr


def command(cluster, choose):
    jobs = cluster.run("qselect -T").stdout.split() or ["0"]
    queues = [
        "workq",
        "workq",
        *(line[9:].split(".")[0] for line in cluster.run("pbs_rstat -B").stdout.splitlines()),
    ]
    window = f"-R {later(cluster, choose([5, 100]))} -D {choose([60, 400])}"
    size = f"-l select={choose('123')}:ncpus={choose('12')} -l place=scatter{choose(['', '', ':excl'])}"
    extra = choose(["", "", "-h", "-J 1-3", "-W release_nodes_on_stageout=true"])
    qsub = f"qsub -q {choose(queues)} {size} {extra} -l walltime=200 -- /bin/sleep {choose([20, 150])}"
    on_job = ["qdel", "qhold", "qrls", "qrerun -W force", "qsig -s suspend", "qsig -s resume", "qmove @venus"]
    return choose(
        [
            ("alice", qsub),
            ("alice", qsub),
            ("alice", f"pbs_rsub {window} {size} {choose(['', '-r FREQ=HOURLY;COUNT=2'])}"),
            ("bob", f"pbs_rsub {window} --hosts {choose(['n1', 'n2', 'mars n1'])}"),
            ("alice", f"pbs_ralter -D {choose([30, 500])} {choose(queues)}"),
            ("alice", f"qorder {choose(jobs)} {choose(jobs)}"),
            ("alice", f"pbs_release_nodes -j {choose(jobs)} {choose(['-a', 'n1', 'n2'])}"),
            ("root", f"{choose(on_job)} {choose(jobs)}"),
        ]
    )


@pytest.mark.parametrize("seed", range(5))
def test_every_stretch_ends_and_every_node_is_given_back(seed):
    choose = random.Random(seed).choice
    with Cluster(start=1_800_000_000) as cluster, Cluster("venus", start=cluster.now) as venus:
        cluster.add_peer(venus)
        for name in "n1", "n2":
            cluster.add_node(name, ncpus=4)
        qmgr(cluster, "set server managers=bob@*,job_history_enable=true")
        for _ in range(150):
            user, line = command(cluster, choose)
            cluster.run(line, user=user)
            cluster.advance(choose([0, 1, 10, 40]))
            cluster.step_clock(choose([0] * 30 + [-300, 300]))
        for job in cluster.run("qselect").stdout.split():
            cluster.run(f"qdel {job}")
        cluster.advance(20_000)
        assert cluster.occupancy()
        assert [one for one in cluster.occupancy() if one.end is None or one.seconds < 0] == []
        nodes = cluster.run("pbsnodes -a").stdout
        assert nodes.count("resources_assigned.ncpus = 0") == nodes.count("state = free") == 3
