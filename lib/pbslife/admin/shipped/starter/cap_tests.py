"""Run these with `pytest`. `cluster` is a simulated PBS cluster, so they need no PBS."""

from pathlib import Path

import pytest

from pbslife.testing import install_manifest

MANIFEST = Path(__file__).parents[1] / "hooks.toml"


@pytest.fixture(autouse=True)
def hooks(cluster):
    install_manifest(cluster, MANIFEST)


def test_a_short_job_is_accepted(cluster):
    assert cluster.run("qsub -l walltime=1:00:00 -- /bin/true").returncode == 0


def test_a_long_job_is_refused(cluster):
    assert "Ask for a walltime of at most" in cluster.run("qsub -l walltime=999:00:00 -- /bin/true").stderr


def test_a_job_cannot_be_lengthened(cluster):
    job = cluster.run("qsub -h -l walltime=1:00:00 -- /bin/true").stdout.strip()
    assert "at most" in cluster.run(f"qalter -l walltime=999:00:00 {job}", user="alice").stderr
