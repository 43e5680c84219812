"""Random stories at a whole site. PBSLIFE_TEST_SEEDS chooses them: `1-200`, or `7,12`."""

import os

import pytest

from tests.whole_site import admins, faults, portal, promises, pruning, users
from tests.whole_site.site import whole_site

CHAPTERS = 3
STEPS = 30


def chosen_seeds():
    parts = (part.split("-") for part in os.environ.get("PBSLIFE_TEST_SEEDS", "1-3").split(","))
    return [seed for part in parts for seed in range(int(part[0]), int(part[-1]) + 1)]


@pytest.mark.parametrize("seed", chosen_seeds())
def test_every_promise_is_kept(seed, tmp_path):
    with whole_site(seed, tmp_path) as site:
        live_through(site)


def test_every_promise_is_kept_on_postgresql(tmp_path, postgresql_url):
    with whole_site(chosen_seeds()[0], tmp_path, postgresql_url) as site:
        live_through(site)


def live_through(site):
    admins.open_bank(site)
    site.wait(1)
    for chapter in range(CHAPTERS):
        if chapter:
            pruning.prune(site, before=site.now - 60)
        for _ in range(STEPS):
            [act] = site.chance.choices([users.act, admins.act, faults.strike], [75, 17, 8])
            act(site)
            site.wait(site.chance.choice([1, 1, 5, 30, 120, 300]))
        promises.check(site)
    portal.check(site, site.host.store_location, site.api.url, "alice")
    wind_down(site)
    promises.check(site)
    assert site.listing("sbank committed") == []
    assert site.archives[0].exists()
    pruning.import_again(site, site.host.server.accounting)
    site.wait(20)
    promises.history_equals_use(site)
    promises.charges_equal_use(site)
    site.hooks.check_replay()
    assert any(run.event == "execjob_end" for run in site.cluster.hook_runs())
    # A node that is down when a job ends runs no hook for it.
    steady = [node for node in site.cluster.nodes() if f"({node.name} goes down)" not in "".join(site.story)]
    assert [name for node in steady for name in node.listdir("/scratch")] == []


def wind_down(site):
    """Leave nothing unfinished: all that can run does, and the rest is deleted."""
    admins.set_mode(site, "enforce")
    for name in site.books.open_accounts():
        for unit in site.books.all_units():
            admins.deposit(site, name, 1000, unit=unit)
    for job in site.oracle.live_jobs("S"):
        site.pbs("root", f"qsig -s resume {job.id}")
    for _ in range(4):
        site.wait(1200)
    promises.holds_have_a_cause(site)
    for one in site.oracle.reservations():
        site.pbs(one.owner, f"pbs_rdel {one.id}")
    for job in [job for job in site.oracle.live_jobs() if not job.parent]:
        site.pbs("root", f"qdel {job.id}")
    assert not site.oracle.live_jobs()
