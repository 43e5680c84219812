"""Two servers, as measured on real ones. tests/data/sessions/peer.txt has the records of a move."""

import pytest

from fakepbs import Cluster
from tests.support.fake import attributes, qmgr, records, states, submit


@pytest.fixture
def venus(cluster):
    with Cluster("venus", start=cluster.now) as peer:
        cluster.add_peer(peer)
        qmgr(
            cluster,
            "create queue away queue_type=route,enabled=true,started=true,route_destinations=workq@venus",
        )
        yield peer


def log(cluster):
    return "".join(path.read_text() for path in sorted((cluster.home / "server_logs").iterdir()))


def test_time_passes_on_both_and_the_job_runs_where_it_went(cluster, venus):
    job = submit(cluster, "-q away", seconds=60)
    cluster.advance(100)
    assert venus.now == cluster.now
    assert [(one.subject, one.seconds) for one in venus.occupancy()] == [(job, 60)]
    assert cluster.occupancy() == []


def test_without_history_only_the_server_log_tells_of_a_move(cluster, venus):
    job = submit(cluster, "-h")
    cluster.run(f"qmove workq@venus {job}", user="alice")
    assert records(cluster, "M") == []
    assert f";0002;Server@mars;Job;{job};Job moved to workq@venus at request of alice@mars\n" in log(cluster)
    assert f"{job};Job Queued at request of root@mars, owner = alice@mars," in log(venus)
    assert states(cluster) == ""
    assert attributes(cluster, job)["server"] == "venus"


def test_history_shows_the_job_as_moved(cluster, venus):
    qmgr(cluster, "set server job_history_enable=true")
    job = submit(cluster, "-q away")
    assert "job_state = M" in cluster.run(f"qstat -xf {job}").stdout
    assert "job_state = R" in cluster.run(f"qstat -f {job}").stdout


def test_hook_of_the_receiver_sees_root_an_id_and_an_owner(cluster, venus, tmp_path):
    hook = tmp_path / "no.py"
    hook.write_text(
        "import pbs\ne = pbs.event()\n"
        "j = e.job\ne.reject(f'{e.requestor} {e.requestor_host} {j.id} {j.Job_Owner} {j.queue} {j.euser}')"
    )
    venus.install_hook(hook)
    job = submit(cluster, "-h")
    reply = cluster.run(f"qmove workq@venus {job}", user="alice")
    assert reply.stderr == f"qmove: Job rejected by all possible destinations {job}\n"
    assert f"error = 15136 reject_msg=root mars {job} alice@mars workq@venus None\n" in log(cluster)


def test_routing_waits_for_a_queue_that_is_disabled(cluster, venus):
    qmgr(venus, "set queue workq enabled=false")
    submit(cluster, "-q away")
    start = cluster.now
    cluster.advance(10)
    qmgr(venus, "set queue workq enabled=true")
    cluster.advance(100)
    assert [(one.start - start, one.seconds) for one in venus.occupancy()] == [(30, 80)]


def test_peer_that_is_down_takes_nothing_and_answers_nothing(cluster, venus):
    gone, kept = submit(cluster, "-q away"), submit(cluster, "-h")
    venus.stop_server()
    assert "rejected by all possible destinations" in cluster.run(f"qmove @venus {kept}").stderr
    assert states(cluster) == "H"
    routed = submit(cluster, "-q away")
    assert records(cluster, "A") == [f"A;{routed};Job rejected by all possible destinations"]
    for job in gone, "0.venus":
        assert "cannot connect to server venus" in cluster.run(f"qhold {job}", user="alice").stderr


def test_qsub_to_a_peers_queue_is_an_ordinary_submission_there(cluster, venus):
    job = submit(cluster, "-q workq@venus")
    assert (job, attributes(venus, job)["Job_Owner"]) == ("0.venus", "alice@mars")
    assert records(cluster, "Q") == []
