"""The whole site on a real cluster. It takes about three minutes.

It needs a disposable server with three nodes of at least 4 cpus that share the temporary folder, and a second
server, on which alice is the same user. As root on the first:

    PBSLIFE_TEST_PBS_PEER=OTHER pytest --pbs-host NAME tests/whole_site/test_real_cluster.py
"""

import os
import shutil
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.whole_site import portal, promises, pruning
from tests.whole_site.real_site import SUSPENDED_SECONDS, RealSite
from tests.whole_site.site_hooks import HOOKS

TOLERANCE_SECONDS = 3
"""For each run and each of its cpus. PBS counts whole seconds, and starts before the script does."""
WINDOW_SECONDS = 30


class Fate(NamedTuple):
    """What must become of a job, going by what was typed."""

    state: str = "finished"
    account: str | None = "chem"
    runs: int = 1
    is_exclusive: bool = False


@pytest.fixture
def peer():
    return os.environ.get("PBSLIFE_TEST_PBS_PEER") or pytest.skip(
        "PBSLIFE_TEST_PBS_PEER names no second server"
    )


@pytest.fixture
def site(real_cluster, tmp_path):
    with ExitStack() as stack:
        meters = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        meters.chmod(0o1777)
        site = RealSite(stack, real_cluster, tmp_path, meters)
        if len(site.node_cpus) < 3:
            pytest.skip("the server has fewer than three nodes")
        shutil.rmtree(real_cluster.home / "server_priv" / "pbslife", ignore_errors=True)
        yield site


def test_every_promise_is_kept(site, peer):
    open_site(site)
    fates = work_on_several_nodes(site)
    site.admin(f"pbslife store copy {site.folder}/backup.db")
    site.kill("collect")
    site.interruptions["kill"] += 1
    site.webhook.stop()
    fates |= work_in_an_array(site)
    site.start("collect")
    site.webhook.start()
    fates |= move_between_servers(site, peer)
    site.until("all jobs have ended", lambda: not site.jobs())
    restore(site)
    prune(site, fates)
    reservation, more = work_in_a_reservation(site)
    fates |= more | lose_allocation(site)
    fates |= run_through_a_restart(site)
    site.until("all has ended", lambda: not site.jobs() and not site.cluster.run("pbs_rstat").stdout)
    site.until("nothing is committed", lambda: not site.listing("sbank committed"), 60)
    check_events(site)
    check_use(site, fates, reservation)
    pruning.import_again(site, site.cluster.home / "server_priv" / "accounting")
    check_use(site, fates, reservation)
    portal.check(site, site.store, site.api.url, "alice")
    assert site.listing("sbank audit") == []
    site.admin("pbslife doctor")


def open_site(site):
    # Earlier tests have left records in today's log. Only what follows the first deposit is charged.
    site.admin("pbslife deploy")
    site.admin("pbslife collect --once")
    time.sleep(1)
    site.opened_at = int(time.time())
    site.admin(f"sbank cluster create -c {site.cluster.name} --mode enforce")
    for account, user in ("chem", "alice"), ("Bio", "bob"):
        site.admin(f"sbank project create -a {account}")
        site.admin(f"sbank project useradd -a {account} -u {user}")
        site.admin(f"sbank deposit -a {account} -t 10")
    site.admin("pbslife deploy")
    site.admin(f"pbslife hooks apply {HOOKS}")
    site.earlier = int(max((event["sequence"] for event in site.listing("pbslife events")), default=0))
    site.start("collect")
    site.start_readers()
    site.until("doctor is green", lambda: site.command("pbslife doctor").returncode == 0)


def work_on_several_nodes(site):
    shrinking = site.submit("shrinking", "-A CHEM -l place=scatter", 24, chunks=3, cpus=2)
    rerun = site.submit("rerun", "-A bio", 12, user="bob", cpus=2, exit_status=3)
    paused = site.submit("paused", "-h", 10)
    site.pbs("alice", f"qalter -l select=2:ncpus=1 {paused}")
    site.pbs("bob", f"qalter -N stolen {paused}", succeeds=False)
    site.pbs("alice", f"qrls {paused}")
    site.submit("too-large", "-J 1-5000", 1, succeeds=False)
    site.submit("stranger", "-A bio", 1, succeeds=False)
    site.pbs("alice", "qsub -P banned -- /bin/true", succeeds=False)
    site.until_it_has_run(paused, 2)
    site.pbs("root", f"qsig -s suspend {paused}")
    resume_at = time.time() + SUSPENDED_SECONDS + 3
    site.until_it_has_run(rerun, 5)
    site.pbs("root", f"qrerun {rerun}")
    site.until_it_has_run(shrinking, 12)
    site.pbs("alice", f"pbs_release_nodes -j {shrinking} -a")
    time.sleep(max(resume_at - time.time(), 0))
    site.pbs("root", f"qsig -s resume {paused}")
    whole = site.submit("whole", "-l place=scatter:excl", 8, chunks=2)
    return {
        shrinking: Fate(),
        rerun: Fate("failed", "bio", 2),
        paused: Fate(),
        whole: Fate(is_exclusive=True),
    }


