"""Jobs that the gate could not judge or that are no longer covered. These run on a real server too."""

import shutil

import pytest

from pbslife.bank import funds
from pbslife.hook.gate import jobs
from tests.support.gate import DAY


def lose_snapshot(site):
    shutil.rmtree(site.server.folder / "bank")


def test_without_a_snapshot_jobs_are_held_and_then_decided_in_order(site):
    lose_snapshot(site)
    first, second, third = (site.submit(f"-q parked -l walltime={hours}:00:00") for hours in (60, 60, 40))
    assert [site.holds(job) for job in (first, second, third)] == [{"o"}] * 3
    assert site.committed() == 100
    assert [site.holds(job) for job in (first, second, third)] == [set(), {"o"}, set()]
    assert [site.job(job)["Account_Name"] for job in (first, second)] == ["chem", "chem"]
    assert site.job(second)["comment"].endswith(
        "chem does not cover it. A deposit, or a smaller request, releases it."
    )
    (refused,) = site.events("pbs.job.refused")
    assert (refused["subject"], "this job needs 60" in refused["data"]["reason"]) == (second, True)
    site.deposit("chem", 60)
    assert site.committed() == 160
    assert site.holds(second) == set()


def test_hold_is_added_to_the_jobs_own(site):
    other = site.submit("-q parked -l walltime=60")
    lose_snapshot(site)
    job = site.submit(f"-h -q parked -W depend=afterok:{other} -l walltime=60")
    assert site.holds(job) == {"u", "o", "s"}
    site.collect()
    assert site.holds(job) == {"u", "s"}


def test_server_restart_does_not_hide_the_banks_hold(site):
    lose_snapshot(site)
    job = site.submit("-q parked -l walltime=60")
    site.cluster.stop_server()
    site.cluster.start_server()
    site.collect()
    assert site.holds(job) == set()


def test_owners_own_qhold_does_not_hide_the_banks(site):
    lose_snapshot(site)
    job = site.submit("-q parked -l walltime=60")
    site.run(f"qhold {job}")
    site.collect()
    assert site.holds(job) == {"u"}


@pytest.mark.parametrize(
    ("options", "reason"),
    [("-A chem -l walltime=99:00:00", "bob is not a member"), ("-A x", "no account"), ("", "no walltime")],
)
def test_job_that_the_gate_would_refuse_stays_held_and_commits_nothing(site, options, reason):
    lose_snapshot(site)
    job = site.submit(options, user="bob")
    assert (site.committed("chem"), site.committed("bio")) == (0, 0)
    assert site.holds(job) == {"o"}
    assert reason in site.job(job)["comment"]
    site.run(f"qalter -A bio -l walltime=1:00:00 {job}", user="bob")
    assert site.committed("bio") == 1
    assert site.holds(job) == set()


def test_without_a_snapshot_only_what_could_add_cost_is_refused(site):
    job = site.submit("-q parked -l walltime=60")
    reservation = site.reserve("-D 60")
    lose_snapshot(site)
    for command in (
        f"qalter -l walltime=120 {job}",
        f"qalter -A bio {job}",
        f"qmove workq {job}",
        f"pbs_rsub -R {site.stamp(DAY)} -D 60",
        f"pbs_ralter -D 120 {reservation}",
    ):
        assert "cannot judge this request, because there is no snapshot" in site.refusal(command)
    site.run(f"qalter -N renamed {job}")
    site.run(f"pbs_ralter -N renamed {reservation}")


@pytest.mark.parametrize("name", ["site.json", "accounts/chem", "defaults/alice"])
def test_damaged_snapshot_holds_the_job_and_is_mended(site, name):
    (site.server.folder / "bank" / name).write_text("")
    job = site.submit("-q parked -l walltime=1:00:00")
    assert site.holds(job) == {"o"}
    assert site.committed() == 1
    assert site.holds(job) == set()


