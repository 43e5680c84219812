"""Jobs that have come to be where the gate would not have let them. These run on a real server too."""

import shutil

import pytest

from fakepbs.ifl import Connection
from tests.support.watching import charged_seconds, job_row


def sbank(site, line):
    reply = site.command("sbank", *line.split())
    assert reply.returncode == 0, reply.stderr


def swapped_out(site, options, user="alice", destination="workq"):
    """A job of a reservation changes places with a tiny one."""
    queue = site.reserve("-D 1000:00 -l select=1:ncpus=4 -U alice,bob").partition(".")[0]
    site.cluster.advance(2)
    big = site.submit(f"-q {queue} -l ncpus=4 {options}", user=user)
    tiny = site.submit(f"-h -q {destination} -l walltime=1")
    site.collect()
    site.run(f"qorder {big} {tiny}", user="root")
    site.run("qmgr -c 'set server scheduling=true'", user="root")
    return big


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ("-l walltime=16:00:00", "no longer covers"),
        ("-r n", "no walltime"),
        ("-J 1-9 -l walltime=5:00:00", "covers"),
    ],
)
def test_reordered_job_that_is_not_covered_is_requeued_and_held(site, options, reason):
    innocent = site.submit("-q parked -l walltime=20:00:00")
    job = site.started(swapped_out(site, options))
    site.cluster.advance(2)
    site.collect()
    site.collect(after=4)
    assert (site.job(job)["job_state"], site.holds(job), site.holds(innocent)) == ("H", {"o"}, set())
    assert reason in site.job(job)["comment"]
    assert job_row(site, job)["state"] == "queued"
    assert charged_seconds(site, "chem") == job_row(site, job)["cpu_seconds"] > 0


def test_reordered_job_is_held_before_it_starts_and_released_by_a_deposit(site):
    job = swapped_out(site, "-l walltime=16:00:00", destination="parked")
    site.collect()
    assert (site.holds(job), job_row(site, job)["queue"]) == ({"o"}, "parked")
    site.deposit("chem", 31)
    site.collect()
    assert site.holds(job) == set()


def test_reordered_job_that_was_covered_is_left_running(site):
    job = site.started(swapped_out(site, "-l walltime=1:00:00"))
    site.collect()
    site.deduct("chem", 100)
    sbank(site, "project userdel -a chem -u alice")
    site.crash()
    site.collect(after=4)
    assert (site.job(job)["job_state"], site.holds(job), site.job(job)["run_count"]) == ("R", set(), "1")


@pytest.mark.parametrize("is_watched", [False, True])
@pytest.mark.parametrize("way_back", ["qorder {job} {other}", "qorder {job} {other}; qmove workq {job}"])
def test_job_that_is_enlarged_in_a_cheap_queue_and_swapped_back_is_judged(site, is_watched, way_back):
    site.add_queue("cheap")
    site.set_rates("cheap", cpu=0)
    site.collect()
    job, other = site.submit("-h -q parked -l walltime=10"), site.submit("-h -q cheap -l walltime=10")
    steps = (
        f"qorder {job} {other}; qalter -l walltime=400:00:00 {job}; {way_back.format(job=job, other=other)}"
    )
    for step in (*steps.split("; "), f"qrls {job}"):
        site.cluster.run(step, user="alice")
        if is_watched:
            site.collect()
    site.cluster.advance(2)
    site.collect()
    site.collect(after=4)
    assert (site.job(job)["job_state"], site.holds(job)) == ("H", {"o"})


def test_guest_with_no_account_is_stopped_and_the_reservation_pays(site):
    sbank(site, "project userdel -a bio -u bob")
    site.collect()
    job = site.started(swapped_out(site, "-l walltime=1:00:00", user="bob"))
    site.cluster.advance(2)
    site.collect()
    site.collect(after=4)
    assert (site.job(job)["job_state"], site.holds(job)) == ("H", {"o"})
    assert charged_seconds(site, "chem") == job_row(site, job)["cpu_seconds"] > 0
    assert site.findings() == []


