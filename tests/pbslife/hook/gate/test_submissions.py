"""qsub at the gate. These run on a real server too."""

import shutil

import pytest

from pbslife.bank import funds, management
from pbslife.hook.gate import tally
from pbslife.rules.pricing import UNITS_PER_HOUR
from tests.support.gate import DAY


def test_job_over_budget_is_refused_with_the_numbers(site):
    message = site.refusal("qsub -A chem -l select=1:ncpus=8 -l walltime=20:00:00")
    assert message == (
        "qsub: chem has 100 CPU hours available; this job needs 160 (8 cpus for 20:00:00). "
        "Lower walltime or ncpus, or ask for a deposit.\n"
    )
    (event,) = site.events("pbs.job.refused")
    assert event["data"]["reason"] in message
    assert site.committed() == 0


def test_the_last_second_can_be_spent_and_no_more(site):
    assert "has 100 CPU hours available; this job needs 100.01" in site.refusal("qsub -l walltime=100:00:01")
    site.submit("-h -l walltime=100:00:00")
    assert "has 0 CPU hours available" in site.refusal("qsub -l walltime=1")


def test_default_account_is_filled_in_and_follows_changes(site):
    assert site.job(site.submit("-h -l walltime=60"))["Account_Name"] == "chem"
    site.do(management.add_member, "bio", "alice", default=True)
    site.collect()
    assert site.job(site.submit("-h -l walltime=60"))["Account_Name"] == "bio"
    for name in ("bio", "chem"):
        site.do(management.remove_member, name, "alice")
    site.collect()
    assert "alice has no default account" in site.refusal("qsub -l walltime=60")


def test_account_is_named_in_any_case(site):
    site.submit("-h -A CHEM -l walltime=60:00:00")
    assert "has 40 CPU hours" in site.refusal("qsub -A Chem -l walltime=60:00:00")
    assert site.committed() == 60


def test_project_can_name_the_account(site):
    site.set_up(account_field="project")
    site.collect()
    assert site.job(site.submit("-h -A anything -l walltime=10:00:00"))["project"] == "chem"
    assert "alice is not a member of bio" in site.refusal("qsub -P bio -l walltime=60")
    assert site.committed() == 10


@pytest.mark.parametrize("name", ["physics", "../site.json", ".", "chem.", "é", "x" * 300])
def test_unknown_account_is_refused(site, name):
    assert "there is no account" in site.refusal(f"qsub -A {name} -l walltime=60")


def test_non_member_is_refused_and_learns_no_figure(site):
    message = site.refusal("qsub -A chem -l walltime=999:00:00", user="bob")
    assert "bob is not a member of chem" in message
    assert not any(map(str.isdigit, message))


def test_expired_account_is_refused(site):
    site.do(funds.expire_account, "chem", site.act)
    site.collect()
    assert "the allocation of chem has expired" in site.refusal("qsub -l walltime=60")


@pytest.mark.fake_only
def test_deposits_begin_and_expire_while_the_collector_is_stopped(site):
    now = int(site.now())
    site.create("term", 10, end=now + 30 * DAY)
    site.deposit("term", 20, start=now + 40 * DAY)
    site.collect()
    site.cluster.advance(30 * DAY)
    assert "term has expired" in site.refusal("qsub -A term -l walltime=60")
    site.cluster.advance(10 * DAY)
    assert "term has 20 CPU hours" in site.refusal("qsub -A term -l walltime=21:00:00")


@pytest.mark.parametrize("options", ["", "-l walltime=0", "-l cput=60", "-l min_walltime=60"])
def test_job_with_no_bound_is_refused(site, options):
    assert "nothing bounds its cost" in site.refusal(f"qsub {options}")


def test_default_walltime_counts_from_the_moment_it_is_set(site):
    site.run("qmgr -c 'set queue parked resources_default.walltime=2:00:00'", user="root")
    job = site.submit("-q parked")
    assert site.committed() == 2
    assert site.holds(job) == set()


SIZES = [
    ("-l select=2:ncpus=2+ncpus=3 -l walltime=1:00:00", "", 7),
    ("-l select=3 -l walltime=1:00:00", "default_chunk.ncpus=2", 6),
    ("-l select=2:mem=1gb -l walltime=1:00:00", "resources_default.ncpus=4", 2),
    ("-l ncpus=4 -l walltime=1:00:00", "", 4),
    ("-l nodes=2:ppn=3 -l walltime=1:00:00", "", 6),
    ("-l nodes=2 -l ncpus=4 -l walltime=1:00:00", "", 4),
    ("", "resources_default.ncpus=3,resources_default.walltime=2:00:00", 6),
    ("", "resources_max.walltime=5:00:00", 5),
    ("-l walltime=1:00:00", "resources_default.select=2:ncpus=2", 4),
    ("-J 1-9:2 -l ncpus=2 -l walltime=30:00", "", 5),
    ("-l min_walltime=60 -l max_walltime=3:00:00", "resources_default.walltime=9:00:00", 3),
    ("-l min_walltime=60", "resources_max.walltime=4:00:00", 4),
    ("-l select=1:ncpus=1 -l place=excl -l walltime=1:00:00", "", 8),
    ("-l select=2:ncpus=1 -l place=scatter:exclhost -l walltime=1:00:00", "", 8),
]


