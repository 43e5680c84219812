"""Each occurrence is judged by the deposits in force at its start. These run on a real server too."""

import json
import os
import random
import time
from pathlib import Path

import pytest

from pbslife.bank import management
from pbslife.hook.gate import tally
from pbslife.rules.pricing import UNITS_PER_HOUR
from tests.support.gate import DAY, HOUR

TERM = 10 * DAY
NEXT_TERM = TERM + DAY


def hours(amount):
    return amount / UNITS_PER_HOUR


@pytest.fixture
def terms(site):
    """alice's default, phys, has 100 hours for this term and 60 for the next."""
    end = int(site.now()) + TERM
    site.do(management.remove_member, "chem", "alice")
    site.create("phys", 100, end=end)
    site.deposit("phys", 60, start=end, end=end + TERM)
    site.collect()
    return site


def rsub(site, options, wait):
    return f"pbs_rsub -R {site.stamp(wait)} {options}"


def figures(site, name="phys"):
    """The limit, what is committed and what is available, as the statement shows them."""
    site.collect()
    assert site.findings() == []
    balance = site.balance(name)
    return hours(balance.limit), hours(balance.committed), hours(balance.available)


def test_hours_that_will_have_expired_book_nothing(terms):
    wait = 3 * TERM
    day = time.strftime("%Y-%m-%d", time.localtime(terms.now() + wait))
    assert terms.refusal(rsub(terms, "-D 1:00:00", wait)) == (
        f"pbs_rsub: phys has 0 CPU hours available on {day}; this reservation needs 1 (1 cpu for 01:00:00). "
        "Make it shorter or smaller, choose another date, or ask for a deposit.\n"
    )


def test_next_terms_deposit_books_next_term_and_leaves_todays_jobs_alone(terms):
    job = terms.submit("-q parked -l walltime=90:00:00")
    assert "has 60 CPU hours available on" in terms.refusal(rsub(terms, "-D 61:00:00", NEXT_TERM))
    terms.reserve("-D 60:00:00", wait=NEXT_TERM)
    assert hours(terms.enforced("phys")) == 10
    assert figures(terms) == (100, 90, 10)
    assert hours(terms.balance("phys").committed_later) == 60
    assert terms.holds(job) == set()
    assert "has 0 CPU hours available on" in terms.refusal(rsub(terms, "-D 60", NEXT_TERM + 5 * DAY))
    [row] = json.loads(
        terms.command("sbank", "balance", "statement", "-a", "phys", "--format", "json").stdout
    )
    assert (row["committed_hours"], row["available_hours"]) == (90, 10)


def test_account_with_no_deposit_in_force_can_book_one_to_come(site):
    now = int(site.now())
    site.create("phys", 10, start=now - 2 * DAY, end=now - DAY)
    site.deposit("phys", 60, start=now + TERM)
    site.collect()
    assert "has expired" in site.refusal(rsub(site, "-D 60 -W Account_Name=phys", HOUR))
    site.reserve("-D 60:00:00 -W Account_Name=phys", wait=NEXT_TERM)
    assert figures(site)[1:] == (0, 0)


@pytest.mark.parametrize("is_collected", [False, True])
def test_jobs_cannot_spend_what_a_reservation_needs_of_a_deposit_that_spans_both(terms, is_collected):
    terms.deposit("phys", 50)
    terms.collect()
    terms.reserve("-D 90:00:00", wait=NEXT_TERM)
    if is_collected:
        assert figures(terms) == (150, 30, 120)
        assert hours(terms.balance("phys").expiring) == 100
    assert "has 120 CPU hours available;" in terms.refusal("qsub -l walltime=121:00:00")
    terms.submit("-q parked -l walltime=115:00:00")
    assert "has 5 CPU hours available on" in terms.refusal(rsub(terms, "-D 6:00:00", NEXT_TERM))
    assert figures(terms) == (150, 145, 5)


def test_standing_reservation_is_judged_in_each_period(terms):
    rule = "-r 'FREQ=DAILY;COUNT=17'"
    message = terms.refusal(rsub(terms, f"-D 9:00:00 {rule}", HOUR))
    assert "has 60 CPU hours available on" in message
    assert "needs 63 for that period (7 occurrences of 1 cpu for 09:00:00)" in message
    assert "has 0 CPU hours" in terms.refusal(rsub(terms, "-D 60 -r 'FREQ=DAILY;COUNT=21'", HOUR))
    terms.reserve(f"-D 8:00:00 {rule}")
    assert hours(terms.enforced("phys")) == 20
    assert figures(terms) == (100, 80, 20)
    assert "has 4 CPU hours" in terms.refusal(rsub(terms, "-D 5:00:00", NEXT_TERM))


def test_recurring_deposit_pays_for_each_of_its_periods(site):
    site.create("phys", 10, every="month", start=int(site.now()) - 60)
    site.collect()
    options = "-W Account_Name=phys -r 'FREQ=DAILY;INTERVAL=31;COUNT=24'"
    assert "has 10 CPU hours" in site.refusal(rsub(site, f"-D 11:00:00 {options}", HOUR))
    site.reserve(f"-D 10:00:00 {options}")
    assert figures(site) == (10, 10, 0)
    assert hours(site.balance("phys").committed_later) == 230


def test_parent_must_cover_the_date_too(terms):
    terms.create("science", 1000, members=[], end=int(terms.now()) + TERM + 5 * DAY)
    terms.do(management.set_parent, "phys", "science")
    terms.collect()
    assert "within the limit of science" in terms.refusal(rsub(terms, "-D 60", TERM + 6 * DAY))
    terms.reserve("-D 60:00:00", wait=NEXT_TERM)
    assert [hours(one.available) for one in terms.line("phys")] == [100, 940]
    assert (figures(terms), figures(terms, "science")) == ((100, 0, 100), (1000, 60, 940))


