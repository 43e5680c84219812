"""qsig -s admin-suspend and admin-resume. The replies are those of OpenPBS master."""

import pytest

WRONG = "qsig: Job can not be resumed with the requested resume signal 0.mars\n"


@pytest.fixture
def suspended(cluster):
    cluster.run("qsub -- /bin/sleep 100")
    assert cluster.run("qsig -s admin-suspend 0", "root").returncode == 0
    return cluster


def test_the_node_takes_no_jobs_until_the_job_is_resumed(suspended):
    suspended.run("qsub -- /bin/sleep 100")
    suspended.run("pbsnodes -o mars", "root")
    assert suspended.node("mars").state == "offline,maintenance"
    suspended.run("pbsnodes -r mars", "root")
    assert suspended.node("mars").attributes["maintenance_jobs"] == "0.mars"
    assert [suspended.job(f"{number}.mars").state for number in range(2)] == ["S", "Q"]
    suspended.run("qsig -s admin-resume 0", "root")
    assert [suspended.job(f"{number}.mars").state for number in range(2)] == ["R", "Q"]
    suspended.run("qmgr -c 'set server scheduling=true'")
    assert [suspended.job(f"{number}.mars").state for number in range(2)] == ["R", "R"]
    assert suspended.node("mars").state == "free"


def test_deleting_the_job_frees_the_node(suspended):
    suspended.run("qdel 0")
    assert suspended.node("mars").state == "free"


@pytest.mark.parametrize(
    ("name", "user", "status"),
    [
        ("resume", "root", 73),
        ("suspend", "root", 168),
        ("admin-suspend", "root", 168),
        ("admin-resume", "alice", 159),
    ],
)
def test_other_signals_are_refused(suspended, name, user, status):
    assert suspended.run(f"qsig -s {name} 0", user).returncode == status


def test_an_ordinary_suspension_needs_an_ordinary_resume(cluster):
    cluster.run("qsub -- /bin/sleep 100")
    cluster.run("qsig -s suspend 0", "root")
    assert cluster.run("qsig -s admin-resume 0", "root").stderr == WRONG


def test_a_refused_resumption_still_frees_the_node(suspended, tmp_path):
    (hook := tmp_path / "no.py").write_text("import pbs\npbs.event().reject('no')\n")
    suspended.install_hook(hook, event="execjob_preresume")
    reply = suspended.run("qsig -s admin-resume 0", "root")
    assert (reply.returncode, reply.stderr) == (193, "qsig: Execution server rejected request 0.mars\n")
    assert (suspended.job("0.mars").state, suspended.node("mars").state) == ("S", "free")
