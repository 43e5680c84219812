"""Jobs that come from another server, which passes them on as root."""

from pathlib import Path

import pytest

from fakepbs import Cluster
from pbslife.rules.pricing import UNITS_PER_HOUR
from pbslife.store.stream import EventFilter, events_after

pytestmark = pytest.mark.fake_only

EXAMPLES = Path(__file__).parents[4] / "examples" / "hooks"


@pytest.fixture
def venus(site):
    """A peer with no bank. Its queue `out` routes to mars."""
    with Cluster("venus") as peer:
        site.cluster.add_peer(peer)
        for cluster in (site.cluster, peer):
            cluster.run('qmgr -c "set server flatuid=true,job_history_enable=true"', user="root")
        for queue in (
            "parked queue_type=execution,enabled=true",
            "out queue_type=route,enabled=true,started=true,route_destinations=parked@mars",
        ):
            assert peer.run(f'qmgr -c "create queue {queue}"', user="root").returncode == 0
        yield peer


def send(venus, way, options, user="alice"):
    queue = {"qmove": "parked", "route": "out", "qsub": "parked@mars"}[way]
    job = venus.run(f"qsub -q {queue} {options} -- /bin/sleep 1000", user=user).stdout.strip()
    if way == "qmove":
        venus.run(f"qmove parked@mars {job}", user=user)
    venus.advance(1)
    return job


@pytest.mark.parametrize("way", ["qmove", "route", "qsub"])
def test_job_from_a_peer_is_judged_as_its_owners(site, venus, way):
    job = send(venus, way, "-l walltime=60:00:00")
    assert site.enforced("chem") == 40 * UNITS_PER_HOUR
    assert (site.committed(), site.holds(job)) == (60, set())
    send(venus, way, "-l walltime=41:00:00")
    [refused] = site.events("pbs.job.refused")
    assert "chem has 40 CPU hours available; this job needs 41" in refused["data"]["reason"]
    assert [row["user"] for row in site.rows("refusals")] == ["alice"]
    with site.store.read() as connection:
        events = events_after(connection, 0, EventFilter(types=["pbs.job"]), limit=100)[0]
    assert {event.owner for event in events} == {"alice"}


def test_job_from_a_peer_is_judged_by_whom_it_runs_as(site, venus):
    venus.add_user("alice", rhosts=["bob"])
    site.cluster.add_user("alice", rhosts=["bob"])
    with (site.cluster.server.home_folder("alice") / ".rhosts").open("a") as file:
        file.write("venus bob\n")
    send(venus, "qmove", "-u alice -l walltime=60:00:00", user="bob")
    assert (site.committed("chem"), site.committed("bio")) == (60, 0)


def test_job_that_comes_back_counts_once(site, venus):
    site.run('qmgr -c "set server job_history_enable=true"', user="root")
    job = site.submit("-q parked -l walltime=60:00:00")
    site.run(f"qmove parked@venus {job}")
    assert site.committed() == 0
    assert venus.run(f"qmove parked@mars {job}@venus", user="alice").returncode == 0
    assert (site.committed(), site.holds(job)) == (60, set())


def test_submitter_cannot_claim_to_be_passing_on_anothers_job(site):
    site.refusal("qsub -W Job_Owner=alice@mars -A chem -l walltime=60:00:00", user="bob")
    assert site.enforced("chem") == 100 * UNITS_PER_HOUR


def test_example_hooks_see_the_owner_of_a_job_from_a_peer(site, venus):
    site.cluster.install_hook(EXAMPLES / "walltime_cap.py", event="queuejob")
    site.cluster.install_hook(EXAMPLES / "default_project.py", event="queuejob")
    send(venus, "qmove", "-l walltime=25:00:00")
    job = send(venus, "qmove", "-l walltime=24:00:00")
    assert (site.committed(), site.job(job)["project"]) == (24, "fusion")
