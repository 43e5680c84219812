"""`Cluster` itself: its clock, its files, and what a test can tell it."""

import time
from pathlib import Path

import pytest

from fakepbs import Cluster, NotModelledError
from fakepbs.ifl import Connection
from tests.support.fake import attributes, qmgr, records, states, submit


def test_starts_with_one_queue_one_node_and_three_users():
    with Cluster("venus") as cluster:
        assert cluster.run("qsub -- /bin/sleep 60", user="bob").stdout == "0.venus\n"
        assert attributes(cluster, "0")["exec_vnode"] == "(venus:ncpus=1)"
        assert "resources_available.ncpus = 8" in cluster.run("pbsnodes -a").stdout
        assert f"PBS_HOME={cluster.home}\n" in cluster.conf_file.read_text()
    assert not cluster.home.exists()
    with pytest.raises(ValueError, match="closed"):
        cluster.run("qstat")


def test_given_home_is_kept(tmp_path):
    with Cluster(home=tmp_path) as cluster:
        submit(cluster)
    assert list(tmp_path.glob("server_priv/accounting/*"))


def test_logs_roll_at_the_virtual_midnight():
    start = time.mktime((2031, 3, 4, 23, 59, 30, 0, 0, -1))
    with Cluster(start=start) as cluster:
        submit(cluster, seconds=60)
        cluster.advance(100)
        assert cluster.now == start + 100
        logs = {path.name: path.read_text() for path in cluster.home.glob("server_priv/accounting/*")}
        assert logs["20310304"].startswith("03/04/2031 23:59:30;Q;0.mars;")
        assert logs["20310305"].startswith("03/05/2031 00:00:30;E;0.mars;")
        assert {path.name for path in (cluster.home / "server_logs").iterdir()} == set(logs)


def test_hook_reads_the_records_written_before_it(cluster, tmp_path):
    hook = tmp_path / "reader.py"
    hook.write_text(
        "import glob, pbs\n"
        "log = open(glob.glob(pbs.pbs_conf['PBS_HOME'] + '/server_priv/accounting/*')[0]).read()\n"
        "pbs.event().reject('saw %d' % log.count(';Q;'))\n"
    )
    cluster.install_hook(hook, "runjob")
    assert attributes(cluster, submit(cluster))["comment"] == "Not Running: PBS Error: saw 1"


def test_behaviour_overrides_the_script(cluster):
    job = cluster.run("qsub", stdin="for i in 1 2; do sleep 5; done").stdout
    cluster.set_behaviour(job, 90, exit_status=3)
    cluster.advance(89)
    assert states(cluster) == "R"
    cluster.advance(1)
    assert " Exit_status=3 " in records(cluster, "E")[0]


def test_behaviour_of_one_queued_subjob(cluster):
    submit(cluster, "-J 1-2 -l ncpus=8", seconds=10)
    cluster.set_behaviour("0[2]", 50, exit_status=1)
    cluster.advance(60)
    assert "walltime=00:00:10" in records(cluster, "E")[0]
    assert "walltime=00:00:50" in records(cluster, "E")[1]


def test_a_job_uses_the_cpus_and_memory_that_it_is_told_to(cluster):
    job = cluster.run("qsub -l ncpus=4 -- ./run.sh").stdout.strip()
    cluster.set_behaviour(job, 600, busy_cpus=2.5, used={"mem": "3gb"})
    cluster.advance(100)
    used = cluster.job(job).resources_used
    assert (used["cput"], used["cpupercent"], used["mem"]) == ("00:04:10", "250", "3gb")
    cluster.advance(500)
    log = "".join(path.read_text() for path in (cluster.home / "server_priv" / "accounting").iterdir())
    assert "resources_used.cput=00:25:00 resources_used.mem=3gb" in log


def test_suspension_delays_work_but_not_a_sleep(cluster):
    submit(cluster, seconds=100)
    cluster.set_behaviour(submit(cluster), 100)
    cluster.run("qsig -s suspend 0 1")
    cluster.advance(30)
    cluster.run("qsig -s resume 0 1")
    cluster.advance(70)
    assert cluster.run("qselect").stdout == "1.mars\n"
    cluster.advance(30)
    assert ["00:01:10" in records(cluster, "E")[0], "00:01:40" in records(cluster, "E")[1]] == [True, True]


@pytest.mark.parametrize(
    ("script", "seconds", "status"),
    [
        ("#!/bin/sh\n# sleep 9\necho 'sleep 9'\n./solver\n", 0, 0),
        ("sleep 1m; /bin/sleep 5\nexit 4\nsleep 9", 65, 4),
        ("N=7\nsleep $N && false || exit 2", 7, 2),
        ("false && sleep 9", 0, 1),
        ("bash -c 'sleep 3; exit 1'\nsleep 4 >/dev/null 2>&1", 7, 0),
        ("cd $PBS_O_WORKDIR || { echo no; exit 1; }\nsleep 30", 30, 0),
        ("false || { sleep 2; exit 3; }\nsleep 30", 2, 3),
        ("time sleep 1; env A=1 sleep 2; nohup sleep 4; /bin/bash -lc 'sleep 8'", 15, 0),
        ("export T=30\nsleep $T > /dev/null 2> errors", 30, 0),
        ("if [ -f a ]; then\n  for i in 1 2; do echo; done\nfi\nsleep 6", 6, 0),
    ],
)
def test_script_says_how_the_job_runs(cluster, script, seconds, status):
    start = cluster.now
    cluster.run("qsub", stdin=script)
    cluster.advance(100)
    assert f" end={start + seconds} Exit_status={status} " in records(cluster, "E")[0]


