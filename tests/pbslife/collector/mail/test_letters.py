"""What the managers of accounts read."""

import time

import pytest

from pbslife.collector.mail.letters import header_name
from pbslife.config.tables import MailKind
from pbslife.store.tables.bank import bank_accounts
from tests.support.gate import DAY, HOUR
from tests.support.receiver import wait_for
from tests.support.smtp import text_of

pytestmark = pytest.mark.fake_only

PIA, BEN = "pia@uni.example", "ben@uni.example"
BACKFILL = '[units.su]\nwhen_empty = { queue = "backfill" }\n[[tariffs]]\nsum = { ncpus = 1 }'


def test_a_threshold_goes_once_to_each_manager_and_address(site, smtp):
    site.appoint("chem", "pia", "dan", title="Café chemistry", addresses="office@lab.example PIA@uni.example")
    site.use(74)
    assert not smtp.take()
    site.park(5)
    site.use(2)
    messages = smtp.take()
    assert [one.recipients for one in messages] == [["dan@uni.example"], ["office@lab.example"], [PIA]]
    assert messages[0]["Subject"] == f"[{site.server.cluster}] chem has used 75% of its cpu-hours"
    assert text_of(messages[0]) == (
        f"The account chem (Café chemistry) on {site.server.cluster} has used at least 75% of its CPU hours. "
        "Allocation 100 CPU hours Used 76 CPU hours Set aside for unfinished jobs 5 CPU hours "
        "Left 19 CPU hours A job that it cannot pay for is refused. To ask for more, write to "
        f"bank@hpc.example. For the details, run: sbank balance statement -c {site.server.cluster} -a chem "
        "You get this as a manager or a contact of chem."
    )
    assert "76" in site.sbank(f"balance statement -c {site.server.cluster} -a chem")
    site.crash()
    site.use(1)
    assert not smtp.take()


def test_an_account_that_runs_out_is_told_once_until_it_gets_more(site, smtp):
    site.use(70)
    job = site.use(30)
    assert smtp.subjects() == [(PIA, "chem has used all of its cpu-hours")]
    for _ in range(3):
        site.sbank(f"refund job -j {job}")
        site.collect()
        job = site.use(30)
    assert len(site.events("pbs.account.exhausted")) == 4
    assert not smtp.take()
    site.deposit("chem", 100)
    site.collect()
    site.use(85)
    assert smtp.subjects() == [(PIA, "chem has used 90% of its cpu-hours")]


def test_each_period_of_a_recurring_deposit_has_its_own_warnings(site, smtp):
    site.restart(smtp.settings(kinds=["thresholds"]))
    site.create("term", 10, every="month")
    site.appoint("term", "tom")
    for _ in range(2):
        site.collect(after=site.balance("term").expires_at + 1 - site.now())
        site.use(8, "-A term")
        assert smtp.subjects() == [("tom@uni.example", "term has used 75% of its cpu-hours")]


def test_an_expiry_is_warned_of_and_then_told(site, smtp):
    site.restart('timezone = "UTC"\n' + smtp.settings(kinds=["expiry"]))
    end = int(site.now()) // DAY * DAY + 30 * DAY
    site.create("term", 10, end=end)
    site.appoint("term", "tom")
    site.collect()
    site.use(8, "-A term")
    site.collect(after=17 * DAY)
    [warning] = smtp.take()
    day = time.strftime("%Y-%m-%d", time.gmtime(end - 1))
    assert warning["Subject"].endswith(f"term's allocation of cpu-hours ends on {day}")
    assert f"at the end of {day}. What is left of it then is lost. Today that is 2 CPU" in text_of(warning)
    site.collect(after=14 * DAY)
    assert smtp.subjects() == [("tom@uni.example", "term's allocation of cpu-hours has ended")]