def work_in_an_array(site):
    array = site.submit("array", "-h -J 1-8", 6, cpus=2)
    site.pbs("alice", f"qdel {array.replace('[]', '[4-8]')}")
    site.pbs("alice", f"qrls {array}")
    return {
        array.replace("[]", f"[{index}]"): Fate() if index < 4 else Fate("terminated", runs=0)
        for index in range(1, 9)
    }


def move_between_servers(site, peer):
    leaving = site.submit("leaving", "-h", 1)
    site.pbs("alice", f"qmove workq@{peer} {leaving}")
    arriving = site.submit("arriving", f"-h -A chem -q workq@{peer}", 8, cpus=2)
    site.pbs("alice", f"qmove workq@{site.cluster.name} {arriving}")
    site.until("the job has arrived", lambda: arriving in site.jobs())
    site.pbs("alice", f"qrls {arriving}@{site.cluster.name}")
    site.until("the job has left", lambda: leaving not in site.jobs())
    site.pbs("alice", f"qdel {leaving}@{peer}")
    return {leaving: Fate("moved", runs=0), arriving: Fate()}


def restore(site):
    site.api.poll()
    site.kill("collect")
    site.kill("serve")
    site.api.stop()
    site.admin(f"pbslife store restore {site.folder}/backup.db")
    site.interruptions["restore"] += 1
    site.start("collect")
    site.serve()


def prune(site, ended):
    """With the collector running, once it has read again what the restore took away."""

    def has_caught_up():
        over = {row["id"] for row in site.listing("pbslife jobs --subjobs") if row["ended_at"]}
        last = max(event["sequence"] for event in site.listing("pbslife events"))
        return over >= ended.keys() and site.webhook.events[-1]["sequence"] >= last

    site.until("the collector and the webhook have caught up", has_caught_up)
    gone = pruning.prune(site, before=time.time())
    assert ended.keys() - gone.keys() == {job for job, fate in ended.items() if fate.state == "moved"}


def work_in_a_reservation(site):
    """qorder takes a job out of the reservation, and puts another in."""
    start = time.strftime("%Y%m%d%H%M.%S", time.localtime(time.time() + 15))
    reservation = site.pbs("alice", f"pbs_rsub -R {start} -D {WINDOW_SECONDS} -l select=1:ncpus=2")
    site.until(
        "it is confirmed", lambda: "RESV_CONFIRMED" in site.cluster.run(f"pbs_rstat -f {reservation}").stdout
    )
    queue = reservation.partition(".")[0]
    leaving = site.submit("swapped-out", f"-h -q {queue}", 8, cpus=2)
    entering = site.submit("swapped-in", "-h", 5)
    site.pbs("alice", f"qalter -l walltime=00:00:15 {entering}")
    site.pbs("alice", f"qorder {leaving} {entering}")
    site.pbs("alice", f"qrls {leaving} {entering}")
    return reservation, {leaving: Fate(), entering: Fate(account=None)}


def lose_allocation(site):
    job = site.submit("uncovered", "-h", 4, user="bob")
    site.admin("sbank project expire -a bio")
    site.until("the job is held", lambda: "o" in site.jobs()[job]["Hold_Types"], 20)
    site.pbs("bob", f"qrls {job}")
    site.admin("sbank deposit -a bio -t 1")
    site.until_it_has_run(job, 1)
    return {job: Fate(account="bio")}


def run_through_a_restart(site):
    site.until("all jobs have ended", lambda: not site.jobs())
    job = site.submit("patient", "", 20, cpus=2)
    site.until_it_has_run(job, 3)
    site.cluster.stop_server()
    site.cluster.start_server()
    return {job: Fate()}


def check_events(site):
    events = [event for event in pruning.all_events(site) if int(event["sequence"]) > site.earlier]
    site.api.poll()
    readers = [site.webhook, site.api.pager, site.api.live]
    promises.every_event_reaches_every_reader(events, readers, site.interruptions, site.earlier)
    for types in ["pbs.job.submit.requested", "pbs.job.refused"], ["site.job.announced"]:
        assert Counter(event["data"]["name"] for event in events if event["type"] in types) == site.requests
    assert [event["data"]["hook"] for event in events if event["type"].startswith("pbs.hook.")] == ["policy"]


def check_use(site, fates, reservation):
    history = {row["id"]: row for row in pruning.all_jobs(site) if row["submitted_at"] >= site.opened_at}
    charges = defaultdict(Counter)
    for row in site.listing("sbank transactions"):
        if row["job"]:
            charges[row["job"]][row["account"].lower()] -= row["hours"] * promises.HOUR
    assert charges.pop(reservation) == {"chem": pytest.approx(2 * WINDOW_SECONDS)}
    assert history.keys() == fates.keys() >= charges.keys()
    for job, fate in fates.items():
        runs = site.runs(job, fate.is_exclusive)
        used = pytest.approx(
            sum(run.cpu_seconds for run in runs), abs=TOLERANCE_SECONDS * sum(run.cpus for run in runs)
        )
        row = history[job]
        print(f"{row['name']}: measured {used}, history {row['cpu_seconds']}, charged {dict(charges[job])}")
        assert (row["state"], row["runs"], len(runs), row["cpu_seconds"]) == (
            fate.state,
            fate.runs,
            fate.runs,
            used,
        )
        assert charges[job] == ({fate.account: used} if fate.account and runs else {})
