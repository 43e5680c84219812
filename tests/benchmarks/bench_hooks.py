"""What the queuejob hook costs a real server. As root on a disposable PBS server named NAME:

python tests/benchmarks/bench_hooks.py NAME [BLOCKS]
"""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from fakepbs.real.cluster import RealCluster
from pbslife.admin.deploy import deploy, uninstall
from pbslife.admin.server_hooks import script_path
from pbslife.config import Config
from pbslife.server.pbs_server import local_server

BLOCK = 10
EMPTY = "import pbs\npbs.event().accept()\n"
QSUB = "qsub -h -N bench -A physics -l select=2:ncpus=2:mem=1gb -l walltime=1:00:00 -- /bin/true"
TIMED = """
import sys, time
is_first, began = "pbslife" not in sys.modules, time.perf_counter()
{script}
took = time.perf_counter() - began
with open({report!r}, "a") as report:
    report.write("%d %f\\n" % (is_first, took))
"""


def submit(count):
    loop = f"for i in $(seq {count}); do {QSUB} || exit; done"
    subprocess.run(["sh", "-c", loop], user="alice", cwd="/tmp", stdout=subprocess.DEVNULL, check=True)


def server_cpu_ms(server):
    pid = (server.home / "server_priv" / "server.lock").read_text().split()[0]
    return int(Path("/proc", pid, "schedstat").read_text().split()[0]) / 1e6


def use_script(server, script):
    server.output("qmgr", "-c", "import hook pbslife_queuejob application/x-python default -", stdin=script)


def percentile(values, share):
    return sorted(values)[min(int(len(values) * share), len(values) - 1)]


def compare_cpu(server, ours, blocks):
    costs = {None: [], EMPTY: [], ours: []}
    for block in range(blocks):
        for script in list(costs)[:: -1 if block % 2 else 1]:
            use_script(server, script or EMPTY)
            server.output("qmgr", "-c", f"set hook pbslife_queuejob enabled={bool(script)}")
            submit(1)
            before = server_cpu_ms(server)
            submit(BLOCK)
            costs[script].append((server_cpu_ms(server) - before) / BLOCK)
    server.output("qmgr", "-c", "set hook pbslife_queuejob enabled=true")
    none, empty, hooked = map(statistics.median, costs.values())
    print(f"server CPU per job, median of {blocks} blocks of {BLOCK}: no hook {none:.2f} ms, ", end="")
    print(f"empty hook {empty:.2f} ms, ours {hooked:.2f} ms, ratio {hooked / empty:.3f}")


def time_script(server, ours, folder):
    report = Path(folder, "times")
    use_script(server, TIMED.format(script=ours, report=str(report)))
    server.output("qmgr", "-c", "set server python_restart_max_hooks=50,python_restart_min_interval=1")
    submit(1000)
    runs = [line.split() for line in report.read_text().splitlines()]
    for label, flag in (("later runs", "0"), ("first run after a restart", "1")):
        times = [float(took) * 1000 for is_first, took in runs if is_first == flag]
        print(
            f"time in the script, {len(times)} x {label}: median {statistics.median(times):.2f} ms, ", end=""
        )
        print(f"99th percentile {percentile(times, 0.99):.2f} ms, worst {max(times):.2f} ms")


def main(name, blocks="100"):
    with RealCluster(name), tempfile.TemporaryDirectory() as folder:
        server = local_server()
        server.output("qmgr", "-c", "set server scheduling=false")
        deploy(server, Config(store=f"{folder}/pbslife.db"))
        ours = script_path("queuejob").read_text()
        compare_cpu(server, ours, int(blocks))
        time_script(server, ours, folder)
        uninstall(server)


if __name__ == "__main__":
    main(*sys.argv[1:])