def test_an_allocation_that_is_renewed_says_so(site, smtp):
    site.restart('timezone = "UTC"\n' + smtp.settings())
    end = int(site.now()) // DAY * DAY + 30 * DAY
    site.create("term", 10, end=end)
    site.appoint("term", "tom")
    day = time.strftime("%Y-%m-%d", time.gmtime(end))
    site.sbank(f"deposit -a term -t 25 --start {day} --every month")
    site.collect()
    site.use(8, "-A term")
    site.collect(after=17 * DAY)
    messages = smtp.take()
    assert len(messages) == 2
    assert all(f"It gets a new 25 CPU hours on {day}." in text_of(one) for one in messages)


def test_the_end_of_one_deposit_is_not_told_as_the_end_of_all(site, smtp):
    site.restart('timezone = "UTC"\n' + smtp.settings(kinds=["expiry"]))
    end = int(site.now()) // DAY * DAY + 30 * DAY
    day = time.strftime("%Y-%m-%d", time.gmtime(end - 1))
    for name in ("chem", "bio"):
        site.sbank(f"deposit -a {name} -t 3 --end {day}")
    site.collect()
    site.use(1)
    site.use(3, user="bob")
    site.collect(after=17 * DAY)
    assert smtp.subjects() == [(PIA, f"2 unused cpu-hours of chem expire on {day}")]


def test_many_held_jobs_make_one_message_and_the_next_waits_a_day(site, smtp):
    jobs = [site.park(1) for _ in range(60)]
    foreign = site.park(1, user="bob")
    site.deduct("chem", 70)
    site.gather()
    [message] = smtp.take()
    assert (message["To"], message["Subject"].partition("] ")[2]) == (PIA, "30 jobs of chem are on hold")
    assert "the allocation of chem no longer covers it. A deposit releases it." in text_of(message)
    assert f"alice: {', '.join(jobs[30:33])} and 27 more" in text_of(message)
    assert foreign not in text_of(message)
    site.crash()
    site.deduct("chem", 10)
    site.gather()
    site.collect(after=23 * HOUR)
    assert not smtp.take()
    site.collect(after=HOUR)
    assert smtp.subjects() == [(PIA, "40 jobs of chem are on hold")]
    site.collect(after=2 * DAY)
    assert not smtp.take()


def test_an_operators_hold_and_one_that_is_soon_released_are_not_told(site, smtp):
    site.run(f"qhold -h o {site.park(1)}", user="root")
    job = site.park(60)
    site.deduct("chem", 50)
    site.collect()
    site.collect()
    assert site.holds(job) == {"o"}
    site.deposit("chem", 50)
    site.gather()
    assert not smtp.take()


def test_a_hold_of_a_former_member_names_no_other_account(site, smtp):
    site.sbank("project useradd -a chem -u bob -s")
    site.collect()
    job = site.park(1, "-A chem", "bob")
    site.sbank("project userdel -a chem -u bob")
    site.gather()
    [message] = smtp.take()
    assert f"its user is not a member of chem. Making them one releases it. bob: {job}" in text_of(message)
    assert "bio" not in text_of(message)


def test_jobs_that_the_bank_sends_to_the_fallback_queue_make_one_message(site, smtp):
    site.add_queue("backfill", "max_queued=[o:PBS_ALL=3]")
    site.apply_policy(BACKFILL)
    site.sbank("deposit -a chem -t 100")
    site.collect()
    site.submit("-q backfill -l walltime=1")
    site.collect(after=60)
    moved, sent = site.park(90), site.park(20)
    site.sbank("deduct -a chem -t 50")
    site.collect()
    site.collect(after=60)
    assert [site.job(job)["queue"] for job in (moved, sent)] == ["backfill"] * 2
    site.refusal("qsub -q parked -l walltime=200:00:00")
    site.gather()
    [message] = smtp.take()
    assert message["Subject"].endswith("2 jobs of chem went to a low-priority queue")
    assert (
        f"queue backfill. Jobs there may wait longer, and are still charged. alice: {moved}, {sent} To"
        in text_of(message)
    )


