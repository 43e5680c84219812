"""Whom the gate judges a request by, and who is told what."""

import os

import pytest

from pbslife.bank import management
from pbslife.hook.gate import access
from pbslife.rules.pricing import UNITS_PER_HOUR
from tests.support.gate import HOUR

NO_FIGURE = "chem does not cover this request. Ask for less, or ask one of its members."


@pytest.fixture
def trusting(site):
    """alice's .rhosts names bob."""
    site.cluster.add_user("alice", rhosts=["bob"])
    return site


def test_job_is_judged_by_whom_it_runs_as(trusting):
    site = trusting
    job = site.submit("-q parked -u alice -l walltime=60:00:00", user="bob")
    assert (site.committed("chem"), site.committed("bio"), site.holds(job)) == (60, 0, set())
    assert "alice is not a member of bio" in site.refusal("qsub -u alice -A bio -l walltime=60", user="bob")
    assert site.refusal("qsub -u alice -l walltime=41:00:00", user="bob") == f"qsub: {NO_FIGURE}\n"


@pytest.mark.parametrize(
    ("users", "account"), [("bob,alice@mars", "chem"), ("alice@MARS,bob", "chem"), ("alice@venus,bob", "bio")]
)
def test_user_for_this_host_is_taken_from_a_list(trusting, users, account):
    trusting.submit(f"-q parked -u {users} -l walltime=1:00:00", user="bob")
    assert trusting.committed(account) == 1


def test_default_account_is_that_of_whom_it_runs_as_while_only_charging(trusting):
    trusting.set_up(mode="charge")
    trusting.collect()
    trusting.submit("-q parked -u alice -l walltime=1:00:00", user="bob")
    assert trusting.committed("chem") == 1


def test_new_user_of_a_job_must_be_a_member(trusting):
    site = trusting
    job = site.submit("-q parked -l walltime=10:00:00", user="bob")
    assert "alice is not a member of bio" in site.refusal(f"qalter -u alice {job}", user="bob")
    site.run(f"qalter -u alice -A chem {job}", user="bob")
    assert (site.committed("chem"), site.committed("bio"), site.holds(job)) == (10, 0, set())
    assert NO_FIGURE in site.refusal(f"qalter -l walltime=101:00:00 {job}", user="bob")


def test_reservation_is_judged_by_the_user_that_it_names(trusting):
    trusting.reserve("-u alice -D 60:00:00", user="bob")
    assert (trusting.committed("chem"), trusting.committed("bio")) == (60, 0)


@pytest.fixture(params=["rhosts", "manager"])
def job_that_bob_may_change(site, request):
    if request.param == "rhosts":
        site.cluster.add_user("alice", rhosts=["bob"])
    else:
        site.qmgr('set server managers="+bob@*"')
    site.set_rates("dear", cpu=20)
    site.add_queue("dear")
    return site.submit("-q parked -l walltime=10:00:00"), request.param


def test_change_by_another_whom_pbs_allows_is_judged_and_counted(site, job_that_bob_may_change):
    job, right = job_that_bob_may_change
    told = NO_FIGURE if right == "rhosts" else "chem has 90 CPU hours available"
    assert "alice is not a member of bio" in site.refusal(f"qalter -A bio {job}", user="bob")
    assert told in site.refusal(f"qalter -l walltime=101:00:00 {job}", user="bob")
    assert told in site.refusal(f"qmove dear {job}", user="bob")
    site.run(f"qalter -l walltime=30:00:00 {job}", user="bob")
    assert site.enforced("chem") == 70 * UNITS_PER_HOUR
    assert site.committed() == 30


def test_managers_change_of_a_reservation_is_judged(site):
    site.qmgr('set server managers="+bob@*"')
    reservation = site.reserve("-D 1:00:00")
    site.collect()
    assert "needs 100 more" in site.refusal(f"pbs_ralter -D 101:00:00 {reservation}", user="bob")


@pytest.mark.parametrize(
    "command",
    [
        "qsub -u alice -l walltime={hours}:00:00",
        "qalter -l walltime={hours}:00:00 {queued}",
        "qalter -l walltime={hours}:00:00 {running}",
        "qalter -u alice -A chem -l walltime={hours}:00:00 {own}",
        "pbs_rsub -u alice -R {start} -D {hours}:00:00",
        "pbs_ralter -D {hours}:00:00 {reservation}",
        "pbs_rsub --job {running}",
    ],
)
@pytest.mark.parametrize("is_member", [False, True])
def test_stranger_gets_one_answer_whatever_the_balance_and_ties_up_nothing(site, command, is_member):
    if is_member:
        site.do(management.add_member, "chem", "bob")
    names = {
        "queued": site.submit("-q parked -l walltime=1:00:00"),
        "running": site.started(site.submit("-l walltime=1:00:00")),
        "own": site.submit("-q parked -l walltime=1:00:00", user="bob"),
        "reservation": site.reserve("-D 1:00:00"),
        "start": site.stamp(5 * HOUR),
    }
    site.collect()
    covered, uncovered = (
        site.refusal(command.format(hours=hours, **names), user="bob") for hours in (50, 500)
    )
    assert covered == uncovered
    assert "hours available" not in covered
    assert site.enforced("chem") == 97 * UNITS_PER_HOUR


def test_rhosts_counts_for_no_alteration_with_flatuid(trusting):
    trusting.qmgr("set server flatuid=true")
    job = trusting.submit("-q parked -l walltime=1:00:00")
    assert "Unauthorized" in trusting.refusal(f"qalter -l walltime=50:00:00 {job}", user="bob")
    assert trusting.enforced("chem") == 99 * UNITS_PER_HOUR


@pytest.mark.parametrize(
    ("managers", "is_manager"),
    [
        ("+bob@*", True),
        ("alice@*, bob@*.Example.org", True),
        ("bob@other", False),
        ("-bob@login.example.org,bob@*", False),
        ("bobby@*", False),
    ],
)
def test_list_of_managers_is_read_as_pbs_reads_it(managers, is_manager):
    assert access.is_manager({"managers": managers}, "bob", "Login.example.org") == is_manager


@pytest.mark.fake_only
def test_rhosts_that_is_a_pipe_does_not_stall_the_server(trusting):
    file = trusting.cluster.server.home_folder("alice") / ".rhosts"
    job = trusting.submit("-q parked -l walltime=1:00:00")
    file.unlink()
    os.mkfifo(file)
    assert "Unauthorized" in trusting.refusal(f"qalter -l walltime=50:00:00 {job}", user="bob")
