"""What has no record, or has lost it, reaches the history and the bank all the same."""

import time

import pytest

from pbslife.admin.doctor import examine
from pbslife.collector.watcher import survey
from pbslife.events import types
from tests.support.gate import HOUR
from tests.support.site import Site
from tests.support.watching import charged_seconds, job_row, listed, records_lost, without_records

pytestmark = pytest.mark.fake_only


def test_healthy_day_gives_no_finding(site):
    array = site.submit("-J 1-6 -l ncpus=2 -l walltime=100", seconds=30)
    job = site.submit("-l walltime=1000")
    reservation = site.reserve("-D 60 -r FREQ=HOURLY;COUNT=2", wait=200)
    site.submit(f"-q {reservation.partition('.')[0]} -l walltime=50", seconds=20)
    held = site.submit("-h -l walltime=60")
    site.collect(after=70)
    for command in (
        f"qsig -s suspend {job}",
        f"qsig -s resume {job}",
        f"qalter -l walltime=90 -N other {held}",
        f"qmove parked {held}",
        f"qrerun {job}",
        f"qdel {held}",
    ):
        site.run(command, user="root")
        site.collect(after=4)
    for _ in range(100):
        site.collect(after=41)
    assert job_row(site, array)["state"] == "finished"
    assert site.events(*types.FINDINGS) == []


def test_run_whose_end_is_lost_pays_until_it_was_last_seen(site):
    job = site.submit("-l ncpus=4 -l walltime=1:00:00", seconds=1000)
    site.collect(after=900)
    with records_lost(site):
        site.cluster.advance(5 * HOUR)
    site.crash()
    site.collect()
    assert (job_row(site, job)["state"], job_row(site, job)["cpu_seconds"]) == ("terminated", 3600)
    assert (charged_seconds(site, "chem"), site.committed(), site.findings()) == (3600, 0, [])
    site.crash()
    assert [job in line and "missing records" in line for line in site.complaints()] == [True]


def test_end_record_that_turns_up_later_corrects_the_charge(site, tmp_path):
    job = site.submit("-l ncpus=4 -l walltime=1:00:00", seconds=1000)
    site.collect(after=900)
    with records_lost(site):
        site.cluster.advance(200)
        log = max(site.server.accounting.iterdir())
        (tmp_path / log.name).write_bytes(log.read_bytes())
    site.cluster.advance(1)
    site.submit("-q parked -l walltime=60")
    site.collect()
    assert site.command("pbslife", "import", tmp_path / log.name).returncode == 0
    assert (job_row(site, job)["state"], charged_seconds(site, "chem")) == ("finished", 4000)


@pytest.mark.parametrize("starts_again", [False, True])
@pytest.mark.parametrize("seconds", [20, 500])
def test_run_whose_requeue_is_lost_pays_too(site, starts_again, seconds):
    job = site.submit("-l ncpus=2 -l walltime=1:00:00", seconds=1000)
    site.collect(after=seconds)
    without_records(site, f"qhold {job}", f"qrerun {job}")
    if starts_again:
        site.cluster.advance(1)
        site.run(f"qrls {job}")
        site.collect(after=1)
        site.cluster.advance(1000)
    site.collect(after=5)
    row = job_row(site, job)
    expected = ("finished", 2, 2000 + 2 * seconds) if starts_again else ("queued", 1, 2 * seconds)
    assert (row["state"], row["runs"], charged_seconds(site, "chem")) == expected


def test_imported_run_that_was_never_seen_pays_nothing(site, tmp_path):
    site.collect()
    start = int(site.now()) - 40 * 86400
    stamp = time.strftime("%m/%d/%Y %H:%M:%S", time.localtime(start))
    (tmp_path / "old").write_text(
        f"{stamp};S;7.renamed;user=alice account=chem queue=workq ctime={start} start={start} "
        "exec_host=mars/0 exec_vnode=(mars:ncpus=1) Resource_List.ncpus=1 Resource_List.walltime=10:00:00\n"
    )
    assert site.command("pbslife", "import", "--cluster", "mars", tmp_path / "old").returncode == 0
    assert site.committed() == 10  # Its end may be in the import's next file.
    site.collect(after=60)
    assert (site.committed(), charged_seconds(site, "chem")) == (0, 0)
    site.crash()
    assert site.complaints() == []


