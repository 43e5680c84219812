"""How fast the simulated cluster is: tests on furnished nodes, one hooked qsub, and many jobs.

python tests/benchmarks/bench_fakepbs.py
"""

import random
import statistics
import tempfile
import time
from pathlib import Path

from fakepbs import Cluster

EXAMPLES = Path(__file__).parents[2] / "examples" / "node_hooks"
HOOK = 'import pbs\nevent = pbs.event()\nevent.job.project = "default"\nevent.accept()\n'


def timed(action):
    wall, cpu = time.perf_counter(), time.process_time()
    action()
    return time.perf_counter() - wall, time.process_time() - cpu


def one_hooked_qsub(hook):
    """The times to a first answer, and to close the cluster and remove its files."""
    clusters = []

    def start():
        clusters.append(Cluster())
        clusters[0].install_hook(hook)
        assert clusters[0].run("qsub -A physics -- /bin/sleep 60").stdout == "0.mars\n"

    return timed(start)[0], timed(clusters[0].close)[0]


def health_check_test():
    with Cluster() as cluster:
        cluster.add_resource("ngpus", flags="nh")
        cluster.add_node("n1", ngpus=2)
        for node in cluster.nodes():
            node.disk("/scratch", size="1tb")
        node = cluster.node("n1")
        node.program("nvidia-smi -L", "GPU 0: NVIDIA A100\n")
        cluster.install_hook(EXAMPLES / "health_check.py", event="exechost_periodic", freq=60)
        cluster.advance(90)
        assert node.state == "offline"


def scratch_folder_test():
    with Cluster() as cluster:
        node = cluster.node("mars")
        node.folder("/scratch")
        cluster.install_hook(EXAMPLES / "scratch_folder.py", event="execjob_begin,execjob_end")
        cluster.run("qsub -- /bin/sleep 60")
        assert node.owner("/scratch/0.mars") == "alice:staff"
        cluster.advance(70)
        assert node.listdir("/scratch") == []


def queue_and_drain(hook, count, nodes):
    """All are queued before the first ends. Sizes and lengths vary, so that jobs overtake each other."""
    choose = random.Random(1).randint
    with Cluster() as cluster:
        cluster.install_hook(hook)
        for number in range(1, nodes):
            cluster.add_node(f"n{number}")
        for _ in range(count):
            select = f"{choose(1, min(nodes, 16))}:ncpus={choose(1, 8)}"
            cluster.run(f"qsub -l select={select} -l walltime=1:00:00 -- /bin/sleep {choose(1, 600)}")
        cluster.advance(count * 600)
        logs = (cluster.home / "server_priv" / "accounting").iterdir()
        assert sum(log.read_text().count(";E;") for log in logs) == count


def main():
    for test in health_check_test, scratch_folder_test:
        wall, cpu = (
            statistics.median(times) * 1000 for times in zip(*(timed(test) for _ in range(100)), strict=True)
        )
        print(f"{test.__name__}, from a new cluster to closing it: median {wall:.1f} ms, {cpu:.1f} ms of CPU")
    with tempfile.TemporaryDirectory() as folder:
        hook = Path(folder, "project.py")
        hook.write_text(HOOK)
        rounds = [one_hooked_qsub(hook) for _ in range(200)]
        starting, closing = (statistics.median(times) * 1000 for times in zip(*rounds, strict=True))
        print(f"new cluster, hook and qsub: median {starting:.1f} ms; closing it: {closing:.1f} ms")
        for count, nodes in (2500, 1), (5000, 1), (10_000, 1), (20_000, 1), (10_000, 100):
            wall, cpu = timed(lambda count=count, nodes=nodes: queue_and_drain(hook, count, nodes))
            print(
                f"{count} jobs on {nodes} nodes: {wall:.1f} s, {cpu:.1f} s of CPU, "
                f"{cpu / count * 1000:.2f} ms a job"
            )


if __name__ == "__main__":
    main()
