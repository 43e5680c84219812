"""Fills a store like a large centre's, with seeded logs of half a year that end now.

Its 5,000 accounts are a root, 50 departments and their projects. The first department has 500 projects.
Among them is `big`, which has a tenth of the jobs. `pbslife import` stores and charges them.
"""

import heapq
import random
import subprocess
import sys
import time
from datetime import UTC, datetime
from itertools import count, groupby
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import select

from pbslife.bank import funds, management
from pbslife.bank.managers import set_managers
from pbslife.bank.membership import change_members
from pbslife.bank.model import Act
from pbslife.events import types
from pbslife.events.model import HookData, hook_event
from pbslife.events.node_news import NodeNews
from pbslife.history import statuses
from pbslife.history.updates import add_events
from pbslife.rules.pricing import UNITS_PER_HOUR
from pbslife.store.clusters import cluster_status, save_cluster
from pbslife.store.database import Store, batches
from pbslife.store.tables.history import jobs

CLUSTER = "mars"
HOUR, DAY = 3600, 86400
SPAN = 180 * DAY
ACCOUNTS, DEPARTMENTS, NODES, OUTAGES, RESERVATIONS = 5000, 50, 1200, 1000, 360
PROJECTS = ["big", *(f"proj{number}" for number in range(1, ACCOUNTS - DEPARTMENTS - 1))]
READERS = {
    "a user": "proj700u1",
    "the heavy user": "heavy",
    "a PI": "proj700u0",
    "the big PI": "dean0",
}
"""The heavy user has one job in 37, and the arrays. The big PI manages the first department."""


def members(project):
    """The first is its PI."""
    return [f"{project}u{number}" for number in range(50 if project == "big" else 4)]


def open_bank(connection, now):
    act = Act(now - SPAN - 20 * DAY, "root")
    departments = [f"dept{number}" for number in range(DEPARTMENTS)]
    parents = {"centre": None} | dict.fromkeys(departments, "centre")
    for number, name in enumerate(PROJECTS):
        parents[name] = departments[0 if number < 500 else 1 + number % (DEPARTMENTS - 1)]
    management.set_up_cluster(connection, CLUSTER, act)
    management.create_accounts(connection, CLUSTER, parents, act)
    everyone = [(name, user) for name in PROJECTS for user in members(name)]
    change_members(connection, CLUSTER, act, add=[*everyone, ("big", "heavy")])
    heads = {name: members(name)[0] for name in PROJECTS}
    heads |= {name: name.replace("dept", "dean") for name in departments}
    set_managers(connection, CLUSTER, {name: {user: True} for name, user in heads.items()}, act)
    for number, (name, parent) in enumerate(parents.items()):
        hours = 10**9 if parent is None else 10**8 if parent == "centre" or name == "big" else 10**5
        every = (None, "month", "quarter")[number % 3]
        end = None if every else act.time + 365 * DAY
        funds.deposit(connection, CLUSTER, name, hours * UNITS_PER_HOUR, act, end=end, every=every)


def _clock(seconds):
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"


