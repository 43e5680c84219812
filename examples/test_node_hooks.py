"""The hooks of the execution host, tested on furnished nodes: `pytest examples/test_node_hooks.py`."""

import math
from pathlib import Path

import pytest

HOOKS = Path(__file__).parent / "node_hooks"
TWO_GPUS = "GPU 0: NVIDIA A100\nGPU 1: NVIDIA A100\n"

pytestmark = pytest.mark.fake_only


@pytest.fixture
def node(cluster):
    """A healthy node with two GPUs. The node on the server's host is healthy too, and has none."""
    cluster.add_resource("ngpus", flags="nh")
    cluster.add_node("n1", ngpus=2)
    for each in cluster.nodes():
        each.disk("/scratch", size="1tb", free="800gb")
    cluster.node("n1").program("nvidia-smi -L", TWO_GPUS)
    return cluster.node("n1")


@pytest.fixture
def checked(cluster, node):
    cluster.install_hook(HOOKS / "health_check.py", event="exechost_periodic", freq=60)
    return node


def test_a_healthy_node_stays_in_service(cluster, checked):
    cluster.advance(90)
    assert (checked.state, checked.comment) == ("free", None)
    assert "nvidia-smi -L" in checked.ran


def test_a_full_disk_takes_the_node_offline_until_there_is_room(cluster, checked):
    checked.disk("/scratch", size="1tb", free="2gb")
    cluster.advance(90)
    assert (checked.state, checked.comment) == ("offline", "health check: /scratch has 2 GB free")
    job = cluster.run("qsub -l select=1:ngpus=1 -- /bin/sleep 600").stdout
    assert cluster.job(job).state == "Q"

    checked.disk("/scratch", size="1tb", free="500gb")
    cluster.advance(60)
    assert (checked.state, checked.comment) == ("free", None)


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ({"stdout": "GPU 0: NVIDIA A100\n"}, "1 of 2 GPUs answer"),
        ({"returncode": 9}, "nvidia-smi fails"),
        ({"seconds": math.inf}, "nvidia-smi hangs"),
    ],
)
def test_a_bad_gpu_takes_the_node_offline(cluster, checked, reply, reason):
    checked.program("nvidia-smi -L", **reply)
    cluster.advance(90)
    assert (checked.state, checked.comment) == ("offline", f"health check: {reason}")
    assert cluster.node("mars").state == "free"


def test_a_node_that_an_administrator_took_offline_stays_so(cluster, checked):
    cluster.run("pbsnodes -o -C 'new memory' n1")
    cluster.advance(90)
    assert (checked.state, checked.comment) == ("offline", "new memory")


def test_a_job_has_a_scratch_folder_on_each_host_while_it_runs(cluster, node):
    cluster.install_hook(HOOKS / "scratch_folder.py", event="execjob_begin,execjob_end")
    job = cluster.run("qsub -l select=2 -l place=scatter -- /bin/sleep 60", user="bob").stdout.strip()
    folder = f"/scratch/{job}"
    for each in cluster.nodes():
        assert (each.owner(folder), each.mode(folder)) == ("bob:staff", 0o700)

    node.file(f"{folder}/result", "42", owner="bob")
    cluster.advance(70)
    assert [each.listdir("/scratch") for each in cluster.nodes()] == [[], []]


def test_a_link_in_the_scratch_folder_is_not_followed(cluster, node):
    cluster.install_hook(HOOKS / "scratch_folder.py", event="execjob_begin,execjob_end")
    job = cluster.run("qsub -l select=1:host=n1 -- /bin/sleep 60").stdout.strip()
    node.file("/etc/hosts", "kept")
    node.link(f"/scratch/{job}/trap", "/etc")
    cluster.advance(70)
    assert node.read("/etc/hosts") == "kept" and not node.exists(f"/scratch/{job}")


def test_a_job_does_not_start_without_its_folder(cluster, node):
    node.missing("/scratch")
    submit = "qsub -l select=1:host=n1 -- /bin/true"
    result = cluster.try_hook(HOOKS / "scratch_folder.py", submit, event="execjob_begin")
    assert result.rejected and result.message.startswith("cannot make /scratch/0.mars")
