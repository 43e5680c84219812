"""What needs several nodes or hours of time, which the sessions on a one-node real server cannot show."""

import random

import pytest

from tests.support.fake import attributes, later, qmgr, records, states, submit


def test_first_in_first_out_but_a_job_that_fits_overtakes(cluster):
    for cpus in 6, 4, 4, 2:
        submit(cluster, f"-l ncpus={cpus}", seconds=100 * cpus)
    assert states(cluster) == "RQQR"
    assert attributes(cluster, "2")["comment"].startswith("Not Running")
    cluster.advance(600)
    assert [record.split(";")[1] for record in records(cluster, "S")] == [
        "0.mars",
        "3.mars",
        "1.mars",
        "2.mars",
    ]


def test_queue_of_higher_priority_goes_first(cluster):
    qmgr(cluster, "create queue fast queue_type=e,enabled=t,started=t,priority=10")
    for options in "", "", "-q fast":
        submit(cluster, f"-l ncpus=8 {options}", seconds=10)
    cluster.advance(10)
    assert states(cluster) == "QR"


@pytest.mark.parametrize(
    ("request_", "hosts"),
    [
        ("select=3:ncpus=4", "mars/0*4+mars/1*4+n1/0*4"),
        ("select=2:ncpus=2 -l place=scatter", "mars/0*2+n1/0*2"),
        ("select=3:ncpus=4 -l place=pack", "n1/0*4+n1/1*4+n1/2*4"),
        ("select=1:host=n1", "n1/0"),
        ("select=1:ngpus=1", "n1/0"),
        ("nodes=2:ppn=8", "mars/0*8+n1/0*8"),
    ],
)
def test_placement(cluster, request_, hosts):
    cluster.add_resource("ngpus", "long", "nh")
    cluster.add_node("n1", ncpus=16, ngpus=2)
    assert attributes(cluster, submit(cluster, f"-l {request_}"))["exec_host"] == hosts


def test_exclusive_job_is_assigned_whole_nodes(cluster):
    cluster.add_node("n1", ncpus=16)
    submit(cluster, "-l select=2:ncpus=1 -l place=scatter:excl")
    submit(cluster)
    assert states(cluster) == "RQ"
    assert records(cluster, "S")[0].endswith("resource_assigned.ncpus=24 ")


def test_job_too_big_for_the_cluster_can_run_once_it_grows(cluster):
    job = submit(cluster, "-l ncpus=9")
    assert (
        attributes(cluster, job)["comment"]
        == "Can Never Run: Insufficient amount of resource: ncpus (R: 9 A: 8 T: 8)"
    )
    cluster.add_node("n1", ncpus=9)
    assert states(cluster) == "R"


def test_walltime_kills_only_a_job_that_passes_it(cluster):
    submit(cluster, "-l walltime=60", seconds=60)
    submit(cluster, "-l walltime=60", seconds=61)
    cluster.advance(60)
    assert [record.split("Exit_status=")[1].split()[0] for record in records(cluster, "E")] == ["0", "-29"]


def test_running_job_without_its_walltime_is_killed_unless_it_gets_another(cluster):
    for _ in range(2):
        submit(cluster, "-l walltime=1000")
    cluster.run("qalter -l walltime= 0 1", user="alice")
    cluster.run("qalter -l walltime=2000 1", user="alice")
    cluster.advance(30)
    assert cluster.run("qselect").stdout == "1.mars\n"


def test_job_waits_for_its_execution_time(cluster):
    submit(cluster, f"-a {later(cluster, 100)}")
    cluster.advance(99)
    assert states(cluster) == "W"
    cluster.advance(1)
    assert states(cluster) == "R"


def test_jobs_keep_clear_of_a_reservation(cluster):
    cluster.run(f"pbs_rsub -R {later(cluster, 1000)} -D 600 -l ncpus=8")
    submit(cluster, "-l walltime=1001")
    submit(cluster, "-l walltime=1000")
    shrinking = submit(cluster, "-l min_walltime=100,max_walltime=5000")
    assert states(cluster) == "QRR"
    assert attributes(cluster, shrinking)["Resource_List.walltime"] == "00:16:40"
    cluster.advance(1600)
    assert states(cluster) == "R"


def test_reservation_from_a_queued_job_starts_at_the_first_opening_and_goes_when_idle(cluster):
    submit(cluster, "-l ncpus=8,walltime=500")
    job = submit(cluster, "-l ncpus=8,walltime=5000", seconds=100)
    assert cluster.run(f"pbs_rsub -W qmove={job}").stdout == "R2.mars CONFIRMED\n"
    start = int(records(cluster, "Y")[0].split("start=")[1].split()[0])
    assert 500 <= start - cluster.now <= 510
    cluster.advance(start - cluster.now + 699)
    assert records(cluster, "K") == []
    cluster.advance(1)
    assert records(cluster, "K") == ["K;R2.mars;requestor=root@mars"]


def test_full_destination_is_tried_again(cluster):
    qmgr(
        cluster,
        "set queue workq max_queued='[o:PBS_ALL=1]'",
        "create queue router queue_type=route,route_destinations=workq,enabled=t,started=t",
    )
    submit(cluster, seconds=40)
    job = submit(cluster, "-q router")
    assert attributes(cluster, job)["queue"] == "router"
    cluster.advance(60)
    assert attributes(cluster, job)["queue"] == "workq"


def test_run_limit_holds_back_one_user_only(cluster):
    qmgr(cluster, "set server max_run_res.ncpus='[u:PBS_GENERIC=2]'")
    for user in "alice", "alice", "alice", "bob":
        submit(cluster, user=user)
    assert states(cluster) == "RRQR"


def test_long_chain_of_dependent_jobs_falls_with_its_head(cluster):
    cluster.run("qsub -- /bin/false")
    for number in range(1200):
        submit(cluster, f"-W depend=afterok:{number}")
    cluster.advance(1)
    assert len(records(cluster, "A")) == 1200


@pytest.mark.parametrize("seed", range(3))
def test_no_node_is_overfilled_and_every_job_ends(cluster, seed):
    choose = random.Random(seed).randint
    cluster.add_node("n1")
    for _ in range(60):
        submit(cluster, f"-l select={choose(1, 2)}:ncpus={choose(1, 8)} -l walltime=300", choose(1, 400))
        if choose(0, 9) == 0:
            cluster.run(f"pbs_rsub -R {later(cluster, choose(1, 900))} -D 200 -l ncpus={choose(1, 8)}")
        cluster.advance(choose(0, 60))
        assigned = [
            int(line.split()[-1])
            for line in cluster.run("pbsnodes -a").stdout.splitlines()
            if "assigned.ncpus" in line
        ]
        assert max(assigned) <= 8
    cluster.advance(60 * 500)
    assert len(records(cluster, "E")) == 60


def test_suspended_job_dies_of_sigkill_when_deleted(cluster):
    job = submit(cluster)
    cluster.run(f"qsig -s suspend {job}")
    cluster.run(f"qdel {job}")
    assert " Exit_status=265 " in records(cluster, "E")[0]
