"""A real cluster with pbslife's own processes, and an oracle made of jobs that measure themselves."""

import json
import os
import shlex
import shutil
import socket
import subprocess
import sys
import time
from collections import Counter
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from tests.support.cli import PROGRAMS
from tests.support.receiver import is_listening, webhook_config, webhook_toml
from tests.whole_site.pruning import Pruned
from tests.whole_site.readers import ApiReaders, Webhook

SUSPENDED_SECONDS = 5
"""A meter that was silent for so long was suspended."""


class Run(NamedTuple):
    cpus: int
    cpu_seconds: float


class RealSite:
    """`meters` is a folder that every user can write on every node."""

    def __init__(self, stack, cluster, folder, meters):
        self.cluster, self.folder, self.meters = cluster, folder, meters
        self.store = folder / "pbslife.db"
        self.requests, self.interruptions = Counter(), Counter()
        self.pruned, self.archives = Pruned(), []
        self.webhook = stack.enter_context(Webhook())
        config = folder / "pbslife.toml"
        config.write_text(webhook_toml(webhook_config(folder, portal={"url": self.webhook.url})))
        self._environment = os.environ | {"PBSLIFE_CONFIG": str(config), "PBSLIFE_STORE": str(self.store)}
        self._processes = {}
        self._script = shutil.copy(Path(__file__).with_name("meter.sh"), meters)
        nodes = json.loads(cluster.run("pbsnodes -a -F json").stdout)["nodes"]
        self.node_cpus = {name: node["resources_available"]["ncpus"] for name, node in nodes.items()}
        stack.callback(self._close)

    def _close(self):
        for name in list(self._processes):
            self.kill(name)
        self.admin("pbslife deploy --uninstall")

    def _words(self, line):
        program, *arguments = shlex.split(line)
        return [sys.executable, "-c", f"from {PROGRAMS[program]} import main; main()", *arguments]

    def command(self, line):
        return subprocess.run(self._words(line), env=self._environment, capture_output=True, text=True)

    def admin(self, line):
        print(f"{time.strftime('%X')} root$ {line}")
        reply = self.command(line)
        assert reply.returncode == 0, f"{line}: {reply.stdout}{reply.stderr}"
        return reply.stdout

    def listing(self, line):
        return json.loads(self.admin(f"{line} --format json"))

    def start(self, name, options=""):
        print(f"{time.strftime('%X')} root$ pbslife {name} {options} &")
        self._processes[name] = subprocess.Popen(
            self._words(f"pbslife {name} {options}"), env=self._environment
        )

    def kill(self, name):
        print(f"{time.strftime('%X')} (pbslife {name} is killed)")
        process = self._processes.pop(name)
        process.kill()
        process.wait()

    def start_readers(self):
        self.api = ApiReaders(self.admin("pbslife token create portal --admin").strip())
        self.serve()

    def serve(self):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            address = probe.getsockname()
        self.start("serve", f"--port {address[1]}")
        self.until("pbslife serve listens", lambda: is_listening(address))
        self.api.connect("http://{}:{}".format(*address))

    def pbs(self, user, command, succeeds=True):
        reply = self.cluster.run(command, user=user)
        print(f"{time.strftime('%X')} {user}$ {command}  # {(reply.stdout + reply.stderr).strip()}")
        assert (reply.returncode == 0) == succeeds
        return reply.stdout.partition(" ")[0].strip()

    def submit(self, name, options, seconds, *, user="alice", chunks=1, cpus=1, exit_status=0, succeeds=True):
        self.requests[name] += 1
        size = f"-l select={chunks}:ncpus={cpus}:mpiprocs={cpus} -l walltime=00:03:00"
        script = f"{self._script} {self.meters} {seconds} {exit_status}"
        command = f"qsub -N {name} -o /dev/null -e /dev/null {size} {options} -- {script}"
        return self.pbs(user, command, succeeds)

    def jobs(self):
        """The unfinished ones, as the server shows them."""
        return json.loads(self.cluster.run("qstat -t -f -F json").stdout).get("Jobs", {})

    def until(self, what, condition, seconds=90):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, f"after {seconds} s it is still not so that {what}"
            time.sleep(0.5)

    def until_it_has_run(self, job, seconds):
        self.until(f"{job} has run", lambda: any(len(ticks) > 2 * seconds for ticks in self._ticks(job)))

    def _ticks(self, job):
        paths = [path for path in self.meters.iterdir() if path.name.startswith(f"{job}@")]
        return [[line.split() for line in path.read_text().splitlines()] for path in paths]

    def runs(self, job, is_exclusive=False):
        """What each run of a job has measured."""

        def cpus(hosts):
            return sum(self.node_cpus[host] for host in set(hosts)) if is_exclusive else len(hosts)

        found = []
        for ticks in self._ticks(job):
            spans = [(float(later[0]) - float(tick[0]), cpus(tick[1:])) for tick, later in pairwise(ticks)]
            used = sum(seconds * size for seconds, size in spans if seconds < SUSPENDED_SECONDS)
            found.append(Run(cpus(ticks[0][1:]), used))
        return found
