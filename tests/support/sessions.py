"""Runs the same commands on the fake and on a real server, and compares all that can be seen after each.

A session is a list of steps. What a real server showed is kept as a transcript, which the fake must
then reproduce offline:

    1798697213 alice$ qsub -h -- /bin/true
        out 7.mars
        record Q;7.mars;user=alice ...
        event queuejob alice ...
        state 7.mars job_state=H ...

`state` lines give the attributes that the step changed. In a command, {+N} is the time N seconds
after the session's start, {now+N} after the step's, and {N} the session's Nth job or reservation
number. `wait N` lets N seconds pass. The server is called mars, and any other nodes n1, n2 and so on.
A peer is called venus: `alice@venus$` is a command on its host, and `venus record ...` what it showed.
"""

import re
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from fakepbs import Cluster, Reply

EVENTS = "queuejob,postqueuejob,modifyjob,movejob,runjob,jobobit,"
EVENTS += "resvsub,modifyresv,resv_confirm,resv_begin,resv_end"
HOOK = """
import glob, re, pbs
e = pbs.event()
kind = [name for name in %r.split(",") if getattr(pbs, name.upper()) == e.type][0]
is_resv = "resv" in kind
it = e.resv if is_resv else getattr(e, "job", None)
words = [kind, e.requestor, it and (it.resvid if is_resv else it.id) or "-"]
if it is None:
    pass
elif kind in ("queuejob", "modifyjob", "resvsub", "modifyresv"):
    words += sorted(str(it.Resource_List).split(","))
else:
    words += [str(it.reserve_state)] if is_resv else [str(it.queue), str(it.job_state)]
for name in sorted(glob.glob(pbs.pbs_conf["PBS_HOME"] + "/server_priv/accounting/*"))[-1:]:
    with open(name, errors="replace") as accounting:
        written = re.findall(";(.);" + re.escape(words[2]) + ";", accounting.read())
    words += ["after " + one for one in written[-1:]]
with open(%r, "a") as log:
    log.write(" ".join(words) + "\\n")
"""
# Times, process figures and the scheduler's estimates, which no two runs share.
UNSTABLE = re.compile(
    r"ctime|mtime|qtime|session_id|queue_rank|history_timestamp|Variable_List|Submit_arguments|argument_list"
    r"|executable|jobdir|Stageout_status|resources_used\..*|estimated\..*|last_\w+_time|pcpus|reserve_retry"
)
_HAS_NODES = re.compile("B;|resv_nodes=")
PATIENCE_SECONDS = 30
_QUIET_SECONDS = 0.3


@dataclass
class Step:
    user: str
    command: str
    time: int = 0
    seen: list = field(default_factory=list)


@dataclass
class Session:
    first_number: int
    steps: list
    other_nodes: int = 0

    @property
    def has_peer(self):
        return any("venus" in step.user + step.command for step in self.steps)

    def save(self, path):
        text = f"first number {self.first_number}"
        text += f", other nodes {self.other_nodes}\n" if self.other_nodes else "\n"
        for step in self.steps:
            text += f"{step.time} {step.user}$ {step.command}\n" + "".join(
                f"    {line}\n" for line in step.seen
            )
        Path(path).write_text(text)

    @classmethod
    def load(cls, path):
        heading, *lines = Path(path).read_text().splitlines()
        steps = []
        for line in lines:
            if line.startswith("    "):
                steps[-1].seen.append(line[4:])
            else:
                when, user, command = re.fullmatch(r"(\d+) ([\w@]+)\$ (.*)", line).groups()
                steps.append(Step(user, command, int(when)))
        first_number, *other_nodes = map(int, re.findall(r"\d+", heading))
        return cls(first_number, steps, *other_nodes)


def other_nodes(cluster):
    names = re.findall(r"^\S+", cluster.run("pbsnodes -av").stdout, re.MULTILINE)
    return [name for name in names if name != cluster.name]


def _renamed(text, names):
    return re.sub(rf"\b({'|'.join(names)})\b", lambda match: names[match[0]], text)


