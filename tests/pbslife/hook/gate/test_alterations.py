"""The ways round the gate by qalter and qmove. These run on a real server too."""

import pytest

from pbslife.bank import management
from pbslife.rules.pricing import UNITS_PER_HOUR
from tests.support.gate import HOUR


@pytest.mark.parametrize(
    ("submitted", "change", "hours"),
    [
        ("", "-l walltime=30:00:00", 30),
        ("", "-l ncpus=3", 30),
        ("-l ncpus=4", "-l ncpus=2", 20),
        ("-l ncpus=4", "-l select=2:ncpus=3", 60),
        ("-l select=1:ncpus=1", "-l place=excl", 80),
        ("", "-l min_walltime=60 -l max_walltime=50:00:00", 50),
        ("-J 1-4", "-l walltime=20:00:00", 80),
    ],
)
def test_alteration_is_counted_once(site, submitted, change, hours):
    job = site.submit(f"-q parked -l walltime=10:00:00 {submitted}")
    before = site.committed()
    site.run(f"qalter {change} {job}")
    assert site.enforced("chem") == (100 - max(hours, before)) * UNITS_PER_HOUR
    assert site.committed() == hours


def test_alteration_beyond_the_balance_is_refused(site):
    job = site.submit("-q parked -l walltime=60:00:00")
    message = site.refusal(f"qalter -l ncpus=2 {job}")
    assert (
        "chem has 40 CPU hours available; this change needs 60 more (2 cpus for 60:00:00 in all)" in message
    )
    assert site.events("pbs.job.refused")[0]["subject"] == job
    assert "needs 41 more" in site.refusal(f"qalter -l walltime=101:00:00 {job}", user="root")


def test_alterations_that_the_log_would_hide_do_not_get_through(site):
    job = site.submit("-q parked -l walltime=10:00:00")
    assert "Use -l select" in site.refusal(f"qalter -l nodes=4 {job}")
    site.qmgr("set queue parked resources_max.walltime=50:00:00")
    site.run(f"qalter -l min_walltime=60 {job}")
    assert site.committed() == 50


def test_walltime_of_a_queued_job_can_be_unset_only_for_a_default(site):
    job = site.submit("-q parked -l walltime=10:00:00")
    assert "nothing bounds its cost" in site.refusal(f"qalter -l walltime= {job}")
    site.qmgr("set queue parked resources_default.walltime=20:00:00")
    site.run(f"qalter -l walltime= {job}")
    assert site.committed() == 20


def test_walltime_of_a_running_job_cannot_be_unset(site):
    job = site.started(site.submit("-l walltime=10:00:00"))
    assert "nothing would bound" in site.refusal(f"qalter -l walltime= {job}")
    assert "needs 91 more" in site.refusal(f"qalter -l walltime=101:00:00 {job}", user="root")
    site.run(f"qalter -l walltime=20:00:00 {job}", user="root")
    assert site.committed() == 20


@pytest.mark.fake_only
def test_running_job_cannot_free_time_that_it_has_used(site):
    job = site.started(site.submit("-l walltime=10:00:00", seconds=36000))
    site.cluster.advance(9 * 3600)
    assert "use qdel" in site.refusal(f"qalter -l walltime=1 {job}")


def test_alteration_that_pbs_refuses_is_retired_at_once(site):
    job = site.started(site.submit("-l walltime=10:00:00"))
    assert "Unauthorized" in site.refusal(f"qalter -l walltime=90:00:00 {job}")
    assert site.committed() == 10


def test_new_account_must_cover_the_whole_job(site):
    job = site.submit("-q parked -l walltime=60:00:00")
    assert "alice is not a member of bio" in site.refusal(f"qalter -A bio {job}")
    site.do(management.add_member, "bio", "alice")
    site.collect()
    assert "bio has 50 CPU hours available; this change needs 60" in site.refusal(f"qalter -A bio {job}")
    site.run(f"qalter -A bio -l walltime=50:00:00 {job}")
    assert (site.committed("chem"), site.committed("bio")) == (0, 50)
    site.run(f"qalter -A '' {job}")
    assert (site.committed("chem"), site.committed("bio")) == (50, 0)


def test_job_can_change_between_siblings_under_a_parent_that_is_full(site):
    site.create("science", 50, members=[])
    for name in ("chem", "bio"):
        site.do(management.set_parent, name, "science")
    site.do(management.add_member, "bio", "alice")
    site.collect()
    job = site.submit("-q parked -l walltime=50:00:00")
    site.run(f"qalter -A bio {job}")
    assert site.committed("science") == 50


def test_job_can_always_be_made_cheaper(site):
    job = site.submit("-q parked -l walltime=60:00:00")
    site.deduct("chem", 100)
    site.do(management.remove_member, "chem", "alice")
    site.collect()
    site.run(f"qalter -l walltime=1:00:00 -N smaller {job}")
    assert site.job(job)["Resource_List.walltime"] == "01:00:00"


def test_begun_array_is_judged_by_the_subjobs_still_to_start(site):
    array = site.started(site.submit("-J 1-5 -l ncpus=4 -l walltime=1:00:00"))
    assert "needs 108 more (3 subjobs" in site.refusal(f"qalter -l walltime=10:00:00 {array}")
    site.run(f"qalter -l walltime=2:00:00 {array}")
    assert site.enforced("chem") == (100 - 8 - 24) * UNITS_PER_HOUR
    site.do(management.add_member, "bio", "alice")
    site.collect()
    site.run(f"qalter -A bio {array}")
    assert (site.committed("chem"), site.committed("bio")) == (8, 24)


