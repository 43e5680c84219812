"""What goes wrong at a site. Users and admins go on meanwhile, and no promise is excused."""

import re
import shutil
import time
from copy import deepcopy
from pathlib import Path
from typing import NamedTuple

from tests.whole_site import users
from tests.whole_site.books import Books
from tests.whole_site.pruning import Pruned
from tests.whole_site.site import NODES

DAY = 86400


class Backup(NamedTuple):
    path: Path
    books: Books
    pruned: Pruned


def _carry_on(site):
    for _ in range(site.chance.randint(2, 5)):
        users.act(site)
        site.wait(site.chance.randint(1, 240))


def kill_collector(site):
    """With work to do, just before or just after one of its commits."""
    for _ in range(3):
        users.act(site)
    seconds, moment = site.chance.randint(1, 600), site.chance.randint(1, 6)
    site.tell(f"sleep {seconds}")
    site.cluster.advance(seconds)
    site.tell(
        f"(the collector is killed {'before' if moment % 2 else 'after'} its commit {(moment + 1) // 2})"
    )
    site.collector.kill(moment)
    site.collector = None
    site.interruptions["kill"] += 1
    if site.chance.random() < 0.5:
        _carry_on(site)
    site.start_collector()


def restart_server(site):
    users.submit(site)
    site.tell("root$ qterm -t quick")
    site.cluster.stop_server()
    site.wait(site.chance.choice([1, 30, 400]))
    site.tell("root$ pbs_server")
    site.cluster.start_server()


def restart_node(site):
    node, keeps_jobs = site.chance.choice(NODES[1:]), site.chance.random() < 0.5
    site.tell(f"({node} goes down)")
    site.cluster.stop_node(node)
    _carry_on(site)
    site.tell(f"({node} comes back, {'with' if keeps_jobs else 'without'} its jobs)")
    site.cluster.start_node(node, keep_jobs=keeps_jobs)


def step_clock_over_midnight(site):
    """Forward in the evening, and back in the night.

    Not while a job runs that has released nodes: only the clock tells if PBS has logged its whole walltime.
    """
    if any(job.id in site.shrunk_jobs for job in site.oracle.live_jobs("RS")):
        return
    local = time.localtime(site.now)
    since_midnight = local.tm_hour * 3600 + local.tm_min * 60 + local.tm_sec
    beyond = site.chance.randint(1, 600)
    seconds = DAY - since_midnight + beyond if local.tm_hour >= 12 else -since_midnight - beyond
    site.tell(f"root$ date --set '{seconds:+} seconds'")
    site.stepped_runs |= {job.run for job in site.oracle.live_jobs("RS")}
    site.has_repeated_hours |= seconds < 0
    site.cluster.step_clock(seconds)
    site.collect()
    _carry_on(site)


def leave_later_log(site):
    """As a clock that was wrong for a moment does."""
    path = site.host.server.accounting / site.stamp(site.chance.choice([1, 2, 400]) * DAY, "%Y%m%d")
    site.tell(f"root$ touch accounting/{path.name}")
    path.touch()


def import_todays_log(site):
    site.stop_collector()
    _carry_on(site)
    users.alter(site)
    site.admin(f"pbslife import {site.host.server.accounting}")
    site.start_collector()


def take_receiver_down(site):
    site.tell("(the webhook's receiver goes down)")
    site.webhook.stop()
    _carry_on(site)
    site.tell("(the receiver is back)")
    site.webhook.start()


def lose_end_record(site):
    """The job ends just after the collector has looked at the server, so its last sight is the whole run.

    A run that has seen the clock step is known only to within MoM's poll, and the oracle is exact.
    """
    site.wait(10)
    job = users.some_job(site, "R", lambda job: job.run not in site.stepped_runs)
    if not job:
        return
    site.pbs(job.owner, f"qsig -s TERM {job.id}")
    log = site.host.server.accounting / site.stamp(0, "%Y%m%d")
    text = log.read_bytes()
    record = re.findall(rb".{19};E;%s;.*\n" % re.escape(job.id.encode()), text)[-1]
    kept = site.chance.choice([0, site.chance.randint(1, record.index(b" end="))])
    site.tell(f"(all but {kept} bytes of the end record of {job.id} are lost)")
    before, _, after = text.rpartition(record)
    log.write_bytes(before + (record[:kept] + b"\n" if kept else b"") + after)
    site.oracle.endings[job.id] = "terminated"
    for _ in range(3):
        site.wait(20)
    assert site.complaints(), "doctor is green although an end record was lost"
    site.deploy()
    # A backup from before that sight could not give the charge again.
    site.backup = None


def back_up(site):
    site.backup = Backup(site.folder / f"backup-{site.new_name()}.db", *deepcopy((site.books, site.pruned)))
    site.admin(f"pbslife store copy {site.backup.path}")


def restore(site):
    """What admins typed since the backup is gone, as the manual says. All else must come back."""
    if not site.backup:
        back_up(site)
        _carry_on(site)
    site.api.poll()
    site.stop_collector()
    site.api.stop()
    location = site.host.store_location
    is_by_hand = site.chance.random() < 0.5 and site.host.store.is_sqlite
    if is_by_hand:
        site.tell(f"root$ cp {site.backup.path} {location}")
        shutil.copyfile(site.backup.path, location)
    else:
        site.admin(f"pbslife store restore {site.backup.path}")
    site.books, site.pruned = deepcopy((site.backup.books, site.backup.pruned))
    site.interruptions["restore"] += 1
    site.api.serve(location)
    site.api.poll()
    site.start_collector()
    if is_by_hand:
        assert "put back" in str(site.complaints()), (
            "doctor does not notice a store that was put back by hand"
        )
    if is_by_hand or (site.books.mode != "off" and "qmove" not in site.hooked):
        site.deploy()


FAULTS = {
    kill_collector: 6,
    restart_server: 2,
    restart_node: 2,
    step_clock_over_midnight: 2,
    leave_later_log: 1,
    import_todays_log: 2,
    take_receiver_down: 1,
    lose_end_record: 2,
    back_up: 2,
    restore: 2,
}
"""Each with its weight."""


def strike(site):
    [fault] = site.chance.choices(list(FAULTS), FAULTS.values())
    fault(site)
