"""What watching adds to a site's hook on a real server. As root on a disposable PBS server named NAME:

python -m tests.benchmarks.bench_watching NAME [BLOCKS]
"""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from fakepbs.real.cluster import RealCluster
from pbslife.admin.deploy import deploy, uninstall
from pbslife.admin.site_hooks.package import Package, script_for
from pbslife.config import Config
from pbslife.server.pbs_server import local_server
from tests.benchmarks.bench_hooks import QSUB, percentile, server_cpu_ms

BLOCK = 10
HOOK = "import pbs\nevent = pbs.event()\nif event.job.Resource_List['walltime'] > 60:\n    event.{}\n"
TIMED = """import time as _time
_began = _time.perf_counter()
try:
    exec(_code, globals())
finally:
    _took = _time.perf_counter() - _began
    with open({report!r}, "a") as _report:
        _report.write("%f\\n" % _took)
"""
COMPILED_ONCE = """import sys
if not hasattr(sys, {key!r}):
    setattr(sys, {key!r}, compile({script!r}, "hook", "exec"))
_code = getattr(sys, {key!r})
"""


def submit(count):
    loop = f"for i in $(seq {count}); do {QSUB}; done; true"
    subprocess.run(["sh", "-c", loop], user="alice", cwd="/tmp", capture_output=True, check=True)


def compare(server, folder, verdict, blocks):
    plain = HOOK.format(verdict)
    watched = script_for(Package(script="bench.py", files={"bench.py": plain.encode()}, is_watched=True))
    times, cpu = {plain: [], watched: []}, {plain: [], watched: []}
    report = Path(folder, "times")
    for block in range(blocks):
        for script in list(times)[:: -1 if block % 2 else 1]:
            timed = COMPILED_ONCE.format(key=f"bench_{hash(script)}", script=script) + TIMED.format(
                report=str(report)
            )
            server.output("qmgr", "-c", "import hook bench application/x-python default -", stdin=timed)
            submit(1)
            report.write_text("")
            before = server_cpu_ms(server)
            submit(BLOCK)
            cpu[script].append((server_cpu_ms(server) - before) / BLOCK)
            times[script] += [float(took) * 1000 for took in report.read_text().split()]
    for label, measure in (
        ("median", statistics.median),
        ("99th percentile", lambda ms: percentile(ms, 0.99)),
    ):
        one, other = map(measure, times.values())
        print(
            f"{verdict}, time in the hook, {label}: {one:.3f} ms, watched {other:.3f} ms (+{other - one:.3f})"
        )
    one, other = map(statistics.median, cpu.values())
    print(f"{verdict}, server CPU per qsub: {one:.2f} ms, watched {other:.2f} ms (+{other - one:.2f})")


def main(name, blocks="50"):
    with RealCluster(name), tempfile.TemporaryDirectory() as folder:
        server = local_server()
        server.output("qmgr", "-c", "set server scheduling=false")
        deploy(server, Config(store=f"{folder}/pbslife.db"))
        server.output("qmgr", "-c", "create hook bench event=queuejob")
        for verdict in "accept()", "reject('Ask for a walltime of at most a minute.')":
            compare(server, folder, verdict, int(blocks))
        server.output("qmgr", "-c", "delete hook bench")
        uninstall(server)


if __name__ == "__main__":
    main(*sys.argv[1:])
