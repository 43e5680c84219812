"""Credit, the fallback queue, passes, caps, and trying the gate out. Most run on a real server too."""

import pytest

from pbslife.bank import limits
from pbslife.bank.model import Purse
from pbslife.rules.pricing import UNITS_PER_HOUR
from tests.support.gate import DAY, HOUR


def adopt(site, when_empty, hours=100, dates=""):
    site.apply_policy(f"[units.su]\nwhen_empty = {when_empty}\n[[tariffs]]\nsum = {{ ncpus = 1 }}")
    site.sbank(f"deposit -a chem -t {hours} {dates}")
    site.collect()


def hours(number):
    return f"-q parked -l walltime={number}:00:00"


def cap(site, user, number):
    site.do(limits.set_cap, Purse("chem", "su"), user, number and number * UNITS_PER_HOUR, site.act)
    site.collect()


def accepted(site, count, command, user="alice"):
    return sum(not site.cluster.run(command, user=user).returncode for _ in range(count))


@pytest.mark.parametrize("credit", ["20", '"20%"'])
def test_a_burst_does_not_pass_the_credit_limit(site, credit):
    adopt(site, f"{{ credit = {credit} }}")
    site.crash()
    assert accepted(site, 15, f"qsub {hours(10)} -- /bin/true") == 12
    assert "chem has 0 su available, credit included; this job needs 1 " in site.refusal(f"qsub {hours(1)}")
    site.collect()
    [row, _] = site.rows("balance statement -a chem")
    assert (row["available_hours"], row["credit_hours"], row["spendable_hours"]) == (-20, 20, 0)
    assert not any(job["Hold_Types"] != "n" for job in site.listing("qstat -fw").values())


def test_jobs_and_unanswered_reservations_share_one_credit(site):
    adopt(site, "{ credit = 20 }")
    site.qmgr("set server scheduling=false")
    site.reserve("-D 90:00:00")
    assert accepted(site, 3, f"qsub {hours(10)} -- /bin/true") == 3
    for _ in range(2):
        assert "has 0 su" in site.refusal(f"qsub {hours(1)}")
        assert "has 0 su" in site.refusal(f"pbs_rsub -R {site.stamp(9 * DAY)} -D 60")
        site.collect()


def test_credit_needs_a_deposit_in_force(site):
    adopt(site, "{ credit = 20 }")
    site.create("bio")
    site.sbank("project expire -a chem")
    site.collect()
    assert "bio has 0 su available;" in site.refusal(f"qsub -A bio {hours(1)}")
    assert "chem has expired" in site.refusal(f"qsub -A chem {hours(1)}")


def test_an_accounts_own_credit_takes_the_place_of_the_policys(site):
    adopt(site, "{ credit = 20 }")
    job = site.submit(hours(110))
    assert "chem has a credit limit of 0 su" in site.sbank("credit -a chem -t 0")
    site.collect()
    assert site.holds(job) == {"o"}
    site.sbank("credit -a chem --unset")
    site.collect()
    assert site.holds(job) == set()


def test_a_burst_does_not_pass_a_cap(site):
    adopt(site, '"refuse"')
    cap(site, "bob", 25)
    site.crash()
    assert accepted(site, 2, f"pbs_rsub -R {site.stamp(DAY)} -D 5:00:00", "bob") == 2
    assert accepted(site, 5, f"qsub {hours(4)} -- /bin/true", "bob") == 3
    for _ in range(2):
        refusal = site.refusal(f"qsub {hours(4)}", "bob")
        assert "bob has 3 su left of a cap in chem; this job needs 4 " in refusal
        assert "left of a cap" in site.refusal(f"pbs_rsub -R {site.stamp(2 * DAY)} -D 4:00:00", "bob")
        site.collect()
    site.submit(hours(78))


def test_a_cap_holds_only_that_members_later_jobs(site):
    adopt(site, '"refuse"')
    jobs = [site.submit(hours(10), user=user) for user in ("bob", "bob", "alice")]
    assert "left of a cap" not in site.refusal(f"qalter -l walltime=99:00:00 {jobs[0]}", "bob")
    cap(site, "bob", 15)
    assert list(map(site.holds, jobs)) == [set(), {"o"}, set()]
    assert "its user's cap in chem" in site.job(jobs[1])["comment"]
    cap(site, "bob", 21)
    assert site.holds(jobs[1]) == set()
    assert "has 1 su left of a cap" in site.refusal(f"qalter -l walltime=12:00:00 {jobs[0]}", "bob")
    site.run(f"qalter -l walltime=11:00:00 {jobs[0]}", "bob")


