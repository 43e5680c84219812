"""What the cluster says was really held, and its clock when that is stepped."""

import time

import pytest

from fakepbs import Cluster, Occupancy
from tests.support.fake import attributes, later, qmgr, records, states, submit


def held(cluster, *fields):
    return [tuple(getattr(one, name) for name in fields) for one in cluster.occupancy()]


def test_job_holds_what_it_asked_for_while_it_runs(cluster):
    cluster.add_resource("ngpus", flags="nh")
    qmgr(cluster, "set node mars resources_available.ngpus=4")
    start = cluster.now
    submit(cluster, "-A physics -P dark -l select=2:ncpus=3:mem=1gb:ngpus=1", seconds=60)
    cluster.advance(10)
    assert held(cluster, "end", "seconds") == [(None, 10)]
    cluster.advance(100)
    assert cluster.occupancy() == [
        Occupancy(
            subject="0.mars",
            owner="alice",
            account="physics",
            project="dark",
            queue="workq",
            reservation=None,
            run=1,
            start=start,
            end=start + 60,
            seconds=60,
            cpus=6,
            gpus=2,
            memory_bytes=2 * 2**30,
            nodes=("mars",),
        )
    ]


def test_exclusive_job_holds_whole_nodes(cluster):
    cluster.add_node("n1", ncpus=4, mem="1gb")
    submit(cluster, "-l select=2:ncpus=1 -l place=scatter:excl")
    assert held(cluster, "cpus", "memory_bytes", "nodes") == [(12, 33 * 2**30, ("mars", "n1"))]


def test_suspension_and_rerun_end_a_stretch(cluster):
    job = submit(cluster, "-W run_count=7", seconds=100)
    for command in "qsig -s suspend", "qsig -s resume", "qrerun":
        cluster.advance(10)
        cluster.run(f"{command} {job}")
    cluster.advance(200)
    assert held(cluster, "run", "seconds") == [(1, 10), (1, 10), (2, 100)]


def test_subjobs_hold_resources_and_their_parent_does_not(cluster):
    submit(cluster, "-J 1-2", seconds=30)
    cluster.advance(10)
    cluster.run("qrerun 0[2]")
    cluster.advance(100)
    assert held(cluster, "subject", "run", "seconds") == [
        ("0[1].mars", 1, 30),
        ("0[2].mars", 1, 10),
        ("0[2].mars", 2, 30),
    ]


def test_each_occurrence_is_a_run_and_jobs_in_it_name_it(cluster):
    cluster.run(f"pbs_rsub -R {later(cluster, 60)} -D 600 -r FREQ=HOURLY;COUNT=2 -l ncpus=4")
    submit(cluster, "-q S0", seconds=30)
    cluster.advance(7200)
    assert held(cluster, "subject", "reservation", "run", "cpus", "seconds") == [
        ("S0.mars", None, 1, 4, 600),
        ("1.mars", "S0.mars", 1, 1, 30),
        ("S0.mars", None, 2, 4, 600),
    ]


def test_job_that_becomes_a_reservation_is_in_it_from_then_on(cluster):
    job = submit(cluster, "-l walltime=100", seconds=50)
    cluster.advance(20)
    cluster.run(f"pbs_rsub --job {job}")
    cluster.advance(200)
    assert held(cluster, "subject", "reservation", "seconds") == [
        (job, None, 20),
        ("R1.mars", None, 80),
        (job, "R1.mars", 30),
    ]


def test_what_ends_while_the_server_is_down_ends_on_time(cluster):
    start = cluster.now
    submit(cluster, "-l walltime=100", seconds=60)
    cluster.run(f"pbs_rsub -R {later(cluster, 5)} -D 100 -l ncpus=4")
    cluster.advance(10)
    cluster.stop_server()
    cluster.advance(1000)
    cluster.start_server()
    assert held(cluster, "end", "seconds") == [(start + 60, 60), (start + 105, 100)]


@pytest.mark.parametrize("step", [-7200, 7200])
def test_job_keeps_its_true_length_when_the_clock_is_stepped(cluster, step):
    start = cluster.now
    submit(cluster, "-l walltime=100", seconds=60)
    cluster.advance(10)
    cluster.step_clock(step)
    cluster.advance(49)
    assert states(cluster) == "R"
    cluster.advance(1)
    assert held(cluster, "start", "end", "seconds") == [(start, start + 60 + step, 60)]
    (ended,) = records(cluster, "E")
    assert f" start={start} " in ended
    assert f" end={start + 60 + step} " in ended
    assert "resources_used.walltime=00:01:00" in ended


def test_reservation_follows_the_clock(cluster):
    cluster.run(f"pbs_rsub -R {later(cluster, 1000)} -D 600 -l ncpus=4")
    cluster.step_clock(1100)
    assert attributes(cluster, "R0")["reserve_state"] == "RESV_RUNNING"
    cluster.advance(50)
    cluster.step_clock(1000)
    assert held(cluster, "end", "seconds") == [(cluster.now, 50)]


def test_records_go_to_the_file_of_the_clocks_day():
    with Cluster(start=time.mktime((2027, 3, 2, 0, 0, 30, 0, 0, -1))) as cluster:
        submit(cluster, seconds=10)
        cluster.step_clock(-3600)
        cluster.advance(10)
        files = (cluster.home / "server_priv" / "accounting").iterdir()
        kinds = {file.name: [line[20] for line in file.read_text().splitlines()] for file in files}
    assert kinds == {"20270302": ["Q", "S"], "20270301": ["E"]}


def test_reservation_that_is_cut_back_into_the_past_held_its_nodes_until_then(cluster):
    cluster.run(f"pbs_rsub -R {later(cluster, 10)} -D 600 -l ncpus=4")
    cluster.advance(310)
    cluster.run("pbs_ralter -D 100 R0")
    cluster.advance(10)
    assert held(cluster, "seconds") == [(300,)]


def test_reservation_holds_what_maintenance_leaves_it(cluster):
    cluster.add_node("n1", ncpus=4)
    qmgr(cluster, "set server managers=bob@*")
    cluster.run(f"pbs_rsub -R {later(cluster, 10)} -D 600 -l select=2:ncpus=2 -l place=scatter")
    cluster.advance(110)
    cluster.run(f"pbs_rsub -R {later(cluster, 50)} -D 100 --hosts n1", user="bob")
    cluster.advance(1000)
    assert held(cluster, "subject", "cpus", "seconds") == [
        ("R0.mars", 4, 100),
        ("R0.mars", 2, 500),
        ("M1.mars", 4, 100),
    ]