def test_jobs_whose_records_are_lost_are_found_committed_and_charged(site):
    site.submit("-q parked -l walltime=1:00:00")
    site.collect(after=1)
    with records_lost(site):
        running = site.submit("-l ncpus=2 -l walltime=1:00:00", seconds=100)
        array = site.submit("-q parked -J 1-5 -l walltime=1:00:00")
        site.reserve("-D 1:00:00 -r FREQ=DAILY;COUNT=3")
    site.collect(after=40)
    assert site.committed() == 1 + 2 + 5 + 3
    assert (job_row(site, running)["state"], job_row(site, array)["subjobs"]) == ("running", 5)
    site.collect(after=2 * HOUR)
    assert (job_row(site, running)["runs"], charged_seconds(site, "chem")) == (1, 200 + HOUR)
    site.crash()
    assert ["missing records" in line for line in site.complaints()] == [True]


def test_doctor_asks_the_server_itself(site):
    site.submit("-q parked -l walltime=60")
    site.collect()
    job = site.submit("-q parked -l walltime=60")
    site.cluster.advance(60)
    wrong = [
        found.message for found in examine(site.server, site.config, site.now()) if found.part == "watcher"
    ]
    assert wrong == [f"the server has 1 job that the store lacks, such as {job}"]


def test_first_start_finds_older_jobs_and_is_healthy(cluster, tmp_path):
    old = cluster.run("qsub -J 1-4 -l ncpus=8 -- /bin/sleep 100000").stdout.strip()
    cluster.advance(150000)
    cluster.run("qsub -h -- /bin/true")
    cluster.advance(2 * 86400)
    cluster.run("qsub -h -- /bin/true")
    waiting = cluster.run("qsub -J 1-3 -h -- /bin/true").stdout.strip()
    cluster.run(f"qrls {waiting}")
    with Site(cluster, tmp_path) as site:
        assert site.complaints() == []
        assert job_row(site, old)["state"] == "running"
        assert len(listed(site, "pbslife", "jobs")) == 4
        cluster.advance(100000)
        site.drain()
        assert job_row(site, old.replace("[]", "[4]"))["cpu_seconds"] == 800000
        site.command("pbslife", "import", site.server.accounting)
        assert (job_row(site, old)["subjobs"], job_row(site, old)["cpu_seconds"]) == (4, 3200000)


def test_new_select_gets_the_servers_default_chunk(site):
    site.qmgr("set server default_chunk.ncpus=4")
    job = site.submit("-q parked -l select=1:ncpus=1 -l walltime=1:00:00")
    site.run(f"qalter -l select=2:mem=1gb {job}")
    assert site.committed() == 8
    assert job_row(site, job)["cpus"] == 8


def test_subjobs_that_qrerun_brings_back_commit_again(site):
    array = site.submit("-J 1-4 -l ncpus=8 -l walltime=1:00:00", seconds=100)
    site.collect(after=250)
    assert site.committed() == 16
    site.run(f"qrerun {array}", user="root")
    assert site.committed() == 32


@pytest.mark.parametrize(("history", "hours"), [("true", 8 + 16), ("false", 16 + 16)])
def test_a_finished_subjob_that_is_rerun_has_its_old_walltime_only_if_pbs_kept_it(site, history, hours):
    site.run(f"qmgr -c 'set server job_history_enable={history}'", user="root")
    array = site.submit("-J 1-2 -l ncpus=8 -l walltime=1:00:00", seconds=100)
    site.collect(after=10)
    site.run(f"qalter -l walltime=2:00:00 {array}", user="root")
    site.collect(after=140)
    site.run("qmgr -c 'set server scheduling=false'", user="root")
    site.run(f"qrerun {array}", user="root")
    assert site.committed() == hours


