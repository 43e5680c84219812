"""Random days on the simulated cluster, against a count of its cpus and gpus in each second."""

import os
import random
import time
from collections import Counter
from contextlib import nullcontext, suppress

import pytest

from fakepbs import Cluster, NotModelledError
from tests.support.logs import T0
from tests.support.nodes import split_now
from tests.support.site import Site
from tests.support.watching import listed

NODES = ("n1", "n2", "n3")
SEEDS = range(int(os.environ.get("PBSLIFE_TEST_CAPACITY_SEEDS", "6")))


def act(cluster, chance):
    node, server = chance.choice(NODES), cluster.server
    job = chance.choice([job.id for job in server.running] or ["0"])
    booked = chance.choice(list(server.reservations) or ["R0"])
    place = chance.choice(["free", "scatter", "scatter:excl"])
    chunk = f"ncpus={chance.randint(1, 4)}:ngpus={chance.randint(0, 1)}"
    size = f"-l select={chance.randint(1, 2)}:{chunk},place={place}"
    start = time.strftime("%Y%m%d%H%M.%S", time.localtime(cluster.now + chance.randint(5, 60)))
    sleep = f"-l walltime=300 -- /bin/sleep {chance.randint(5, 200)}"
    commands = [
        *[("alice", f"qsub {size} {sleep}")] * 5,
        *[("alice", f"qsub -q {booked.partition('.')[0]} -l ncpus=1,walltime=30 -- /bin/sleep 25")] * 3,
        *[("alice", f"pbs_rsub -R {start} -D {chance.randint(60, 300)} {size}")] * 2,
        ("alice", f"pbs_rdel {booked}"),
        ("alice", f"qdel {job}"),
        ("root", f"qrerun {job}"),
        ("root", f"qsig -s suspend {job}"),
        ("root", f"qsig -s resume {job}"),
        ("root", f"pbs_release_nodes -j {job} -a"),
        ("root", f"pbsnodes -o {node}"),
        *[("root", f"pbsnodes -r {node}")] * 2,
        *[("mom", "stop"), ("mom", "start"), ("mom", "start")],
    ]
    user, command = chance.choice(commands)
    if user != "mom":
        # A release is not modelled while the job's first host is down.
        with suppress(NotModelledError) if "release" in command else nullcontext():
            cluster.run(command, user=user)
    elif command == "stop":
        cluster.stop_node(node)
    else:
        cluster.start_node(node, keep_jobs=chance.random() < 0.5)


@pytest.mark.parametrize("seed", SEEDS)
def test_each_part_is_what_the_cluster_did(seed, tmp_path):
    chance, counted = random.Random(seed), Counter()
    with Cluster(start=T0, home=tmp_path / "pbs") as cluster:
        cluster.add_user("alice")
        cluster.add_resource("ngpus", flags="nh")
        for name in NODES:
            cluster.add_node(name)
            cluster.run(f"qmgr -c 'set node {name} resources_available.ngpus=2'")
        with Site(cluster, tmp_path) as site, site.collector() as collector:
            collector.drain()
            start = int(cluster.now)
            for _ in range(80):
                act(cluster, chance)
                cluster.advance(0)  # A job whose time was up while it was suspended ends at once.
                for _ in range(chance.randint(1, 30)):
                    counted.update(split_now(cluster.server))
                    cluster.advance(1)
            collector.drain()

            def split(*options):
                (row,) = listed(site, "pbslife", "nodes", "--capacity", *options)
                return Counter({name: row[name] for name in counted})

            assert split() == counted
            assert 0 < counted["used_cpu_seconds"] < counted["capacity_cpu_seconds"]
            middle = time.strftime(
                "%Y-%m-%dT%H:%M:%S", time.localtime(chance.randrange(start + 1, int(cluster.now)))
            )
            assert split("--until", middle) + split("--since", middle) == +counted


def test_maintenance_over_a_job_and_a_node_made_smaller_under_it(tmp_path):
    with Cluster(start=T0, home=tmp_path / "pbs") as cluster, Site(cluster, tmp_path) as site:
        cluster.add_user("alice")
        cluster.run("qmgr -c 'set server managers=alice@*'")
        site.drain()

        def next_minute(*commands):
            since = time.strftime("%Y-%m-%dT%H:%M:%S", time.localtime(cluster.now))
            for command in commands:
                site.run(command, user="alice")
            cluster.advance(60)
            site.drain()
            (row,) = listed(site, "pbslife", "nodes", "--capacity", "--since", since)
            return [
                row[f"{part}_cpu_seconds"] / 60 for part in ("capacity", "used", "reserved", "idle", "down")
            ]

        start = time.strftime("%Y%m%d%H%M.%S", time.localtime(T0 + 60))
        job, maintenance = "qsub -l ncpus=3 -- /bin/sleep 900", f"pbs_rsub -R {start} -D 120 --hosts mars"
        assert next_minute(job, maintenance) == [8, 3, 0, 5, 0]
        assert next_minute() == [8, 3, 5, 0, 0]
        assert next_minute("pbsnodes -o mars") == [8, 3, 0, 0, 5]
        assert next_minute("qmgr -c 'set node mars resources_available.ncpus=2'") == [3, 3, 0, 0, 0]