@pytest.mark.parametrize("script", ["while true; do sleep 1; done", "sleep $UNSET", "sleep 5 &"])
def test_script_that_cannot_be_followed_says_so(cluster, script):
    cluster.run("qsub", stdin=script)
    with pytest.raises(NotModelledError, match=r"0\.mars: .*set_behaviour"):
        cluster.advance(1)


@pytest.mark.parametrize(
    "command",
    [
        "qmsg hello 1",
        "qstat | wc",
        "qstat -T",
        "qsub -W stagein=a@b:c -- /bin/true",
        "qsub -q workq@elsewhere -- /bin/true",
        "qmgr -c 'set queue workq route_lifetime=60'",
        "qterm -t immediate",
    ],
)
def test_what_is_not_modelled_raises(cluster, command):
    with pytest.raises(NotModelledError):
        cluster.run(command)


def test_mistakes_in_a_test_are_explained(cluster):
    for mistake, message in [
        (lambda: cluster.run("qstat", user="carol"), "add_user"),
        (lambda: cluster.advance(-1), "only forward"),
        (lambda: cluster.add_node("mars"), "already exists"),
        (lambda: cluster.add_node("n1", gpus=1), "Unknown resource"),
        (lambda: cluster.set_behaviour("9", 1), "Unknown Job Id"),
        (lambda: cluster.set_behaviour("9", 1, busy_cpus=-1), "cannot keep -1 cpus busy"),
        (lambda: cluster.set_behaviour("9", 1, used={"memory": "1gb"}), "no resource 'memory'"),
    ]:
        with pytest.raises(ValueError, match=message):
            mistake()


def test_added_user_runs_in_a_chosen_group(cluster):
    cluster.add_user("carol", ["chem", "bio"])
    cluster.run("qsub -W group_list=bio -- /bin/true", user="carol")
    assert "user=carol group=bio " in records(cluster, "Q")[0]
    assert (
        cluster.run("qsub -W group_list=staff -- /bin/true", user="carol").stderr
        == "qsub: Bad GID for job execution\n"
    )


def test_job_that_ends_while_the_server_is_down_is_logged_at_its_start(cluster):
    submit(cluster, seconds=60)
    cluster.advance(10)
    cluster.run("qterm")
    cluster.advance(200)
    assert (cluster.run("qstat").returncode, records(cluster, "E")) == (255, [])
    cluster.run("pbs_server")
    assert f"end={cluster.now} " in records(cluster, "E")[0]
    assert "walltime=00:01:00" in records(cluster, "E")[0]


def test_job_on_a_failed_node_runs_again_elsewhere(cluster):
    cluster.add_node("n1")
    submit(cluster, seconds=1000)
    cluster.stop_node("mars")
    cluster.advance(309)
    assert records(cluster, "R") == []
    cluster.advance(1)
    assert attributes(cluster, "0")["exec_host"] == "n1/0"


def test_examples_in_the_manual_run():
    page = Path(__file__).parents[2] / "docs" / "fakepbs-cluster.md"
    exec("".join(part.split("```")[0] for part in page.read_text().split("```python\n")[1:]), {})


@pytest.mark.parametrize(
    "script",
    [
        '[ -z "$PBS_JOBID" ] && exit 1\nsleep 30',
        "test -f /nosuch || { exit 3; }\nsleep 30",
        "timeout 2 sleep 30",
        "mpiexec -n 1 sleep 30",
        "#!/usr/bin/python3\nimport time\ntime.sleep(30)",
    ],
)
def test_script_that_could_be_misread_raises_until_it_is_given_a_behaviour(cluster, script):
    job = cluster.run("qsub", stdin=script).stdout
    for _ in range(2):
        with pytest.raises(NotModelledError, match="set_behaviour"):
            cluster.advance(10)
    cluster.set_behaviour(job, 5)
    cluster.advance(5)
    assert states(cluster) == ""


def test_history_is_purged_during_a_long_advance(cluster, tmp_path):
    (tmp_path / "count.py").write_text("import pbs\npbs.logmsg(4, str(len(list(pbs.server().jobs()))))\n")
    qmgr(cluster, "set server job_history_enable=true", "set server job_history_duration=60")
    submit(cluster, seconds=1)
    cluster.install_hook(tmp_path / "count.py", "periodic", freq=1000)
    counts = []
    cluster.hook_runner.watchers.append(
        lambda run: counts.extend(one.message for one in run.log if one.by_hook)
    )
    cluster.advance(2500)
    assert counts == ["0", "0"]


def test_stopped_scheduler_starts_jobs_once_it_is_back(cluster):
    cluster.stop_scheduler()
    submit(cluster)
    assert states(cluster) == "Q"
    cluster.start_scheduler()
    assert states(cluster) == "R"


def test_slips_in_a_test_are_refused(cluster, tmp_path):
    (tmp_path / "empty.py").write_text("")
    with pytest.raises(ValueError, match="no daemon 'sched'"):
        cluster.signal_daemon("sched", "HUP")
    with pytest.raises(ValueError, match="cannot run for -5 seconds"):
        cluster.set_behaviour(submit(cluster), -5)
    with pytest.raises(ValueError, match="no objects of the kind 'nodes'"):
        Connection(cluster).status("nodes")
    with pytest.raises(FileNotFoundError):
        cluster.install_hook(tmp_path / "empty.py", config=tmp_path / "missing.json")
    assert cluster.run("qmgr -c 'list hook'").stdout == ""