class Observer:
    """Drives one cluster, real or fake, and says what changed."""

    def __init__(self, cluster, folder, first_number, start, servers=None):
        self.cluster, self.first_number, self.start = cluster, first_number, start
        others = {f"n{number}": name for number, name in enumerate(other_nodes(cluster), start=1)}
        self.hosts = (servers or {"mars": cluster.name}) | others
        self.events = folder / "events"
        self.events.write_text("")
        (folder / "watch.py").write_text(HOOK % (EVENTS, str(self.events)))
        cluster.install_hook(folder / "watch.py", EVENTS)
        sizes = [f"set node {name} resources_available.mem=32gb" for name in (cluster.name, *others.values())]
        for directive in "set server job_history_enable=true", *sizes:
            assert cluster.run(["qmgr", "-c", directive]).returncode == 0
        self.state = self._state()
        self.read = {"record": len(self._lines("record")), "event": 0}

    def run(self, user, command, now=0):
        def fill(match):
            if match[1] is None:
                return str(self.first_number + int(match[2]))
            return time.strftime(
                "%Y%m%d%H%M.%S", time.localtime((now if match[1] == "now+" else self.start) + int(match[2]))
            )

        line = re.sub(r"\{(now\+|\+)?(-?\d+)\}", fill, _renamed(command, self.hosts))
        return self.cluster.run(line, user=user)

    def start_cycle(self):
        self.run("root", "qmgr -c 'set server scheduling=true'")

    def _lines(self, kind):
        files = (
            [self.events] if kind == "event" else sorted(self.cluster.home.glob("server_priv/accounting/*"))
        )
        lines = [line for file in files for line in file.read_text(errors="replace").splitlines()]
        # The stray bytes of a z record can hold line breaks.
        return [line for line in lines if kind == "event" or re.match(r"\d\d/\d\d/", line)]

    def _state(self):
        state = {}
        text = "".join(
            self.run("root", command).stdout for command in ("qstat -xtfw", "pbs_rstat -f", "pbsnodes -av")
        )
        for block in filter(str.strip, text.split("\n\n")):
            heading, *lines = block.strip().splitlines()
            pairs = (line.strip().partition(" = ") for line in lines)
            attributes = {
                name: self._steady(f"{name}={value}")
                for name, _, value in pairs
                if not UNSTABLE.fullmatch(name)
            }
            state[self._steady(heading.split()[-1])] = _comparable(attributes)
        return state

    def _steady(self, text):
        """Without the host's name, the cpu numbers, and times that are not far ahead."""
        text = _renamed(text, {real: kept for kept, real in self.hosts.items()})
        text = re.sub(
            r"\w{3} \w{3} [ \d]\d [\d:]{8} \d{4}",
            lambda match: str(int(time.mktime(time.strptime(match[0])))),
            text,
        )
        text = re.sub(
            r"\b\d{10}\b",
            lambda match: "T" if int(match[0]) < self.start + 3000 else f"+{int(match[0]) - self.start}",
            text,
        )
        text = re.sub(
            r"(?<= at )\w{3} \w{3} \d\d at \d\d:\d\d|(?<=mars/)\d+|(?<=venus/)\d+|(?<=\bn\d/)\d+", "_", text
        )
        text = (
            re.sub(r"(nodes=)[^(].*?( Authorized_Users=|$)", r"\1garbage\2", text)
            if _HAS_NODES.match(text)
            else text
        )
        if "min_walltime" in text:  # Shrunk to the second before a reservation.
            text = re.sub(r"(Resource_List.walltime=)\S+", r"\1_", text)
        return re.sub(r"^z;([^;]*);.*", r"z;\1;", re.sub(r"(session|resources_used\.\w+)=\S+( |$)", "", text))

    def look(self, reply):
        """The lines of a step, and a function that makes them the past."""
        lines = [f"out {self._steady(line)}" for line in reply.stdout.splitlines()]
        lines += [f"err {self._steady(line)}" for line in reply.stderr.splitlines()]
        lines += [f"exit {reply.returncode}"] if reply.returncode else []
        state, logs = self._state(), {kind: self._lines(kind) for kind in self.read}
        for kind, log in logs.items():
            new = [
                self._steady(line[20:] if kind == "record" else line)
                for line in log[self.read[kind] :]
                if line[20:22] != "L;"
            ]
            # Jobs that end together do so in any order, so only each subject's own order counts.
            lines += sorted(
                (f"{kind} {line}" for line in new),
                key=lambda line: re.findall(r"[RSM]?\d+(?:\[\d*\])?\.mars", line)[:1],
            )
        for name in sorted({*state, *self.state}):
            old, new = self.state.get(name, {}), state.get(name, {})
            changed = [text for key, text in new.items() if old.get(key) != text] + [
                f"-{key}" for key in old if key not in new
            ]
            lines += [f"state {name} {' '.join(changed) if new else 'gone'}"] if changed else []

        def accept():
            self.state, self.read = state, {kind: len(log) for kind, log in logs.items()}

        return [line.rstrip() for line in lines], accept