@pytest.mark.fake_only
@pytest.mark.parametrize("fault", [RuntimeError, KeyboardInterrupt])
@pytest.mark.allow_hook_failures
def test_fault_in_the_gate_holds_the_job(site, mocker, hook_faults, fault):
    broken = mocker.patch.object(jobs, "needs", side_effect=fault)
    job = site.submit("-q parked -l walltime=1:00:00")
    assert site.holds(job) == {"o"}
    mocker.stop(broken)
    hook_faults.clear()
    assert site.committed() == 1
    assert site.holds(job) == set()


def test_taking_time_back_holds_queued_jobs_until_a_deposit(site):
    running = site.started(site.submit("-l walltime=10:00:00"))
    queued = [site.submit(f"-q parked {options} -l walltime=10:00:00") for options in ("", "-J 1-3", "-h")]
    site.deduct("chem", 100)
    site.collect()
    assert [site.holds(job) for job in queued] == [{"o"}, {"o"}, {"o", "u"}]
    assert "the allocation of chem no longer covers it" in site.job(queued[0])["comment"]
    assert (site.job(running)["job_state"], site.holds(running)) == ("R", set())
    site.deposit("chem", 20)
    site.collect()
    assert [site.holds(job) for job in queued] == [set(), {"o"}, {"o", "u"}]
    site.crash()
    site.deposit("chem", 40)
    site.collect()
    assert [site.holds(job) for job in queued] == [set(), set(), {"u"}]


def test_expiry_holds_queued_jobs_on_time(site):
    site.create("term", 10, end=int(site.now()) + 4)
    site.collect()
    job = site.submit("-q parked -A term -l walltime=1:00:00")
    site.collect()
    assert site.holds(job) == set()
    site.collect(after=4)
    assert site.holds(job) == {"o"}
    assert "term has expired" in site.job(job)["comment"]


def test_parent_that_expires_holds_its_childrens_jobs(site):
    site.create("science", 100, members=[])
    site.create("lab", 10, parent="science")
    site.collect()
    job = site.submit("-q parked -A lab -l walltime=1:00:00")
    site.do(funds.expire_account, "science", site.act)
    site.collect()
    assert site.holds(job) == {"o"}
    assert "science, which lab is part of, has expired" in site.refusal("qsub -A lab -l walltime=60")


def test_operators_own_hold_is_never_released(site):
    job = site.submit("-q parked -l walltime=10:00:00")
    site.run(f"qhold -h o {job}", user="root")
    site.deduct("chem", 100)
    site.collect()
    site.crash()
    site.deposit("chem", 100)
    site.collect()
    assert site.holds(job) == {"o"}


def test_jobs_own_text_cannot_pass_an_operators_hold_off_as_the_banks(site):
    text = "x\n    comment = Held by the allocation bank"
    job = site.run(
        ["qsub", "-h", "-l", "walltime=60", "-v", f"PBSLIFE_HELD='{text}'", "--", "/bin/echo", text]
    )
    site.run(f"qalter -h o {job}", user="root")
    site.crash()
    site.collect()
    assert site.holds(job) == {"o"}


def test_operator_can_overrule_the_bank(site):
    job = site.submit("-q parked -l walltime=10:00:00")
    site.deduct("chem", 100)
    site.collect()
    site.run(f"qrls -h o {job}", user="root")
    site.crash()
    site.collect()
    assert site.holds(job) == set()
    site.run(f"qhold -h o {job}", user="root")
    site.deposit("chem", 100)
    site.collect()
    assert site.holds(job) == {"o"}


@pytest.mark.parametrize("mode", ["charge", "off"])
def test_bank_that_stops_enforcing_releases_its_holds(site, mode):
    job = site.submit("-q parked -l walltime=10:00:00")
    site.deduct("chem", 100)
    site.collect()
    site.set_up(mode=mode)
    site.drain()
    assert site.holds(job) == set()


def test_account_that_has_run_out_does_not_delay_another_users_job(site):
    array = site.started(site.submit("-J 1-50 -l ncpus=8 -l walltime=60", seconds=3))
    site.deduct("chem", 100)
    site.collect()
    assert site.holds(array) == {"o"}
    job = site.submit("-l ncpus=8 -l walltime=60", user="bob")
    site.cluster.advance(3)
    site.started(job)
    assert "Running:0" in site.job(array)["array_state_count"]