def test_a_fallback_queue_that_routes_is_told_of_by_mail_and_by_why(site, smtp):
    site.add_queue("slow")
    site.add_queue("backfill", "route_destinations=slow", kind="route", started=True)
    site.apply_policy(BACKFILL)
    site.sbank("deposit -a chem -t 100")
    site.collect()
    covered, moved, sent = site.park(5), site.park(90), site.park(20)
    site.sbank("deduct -a chem -t 50")
    site.collect()
    site.collect(after=60)
    site.gather()
    [message] = smtp.take()
    assert f"alice: {moved}, {sent} To" in text_of(message)
    told = [
        [row["text"] for row in site.pbslife_rows(f"why {job}") if row["cause"] == "fallback"]
        for job in (covered, moved, sent)
    ]
    sentence = "It is in slow, the low-priority queue for jobs that their account cannot pay for."
    assert told == [[], [sentence], [sentence]]


def test_a_sub_account_is_told_its_own_figures_and_with_no_manager_its_parents_is_told(site, smtp):
    site.appoint("chem", "pia", addresses="office@lab.example")
    for name in ("sub", "orphan"):
        site.create(name, 40, parent="chem")
    site.appoint("sub", "sam")
    site.deduct("chem", 37)
    site.collect()
    site.use(30, "-A sub")
    site.use(31, "-A orphan")
    site.collect()
    assert [one for one in smtp.subjects() if "chem has" not in one[1]] == [
        (PIA, "orphan has used 75% of its cpu-hours"),
        ("sam@uni.example", "sub has used 75% of its cpu-hours"),
    ]
    site.deposit("sub", 20)
    site.collect()
    site.deduct("sub", 20)
    site.deduct("sub", 1)
    site.collect()
    [message] = [one for one in smtp.take() if one["To"] == "sam@uni.example"]
    assert site.balance("sub").capped_by == "chem"
    assert "Left 9 CPU hours" in text_of(message)
    assert "chem" not in text_of(message)


def test_no_text_in_the_store_reaches_a_header(site, smtp):
    forged = "x\r\nBcc: eve@lab.example\r\n\r\n=?utf-8?q?y?="
    with site.store.write() as connection:
        two = "a@lab.example,eve@lab.example"
        connection.execute(bank_accounts.update().filter_by(key="chem").values(title=forged, addresses=two))
    site.use(80)
    [message] = smtp.take()
    assert message.recipients == [PIA]
    assert "eve" not in str(message.items())
    assert r"(x\r\nBcc:" in text_of(message)
    [failed] = site.rows("mail list --state failed")
    assert (failed["address"], failed["error"]) == (two, "that is not a mail address")
    assert header_name(forged) == "x__Bcc:_eve@lab.example______utf-8_q_y__"


def test_turning_mail_on_does_not_send_the_past(site, smtp):
    site.restart("")
    site.use(80)
    site.park(10)
    site.deduct("chem", 15)
    site.collect(after=40 * DAY)
    assert "mail is off" in site.command("sbank", "mail", "list").stderr
    site.restart(smtp.settings(kinds=list(MailKind)))
    site.gather()
    assert not smtp.take()
    site.use(40, user="bob")
    assert (BEN, "bio has used 75% of its cpu-hours") in smtp.subjects()


@pytest.mark.parametrize(
    ("deposit", "subjects"), [(2, [(PIA, "chem has used 75% of its cpu-hours")]), (50, [])]
)
def test_a_warning_that_a_deposit_overtakes_is_sent_only_if_it_is_still_true(site, smtp, deposit, subjects):
    site.submit("-l walltime=80:00:00", seconds=80 * HOUR)
    site.cluster.advance(80 * HOUR)
    wait_for(lambda: site.live_collector.step() and "threshold" in site.command("pbslife", "events").stdout)
    site.deposit("chem", deposit)
    site.collect()
    assert smtp.subjects() == subjects