@pytest.mark.fake_only
@pytest.mark.parametrize("is_watched", [False, True])
def test_job_swapped_into_a_reservation_is_not_charged_again(site, is_watched):
    queue = site.reserve("-D 600 -l select=1:ncpus=4", wait=60).partition(".")[0]
    inside, outside = (
        site.submit(f"-h -q {queue} -l walltime=1"),
        site.submit("-q parked -l walltime=200", seconds=100),
    )
    site.run(f"qorder {inside} {outside}")
    if is_watched:
        site.collect(after=5)
    site.collect(after=1000)
    assert (job_row(site, outside)["cpu_seconds"], charged_seconds(site, "chem")) == (100, 4 * 600)


@pytest.mark.parametrize(
    ("command", "reason", "cure"),
    [
        ("project userdel -a chem -u alice", "alice is not a member of chem", []),
        (
            "project delete -a chem --force",
            "no account 'chem'",
            ["project create -a chem", "deposit -a chem -t 9"],
        ),
    ],
)
def test_queued_jobs_are_held_once_their_owner_may_not_use_the_account(site, command, reason, cure):
    running = site.started(site.submit("-l walltime=1:00:00"))
    queued = [site.submit(f"-q parked {options} -l walltime=1:00:00") for options in ("", "-J 1-3")]
    site.collect()
    sbank(site, command)
    site.drain()
    assert [site.holds(job) for job in (running, *queued)] == [set(), {"o"}, {"o"}]
    assert reason in site.job(queued[0])["comment"]
    for line in (*cure, "project useradd -a chem -u alice"):
        sbank(site, line)
    site.collect(after=1)
    assert [site.holds(job) for job in queued] == [set(), set()]


def test_operator_can_let_a_strangers_job_through_until_it_is_reordered(site):
    job = site.submit("-q parked -l walltime=1:00:00")
    site.add_queue("other")
    other = site.submit("-q other -l walltime=1:00:00", user="bob")
    sbank(site, "project delete -a chem --force")
    site.drain()
    site.run(f"qrls -h o {job}", user="root")
    for _ in range(3):
        site.deposit("bio", 1)
        site.cluster.advance(0.5)
        site.drain()
    assert site.holds(job) == set()
    site.run(f"qorder {job} {other}", user="root")
    site.drain()
    assert (site.holds(job), site.holds(other)) == ({"o"}, set())


def test_jobs_from_before_the_bank_was_enforced_are_judged(site):
    sbank(site, "cluster set --mode off")
    site.drain()
    options = ("-A nosuch", "-A bio", "-A CHEM", "")
    jobs = [site.submit(f"-q parked {option} -l walltime=1:00:00") for option in options]
    site.drain()
    sbank(site, "cluster set --mode enforce")
    site.collect()
    assert [site.holds(job) for job in jobs] == [{"o"}, {"o"}, set(), set()]
    assert (site.job(jobs[3])["Account_Name"], site.committed(), site.committed("bio")) == ("chem", 2, 0)


@pytest.mark.parametrize("is_collecting", [False, True])
def test_uninstall_releases_the_banks_holds_and_deploy_brings_the_gate_back(site, is_collecting):
    ours, operators = (site.submit("-q parked -l walltime=1:00:00 -v PBSLIFE_HELD=1") for _ in range(2))
    site.run(f"qhold -h o {operators}", user="root")
    site.deduct("chem", 100)
    site.collect()
    site.run(f"qalter -W comment=mine {ours}", user="root")
    assert "release the bank's hold on 1 job\n" in site.command("pbslife", "deploy", "--uninstall").stdout
    if is_collecting:
        site.collect(after=1)
    assert (site.holds(ours), site.holds(operators)) == (set(), {"o"})
    assert site.command("pbslife", "deploy").returncode == 0
    assert "chem has" in site.refusal("qsub -l walltime=60")
    site.collect()
    assert site.holds(ours) == {"o"}