class Pair:
    """An Observer of a server and its peer."""

    def __init__(self, cluster, peer, folder, first_number, start):
        self.cluster, servers = cluster, {"mars": cluster.name, "venus": peer.name}
        (folder / "peer").mkdir()
        self.own = Observer(cluster, folder, first_number, start, servers)
        self.peer = Observer(peer, folder / "peer", first_number, start, servers)

    def run(self, user, command, now=0):
        name, _, host = user.partition("@")
        return (self.peer if host else self.own).run(name, command, now)

    def start_cycle(self):
        self.own.start_cycle()
        self.peer.start_cycle()

    def look(self, reply):
        (own, accept_own), (peers, accept_peers) = self.own.look(reply), self.peer.look(Reply(0, "", ""))
        return own + [f"venus {line}" for line in peers], lambda: (accept_own(), accept_peers())


def observe(cluster, peer, folder, first_number, start):
    return (
        Pair(cluster, peer, folder, first_number, start)
        if peer
        else Observer(cluster, folder, first_number, start)
    )


def _comparable(attributes):
    """Without what depends on when the scheduler's cycles fall, or on how far MoM has got."""
    passing = re.search(r"Not Running|Never|=Subjob finished$", attributes.get("comment", ""))
    if passing or attributes.get("job_state", "")[-1:] not in ("F", "H"):
        attributes.pop("comment", None)
    if "depend" in attributes:  # Whether a started job still lists those that waited for that is a race.
        kept = [part for part in attributes["depend"][7:].split(",") if not part.startswith("before:")]
        attributes["depend"] = "depend=" + ",".join(kept)
        if not kept:
            del attributes["depend"]
    if attributes.get("substate") == "substate=41":
        attributes["substate"] = "substate=42"
    if "Resource_List.min_walltime" in attributes:
        attributes.pop("Resource_List.walltime", None)
    for name in "jobs", "resv":
        if name in attributes:
            attributes[name] = f"{name}=" + ",".join(sorted(attributes[name].partition("=")[2].split(", ")))
    return attributes


@contextmanager
def observed_fake(session, folder, start, has_peer):
    with Cluster(start=start) as fake, Cluster("venus", start=start) as peer:
        fake.server.next_number = session.first_number
        for number in range(1, session.other_nodes + 1):
            fake.add_node(f"n{number}", ncpus=4)
        if has_peer:
            fake.add_peer(peer)
        yield observe(fake, peer if has_peer else None, folder, session.first_number, start)


def _act(observer, step):
    if step.command.startswith("wait "):
        observer.cluster.advance(max(0, step.time + int(step.command.split()[1]) - observer.cluster.now))
        return observer.run("root", "qselect -N none")
    return observer.run(step.user, step.command, step.time)


def play(observer, step):
    """One step on the fake."""
    observer.cluster.advance(max(0, step.time - observer.cluster.now))
    reply = _act(observer, step)
    observer.cluster.server.ask_for_cycle()  # As the real server is made to, after each step.
    observer.cluster.advance(0)
    lines, accept = observer.look(reply)
    accept()
    return lines


def _play_for_real(observer, step, expected):
    """A real server takes time to settle: wait until it agrees with the fake, or patience runs out."""
    reply = _act(observer, step)
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        lines, accept = observer.look(reply)
        time.sleep(_QUIET_SECONDS)
        observer.start_cycle()  # The fake runs one after most changes.
        if (lines == expected and observer.look(reply)[0] == lines) or time.monotonic() > deadline:
            accept()
            return lines


def compare(real, folder, make_steps, real_peer=None):
    """Run `make_steps(fake)` on both. After each step, yields the real session and the fake's lines."""
    # OpenPBS has crashed in the first hook after an earlier session's resource was deleted.
    real.stop_server()
    real.start_server()
    while set(re.findall(r" state = (.*)", real.run("pbsnodes -a").stdout)) != {"free"}:
        time.sleep(_QUIET_SECONDS)
    first_number = int(real.run("qsub -h -- /bin/true", user="alice").stdout.split(".")[0]) + 1
    real.run(f"qdel -x {first_number - 1}", user="root")
    start = int(time.time())
    session, ours = Session(first_number, [], len(other_nodes(real))), []
    for name in "fake", "real":
        (folder / name).mkdir()
    with observed_fake(session, folder / "fake", start, real_peer is not None) as on_fake:
        on_real = observe(real, real_peer, folder / "real", first_number, start)
        for user, command in make_steps(on_fake.cluster):
            step = Step(user, command, int(time.time()) if session.steps else start)
            ours.append(play(on_fake, step))
            step.seen = _play_for_real(on_real, step, ours[-1])
            session.steps.append(step)
            yield session, ours[-1]