def test_a_rerun_subjob_keeps_its_walltime_if_its_array_has_no_record(site):
    site.submit("-l walltime=10", seconds=1)
    site.collect(after=70)
    site.run("qmgr -c 'set server job_history_enable=false'", user="root")
    site.run("qmgr -c 'set server scheduling=false'", user="root")
    with records_lost(site):
        array = site.submit("-J 1-2 -l ncpus=1 -l walltime=1:00:00", seconds=3000)
        site.run("qmgr -c 'set server scheduling=true'", user="root")
        site.cluster.advance(5)
    for index in 1, 2:
        site.run(f"qrerun {array.replace('[]', f'[{index}]')}", user="root")
    site.cluster.advance(5)
    site.run(f"qdel {array.replace('[]', '[2]')}", user="root")
    site.collect(after=140)
    site.run("qmgr -c 'set server scheduling=false'", user="root")
    site.run(f"qrerun {array}", user="root")
    site.collect(after=70)
    assert site.committed() == 2


def test_reservation_made_without_hooks_gets_its_account(site):
    site.run("qmgr -c 'set hook pbslife_resvsub enabled=false'", user="root")
    site.run("qmgr -c 'set hook pbslife_resv_confirm enabled=false'", user="root")
    site.reserve("-D 2:00:00 -W Account_Name=chem")
    site.collect(after=5)
    assert site.committed() == 2


def test_reservation_whose_end_is_lost_pays_until_it_was_last_seen(site):
    reservation = site.reserve("-D 10:00:00", wait=100)
    site.collect(after=100 + HOUR)
    without_records(site, f"pbs_rdel {reservation}")
    site.collect(after=HOUR)
    assert (charged_seconds(site, "chem"), site.committed()) == (HOUR, 0)


def test_only_jobs_that_have_changed_are_read_again(site, mocker):
    mocker.patch.object(survey, "JOBS_PER_REQUEST", 3)
    jobs = []
    for _ in range(10):
        jobs.append(site.submit("-q parked -l walltime=60"))
        site.cluster.advance(1)
    site.cluster.advance(5)
    surveys = mocker.spy(survey, "Survey")
    site.collect()
    site.collect(after=5)
    site.run(f"qhold {jobs[4]}")
    site.collect(after=5)
    assert [list(call.args[3]) for call in surveys.call_args_list] == [jobs, [], [jobs[4]]]


@pytest.mark.fake_only
def test_start_record_that_is_repeated_after_a_long_stop_is_one_run(site):
    job = site.submit("-l walltime=1:00:00")
    site.collect(after=1)
    site.cluster.stop_server()
    site.cluster.advance(400)
    site.cluster.start_server()
    site.collect(after=10)
    assert (job_row(site, job)["state"], job_row(site, job)["runs"]) == ("running", 1)
    site.crash()
    assert site.complaints() == []


def test_subjob_whose_end_is_logged_after_an_outage_does_not_pay_for_the_outage(site):
    array = site.submit("-J 1-2 -l ncpus=8 -l walltime=5:00:00", seconds=100)
    site.collect(after=90)
    log = max(site.server.accounting.iterdir())
    start = next(line for line in log.read_text().splitlines() if ";S;" in line and "[1]" in line)
    with records_lost(site):
        site.run(f"qhold {array}")
        site.cluster.advance(2 * HOUR)
    stamp, log = (
        time.localtime(site.now()),
        site.server.accounting / time.strftime("%Y%m%d", time.localtime(site.now())),
    )
    with log.open("a") as file:
        ending = f" session=0 end={int(site.now())} Exit_status=0 run_count=1"
        file.write(
            time.strftime("%m/%d/%Y %H:%M:%S", stamp)
            + start[19:].replace(";S;", ";E;").rstrip()
            + ending
            + "\n"
        )
    site.collect()
    row = job_row(site, array.replace("[]", "[1]"))
    assert (row["state"], row["cpu_seconds"], charged_seconds(site, "chem")) == ("finished", 720, 720)


@pytest.mark.parametrize("step", [-2000, -300, 1500])
def test_lost_run_that_has_seen_the_clock_step_pays_for_what_mom_reported(site, step):
    site.collect(after=3000)
    site.submit("-l walltime=1:00:00", seconds=1000)
    site.collect(after=400)
    site.cluster.step_clock(step)
    site.collect(after=500)
    with records_lost(site):
        site.cluster.advance(101)
    site.collect()
    assert 900 - 120 <= charged_seconds(site, "chem") <= 900
