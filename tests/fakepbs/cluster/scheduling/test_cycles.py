"""When and where the scheduler starts a job. These tests also pass on a real server."""

from tests.support.fake import attributes, qmgr, submit


def test_job_that_a_hook_refused_is_tried_again_after_scheduler_iteration(cluster, tmp_path):
    (tmp_path / "wait.py").write_text(
        "import pbs, time\ne = pbs.event()\nif time.time() - e.job.ctime < 4:\n    e.reject('not yet')\n"
    )
    qmgr(cluster, "set server scheduler_iteration=3")
    cluster.install_hook(tmp_path / "wait.py", "runjob")
    job = submit(cluster)
    assert attributes(cluster, job)["job_state"] == "Q"
    cluster.advance(10)
    assert attributes(cluster, job)["job_state"] == "R"


def test_preempted_exclusive_job_waits_for_its_whole_node(cluster):
    qmgr(cluster, "create queue express queue_type=e,enabled=t,started=t,priority=200")
    exclusive = submit(cluster, "-l select=1:ncpus=2 -l place=excl")
    cluster.advance(3)
    urgent = submit(cluster, "-q express", user="bob")
    cluster.advance(5)
    assert [attributes(cluster, job)["job_state"] for job in (exclusive, urgent)] == ["S", "R"]


def test_qrun_puts_every_chunk_on_the_named_node(cluster):
    qmgr(cluster, "set server scheduling=false")
    job = submit(cluster, "-l select=2:ncpus=1")
    cluster.run(f"qrun -H {cluster.name} {job}")
    assert attributes(cluster, job)["exec_host"] == f"{cluster.name}/0+{cluster.name}/1"
