"""pbs_rsub and pbs_ralter at the gate. These run on a real server too."""

import json
import re
import time

import pytest

from pbslife.bank import management
from pbslife.rules.pricing import RATE_SCALE, UNITS_PER_HOUR
from tests.support.gate import DAY, HOUR


def account_of(site, reservation):
    return site.listing("pbs_rstat -f")[reservation].get("Account_Name")


def test_reservation_commits_its_window_until_it_is_deleted(site):
    reservation = site.reserve("-D 10:00:00 -l select=2:ncpus=2")
    assert account_of(site, reservation) == "chem"
    message = site.refusal(f"pbs_rsub -R {site.stamp(DAY)} -E {site.stamp(DAY + 20 * HOUR)} -l ncpus=4")
    assert "chem has 60 CPU hours available; this reservation needs 80" in message
    assert site.committed() == 40
    site.run(f"pbs_rdel {reservation}")
    assert site.committed() == 0
    assert len(site.events("pbs.reservation.refused")) == 1


def test_reservation_needs_an_account_of_ones_own(site):
    message = site.refusal(f"pbs_rsub -R {site.stamp(HOUR)} -D 60 -W Account_Name=bio")
    assert "alice is not a member of bio" in message
    assert "-W Account_Name=NAME" in message


def test_exclusive_reservation_commits_whole_nodes(site):
    site.reserve("-D 1:00:00 -l select=1:ncpus=1 -l place=excl")
    assert site.enforced("chem") == 92 * UNITS_PER_HOUR
    assert site.committed() == 8


def test_standing_reservation_commits_every_occurrence(site):
    message = site.refusal(f"pbs_rsub -R {site.stamp(HOUR)} -D 2:00:00 -r 'FREQ=DAILY;COUNT=51'")
    assert "needs 102 (51 occurrences of 1 cpu for 02:00:00)" in message
    until = time.strftime("%Y%m%dT%H%M%S", time.localtime(site.now() + 9 * DAY + 3 * HOUR))
    site.reserve(f"-D 2:00:00 -r 'FREQ=DAILY;UNTIL={until}'")
    assert site.enforced("chem") == 80 * UNITS_PER_HOUR
    assert site.committed() == 20


def test_reservation_counts_while_the_scheduler_has_not_answered(site):
    site.qmgr("set server scheduling=false")
    site.reserve("-D 10:00:00")
    site.collect(after=11)
    assert site.committed() == 10
    site.qmgr("set server scheduling=true")
    assert site.committed() == 10


def test_denied_reservation_commits_nothing(site):
    site.reserve("-D 1:00:00 -l ncpus=9")
    assert site.committed() == 0


def test_alteration_is_judged_by_what_it_adds(site):
    start = site.now() + 50 * HOUR
    reservation = site.reserve("-D 10:00:00 -l ncpus=4", wait=50 * HOUR)
    assert site.committed() == 40
    assert "needs 64 more" in site.refusal(f"pbs_ralter -D 26:00:00 {reservation}")
    assert "this change needs" in site.refusal(f"pbs_ralter -R {site.stamp(HOUR)} {reservation}")
    assert "this change needs" in site.refusal(
        f"pbs_ralter -E {site.stamp(start - site.now() + 2 * DAY)} {reservation}"
    )
    assert "chem" not in site.refusal(f"pbs_ralter -D 26:00:00 {reservation}", user="bob")
    site.run(f"pbs_ralter -D 25:00:00 {reservation}")
    assert site.enforced("chem") == 0
    assert site.committed() == 100


@pytest.mark.fake_only
def test_alterations_that_would_be_charged_unseen_are_refused(site):
    reservation = site.reserve("-D 1:00:00 -r 'FREQ=DAILY;COUNT=3'")
    site.run(f"pbs_ralter -D 2:00:00 {reservation}")
    assert site.committed() == 4
    site.collect(after=2 * HOUR)
    assert "has begun" in site.refusal(f"pbs_ralter -R {site.stamp(60)} {reservation}")
    site.collect(after=2 * HOUR)
    assert "run extra ones" in site.refusal(f"pbs_ralter -D 60 {reservation}")
    site.collect(after=3 * DAY)
    assert (site.balance("chem").usage, site.committed()) == (4 * UNITS_PER_HOUR, 0)


def test_reservation_cannot_be_cut_to_less_than_it_has_run(site):
    job = site.started(site.submit("-l walltime=10:00:00"))
    reservation = site.run(f"pbs_rsub --job {job}")
    site.collect(after=5)
    assert "has already run for longer" in site.refusal(f"pbs_ralter -D 2 {reservation}")
    assert site.committed() == 10