@pytest.mark.fake_only
def test_a_cap_counts_charges_until_the_allocation_is_renewed(site):
    adopt(site, '"refuse"', dates=f"--end {site.iso(DAY)}")
    site.sbank(f"deposit -a chem -t 100 --start {site.iso(DAY)}")
    cap(site, "bob", 10)
    site.submit("-l walltime=8:00:00", user="bob", seconds=7 * HOUR)
    site.collect(after=8 * HOUR)
    assert "bob has 3 su left" in site.refusal(f"qsub {hours(4)}", "bob")
    site.collect(after=DAY)
    site.submit(hours(10), user="bob")


@pytest.fixture
def backfill(site):
    site.add_queue("backfill", "resources_max.ncpus=8")
    adopt(site, '{ queue = "backfill" }')
    return site


def test_what_is_not_covered_goes_to_the_fallback_queue(backfill):
    site = backfill
    jobs = [site.submit(hours(number)) for number in (90, 20, 10)]
    site.collect()
    assert [(site.job(job)["queue"], site.holds(job)) for job in jobs] == [
        ("parked", set()),
        *[("backfill", set())] * 2,
    ]
    assert site.committed("chem", "su") == 120
    assert [(row["outcome"], row["account"]) for row in site.rows("refusals")] == [
        ("sent to another queue", "chem")
    ] * 2
    site.run(f"qalter -l walltime=30:00:00 {jobs[1]}")
    assert "this change needs 30 " in site.refusal(f"qmove parked {jobs[1]}")
    refusal = site.refusal(f"qsub {hours(1)} -l ncpus=9")
    assert "It could run in backfill all the same, if it kept to that queue's limits." in refusal
    assert "this reservation needs 1 " in site.refusal(f"pbs_rsub -R {site.stamp(HOUR)} -D 1:00:00")

    site.sbank("deposit -a chem -t 30")
    site.collect()
    site.run(f"qmove parked {jobs[1]}")
    site.collect()
    assert (site.job(jobs[1])["queue"], site.holds(jobs[1])) == ("parked", set())


def test_a_queued_job_that_loses_its_cover_is_moved_or_else_held(backfill):
    site = backfill
    jobs = [site.submit(one) for one in (hours(30), hours(30), f"{hours(3)} -l ncpus=10")]
    site.sbank("deduct -a chem -t 60")
    site.collect()
    site.collect()
    assert [(site.job(job)["queue"], site.holds(job)) for job in jobs] == [
        ("parked", set()),
        ("backfill", set()),
        ("parked", {"o"}),
    ]


def test_the_fallback_queue_is_no_way_round_an_expiry_a_cap_or_a_missing_award(backfill):
    site = backfill
    site.create("bio")
    cap(site, "bob", 5)
    assert "bio has 0 su" in site.refusal("qsub -A bio -q backfill -l walltime=60")
    assert "left of a cap" in site.refusal("qsub -q backfill -l walltime=200:00:00", "bob")
    job = site.submit(hours(200))
    site.sbank("project expire -a chem")
    site.collect()
    assert site.holds(job) == {"o"}
    assert "has expired" in site.refusal("qsub -q backfill -l walltime=60")


def test_a_pass_lets_one_request_through(site):
    adopt(site, '"refuse"')
    for _ in range(2):
        assert "for up to 500 su" in site.sbank("allow -a chem -u alice -t 500 --reason 'paper deadline'")
    site.collect()
    site.crash()
    assert "needs 501 " in site.refusal(f"qsub {hours(501)}")
    assert "needs 200 " in site.refusal(f"qsub {hours(200)}", "bob")
    covered, passed = site.submit(hours(10)), site.submit(hours(200))
    for _ in range(2):
        assert "needs 200 " in site.refusal(f"qsub {hours(200)}")
        site.collect()
    assert site.holds(covered) == site.holds(passed) == set()
    assert [(row["state"], row["job"], row["reason"]) for row in site.rows("passes")] == [
        ("unused", None, "paper deadline"),
        ("used", passed, "paper deadline"),
    ]


