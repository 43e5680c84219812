"""Stories: whole lives of jobs under a hook of the execution host, and what a real cluster made of them.

A story has the hook's `code`, its further qmgr `settings`, and `steps`. The hook fires for the story's
`events`, by default all that concern a job. If it `repeats` without end, the
order and number of its log lines do not count. The hosts are mars, mars1 and mars2. A step is one of:

    COMMAND              JOB and PREV stand for the latest two jobs' ids. Further lines are its input.
    until PATTERN        waits until `qstat -xf JOB` shows it
    wait SECONDS
    look                 adds the state of the latest job, and of its subjobs, to the replies
    config HOST LINE     adds a line to a MoM's configuration, and has MoM read it
    hup HOST, kill HOST  signals a MoM
    start HOST [-p]      starts it again; when recording, through the command in FAKEPBS_REMOTE_SHELL

To record a file's stories, run this as root on a disposable server NAME that has the nodes NAME1 and NAME2,
of 4 cpus each, and can read their PBS_HOME folders:

    python -m tests.support.mom_stories NAME tests/data/mom/stories.jsonl

A MoM remembers the resources that hooks have set, so restart the MoMs before a story with an exechost event.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from fakepbs import Cluster
from fakepbs.real.cluster import RealCluster
from fakepbs.trial import default_user

JOB_EVENTS = "begin prologue launch attach preterm epilogue end abort resize postsuspend preresume".split()  # noqa: SIM905
RESOURCES = {"n": "long", "f": "float", "z": "size", "t": "string", "b": "boolean", "a": "string_array"}
HEADER = """\
import pbs, os, time
e = pbs.event()
ev = pbs.REVERSE_HOOK_EVENT[e.type].split("_")[-1].lower()
host = pbs.get_local_nodename()
j = None if ev in ("periodic", "startup") else e.job
first = j is not None and (j.run_count or 1) == 1
ms = j is not None and j.in_ms_mom()
def say(*words):
    pbs.logmsg(pbs.LOG_DEBUG, "SAY " + " ".join(map(str, words)))
if j is not None:
    say(ev, j.id)