@pytest.mark.fake_only
def test_reservation_cut_back_unjudged_is_charged_for_the_time_it_ran(site):
    site.set_up(mode="charge")
    site.collect()
    reservation = site.reserve("-D 10:00:00 -l ncpus=4")
    site.collect(after=9 * HOUR)
    site.run(f"pbs_ralter -D 60 {reservation}")
    site.collect(after=DAY)
    assert site.balance("chem").usage / UNITS_PER_HOUR == pytest.approx(32, abs=0.01)
    assert site.findings() == []


def test_denied_alteration_is_retired(site):
    first = site.reserve("-D 1:00:00 -l ncpus=8")
    site.reserve("-D 1:00:00 -l ncpus=8", wait=3 * HOUR)
    site.collect()
    site.run(f"pbs_ralter -D 5:00:00 {first}")
    assert site.committed() == 16


def test_alteration_counts_while_the_scheduler_has_not_answered(site):
    reservation = site.reserve("-D 1:00:00")
    site.collect()
    site.qmgr("set server scheduling=false")
    site.run(f"pbs_ralter -D 5:00:00 {reservation}")
    site.collect(after=3)
    assert site.committed() == 5


@pytest.fixture
def member_of_both(site):
    site.do(management.add_member, "bio", "alice")
    site.collect()


def test_reservation_from_a_running_job_has_its_account_and_counts_once(site, member_of_both):
    job = site.started(site.submit("-A bio -l ncpus=2 -l walltime=25:00:00"))
    reservation = site.run(f"pbs_rsub --job {job}")
    assert account_of(site, reservation) == "bio"
    assert site.enforced("bio") == 0
    assert (site.committed("chem"), site.committed("bio")) == (0, 50)


def test_reservation_for_a_queued_job_has_its_account_and_counts_once(site, member_of_both):
    job = site.submit("-q parked -A bio -l ncpus=2 -l walltime=25:00:00")
    reservation = site.run(f"pbs_rsub -W qmove={job}")
    assert account_of(site, reservation) == "bio"
    assert site.enforced("bio") == 0
    assert (site.committed("chem"), site.committed("bio")) == (0, 50)


@pytest.mark.fake_only
@pytest.mark.parametrize(("queue", "option"), [("workq", "--job "), ("parked", "-W qmove=")])
def test_job_and_the_reservation_made_from_it_are_charged_once(site, member_of_both, queue, option):
    job = site.submit(f"-q {queue} -A bio -l ncpus=2 -l walltime=25:00:00", seconds=DAY * 2)
    site.collect(after=HOUR)
    site.run(f"pbs_rsub {option}{job}")
    site.collect(after=2 * DAY)
    assert (site.balance("bio").usage, site.committed("bio")) == (50 * UNITS_PER_HOUR, 0)
    assert site.balance("chem").usage == 0


@pytest.mark.parametrize(("queue", "option"), [("workq", "--job "), ("parked", "-W qmove=")])
def test_job_cannot_escape_its_queues_rates_by_becoming_a_reservation(site, queue, option):
    site.set_rates(queue, cpu=3)
    site.collect()
    job = site.submit(f"-q {queue} -l ncpus=2 -l walltime=10:00:00")
    if queue == "workq":
        site.started(job)
    message = site.refusal(f"pbs_rsub {option}{job}")
    assert f"this job costs 60 CPU hours in {queue}, and a reservation would be charged only 20" in message
    assert site.committed() == 60
    site.set_rates(queue, cpu=0.5, gpu=20)
    site.collect()
    site.run(f"pbs_rsub {option}{job}")
    assert site.committed() == 20


@pytest.mark.parametrize(("rate", "charged"), [(3, 3), (0.5, 1)])
def test_unjudged_reservation_from_a_job_keeps_a_dearer_queues_rates(site, rate, charged):
    site.set_up(mode="charge")
    site.set_rates("workq", cpu=rate)
    site.collect()
    job = site.started(site.submit("-l ncpus=2 -l walltime=10:00:00"))
    reservation = site.run(f"pbs_rsub --job {job}")
    site.collect(after=1)
    assert site.committed() == 20 * charged
    site.run(f"pbs_rdel {reservation}")
    site.collect(after=2)
    rows = json.loads(site.command("sbank", "transactions", "--format", "json").stdout)
    [charge] = [row for row in rows if row["kind"] == "charge"]
    assert site.balance("chem").usage == 2 * (charge["end"] - charge["start"]) * charged * RATE_SCALE > 0
    assert site.findings() == []


@pytest.fixture
def shrunk_job(site):
    """It has had 2 cpus for an hour, and 8 more until it released them."""
    site.cluster.add_node("n2")
    job = site.submit("-l select=1:ncpus=2+1:ncpus=8:host=n2 -l walltime=5:00:00", seconds=2 * HOUR)
    site.collect(after=HOUR)
    site.run(f"pbs_release_nodes -j {job} n2")
    return job