@pytest.mark.parametrize(("options", "settings", "hours"), SIZES)
def test_gate_counts_before_defaults_what_the_ledger_commits_after(site, options, settings, hours):
    site.add_queue("other", settings)
    site.submit(f"-q other {options}")
    assert site.enforced("chem") == (100 - hours) * UNITS_PER_HOUR
    assert site.committed() == hours


def test_rates_of_the_queue_apply(site):
    site.set_rates("parked", cpu=2, memory=0.5)
    site.collect()
    site.submit("-q parked -l select=2:ncpus=1:mem=2gb -l walltime=10:00:00")
    assert "has 40 CPU hours" in site.refusal("qsub -l walltime=41:00:00")
    assert site.committed() == 60


@pytest.fixture
def router(site):
    site.add_queue("short", "resources_max.walltime=1:00:00")
    site.add_queue("long", "resources_default.ncpus=2")
    site.add_queue("router", "route_destinations=short", kind="route", started=True)
    site.qmgr("set queue router route_destinations+=long")


@pytest.mark.parametrize(("options", "hours"), [("", 1), ("-l walltime=10:00:00", 20)])
def test_routed_job_is_priced_in_the_queue_that_will_take_it(site, router, options, hours):
    site.submit(f"-q router {options}")
    assert site.enforced("chem") == (100 - hours) * UNITS_PER_HOUR
    assert site.committed() == hours


def test_job_that_waits_to_be_routed_commits_what_it_will_cost(site, router):
    job = site.submit("-h -q router -l walltime=10:00:00")
    assert site.committed() == 20
    site.run(f"qalter -l walltime=5:00:00 {job}")
    assert site.committed() == 10
    site.run(f"qdel {job}")
    assert site.committed() == 0


def test_parent_caps_its_children_together(site):
    site.create("science", 120, members=[])
    for name in ("chem", "bio"):
        site.do(management.set_parent, name, "science")
    site.collect()
    site.submit("-h -l walltime=90:00:00")
    message = site.refusal("qsub -l walltime=31:00:00", user="bob")
    assert "bio has 30 CPU hours available within the limit of science" in message
    site.submit("-h -l walltime=30:00:00", user="bob")
    assert site.committed("science") == 120


def test_burst_cannot_overdraw_with_the_collector_stopped(site, monkeypatch):
    monkeypatch.setattr(tally, "FILE_BYTES", 500)
    replies = [site.cluster.run("qsub -h -l walltime=4:00:00 -- /bin/true", user="alice") for _ in range(30)]
    assert [bool(reply.returncode) for reply in replies] == [False] * 25 + [True] * 5
    assert site.committed() == 100
    assert len(tally.file_names(str(site.server.folder))) == 1


def test_request_that_pbs_refuses_is_retired(site):
    assert "Unknown resource" in site.refusal("qsub -l nonsense=1 -l walltime=60:00:00")
    assert site.committed() == 60
    site.collect(after=11)
    assert site.committed() == 0


def test_retry_after_a_refusal_that_the_gate_foresaw_is_not_short(site):
    site.qmgr("set queue parked resources_max.walltime=60:00:00")
    assert "Unknown queue" in site.refusal("qsub -q prked -l walltime=60:00:00")
    assert "violates queue" in site.refusal("qsub -q parked -l walltime=70:00:00")
    site.submit("-q parked -l walltime=60:00:00")
    assert site.committed() == 60


def test_charging_alone_fills_in_the_account_and_refuses_nothing(site):
    site.set_up(mode="charge")
    site.collect()
    assert site.job(site.submit("-h -l walltime=500:00:00"))["Account_Name"] == "chem"
    site.submit("-h -A nobody")
    shutil.rmtree(site.server.folder / "bank")
    assert site.holds(site.submit("-q parked")) == set()


def test_bank_that_is_turned_off_touches_nothing(site):
    site.set_up(mode="off")
    site.drain()
    assert "Account_Name" not in site.job(site.submit("-h"))


@pytest.mark.fake_only
@pytest.mark.parametrize("is_collected_between", [False, True])
def test_each_job_counts_once_when_the_clock_is_set_back_by_days(site, is_collected_between):
    for step in (5 * DAY, -5 * DAY):
        site.cluster.step_clock(step)
        site.submit("-q parked -l walltime=40:00:00")
        if is_collected_between:
            site.collect()
    assert site.committed() == 80