"""
_HOOKS = {"story": "code", "sequel": "second"}
_PATIENCE_SECONDS = 25
_JOB_ATTRIBUTES = re.compile(
    r"job_state|substate|Exit_status|run_count|Hold_Types|comment|exec_vnode|exec_host|Execution_Time|project|"
    r"Account_Name|Job_Name|Priority|Resource_List\..*|resources_used\.(site_.|ncpus)"
)
_STATE = re.compile(r"(?:job_state|substate|Hold_Types|run_count) = .*")
_NODE_ATTRIBUTES = re.compile(r"state|comment|Priority|sharing|resources_available\.(site_.|ncpus|ngpus)")
_RECORD_FIELDS = re.compile(
    r"(?:Exit_status|run_count|exec_host|requestor|resources_used\.site_.)=(?:'[^']*'|\S+)"
)
_HOOK_LINE = re.compile(r";pbs_python;|request rejected|alarm call|encountered an exception")


def load(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def simulated():
    cluster = Cluster()
    cluster.add_node("mars1", ncpus=4)
    cluster.add_node("mars2", ncpus=4)
    prepare(cluster)
    return cluster


def prepare(cluster):
    cluster.run("qmgr -c 'set server job_history_enable=true'")
    for letter, kind in RESOURCES.items():
        cluster.run(f"qmgr -c 'create resource site_{letter} type={kind},flag=h'")
    cluster.run("qmgr -c 'create resource site_wide type=long'")


class Telling:
    """One story on one cluster."""

    def __init__(self, cluster):
        self.cluster = cluster
        self.is_real = isinstance(cluster, RealCluster)
        self.hosts = [cluster.name + suffix for suffix in ("", "1", "2")]
        self.jobs = []
        self.configs = {}
        self.folders = {host: self.home(host) / "mom_logs" for host in self.hosts}
        self.folders["accounting"] = cluster.home / "server_priv" / "accounting"
        self.folders["server"] = cluster.home / "server_logs"
        self.skipped = {name: len(self.read(name)) for name in self.folders}

    def home(self, host):
        if self.is_real:
            return Path(str(self.cluster.home).replace(self.cluster.name, host))
        return self.cluster.mom_home(host)

    def read(self, name):
        return "".join(file.read_text(errors="replace") for file in sorted(self.folders[name].glob("*")))

    def lines(self, name):
        return self.read(name)[self.skipped[name] :].splitlines()

    def wait_for(self, condition):
        deadline = self.cluster.now + _PATIENCE_SECONDS
        while not condition() and self.cluster.now < deadline:
            self.cluster.advance(0.4)

    def wait_for_quiet(self):
        def sizes():
            return [file.stat().st_size for host in self.hosts for file in self.folders[host].glob("*")]

        for _ in range(5 if self.is_real else 0):
            before = sizes()
            time.sleep(1.3)
            if sizes() == before:
                return

    def install(self, story):
        """A story can have a second hook, which runs after the first."""
        events = story.get("events") or ",".join("execjob_" + name for name in JOB_EVENTS)
        for order, (name, key) in enumerate(_HOOKS.items(), start=1):
            if key in story:
                text = (HEADER + story[key] + "\n").replace("mars", self.cluster.name)
                self.install_one(
                    name, text, [f"event='{events}'", f"order={order}", *story.get("settings", ())]
                )

    def install_one(self, name, text, settings):
        with tempfile.NamedTemporaryFile("w", suffix=".py") as script:
            print(text, end="", file=script, flush=True)
            for directive in [
                f"create hook {name} enabled=false",
                *(f"set hook {name} {setting}" for setting in settings),
                f"import hook {name} application/x-python default {script.name}",
                f"set hook {name} enabled=true",
            ]:
                reply = self.cluster.run(["qmgr", "-c", directive])
                assert reply.returncode == 0, reply.stderr
        self.wait_for(lambda: all(copy.exists() and copy.read_text() == text for copy in self.copies(name)))
        self.cluster.advance(0.5 if self.is_real else 0)

    def copies(self, name):
        return [self.home(host) / "mom_priv" / "hooks" / f"{name}.PY" for host in self.hosts]

    def signal_mom(self, name, host):
        if self.is_real:
            lock = self.home(host) / "mom_priv" / "mom.lock"
            self.cluster.run(["kill", f"-{name}", lock.read_text().strip()])
        else:
            self.cluster.signal_daemon("mom", name, host)
        self.wait_for_quiet()

    def start_mom(self, host, *options):
        if self.is_real:
            remote_shell = os.environ["FAKEPBS_REMOTE_SHELL"].split()
            subprocess.run([*remote_shell, host, "pbs_mom", *options], stdout=subprocess.DEVNULL, check=True)
        else:
            self.cluster.start_node(host, keep_jobs="-p" in options)
        self.wait_for_quiet()

    def configure(self, host, line):
        config = self.home(host) / "mom_priv" / "config"
        self.configs.setdefault(host, config.read_text())
        config.write_text(f"{config.read_text()}{line}\n")
        self.signal_mom("HUP", host)

    def step(self, text):
        text = re.sub(r"\bJOB\b", "".join(self.jobs[-1:]), text.replace("mars", self.cluster.name))
        text = re.sub(r"\bPREV\b", "".join(self.jobs[-2:-1]), text)
        text, _, stdin = text.partition("\n")
        verb, _, rest = text.partition(" ")
        if verb == "wait":
            return self.cluster.advance(float(rest))
        if verb in ("hup", "kill"):
            return self.signal_mom(verb.upper(), rest)
        if verb == "start":
            return self.start_mom(*rest.split())
        if verb == "config":
            return self.configure(*rest.split(" ", 1))
        if verb == "look":
            return _STATE.findall(self.cluster.run(f"qstat -xftw {self.jobs[-1]}").stdout)
        if verb == "until":
            self.wait_for(lambda: re.search(rest, self.cluster.run(f"qstat -xfw {self.jobs[-1]}").stdout))
            return self.wait_for_quiet()
        reply = self.cluster.run(text, "root" if verb == "qsig" else default_user(text), stdin=stdin)
        if verb == "qsub":
            self.jobs.append(reply.stdout.strip())
        return [reply.returncode, reply.stderr]

    def listed(self, command, wanted):
        pairs = re.findall(r"^ +(\S+) = (.*)$", self.cluster.run(command).stdout, re.MULTILINE)
        return {name: text for name, text in pairs if wanted.fullmatch(name)}

    def tell(self, story):
        self.install(story)
        replies = [self.step(text) for text in story["steps"]]
        records = (line.split(";", 3) for line in self.lines("accounting"))
        seen = {
            "replies": [reply for reply in replies if reply],
            "records": [
                " ".join([kind, job, *_RECORD_FIELDS.findall(text)])
                for _, kind, job, text in records
                if kind != "L"
            ],
            "jobs": [self.listed(f"qstat -xfw {job}", _JOB_ATTRIBUTES) for job in self.jobs],
            "nodes": self.listed_nodes(),
            "logs": {
                host: [line.split(";", 1)[1] for line in self.lines(host) if _HOOK_LINE.search(line)]
                for host in self.hosts
            },
        }
        # How often such a hook has run depends on the machine.
        if "periodic" in story.get("events", "") or story.get("repeats"):
            seen["logs"] = {host: sorted(set(lines)) for host, lines in seen["logs"].items()}
        return json.loads(self.normalised(json.dumps(seen)))

    def listed_nodes(self):
        names = re.findall(r"^\S+", self.cluster.run("pbsnodes -av").stdout, re.MULTILINE)
        return {name: self.listed(f"pbsnodes -v {name}", _NODE_ATTRIBUTES) for name in names}

    def normalised(self, text):
        for number, job in enumerate(self.jobs):
            text = re.sub(
                rf"\b{re.match('[0-9]*', job)[0]}(?=(\[\d*\])?\.{self.cluster.name})", f"J{number}", text
            )
        for host in reversed(self.hosts):
            text = text.replace(str(self.home(host)), "HOME")
        text = re.sub(r"\w{3} \w{3} +\d+ (at )?\d\d:\d\d(:\d\d \d{4})?", "TIME", text)
        text = re.sub(r'Not Running: (Insufficient|Not enough)[^"]*', "Not Running", text)
        text = re.sub(r"env (orig|new): [^\"]*", r"env \1", text)
        text = re.sub(r"(PBS_O_(HOME|PATH|WORKDIR|INTERACTIVE_\w+)|PBS_JOBCOOKIE|TMPDIR)=[^,\"]*,?", "", text)
        text = re.sub(r" at 0x[0-9a-f]+", "", text)
        return re.sub(rf"(?:\b|(?<=\\n)){self.cluster.name}(?=\d?(\b|_))", "mars", text)

    def undo(self):
        run = self.cluster.run
        run("qmgr -c 'set server scheduling=false'")
        for name in _HOOKS:
            run(f"qmgr -c 'set hook {name} enabled=false'")
        for job in self.jobs:
            run(f"qdel -x -W force {job}")
        self.wait_for_quiet()  # A MoM does not delete a hook that is running.
        for name in _HOOKS:
            run(f"qmgr -c 'delete hook {name}'")
        self.wait_for(lambda: not any(copy.exists() for name in _HOOKS for copy in self.copies(name)))
        for host, text in self.configs.items():
            (self.home(host) / "mom_priv" / "config").write_text(text)
            self.signal_mom("HUP", host)
        for name, attributes in self.listed_nodes().items():
            if name not in self.hosts:
                run(f"qmgr -c 'delete node {name}'")
                continue
            for attribute in attributes.keys() - {"state", "sharing", "resources_available.ncpus"}:
                run(f"qmgr -c 'unset node {name} {attribute}'")
            run(f"qmgr -c 'set node {name} resources_available.ncpus={4 if name != self.hosts[0] else 8}'")
            if attributes["state"] != "free":
                run(f"qmgr -c 'set node {name} state=free'")
        run("qmgr -c 'set server scheduling=true'")


def simulate(story):
    with simulated() as cluster:
        return Telling(cluster).tell(story)


def record(cluster, story):
    telling = Telling(cluster)
    try:
        return story | {"seen": telling.tell(story)}
    finally:
        telling.undo()


if __name__ == "__main__":
    name, file = sys.argv[1:]
    with RealCluster(name) as real:
        prepare(real)
        Path(file).write_text("".join(json.dumps(record(real, story)) + "\n" for story in load(file)))