def test_job_that_has_released_nodes_cannot_become_a_reservation(site, shrunk_job):
    assert "has released nodes" in site.refusal(f"pbs_rsub --job {shrunk_job}")


def test_unjudged_reservation_from_a_job_pays_for_the_nodes_that_it_had_released(site, shrunk_job):
    site.set_up(mode="charge")
    site.collect()
    site.run(f"pbs_rsub --job {shrunk_job}")
    site.collect(after=5 * HOUR)
    assert site.balance("chem").usage / UNITS_PER_HOUR == pytest.approx(2 * 5 + 8, abs=0.01)
    assert site.findings() == []


@pytest.mark.fake_only
def test_occurrence_that_passes_while_the_server_is_down_commits_nothing(site):
    site.reserve("-D 1:00:00 -r 'FREQ=DAILY;COUNT=3'")
    assert site.committed() == 3
    site.cluster.stop_server()
    site.cluster.advance(3 * HOUR)
    site.cluster.start_server()
    assert (site.committed(), site.balance("chem").usage) == (2, 0)


def test_reservation_of_a_deleted_account_cannot_grow(site):
    reservation = site.reserve("-D 2:00:00")
    site.collect()
    site.do(management.delete_account, "chem", site.act, force=True)
    site.collect()
    assert "there is no account 'chem'" in site.refusal(f"pbs_ralter -D 500:00:00 {reservation}")
    site.run(f"pbs_ralter -D 1:00:00 {reservation}")


def test_reservation_with_no_account_grows_only_for_a_manager(site):
    site.set_up(mode="off")
    site.collect()
    reservation = site.reserve("-D 2:00:00")
    site.set_up(mode="enforce")
    site.collect()
    assert account_of(site, reservation) is None
    assert "this reservation has no account" in site.refusal(f"pbs_ralter -D 500:00:00 {reservation}")
    site.run(f"pbs_ralter -D 1:00:00 {reservation}")
    site.collect()
    site.run(f"pbs_ralter -D 3:00:00 {reservation}", user="root")


def test_reservation_cannot_be_made_from_a_strangers_job(site):
    job = site.submit("-q parked -l walltime=10:00:00")
    assert "you have no job with that id" in site.refusal(f"pbs_rsub -W qmove={job}", user="bob")
    assert site.committed() == 10


def test_guest_of_a_reservation_needs_no_account(site):
    site.do(management.remove_member, "bio", "bob")
    queue = site.reserve("-D 1:00:00 -U alice,bob").partition(".")[0]
    site.collect()
    assert site.holds(site.submit(f"-q {queue}", user="bob")) == set()
    assert site.committed() == 1


def test_queue_named_like_a_reservation_is_not_free(site):
    site.add_queue("M4000")
    assert "this job needs 101" in site.refusal("qsub -q M4000 -l walltime=101:00:00")


def test_maintenance_is_free(site):
    """The request is what `pbs_rsub --hosts` sends."""
    site.qmgr(f"set server managers=alice@{site.server.name}")
    reservation = site.reserve(f"-D 500:00:00 -l select=host={site.server.name}:ncpus=8 -l place=exclhost")
    assert account_of(site, reservation) is None
    assert site.committed() == 0


@pytest.mark.parametrize(("place", "first", "then"), [("scatter:excl", 16, 8), ("scatter", 2, 1)])
def test_running_reservation_pays_for_a_node_until_it_gives_it_up(site, place, first, then):
    site.cluster.add_node("n2")
    site.qmgr()
    chunks = f"1:ncpus=1:host=n2+1:ncpus=1:host={site.server.name}"
    reservation = site.reserve(f"-D 2:00:00 -l select={chunks} -l place={place}")
    site.collect(after=2 * HOUR)
    site.run(f"pbs_ralter -l select=1:ncpus=1:host=n2 {reservation}")
    assert site.committed() == first + then
    hours = (100 - first) // then + 1
    assert "this change needs" in site.refusal(f"pbs_ralter -D {hours + 1}:00:00 {reservation}")
    site.run(f"pbs_ralter -D {hours}:00:00 {reservation}")
    assert site.committed() == first + then * (hours - 1) > 100 - then
    site.collect(after=2 * HOUR)
    site.run(f"pbs_rdel {reservation}")
    assert site.committed() == 0
    charge = json.loads(site.command("sbank", "transactions", "--format", "json").stdout)[-1]
    assert charge["hours"] == -(first + 2 * then)
    assert re.fullmatch(
        f"reservation of {first} cpus for 01:00:00, then {then} cpus? for 02:00:00", charge["reason"]
    )
    assert site.findings() == []
