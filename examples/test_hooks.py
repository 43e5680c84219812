"""The example hooks, tested as a site would test its own: `pytest examples/test_hooks.py`.

With --pbs-host, on a disposable server, the same tests run on real PBS.
"""

import time
from pathlib import Path

import pytest

from pbslife.testing import emitted_events, install_manifest

MANIFEST = Path(__file__).parent / "hooks.toml"


@pytest.mark.parametrize(("options", "project"), [("", "catalysis"), ("-P own", "own")])
def test_a_job_without_a_project_gets_its_owners(cluster, options, project):
    install_manifest(cluster, MANIFEST, only=["default_project"])
    job = cluster.run(f"qsub -h {options} -- /bin/true", user="bob").stdout
    assert cluster.job(job).project == project


@pytest.fixture
def capped(cluster):
    install_manifest(cluster, MANIFEST, only=["walltime_cap"])
    for directive in (
        "create queue short queue_type=execution,enabled=true,resources_default.walltime=1:00:00",
        "create queue long queue_type=execution,enabled=true,resources_default.walltime=48:00:00",
        "create queue router queue_type=route,route_destinations=long,enabled=true,started=true",
    ):
        assert cluster.run(f'qmgr -c "{directive}"', user="root").returncode == 0
    return cluster


@pytest.mark.parametrize(
    ("options", "is_accepted"),
    [
        ("-l walltime=24:00:00", True),
        ("-l walltime=24:00:01", False),
        ("", False),
        ("-q short", True),
        ("-q long", False),
        ("-q router", False),
        ("-l min_walltime=1:00:00 -l max_walltime=30:00:00", False),
    ],
)
def test_walltime_is_capped_at_submission(capped, options, is_accepted):
    reply = capped.run(f"qsub -h {options} -- /bin/true", user="alice")
    assert reply.stderr == ("" if is_accepted else "qsub: A job needs a walltime of at most 24:00:00.\n")


@pytest.mark.parametrize(
    "command",
    [
        "qalter -l walltime=25:00:00",
        "qalter -l walltime=",
        "qalter -l min_walltime=1:00:00 -l max_walltime=30:00:00",
    ],
)
def test_qalter_cannot_get_round_the_cap(capped, command):
    job = capped.run("qsub -h -l walltime=1:00:00 -- /bin/true", user="alice").stdout.strip()
    assert "at most 24:00:00" in capped.run(f"{command} {job}", user="alice").stderr
    assert capped.run(f"qalter -l walltime=2:00:00 {job}", user="alice").returncode == 0


@pytest.mark.parametrize(
    ("options", "queue", "is_accepted"),
    [("", "long", False), ("", "router", False), ("", "workq", False), ("-l walltime=2:00:00", "long", True)],
)
def test_qmove_cannot_get_round_the_cap(capped, options, queue, is_accepted):
    job = capped.run(f"qsub -h -q short {options} -- /bin/true", user="alice").stdout.strip()
    reply = capped.run(f"qmove {queue} {job}", user="alice")
    assert ("at most 24:00:00" not in reply.stderr, reply.returncode == 0) == (is_accepted, is_accepted)


def in_hours(cluster, hours):
    return time.strftime("%Y%m%d%H00", time.localtime(cluster.now + hours * 3600))


def test_a_reservation_is_limited_when_made_and_when_altered(cluster):
    install_manifest(cluster, MANIFEST, only=["reservation_policy"])
    rsub = f"pbs_rsub -R {in_hours(cluster, 2)} -l select=2:ncpus=4"
    assert "this one takes 40" in cluster.run(f"{rsub} -D 5:00:00", user="alice").stderr
    assert "this one takes 48" in cluster.run(f"{rsub} -E {in_hours(cluster, 8)}", user="alice").stderr
    assert "Only an admin" in cluster.run(f"{rsub} -D 60 -r 'FREQ=DAILY;COUNT=9'", user="alice").stderr

    reservation = cluster.run(f"{rsub} -D 2:00:00", user="alice").stdout.split()[0]
    cluster.advance(2)
    for longer in ("-D 5:00:00", f"-E {in_hours(cluster, 7)}"):
        assert "this one takes 40" in cluster.run(f"pbs_ralter {longer} {reservation}", user="alice").stderr
    assert cluster.run(f"pbs_ralter -D 4:00:00 {reservation}", user="alice").returncode == 0


def test_a_large_job_adds_an_event(cluster):
    install_manifest(cluster, MANIFEST, only=["large_job_event"])
    earlier = len(emitted_events(cluster))  # A real server may have some.
    cluster.run("qsub -h -l select=2:ncpus=4 -- /bin/true", user="alice")
    cluster.run("qsub -h -l select=16:ncpus=4:mem=1gb -- /bin/true", user="alice")
    [event] = emitted_events(cluster)[earlier:]
    assert event.type == "site.large-job.requested"
    assert (event.data["cpus"], event.data["memory_bytes"], event.data["requestor"]) == (
        64,
        16 << 30,
        "alice",
    )
