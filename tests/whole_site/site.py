"""One simulated site with all of pbslife at work, and the story of what was typed there."""

import os
import random
import shlex
import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from datetime import datetime
from itertools import count
from json import loads
from unittest import mock

from fakepbs import Cluster
from tests.support.receiver import webhook_config, webhook_toml
from tests.support.site import Site
from tests.whole_site.books import Books
from tests.whole_site.clock import clock_of, time_zone
from tests.whole_site.collector import CollectorProcess
from tests.whole_site.oracle import NODE, Oracle
from tests.whole_site.pruning import Pruned
from tests.whole_site.readers import ApiReaders, Webhook
from tests.whole_site.site_hooks import SiteHooks

USERS = ("alice", "bob", "carol", "dave")
MANAGER = "olga"
NODES = ("mars", "n1", "n2", "n3")
QUEUES = ("workq", "dear")
ZONES = ("UTC", "Europe/Stockholm", "America/Chicago")
EVENING = datetime(2026, 3, 2, 22, 30)
"""Every story starts here, in its own zone, and so crosses midnight."""

_HOLDS = {"qhold": "held", "qrls": "released"}
_REQUESTS = {
    "qsub": "pbs.job.submit.requested",
    "qalter": "pbs.job.alter.requested",
    "qmove": "pbs.job.move.requested",
    "pbs_rsub": "pbs.reservation.submit.requested",
    "pbs_ralter": "pbs.reservation.alter.requested",
}


@contextmanager
def whole_site(seed, folder, store=None, more_config=""):
    """A failure inside it tells the seed and the story."""
    chance = random.Random(seed)
    zone = chance.choice(ZONES)
    with ExitStack() as stack:
        stack.enter_context(time_zone(zone))
        cluster = stack.enter_context(Cluster(start=EVENING.timestamp(), home=folder / "pbs"))
        stack.enter_context(clock_of(cluster))
        stack.enter_context(mock.patch.dict(os.environ, PBS_CONF_FILE=str(cluster.conf_file)))
        site = WholeSite(chance, cluster, folder, has_policy=seed % 3 != 0)
        try:
            site.open(stack, zone, store, more_config)
            yield site
        except Exception as error:
            error.add_note("\n".join(["", f"The story of seed {seed}, in {zone}:", *site.story]))
            raise


