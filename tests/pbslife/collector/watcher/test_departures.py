"""With job history off, PBS writes no record when a job goes to another server."""

import time

import pytest

from fakepbs import Cluster
from pbslife.collector.watcher.watch_file import read_watch
from tests.support.site import Site
from tests.support.watching import job_row

pytestmark = pytest.mark.fake_only


@pytest.fixture
def venus(cluster):
    with Cluster("venus", start=cluster.now) as peer:
        cluster.add_peer(peer)
        for one in (cluster, peer):
            one.run("qmgr -c 'set server flatuid=true'")
        yield peer


@pytest.mark.parametrize("is_watched", [False, True])
def test_job_that_is_moved_away_commits_nothing_more(site, venus, is_watched):
    job = site.submit("-q parked -l walltime=1:00:00", seconds=1)
    if is_watched:
        assert site.committed() == 1
    site.run(f"qmove workq@venus {job}")
    site.cluster.advance(86400)
    site.collect()
    site.collect(after=5)
    assert (job_row(site, job)["state"], site.committed()) == ("moved", 0)
    assert [event["data"]["destination"] for event in site.events("pbs.job.moved")] == ["workq@venus"]
    site.crash()
    assert site.complaints() == []


def test_job_that_is_routed_away_is_moved_also_with_the_bank_off(cluster, venus, tmp_path):
    with Site(cluster, tmp_path) as site:
        site.run(
            "qmgr -c 'create queue away queue_type=r,route_destinations=workq@venus,enabled=t,started=t'",
            "root",
        )
        job = site.run("qsub -q away -- /bin/true")
        site.drain()
        assert job_row(site, job)["state"] == "moved"
        assert site.complaints() == []


def test_peers_job_is_held_while_the_peer_is_down(site, venus):
    job = venus.run("qsub -h -l walltime=1:00:00 -- /bin/true").stdout.strip()
    assert venus.run(f"qmove parked@mars {job}", user="alice").returncode == 0
    own = site.submit("-q parked -l walltime=1:00:00")
    venus.stop_server()
    site.deduct("chem", 100)
    site.collect()
    assert {key: shown["Hold_Types"] for key, shown in site.listing("qstat -fw").items()} == {
        job: "ou",
        own: "o",
    }


def test_logs_are_found_by_the_servers_zone_when_this_machine_has_another(site, monkeypatch):
    site.configure('timezone = "UTC"')
    site.crash()
    today = int(time.strftime("%Y%m%d", time.gmtime(site.now())))
    try:
        with monkeypatch.context() as patch:
            patch.setenv("TZ", "FAR-24")
            time.tzset()
            site.drain()
    finally:
        time.tzset()
    assert read_watch(site.server.folder).server_log[-1].day == today
