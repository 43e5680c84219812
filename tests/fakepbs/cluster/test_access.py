"""Acting for another user, as measured on a real server."""

import pwd

import pytest

from tests.support.fake import attributes, later, qmgr, records, submit


@pytest.fixture(autouse=True)
def alice_trusts_bob(cluster):
    cluster.add_user("alice", rhosts=["bob"])
    cluster.add_user("carol")


@pytest.mark.parametrize("flatuid", ["true", "false"])
def test_job_runs_as_one_whose_rhosts_names_the_submitter(cluster, flatuid):
    qmgr(cluster, f"set server flatuid={flatuid}")
    assert "Bad UID" in cluster.run("qsub -u alice -- /bin/true", user="carol").stderr
    job = submit(cluster, "-u alice", user="bob")
    assert attributes(cluster, job)["Job_Owner"] == "bob@mars"
    assert records(cluster, "S")[0].startswith(f"S;{job};user=alice ")
    assert cluster.occupancy()[0].owner == "alice"
    assert "Unauthorized" in cluster.run(f"qdel {job}", user="alice").stderr


def test_rhosts_gives_rights_over_jobs_only_without_flatuid(cluster):
    job = submit(cluster, "-h")
    assert cluster.run(f"qalter -A x {job}", user="bob").returncode == 0
    assert "Unauthorized" in cluster.run(f"qalter -A y {job}", user="carol").stderr
    qmgr(cluster, "set server flatuid=true")
    assert "Unauthorized" in cluster.run(f"qalter -A y {job}", user="bob").stderr


def test_rhosts_gives_no_rights_over_reservations(cluster):
    cluster.run(f"pbs_rsub -R {later(cluster, 600)} -D 600")
    for command in "pbs_ralter -D 700 R0", "pbs_rdel R0":
        assert "Unauthorized" in cluster.run(command, user="bob").stderr


def test_reservation_for_another_user_is_still_its_makers(cluster):
    cluster.run(f"pbs_rsub -u alice -R {later(cluster, 600)} -D 600", user="bob")
    shown = attributes(cluster, "R0")
    assert (shown["Reserve_Owner"], shown["euser"]) == ("bob@mars", "alice")


def test_hook_finds_the_rhosts_through_pwd(cluster, tmp_path):
    hook = tmp_path / "hook.py"
    hook.write_text(
        "import pbs, pwd\npbs.event().reject(open(pwd.getpwnam('alice').pw_dir + '/.rhosts').read())"
    )
    real = pwd.getpwnam
    assert cluster.try_hook(hook, "qsub -- /bin/true").message.strip() == "mars bob"
    assert pwd.getpwnam is real
