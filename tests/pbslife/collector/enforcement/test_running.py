"""The collector as a service, with PBS's commands in the background."""

import contextlib
import subprocess
import threading

import pytest

from fakepbs.ifl import Connection
from pbslife.collector.enforcement import health
from tests.support.collecting import in_thread
from tests.support.gate import GatedSite
from tests.support.receiver import wait_for


@contextlib.contextmanager
def service(site):
    site.crash()
    with site.collector() as collector, in_thread(collector.run):
        yield


@pytest.mark.fake_only
def test_server_that_does_not_answer_delays_neither_events_nor_the_snapshot(site, mocker):
    asked, answer = threading.Event(), threading.Event()

    def hanging(*_):
        asked.set()
        answer.wait()
        raise ConnectionError("no answer")

    mocker.patch.object(Connection, "jobs", hanging)
    with service(site):
        try:
            asked.wait()
            site.submit("-q parked -l walltime=10:00:00")
            wait_for(lambda: site.balance("chem").committed, 60)
            site.deposit("chem", 10)
            wait_for(lambda: site.enforced("chem") == site.balance("chem").available, 60)
        finally:
            answer.set()


@pytest.mark.parametrize("is_collecting", [False, True])
def test_200_concurrent_qsubs_of_an_hour_admit_exactly_100(real_cluster, tmp_path, is_collecting):
    with GatedSite(real_cluster, tmp_path) as site:
        site.create("chem", 100)
        site.add_queue("parked")
        site.crash()
        command = ["sh", "-c", "echo true | qsub -f -q parked -l walltime=1:00:00"]
        with service(site) if is_collecting else contextlib.nullcontext():
            clients = [
                subprocess.Popen(command, user="alice", cwd="/tmp", stdout=-1, stderr=-1, text=True)
                for _ in range(200)
            ]
            errors = [client.communicate()[1] for client in clients]
        assert errors.count("") == 100
        assert sum("chem has 0 CPU hours available" in error for error in errors) == 100
        assert [job["Hold_Types"] for job in site.listing("qstat -fw").values()] == ["n"] * 100
        assert site.committed() == 100


@pytest.mark.fake_only
def test_doctor_tells_what_the_collector_has_not_done(site):
    def problems():
        return " ".join(health.problems(site.server, site.config, site.store, int(site.now())))

    site.submit("-q parked -l walltime=60")
    assert problems() == ""
    site.cluster.advance(600)
    assert "that the collector has not read, the first 10 minutes ago" in problems()
    (site.server.folder / "bank" / "site.json").unlink()
    assert "there is no snapshot, so new jobs are being held" in problems()
    site.set_up(mode="charge")
    assert "the bank's mode is charge, but the hooks still have enforce" in problems()
    site.collect()
    assert problems() == ""