def test_a_pass_lengthens_a_running_job_or_books_a_reservation(site):
    adopt(site, '"refuse"')
    job = site.started(site.submit("-l walltime=90:00:00"))
    requests = {
        "root": f"qalter -l walltime=200:00:00 {job}",
        "alice": f"pbs_rsub -R {site.stamp(DAY)} -D 20:00:00",
    }
    for user, command in requests.items():
        assert "su available" in site.refusal(command, user)
        site.sbank("allow -a chem -u alice")
        site.collect()
        site.run(command, user)
    assert site.committed("chem", "su") == 220
    assert [row["state"] for row in site.rows("passes")] == ["used", "used"]


@pytest.mark.fake_only
def test_a_pass_comes_back_if_pbs_refuses_the_request(site):
    adopt(site, '"refuse"')
    site.sbank("allow -a chem -u alice")
    site.collect()
    site.run("qmgr -c 'set queue parked enabled=false'", "root")
    assert "not enabled" in site.refusal(f"qsub {hours(200)}")
    site.run("qmgr -c 'set queue parked enabled=true'", "root")
    site.collect()
    site.collect(after=12)
    site.submit(hours(200))


@pytest.mark.fake_only
def test_qorder_does_not_stretch_a_pass(site):
    site.add_queue("dear")
    tariffs = '[[tariffs]]\nqueues = "dear"\nsum = { ncpus = 5 }\n[[tariffs]]\nsum = { ncpus = 1 }'
    site.apply_policy("[units.su]\n" + tariffs)
    site.sbank("deposit -a chem -t 100")
    site.sbank("allow -a chem -u alice -t 200")
    site.collect()
    small, passed = site.submit("-q dear -l walltime=60"), site.submit(hours(200))
    site.collect()
    site.run(f"qorder {small} {passed}")
    site.collect(after=20)
    assert site.holds(passed) == {"o"}


def test_a_pass_can_be_taken_back(site):
    adopt(site, '"refuse"')
    site.sbank("allow -a chem -u alice")
    site.sbank("allow -a chem -u alice --cancel")
    site.collect()
    assert "needs 200 " in site.refusal(f"qsub {hours(200)}")
    assert "has no unused pass" in site.sbank("allow -a chem -u alice --cancel", fails=True)


def test_a_pass_releases_a_held_job(site):
    adopt(site, '"refuse"')
    jobs = [site.submit(hours(40)) for _ in range(2)]
    site.sbank("deduct -a chem -t 90")
    site.collect()
    for _ in range(2):
        assert "may run whether chem covers it or not" in site.sbank(f"allow -j {jobs[1].split('.')[0]}")
    site.collect()
    assert list(map(site.holds, jobs)) == [{"o"}, set()]
    assert [row["job"] for row in site.rows("passes")] == jobs[1:]


@pytest.mark.fake_only
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("allow -a chem -u carol", "carol is not a member of chem"),
        ("allow -a bio -u alice", "bio has had no deposit of su"),
        ("allow -j 7", "no live job or whole array '7'"),
        ("allow -a chem", "name a member with -a and -u"),
        ("allow -j 7 -t 5", "takes none of"),
        ("credit -a chem", "either the limit with -t, or --unset"),
        ("credit -a chem -t 5 --unit euro", "no unit 'euro'; it has su"),
    ],
)
def test_an_exception_that_makes_no_sense_is_refused(site, line, message):
    adopt(site, '"refuse"')
    site.create("bio")
    assert message in site.sbank(line, fails=True)


def test_the_mode_charge_lists_what_it_would_have_refused(backfill):
    site = backfill
    site.create("bio", members=["bob"])
    cap(site, "bob", 10)
    site.sbank("cluster set --mode charge")
    site.collect()
    site.crash()
    jobs = [site.submit(hours(6), user="bob") for _ in range(2)]
    jobs += [site.submit(f"-A bio {hours(1)}"), site.submit(hours(500))]
    site.run(f"qalter -l walltime=50:00:00 {jobs[0]}", "bob")
    site.collect()
    assert {(site.job(job)["queue"], *site.holds(job)) for job in jobs} == {("parked",)}
    rows = site.rows("refusals")
    assert {row["outcome"] for row in rows[:2] + rows[3:]} == {"would be refused"}
    assert [(row["request"], row["user"], row["account"], row["reason"][:27]) for row in rows] == [
        ("qsub", "bob", "chem", "bob has 4 su left of a cap "),
        ("qsub", "alice", "bio", "alice is not a member of bi"),
        ("qsub", "alice", "chem", "chem does not cover it, so "),
        ("qalter", "bob", "chem", "bob has 4 su left of a cap "),
    ]
    assert rows[2]["outcome"] == "would be sent to another queue"
    assert len(site.rows("refusals -a BIO")) == 1


