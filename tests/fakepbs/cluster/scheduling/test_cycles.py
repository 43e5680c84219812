"""When and where the scheduler starts a job. Unless marked, these tests also pass on a real server."""

import pytest

from tests.support.fake import attributes, qmgr, submit
from tests.support.hook_files import write_hook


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


@pytest.mark.fake_only
def test_job_waits_for_scheduler_iteration_after_a_hook_has_freed_its_node(cluster, tmp_path):
    hook = write_hook(tmp_path, "e.vnode_list[pbs.get_local_nodename()].state = pbs.ND_FREE")
    cluster.run("pbsnodes -o mars")
    cluster.install_hook(hook, event="exechost_periodic", freq=70)
    job = cluster.run("qsub -- /bin/sleep 100").stdout.strip()
    cluster.advance(599)
    assert cluster.node("mars").state == "free"
    assert "job_state = Q" in cluster.run(f"qstat -f {job}").stdout
    cluster.advance(2)
    assert "job_state = R" in cluster.run(f"qstat -f {job}").stdout