def test_burst_cannot_overdraw_next_term_with_the_collector_stopped(terms):
    commands = [rsub(terms, "-D 10:00:00", NEXT_TERM + number * DAY) for number in range(8)]
    assert [terms.cluster.run(one, user="alice").returncode == 0 for one in commands] == [True] * 6 + [
        False
    ] * 2
    terms.submit("-q parked -l walltime=100:00:00")
    assert figures(terms) == (100, 100, 0)


def test_unconfirmed_reservation_keeps_its_dates_in_the_store(terms):
    terms.qmgr("set server scheduling=false")
    terms.reserve("-D 8:00:00 -r 'FREQ=DAILY;COUNT=17'")
    assert figures(terms) == (100, 80, 20)
    assert "has 4 CPU hours" in terms.refusal(rsub(terms, "-D 5:00:00", NEXT_TERM))


def move(site, reservation, wait, length):
    return f"pbs_ralter -R {site.stamp(wait)} -D {length}:00:00 {reservation}"


def test_moved_reservation_is_judged_at_its_new_start(terms):
    reservation = terms.reserve("-D 80:00:00")
    terms.collect()
    assert "has 0 CPU hours available on" in terms.refusal(move(terms, reservation, 3 * TERM, 1))
    assert "has 60 CPU hours available on" in terms.refusal(move(terms, reservation, NEXT_TERM, 80))
    terms.run(move(terms, reservation, NEXT_TERM, 60))
    assert "has 0 CPU hours" in terms.refusal(rsub(terms, "-D 60", NEXT_TERM))
    assert figures(terms) == (100, 0, 100)
    terms.submit("-q parked -l walltime=50:00:00")
    assert "has 50 CPU hours available;" in terms.refusal(move(terms, reservation, DAY, 60))
    assert "needs 1 more" in terms.refusal(f"pbs_ralter -D 61:00:00 {reservation}")


def test_start_that_pbs_reads_as_at_once_is_not_judged_as_a_date(site):
    start = time.strftime("%Y%m%d%H%M", time.localtime(1893488460))
    reservation = site.reserve("-D 60")
    site.collect()
    for command in (f"pbs_rsub -R {start} -D 60", f"pbs_ralter -R {start} -D 60 {reservation}"):
        assert "as soon as possible" in site.refusal(command)


def test_move_within_one_deposit_holds_no_job_while_the_scheduler_decides(site):
    site.deposit("chem", 1, start=int(site.now()) + TERM)
    reservation = site.reserve("-D 70:00:00")
    job = site.submit("-q parked -l walltime=20:00:00")
    site.collect()
    site.qmgr("set server scheduling=false")
    site.run(move(site, reservation, NEXT_TERM, 70))
    assert figures(site, "chem")[2] == 0
    assert site.holds(job) == set()
    site.qmgr("set server scheduling=true")
    assert figures(site, "chem") == (100, 89, 11)


def test_a_tally_of_the_first_release_overdraws_and_holds_nothing(terms):
    """Its lines have no unit and no dates."""
    terms.qmgr("set server scheduling=false")
    terms.reserve("-D 50:00:00", wait=NEXT_TERM)
    terms.crash()
    for path in Path(tally.folder_of(str(terms.server.folder))).iterdir():
        path.write_text(path.read_text().partition("\t#")[0] + "\n")
    job = terms.submit("-q parked -l walltime=50:00:00")
    assert "has 0 CPU hours" in terms.refusal("qsub -l walltime=60")
    terms.collect()
    assert "has 10 CPU hours" in terms.refusal(rsub(terms, "-D 11:00:00", NEXT_TERM))
    terms.qmgr("set server scheduling=true")
    assert (figures(terms), terms.holds(job)) == ((100, 50, 50), set())


@pytest.mark.fake_only
@pytest.mark.parametrize("seed", range(int(os.environ.get("PBSLIFE_TEST_SEEDS", "3"))))
def test_nothing_that_is_let_in_ever_overdraws(site, seed):
    """Whenever the collector has run, each level's balance is checked, as the days pass."""
    pick, now = random.Random(seed).choice, int(site.now())
    site.create("science", 10, members=[], end=now + 5 * DAY)
    site.create("phys", 10, parent="science", end=now + 6 * DAY)
    for name in ("science", "phys") * 4:
        start = now + pick([0, 0, 1, 2, 4]) * DAY
        site.deposit(name, pick([5, 20, 40]), start=start, end=pick([None, start + DAY, start + 3 * DAY]))
    site.collect()
    reservations = []
    for _ in range(60):
        wait, length = pick(range(1, 7 * 24)) * HOUR, pick([1, 3, 8])
        rule = pick(["", "", "-r 'FREQ=DAILY;COUNT=3'"])
        command = pick(
            [
                rsub(site, f"-D {length}:00:00 -W Account_Name=phys {rule}", wait),
                move(site, pick(reservations or ["R999"]), wait, length),
                f"qsub -A phys -l ncpus={length} -l walltime=1:00:00 -- /bin/sleep 3599",
            ]
        )
        reply = site.cluster.run(command, user="alice")
        if command.startswith("pbs_rsub") and not reply.returncode:
            reservations.append(reply.stdout.split()[0])
        site.cluster.advance(1)
        for job in site.run("qselect -s Q").split():
            # Only a running collector could keep it from starting after its deposit has ended.
            site.run(f"qdel {job}")
        site.cluster.advance(pick([2, 5]) * HOUR)
        if pick([True, False, False]):
            site.collect(after=61)
            site.collect(after=61)
            assert site.balance("phys").available >= 0
    assert reservations
    assert site.findings() == []