class Job:
    """Its methods give records, each as its time, its letter, its id and its text."""

    def __init__(self, rng, number, ctime, *, is_heavy=False, is_small=False):
        self.rng, self.id, self.ctime = rng, f"{number}.{CLUSTER}", ctime
        is_heavy = is_heavy or number % 37 == 0
        self.account = "big" if is_heavy or rng.random() < 0.075 else rng.choice(PROJECTS)
        self.user = "heavy" if is_heavy else rng.choice(members(self.account))
        self.name = f"job{rng.randrange(5000)}"
        self.nodes = rng.choice((2, 2, 4, 8, 16)) if not is_small and rng.random() < 0.05 else 1
        self.cpus = 1 if is_small else 64 if self.nodes > 1 else rng.choice((1, 1, 1, 4, 8, 32, 64))
        self.gpus = int(self.cpus == 8)
        self.gb = rng.choice((4, 10, 30, 100))
        self.limit = HOUR * (1 if is_small else rng.choice((1, 2, 6, 12, 24)))
        self.queue = "gpu" if self.gpus else "large" if self.nodes > 1 else "htc"
        self.more = ""

    def text(self, queue=None):
        chunk = f"{self.nodes}:ncpus={self.cpus}:mem={self.gb}gb" + ":ngpus=1" * self.gpus
        return (
            f'user={self.user} group=staff account="{self.account}" project=_pbs_project_default '
            f"jobname={self.name} queue={queue or self.queue} ctime={self.ctime} qtime={self.ctime} "
            f"etime={self.ctime} {self.more}Resource_List.mem={self.gb * self.nodes}gb "
            f"Resource_List.ncpus={self.cpus * self.nodes} Resource_List.ngpus={self.gpus} "
            f"Resource_List.nodect={self.nodes} Resource_List.place=scatter Resource_List.select={chunk} "
            f"Resource_List.walltime={_clock(self.limit)}"
        )

    def submission(self):
        yield self.ctime, "Q", self.id, self.text("route")
        yield self.ctime, "Q", self.id, self.text()

    def run(self, start, seconds, letter="E", run_count=1, first_node=None):
        rng = self.rng
        first = rng.randrange(NODES - self.nodes) if first_node is None else first_node
        hosts = [f"node{first + step}" for step in range(self.nodes)]
        size = f"ncpus={self.cpus}:mem={self.gb << 20}kb" + ":ngpus=1" * self.gpus
        text = (
            f"{self.text()} start={start} exec_host={'+'.join(f'{host}/0*{self.cpus}' for host in hosts)} "
            f"exec_vnode={'+'.join(f'({host}:{size})' for host in hosts)}"
        )
        yield start, "S", self.id, text
        used = (
            f"end={start + seconds} Exit_status={int(rng.random() < 0.1)} "
            f"resources_used.cput={_clock(int(seconds * self.cpus * self.nodes * rng.random()))} "
            f"resources_used.mem={rng.randrange(self.gb << 20)}kb resources_used.walltime={_clock(seconds)}"
        )
        yield start + seconds, letter, self.id, f"{text} {used} run_count={run_count}"


def ordinary(rng, number, ctime):
    job, end = Job(rng, number, ctime), ctime
    yield from job.submission()
    for run_count, letter in enumerate("RE" if rng.random() < 0.02 else "E", 1):
        start, seconds = end + 1 + int(rng.expovariate(1 / 1800)), 1 + int(job.limit * rng.random() ** 3)
        yield from job.run(start, seconds, letter, run_count)
        end = start + seconds


def waiting(rng, number, ctime):
    return Job(rng, number, ctime).submission()


def running(rng, number, ctime):
    job = Job(rng, number, ctime)
    job.limit = DAY
    yield from job.submission()
    yield from job.run(ctime + 1, DAY)


