"""Jobs that push others aside: by preemption, and in a `runone` group."""

import pytest


def states(cluster):
    return "".join(row.split()[4] for row in cluster.run("qstat").stdout.splitlines()[2:])


@pytest.fixture
def full(cluster):
    """Two jobs fill the node, and a third waits."""
    cluster.run("qmgr -c 'create queue express queue_type=e,enabled=1,started=1,Priority=200'")
    for _ in range(3):
        cluster.run("qsub -l ncpus=4 -- sleep 1000")
        cluster.advance(1)
    return cluster


def test_an_express_job_suspends_the_newest_which_resumes_before_those_waiting(full):
    full.run("qsub -q express -- sleep 10")
    assert states(full) == "RSQR"
    assert "substate = 45" in full.run("qstat -f 1").stdout
    full.advance(10)
    assert states(full) == "RRQ"


def test_nothing_is_suspended_for_a_job_that_can_never_run(full):
    full.run("qsub -q express -l ncpus=9 -- sleep 10")
    assert states(full) == "RRQQ"


def test_nothing_stays_suspended_for_a_job_that_a_hook_refuses(full, tmp_path):
    (tmp_path / "no.py").write_text("import pbs\npbs.event().reject('no')\n")
    full.install_hook(tmp_path / "no.py", "runjob")
    full.run("qsub -q express -- sleep 10")
    assert states(full) == "RRQQ"


def test_qrun_makes_room(full):
    assert full.run("qrun 2").returncode == 0
    assert states(full) == "RSR"


def test_of_a_runone_group_one_runs_and_the_rest_go(cluster):
    cluster.run("qsub -l ncpus=9 -- sleep 10")
    cluster.run("qsub -W depend=runone:0 -- sleep 10")
    cluster.run("qsub -W depend=runone:0 -- sleep 10")
    assert states(cluster) == "HRH"
    cluster.advance(10)
    assert states(cluster) == ""
    assert "Job deleted as result of dependency on job 1.mars" in cluster.run("tracejob -n 2 2").stdout
