"""MoMs that stop and start, the daemons' files and periodic hooks, as measured on a real server."""

import json
import re

import pytest

from fakepbs import NotModelledError
from tests.support.fake import states, submit


def job(cluster, job_id):
    return json.loads(cluster.run(f"qstat -xf -F json {job_id}").stdout)["Jobs"][job_id]


def log(cluster, folder):
    return "".join(path.read_text(errors="replace") for path in sorted((cluster.home / folder).iterdir()))


def records(cluster):
    return [line.split(";", 3)[1::2] for line in log(cluster, "server_priv/accounting").splitlines()]


def hooked(cluster, tmp_path, event, body, **options):
    path = tmp_path / "probe.py"
    path.write_text(f"import pbs, time\ne = pbs.event()\n{body}\n")
    cluster.install_hook(path, event, **options)


@pytest.fixture(autouse=True)
def history(cluster):
    cluster.run("qmgr -c 'set server job_history_enable=True'")


def test_a_lost_job_is_requeued_with_what_mom_last_reported(cluster):
    cluster.run("qsub -- sleep 1000")
    cluster.advance(20)
    cluster.stop_node("mars")
    cluster.advance(309)
    assert job(cluster, "0.mars")["job_state"] == "R"
    cluster.advance(1)
    kind, text = records(cluster)[-1]
    assert (kind, job(cluster, "0.mars")["job_state"]) == ("R", "Q")
    assert " Exit_status=0 " in text
    assert "resources_used.walltime=00:00:20" in text


def test_a_lost_job_that_cannot_be_rerun_has_no_end_record(cluster):
    cluster.run("qsub -r n -- sleep 1000")
    cluster.stop_node("mars")
    cluster.advance(310)
    assert records(cluster)[2:] == [["D", "Job deleted, execution node mars down"]]
    assert job(cluster, "0.mars")["substate"] == 93


@pytest.mark.parametrize(("options", "runs"), [("", 2), ("-p", 1)])
def test_a_restarted_mom_keeps_its_jobs_only_if_told(cluster, options, runs):
    cluster.run("qsub -- sleep 1000")
    assert cluster.run("pbs_mom").stderr == "pbs_mom: another mom running\n"
    cluster.signal_daemon("mom", "TERM")
    cluster.run(f"pbs_mom {options}")
    assert job(cluster, "0.mars")["run_count"] == runs
    assert sum("Exit_status=-4" in text for _, text in records(cluster)) == runs - 1


def test_each_step_of_a_moms_return_fires_modifyvnode(cluster, tmp_path):
    hooked(cluster, tmp_path, "modifyvnode", "pbs.logmsg(pbs.LOG_DEBUG, 'now %#x' % e.vnode.state)")
    cluster.stop_node("mars")
    cluster.start_node("mars")
    assert re.findall(r";now (\w+)", log(cluster, "server_logs")) == ["0x2", "0x402", "0x422", "0x400", "0x0"]


def test_vnodes_come_from_moms_definitions(cluster):
    folder = cluster.home / "mom_priv" / "config.d"
    folder.mkdir(parents=True)
    (folder / "two").write_text(
        "$configversion 2\nmars: resources_available.ncpus=0\nmars[0]: resources_available.ncpus=2\n"
    )
    cluster.signal_daemon("mom", "HUP")
    cluster.run("qsub -- sleep 10")
    assert job(cluster, "0.mars")["exec_vnode"] == "(mars[0]:ncpus=1)"


def test_another_scheduling_policy_is_not_ignored(cluster):
    (cluster.home / "sched_priv" / "sched_config").write_text("strict_ordering: True ALL\n")
    with pytest.raises(NotModelledError, match="strict_ordering"):
        cluster.signal_daemon("scheduler", "HUP")


@pytest.mark.parametrize(("seconds", "starts"), [(4, [6, 12, 18, 24, 30]), (20, [6, 30])])
def test_a_periodic_hook_keeps_its_beat_and_never_overlaps(cluster, tmp_path, seconds, starts):
    began = cluster.now
    body = f"pbs.logmsg(pbs.LOG_DEBUG, 'beat %d' % time.time())\ntime.sleep({seconds})"
    hooked(cluster, tmp_path, "periodic", body, freq=6)
    cluster.advance(31)
    assert [int(at) - began for at in re.findall(r"beat (\d+)", log(cluster, "server_logs"))] == starts


def test_tracejob_joins_the_logs_and_keeps_accounting_from_users(cluster):
    cluster.run("qsub -- true")
    cluster.run("qsub -N other -- true")
    trace = cluster.run("tracejob -n 2 0").stdout
    assert set(re.findall(r"^\S+ \S+  (\w)  ", trace, re.MULTILINE)) == {"L", "S", "A"}
    assert "other" not in trace
    assert "user=alice" not in cluster.run("tracejob 0", user="bob").stdout
    assert cluster.run("tracejob 7").returncode == 1


def test_job_that_loses_a_sister_node_is_requeued_or_ended_unless_it_tolerates_that(cluster):
    cluster.add_node("n1")
    for options in "", "-r n", "-W tolerate_node_failures=all":
        submit(cluster, f"{options} -l select=1:host=mars+1:host=n1", seconds=3000)
    cluster.stop_node("n1")
    cluster.advance(360)
    assert states(cluster) == "RRR"
    cluster.advance(120)
    assert states(cluster) == "QR"
    assert re.findall(r";([RE]);(\d).* Exit_status=-14 ", log(cluster, "server_priv/accounting")) == [
        ("R", "0"),
        ("E", "1"),
    ]
