"""What becomes of a job that has run more than 20 times, as on OpenPBS master."""

import pytest


@pytest.mark.parametrize("option", ["", "-W force"])
def test_qrerun_does_not_hold_it(cluster, option):
    cluster.run("qsub -W run_count=30 -- /bin/sleep 100")
    cluster.run(f"qrerun {option} 0", "root")
    assert (cluster.job("0.mars").state, cluster.job("0.mars").attributes["run_count"]) == ("R", "32")


def test_a_refused_subjob_is_held_and_released_with_its_array(cluster, tmp_path):
    (hook := tmp_path / "no.py").write_text("import pbs\npbs.event().reject('no')\n")
    cluster.install_hook(hook, event="execjob_begin")
    cluster.run("qsub -J 1-2 -W run_count=25 -- /bin/sleep 100")
    assert [cluster.job(name).state for name in ("0[].mars", "0[1].mars")] == ["H", "H"]
    cluster.run("qmgr -c 'delete hook no'", "root")
    cluster.run("qrls -h s 0[]", "root")
    assert [cluster.job(name).state for name in ("0[].mars", "0[1].mars")] == ["B", "R"]


def test_the_count_has_63_bits(cluster):
    assert cluster.run(f"qsub -h -W run_count={2**63 - 1} -- /bin/true").returncode == 0
    assert "illegal -W value" in cluster.run(f"qsub -h -W run_count={2**63} -- /bin/true").stderr