def places(site, *jobs):
    site.collect()
    site.collect(after=1)
    return [(site.job(job)["queue"], *site.holds(job)) for job in jobs]


def test_the_fallback_queue_can_be_a_routing_queue(site):
    site.add_queue("small", "resources_max.ncpus=2,from_route_only=true")
    site.add_queue("large", "resources_max.ncpus=8")
    site.add_queue("backfill", "route_destinations=small", kind="route", started=True)
    site.qmgr("set queue backfill route_destinations+=large")
    adopt(site, '{ queue = "backfill" }')
    covered = [site.submit(f"{hours(5)} -l ncpus={cpus}") for cpus in (1, 4, 9)]
    sent = [site.submit(f"{hours(200)} -l ncpus={cpus}") for cpus in (1, 4)]
    assert places(site, *sent) == [("small",), ("large",)]
    site.run(f"qalter -l walltime=201:00:00 {sent[1]}")
    assert "this change needs 200 " in site.refusal(f"qmove parked {sent[0]}")
    site.sbank("deduct -a chem -t 99")
    assert places(site, *covered) == [("small",), ("large",), ("parked", "o")]
    assert len([row for row in site.pbslife_rows("events") if row["type"].endswith("move.requested")]) == 2


def test_a_route_that_may_lead_to_the_fallback_queue_is_no_way_past_the_balance(backfill):
    site = backfill
    site.qmgr("set queue backfill acl_user_enable=true,acl_users=bob")
    site.add_queue("any", "route_destinations=backfill", kind="route", started=True)
    site.qmgr("set queue any route_destinations+=parked")
    assert "this job needs 200 " in site.refusal("qsub -q any -l walltime=200:00:00")


@pytest.mark.parametrize("setting", ["enabled=false", "acl_user_enable=true,acl_users=bob"])
def test_a_fallback_queue_that_is_closed_to_a_user_takes_none_of_their_jobs(backfill, setting):
    site = backfill
    site.qmgr(f"set queue backfill {setting}")
    assert "chem has 100 su available; this job needs 200 " in site.refusal(f"qsub {hours(200)}")
    job = site.submit(hours(50))
    site.sbank("deduct -a chem -t 60")
    assert places(site, job) == [("parked", "o")]
    site.qmgr("set queue backfill enabled=true,acl_user_enable=true,acl_users=alice")
    site.run(f"qmove backfill {job}")
    assert places(site, job, site.submit(hours(200))) == [("backfill",)] * 2


@pytest.mark.parametrize("option", ["-W qmove=", "--job "])
def test_a_job_in_the_fallback_queue_becomes_a_reservation_only_once_it_is_covered(backfill, option):
    site = backfill
    site.qmgr(f"set queue backfill started={'job' in option}")
    job = site.submit(hours(150))
    if "job" in option:
        site.started(job)
    site.collect()
    assert "chem has 100 su available; this reservation needs 150 " in site.refusal(f"pbs_rsub {option}{job}")
    site.sbank("deposit -a chem -t 50")
    site.collect()
    site.run(f"pbs_rsub {option}{job}")
    site.collect(after=2)
    assert site.committed("chem", "su") == 150


def test_a_reservation_is_no_way_out_of_the_banks_hold(site):
    adopt(site, '"refuse"')
    job = site.submit(hours(90))
    site.sbank("deduct -a chem -t 50")
    assert places(site, job) == [("parked", "o")]
    assert "this reservation needs 90 " in site.refusal(f"pbs_rsub -W qmove={job}")


@pytest.mark.fake_only
def test_a_job_that_qorder_has_started_outside_the_fallback_queue_goes_back_there(backfill, caplog):
    site = backfill
    covered, uncovered = site.submit("-h -l walltime=60"), site.submit(hours(200))
    site.run(f"qorder {covered} {uncovered}")
    site.started(uncovered)
    for _ in range(6):
        site.collect(after=5)
    assert (site.job(uncovered)["job_state"], places(site, uncovered)) == ("Q", [("backfill",)])
    assert "could not move" not in caplog.text