def array_of(size, seconds):
    """Its subjobs start one after another, over so many seconds."""

    def array(rng, number, ctime):
        job = Job(rng, number, ctime, is_heavy=True, is_small=True)
        job.id, job.more = f"{number}[].{CLUSTER}", f"array_indices=1-{size} "
        array_id, text, job.more = job.id, job.text(), ""
        yield ctime, "Q", array_id, text
        yield ctime + 1, "S", array_id, f"{text} start={ctime + 1}"
        for index in range(1, size + 1):
            job.id = array_id.replace("[]", f"[{index}]")
            yield from job.run(ctime + 1 + index * seconds // size, rng.randrange(60, 600))
        end = ctime + seconds + 601
        yield end, "E", array_id, f"{text} start={ctime + 1} end={end} Exit_status=0"

    return array


def reservation(rng, number, ctime):
    """Four nodes for six hours, some days ahead, with a few jobs."""
    job, name, first = Job(rng, number, ctime, is_small=True), f"R{number}", rng.randrange(NODES - 4)
    its_id, owner, start = f"{name}.{CLUSTER}", f"{job.user}@{CLUSTER}", ctime + rng.randint(1, 10) * DAY
    nodes = "+".join(f"(node{first + step}:ncpus=64)" for step in range(4))
    window = f"start={start} end={start + 6 * HOUR} nodes={nodes}"
    yield ctime, "U", its_id, f"requestor={owner}"
    yield ctime, "Y", its_id, f"requestor=Scheduler@{CLUSTER} {window}"
    about = f"owner={owner} name=course account={job.account} queue={name} ctime={ctime} {window}"
    yield start, "B", its_id, f"{about} Resource_List.ncpus=256 Resource_List.nodect=4"
    job.queue, job.more = name, f"resvID={its_id} "
    for step in range(1, 6):
        job.id, job.ctime = f"{number + step}.{CLUSTER}", start + step * 600
        yield job.ctime, "Q", job.id, job.text()
        yield from job.run(job.ctime + 1, HOUR, first_node=first)
    yield start + 6 * HOUR, "K", its_id, f"requestor=root@{CLUSTER}"


def _submissions(records, now):
    """The time and the kind of each. With 3,000,000 records, 5,000 jobs run and 33,000 wait."""

    def spread(kind, number, seconds):
        return [(now - seconds + step * seconds // number, kind) for step in range(number)]

    special = [
        *spread(waiting, records // 120, 3 * DAY),
        *spread(running, records // 600, 20 * HOUR),
        *spread(reservation, RESERVATIONS, SPAN),
        (now - 45 * DAY, array_of(records // 30, 2 * DAY)),
        (now - 10 * HOUR, array_of(records // 300, 2 * DAY)),
    ]
    return sorted(spread(ordinary, int(records * 0.2252), SPAN) + special, key=lambda pair: pair[0])


def _lines(submissions, now):
    rng, ahead, order, number = random.Random(1), [], count(), 4_000_000
    for ctime, kind in [*submissions, (now, lambda *_: ())]:
        while ahead and ahead[0][0] < ctime:
            at, _, text = heapq.heappop(ahead)
            yield f"{datetime.fromtimestamp(at, UTC):%m/%d/%Y %H:%M:%S};{text}\n"
        for at, *parts in kind(rng, number, ctime):
            heapq.heappush(ahead, (at, next(order), ";".join(parts)))
        number += 6 if kind is reservation else 1


def write_logs(folder, submissions, now):
    for date, lines in groupby(_lines(submissions, now), key=lambda line: line[:10]):
        with (folder / (date[6:] + date[:2] + date[3:5])).open("w") as file:
            file.writelines(lines)


def node_events(now, span=SPAN, outages=OUTAGES):
    rng = random.Random(2)
    news = [
        (now - span, name, NodeNews(down=False, offline=False, cpus=64, gpus=4, host=name, mom=name))
        for name in map("node{}".format, range(NODES))
    ]
    for _ in range(outages):
        name, start = f"node{rng.randrange(NODES)}", now - rng.randrange(span)
        how = rng.choice(("down", "offline"))
        news.append((start, name, NodeNews(**{how: True}, comment=rng.choice(("bad DIMM", "new BIOS")))))
        news.append((start + int(rng.expovariate(1 / DAY)), name, NodeNews(**{how: False})))
    for number, (at, name, told) in enumerate(sorted(news, key=lambda one: one[0])):
        if at < now:
            about = {"cluster": CLUSTER, "type": types.NODE_CHANGED, "subject": name, "position": 0}
            yield hook_event(**about, time=at, data=HookData(details=told.details()), unique=b"%d" % number)


def note_as_watched(connection, now):
    """What a collector's watcher would have seen last."""
    live = select(*jobs.c["id", "ctime", "state"]).filter_by(ended_at=None, array_id=None, subjobs=None)
    seen = {
        "queued": ("Not Running: Insufficient amount of resource: ncpus", now + DAY, None, None, None),
        "running": (None, None, HOUR, HOUR, 1 << 30),
    }
    shown = [statuses.JobStatus(CLUSTER, *job, *seen[job.state]) for job in connection.execute(live).all()]
    statuses.save(connection, CLUSTER, shown, ())
    save_cluster(connection, cluster_status(connection, CLUSTER)._replace(seen_at=now, caught_up_at=now))


def import_logs(location, submissions, now):
    with TemporaryDirectory(dir="/var/tmp") as logs:
        write_logs(Path(logs), submissions, now)
        pbslife = Path(sys.executable).with_name("pbslife")
        subprocess.run([pbslife, "import", logs, "--store", location, "--timezone", "UTC"], check=True)


def fill_decade(location, count):
    """Ten years with that many outages and reservations, and no jobs but the reservations'."""
    now, span = int(time.time()), 3650 * DAY
    with Store(location, create=True) as store:
        for events in batches(node_events(now, span, count), 50_000):
            with store.write() as connection:
                add_events(connection, events)
        import_logs(
            location, [(now - span + step * span // count, reservation) for step in range(count)], now
        )


def fill(location, records):
    now = int(time.time())
    with Store(location, create=True) as store:
        with store.write() as connection:
            open_bank(connection, now)
            add_events(connection, node_events(now))
        import_logs(location, _submissions(records, now), now)
        with store.write() as connection:
            note_as_watched(connection, now)
            if not store.is_sqlite:
                connection.exec_driver_sql("ANALYZE")