@pytest.mark.fake_only
def test_each_subjob_is_charged_as_it_started(site):
    site.do(management.add_member, "bio", "alice")
    array = site.started(site.submit("-J 1-5 -l ncpus=4 -l walltime=1:00:00", seconds=3600))
    site.collect()
    site.run(f"qalter -A bio -l ncpus=8 {array}")
    site.collect(after=5 * 3600)
    assert [site.balance(name).usage / UNITS_PER_HOUR for name in ("chem", "bio")] == [8, 24]


@pytest.mark.parametrize(
    "command", ["qalter -l walltime=999:00:00", "qalter -l walltime=99:00:00", "qmove dear"]
)
def test_stranger_neither_learns_nor_ties_up_a_balance(site, command):
    site.set_rates("dear", cpu=5)
    site.add_queue("dear")
    job = site.submit("-q parked -l walltime=10:00:00")
    message = site.refusal(f"{command} {job}", user="bob")
    assert "Unauthorized Request" in message
    assert site.enforced("chem") == 90 * UNITS_PER_HOUR


def test_operator_is_no_stranger(site):
    site.qmgr(f"set server operators=bob@{site.server.name}")
    job = site.submit("-q parked -l walltime=10:00:00")
    assert "chem has 90 CPU hours" in site.refusal(f"qalter -l walltime=999:00:00 {job}", user="bob")


def test_move_is_priced_in_the_new_queue(site):
    site.set_rates("dear", cpu=3)
    site.add_queue("dear")
    first, second = (site.submit("-q parked -l walltime=20:00:00") for _ in range(2))
    site.run(f"qmove dear {first}")
    assert "has 20 CPU hours available; this change needs 40 more" in site.refusal(
        f"qmove dear@{site.server.name} {second}"
    )
    assert site.committed() == 80


def test_move_is_priced_with_the_defaults_that_the_job_will_get(site):
    site.add_queue("small", "resources_default.walltime=1:00:00")
    site.add_queue("large", "resources_default.walltime=50:00:00,resources_default.ncpus=4")
    job = site.submit("-q small")
    assert "needs 199 more" in site.refusal(f"qmove large {job}")
    assert "which it would lose" in site.refusal(f"qmove parked {job}")


def test_move_out_of_a_reservation_is_a_new_cost(site):
    queue = site.reserve("-D 1:00:00").partition(".")[0]
    site.collect()
    unbounded, large, small = (
        site.submit(f"-q {queue} {options}")
        for options in ("", "-l walltime=1:00:00 -J 1-100", "-l walltime=30:00")
    )
    assert site.committed() == 1
    assert "nothing bounds" in site.refusal(f"qmove parked {unbounded}")
    assert "has 99 CPU hours available; this change needs 100" in site.refusal(f"qmove parked {large}")
    site.run(f"qmove parked {small}")
    assert site.committed() == 1.5


@pytest.mark.fake_only  # OpenPBS's scheduler crashes on a place in capitals.
@pytest.mark.parametrize(("place", "cpus"), [("EXCL", 8), ("Free:ExclHost", 8), ("group=exclusive", 1)])
def test_place_is_read_alike_before_and_after_a_job_starts(site, place, cpus):
    site.run("qmgr -c 'create resource exclusive type=string,flag=h'", user="root")
    options = f"-l select=1:ncpus=1 -l place={place}"
    assert f"({cpus} cpu" in site.refusal(f"qsub {options} -l walltime=200:00:00")
    job = site.submit(f"-q parked {options} -l walltime=1:00:00")
    site.run(f"qrun -H '(mars:ncpus=1)' {job}", user="root")
    assert f"({cpus} cpu" in site.refusal(f"qalter -l walltime=200:00:00 {job}", user="root")


@pytest.mark.parametrize(("place", "first", "then"), [("scatter", 6, 2), ("scatter:excl", 16, 8)])
def test_released_node_is_committed_until_its_release_whatever_the_walltime(site, place, first, then):
    site.cluster.add_node("n2")
    site.qmgr()
    chunks = f"1:ncpus=2:host={site.server.name}+1:ncpus=4:host=n2"
    hours = (100 - first) // then + 1
    job = site.submit(f"-l select={chunks} -l place={place} -l walltime=5:00:00", seconds=hours * HOUR)
    site.collect(after=HOUR)
    assert site.committed() == 5 * first
    site.run(f"pbs_release_nodes -j {job} n2")
    assert site.committed() == first + 4 * then
    assert "this change needs" in site.refusal(f"qalter -l walltime={hours + 1}:00:00 {job}", user="root")
    site.run(f"qalter -l walltime={hours}:00:00 {job}", user="root")
    enforced = site.enforced("chem")
    assert site.committed() == first + (hours - 1) * then
    assert site.enforced("chem") == enforced
    site.collect(after=hours * HOUR)
    assert site.committed() == 0
    assert site.balance("chem").available == enforced
    average = round((first + (hours - 1) * then) / hours, 2)
    reason = f"run of {first} cpus for {hours}:00:00, with {average} cpus on average"
    assert reason in site.command("sbank", "transactions", "--format", "csv").stdout


def test_job_that_has_released_a_node_commits_it_again_when_it_is_requeued(site):
    site.cluster.add_node("n2")
    job = site.submit("-l select=1:ncpus=2+1:ncpus=8:host=n2 -l walltime=5:00:00", seconds=2 * HOUR)
    site.collect(after=HOUR)
    site.run(f"pbs_release_nodes -j {job} n2")
    site.run(f"qalter -l walltime=9:00:00 {job}", user="root")
    site.qmgr("set server scheduling=false")
    site.run(f"qrerun {job}", user="root")
    site.collect(after=60)
    assert site.job(job)["Resource_List.walltime"] == "05:00:00"
    assert site.committed() == 50
    assert site.events("pbs.job.changed") == []