@pytest.mark.fake_only
def test_hold_that_does_not_take_delays_no_other_and_is_tried_ever_more_rarely(site, mocker):
    stuck, other = (site.submit("-q parked -l walltime=1:00:00") for _ in range(2))
    hold, tries = Connection.hold, []

    def refusing(connection, job_id, letters):
        if job_id != stuck:
            return hold(connection, job_id, letters)
        tries.append(site.now())
        return "Unauthorized Request"

    broken = mocker.patch.object(Connection, "hold", refusing)
    site.deduct("chem", 100)
    for _ in range(50):
        site.submit("-q parked -l walltime=1", user="bob")
        site.collect(after=10)
    assert site.holds(other) == {"o"}
    assert [time - tries[0] for time in tries] == [0, 60, 180, 420]
    assert f"could not hold or release 1 jobs, such as {stuck}" in site.command("pbslife", "doctor").stdout
    mocker.stop(broken)
    site.collect(after=480)
    assert site.holds(stuck) == {"o"}


@pytest.mark.fake_only
def test_restore_neither_forgets_a_hold_nor_takes_a_release_for_an_operators(site, tmp_path):
    def restore(backup):
        site.crash()
        site.store.close()
        reply = site.command("pbslife", "store", "restore", tmp_path / backup)
        assert reply.returncode == 0, reply.stderr
        site.collect()

    job = site.submit("-q parked -l walltime=1:00:00")
    site.collect()
    site.command("pbslife", "store", "copy", tmp_path / "covered.db")
    site.deduct("chem", 100)
    site.collect()
    site.command("pbslife", "store", "copy", tmp_path / "short.db")
    site.run(f"qalter -W comment=mine {job}", user="root")
    restore("covered.db")
    assert site.holds(job) == set()
    restore("short.db")
    assert site.holds(job) == {"o"}
    site.deposit("chem", 1)
    site.collect()
    site.command("pbslife", "store", "copy", tmp_path / "released.db")
    site.deduct("chem", 1)
    site.collect()
    site.crash()
    site.store.close()
    site.command("pbslife", "store", "restore", tmp_path / "released.db")
    site.deduct("chem", 1)
    assert (site.events("pbs.job.refused"), site.holds(job)) == ([], {"o"})


@pytest.mark.fake_only
def test_unnamed_job_that_an_operator_releases_is_charged_to_its_owners_default(site):
    sbank(site, "project userdel -a bio -u bob")
    shutil.rmtree(site.server.folder / "bank")
    job = site.submit("-l walltime=1:00:00", user="bob", seconds=100)
    site.collect()
    site.run(f"qrls -h o {job}", user="root")
    sbank(site, "project useradd -a bio -u bob")
    site.collect(after=10)
    site.collect(after=100)
    sbank(site, "project useradd -a chem -u bob")
    site.collect(after=10)
    assert (job_row(site, job)["account"], charged_seconds(site, "bio"), site.findings()) == (None, 100, [])


@pytest.mark.fake_only
def test_run_out_of_a_reservation_with_no_account_is_not_free(site):
    site.qmgr("set server managers=alice@*")
    queue = site.reserve("-D 600 -U alice,bob --hosts mars", wait=10 * 3600).partition(".")[0]
    sbank(site, "project userdel -a bio -u bob")
    site.collect()
    job, tiny = (
        site.submit(f"-q {queue} -l walltime=200", user="bob", seconds=100),
        site.submit("-h -l walltime=1"),
    )
    site.run(f"qorder {job} {tiny}", user="root")
    site.collect(after=200)
    sbank(site, "project useradd -a bio -u bob")
    assert (charged_seconds(site, "chem"), site.findings()) == (100, [])


@pytest.mark.fake_only
def test_doctor_does_not_take_a_hold_that_is_under_way_for_a_refused_one(site, mocker):
    job, hold, said = site.submit("-q parked -l walltime=1:00:00"), Connection.hold, []

    def watched(connection, job_id, letters):
        said.append(site.command("pbslife", "doctor").stdout)
        return hold(connection, job_id, letters)

    mocker.patch.object(Connection, "hold", watched)
    site.deduct("chem", 100)
    site.collect(after=10)
    assert site.holds(job) == {"o"}
    assert ["could not hold" in text for text in said] == [False]