class WholeSite:
    def __init__(self, chance, cluster, folder, has_policy):
        self.has_policy = has_policy
        self.chance, self.cluster, self.folder = chance, cluster, folder
        self.story = []
        self.books = Books()
        self.pruned, self.archives = Pruned(), []
        self.collector = self.api = self.backup = None
        self.hooked = ()
        """The commands that pbslife's hooks now see."""
        self.spans_without_hooks = []
        self.requests = Counter()
        """What users have asked for while the hooks were in place, by event type, user and time."""
        self.holds = Counter()
        """Users' qhold and qrls commands that PBS carried out, by the event's verb, job and user."""
        self.interruptions = Counter()
        self.stepped_runs, self.shrunk_jobs = set(), set()
        self.has_repeated_hours = False
        """Whether the clock has ever been set back, so that some hours happened twice."""
        self._numbers = count(1)

    def open(self, stack, zone, store, more_config):
        self.oracle = stack.enter_context(Oracle(self.cluster))
        self.webhook = stack.enter_context(Webhook())
        subscriber = {"url": self.webhook.url, "batch_size": self.chance.choice([3, 20, 500])}
        config = f'timezone = "{zone}"\n' + webhook_toml(webhook_config(self.folder, portal=subscriber))
        self.host = Site(self.cluster, self.folder, config + more_config, store=store, deployed=False)
        # An open connection would keep SQLite's side files in place during a restore.
        self.host.store.close()
        self.peer = stack.enter_context(Cluster("venus", start=self.now, home=self.folder / "venus"))
        self.cluster.add_peer(self.peer)
        self._build_cluster()
        self.deploy()
        self.hooks = SiteHooks(self)
        self.start_collector()
        stack.callback(lambda: self.collector and self.collector.stop())
        self.api = ApiReaders(self.admin("pbslife token create portal --admin").strip())
        self.api.serve(self.host.store_location)
        stack.callback(self.api.stop)

    def _build_cluster(self):
        # A real server makes the day's file as it starts.
        (self.host.server.accounting / self.stamp(0, "%Y%m%d")).touch()
        for user in *USERS, MANAGER:
            self.cluster.add_user(user)
            self.peer.add_user(user)
        for cluster in self.cluster, self.peer:
            cluster.add_resource("ngpus", flags="nh")
            cluster.run("qmgr -c 'set server flatuid=true'")
        self.peer.run("qmgr -c 'set server scheduling=false'")
        for node in NODES[1:]:
            self.cluster.add_node(node)
        for node in NODES:
            self.qmgr(f"set node {node} resources_available.ngpus={NODE.gpus}")
            self.cluster.node(node).disk("/scratch", size="1tb", free="1tb")
        self.qmgr(f"set server managers={MANAGER}@*")
        self.qmgr("create queue dear queue_type=execution,enabled=true,started=true")
        self.qmgr("create queue router queue_type=route,route_destinations=dear,enabled=true,started=true")
        self.qmgr(f"set server job_history_enable={self.chance.choice(['true', 'false'])}")

    @property
    def now(self):
        return int(self.cluster.now)

    def stamp(self, seconds_from_now, form="%Y%m%d%H%M.%S"):
        return time.strftime(form, time.localtime(self.now + seconds_from_now))

    def new_name(self):
        return f"n{next(self._numbers)}"

    def tell(self, text):
        self.story.append(f"{self.stamp(0, '%d %H:%M:%S')}  {text}")

    def pbs(self, user, command, is_for_peer=False):
        """Type one of PBS's commands, which may fail. Returns the first word of a reply, or None."""
        self.tell(f"{user}$ {command}")
        reply = self.cluster.run(command, user=user)
        self.story[-1] += f"  # {text}" if (text := (reply.stdout + reply.stderr).strip()) else ""
        program = command.split()[0]
        if program in _REQUESTS and user != "root" and not is_for_peer:
            self.requests["site.job.announced", user, self.now] += program == "qsub"
            self.requests[_REQUESTS[program], user, self.now] += program in self.hooked
        if program in _HOLDS and user != "root" and not reply.returncode:
            self.holds[_HOLDS[program], command.split()[-1], user] += 1
        self.oracle.look()
        return None if reply.returncode else reply.stdout.partition(" ")[0].strip()

    def qmgr(self, directive):
        assert self.pbs("root", f"qmgr -c '{directive}'") is not None

    def command(self, line):
        """Type `pbslife ...` or `sbank ...` as root."""
        return self.host.command(*shlex.split(line))

    def admin(self, line):
        """Type such a command, which must succeed."""
        self.tell(f"root$ {line}")
        reply = self.command(line)
        assert reply.returncode == 0, f"{line}: {reply.stdout}{reply.stderr}"
        return reply.stdout

    def listing(self, line):
        reply = self.command(f"{line} --format json")
        assert reply.returncode == 0, f"{line}: {reply.stdout}{reply.stderr}"
        return loads(reply.stdout)

    def complaints(self):
        """What doctor finds wrong."""
        reply = self.command("pbslife doctor --format json")
        assert reply.stdout, f"doctor gave no findings: {reply.stderr}"
        wrong = [
            f"{one['part']}: {one['message']}" for one in loads(reply.stdout) if one["status"] == "wrong"
        ]
        assert reply.returncode == (1 if wrong else 0)
        return wrong

    def deploy(self):
        self.admin("pbslife deploy")
        self.hooked = [name for name in _REQUESTS if name != "qmove" or self.books.mode != "off"]

    def start_collector(self):
        if not self.collector:
            self.tell("root$ pbslife collect &")
            self.collector = CollectorProcess(self.host.store_location, self.host.config, self.host.server)
            self.collect()

    def stop_collector(self):
        if self.collector:
            self.tell("(the collector is stopped)")
            self.collector.stop()
            self.collector = None

    def collect(self):
        if self.collector:
            self.collector.catch_up()

    def wait(self, seconds):
        """Time passes, and the collector, if it runs, has caught up at the end of it."""
        self.tell(f"sleep {seconds}")
        self.cluster.advance(seconds)
        self.collect()
