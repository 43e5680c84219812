"""A record that never reaches the store must not commit time for ever."""

import itertools

import pytest

from fakepbs.ifl import Connection
from pbslife.collector.importer import import_files
from pbslife.events import types
from tests.support.watching import without_records

pytestmark = pytest.mark.fake_only


@pytest.mark.parametrize("site", ["sqlite", "postgresql"], indirect=True)
def test_jobs_that_the_server_no_longer_has_are_ended(site):
    kept = site.submit("-q parked -l walltime=1:00:00")
    gone = [
        site.submit(f"{options} -l walltime=2:00:00") for options in ("", "-q parked", "-J 1-3 -l ncpus=4")
    ]
    assert site.committed() == 29
    without_records(site, "qdel " + " ".join(gone))
    assert site.committed() == 1
    lost = {event["subject"] for event in site.events("pbs.job.lost")}
    assert lost >= set(gone)
    assert kept not in lost
    assert site.findings() == []


def test_range_of_subjobs_is_deleted_without_a_record(site):
    array = site.submit("-q parked -J 1-10 -l walltime=1:00:00")
    site.run(f"qdel {array.replace('[]', '[3-8]')}")
    site.collect(after=60)
    assert site.committed() == 4


def test_a_range_too_long_for_one_survey_is_found_by_the_next(site, monkeypatch):
    monkeypatch.setattr("pbslife.collector.watcher.job_differences.MOST_SUBJOBS", 4)
    array = site.submit("-q parked -J 1-30:2 -l walltime=1:00:00")
    site.run(f"qdel {array.replace('[]', '[5-23:2]')}")
    for _ in range(3):
        site.collect(after=60)
    assert site.committed() == 5
    assert len(site.events("pbs.job.lost")) == 10


def test_range_that_is_a_whole_array_is_no_loss(site):
    array = site.submit("-q parked -J 1-10 -l walltime=1:00:00")
    site.collect(after=60)
    site.run(f"qdel {array.replace('[]', '[1-10]')}")
    site.collect(after=60)
    assert site.committed() == 0
    site.crash()
    assert site.complaints() == []


def test_unconfirmed_reservation_that_is_gone_is_ended(site):
    site.qmgr("set server scheduling=false")
    reservation = site.reserve("-D 10:00:00")
    assert site.committed() == 10
    without_records(site, f"pbs_rdel {reservation}")
    site.collect(after=60)
    assert site.committed() == 0


@pytest.mark.parametrize("is_before_answer", [True, False])
def test_jobs_that_come_and_go_while_the_server_is_asked_are_no_findings(site, mocker, is_before_answer):
    site.submit("-l walltime=1:00:00", seconds=100)
    site.collect(after=60)
    ask, busy = Connection.jobs, [True]

    def go_on():
        if busy and busy.pop():
            site.submit("-l walltime=1:00:00")
            site.cluster.advance(50)

    def slow_answer(*arguments):
        if is_before_answer:
            go_on()
        answer = ask(*arguments)
        go_on()
        return answer

    mocker.patch.object(Connection, "jobs", slow_answer)
    site.collect()
    assert site.events(*types.FINDINGS) == []
    assert len(site.events("pbs.job.ended")) == 1


@pytest.mark.parametrize("failing_request", [1, 2, 3])
def test_answer_that_breaks_off_proves_nothing(site, mocker, failing_request):
    site.submit("-q parked -l walltime=1:00:00")
    site.reserve("-D 1:00:00")
    site.drain()
    requests = itertools.count(1)

    def breaking(answer):
        def ask(*arguments):
            if next(requests) >= failing_request:
                raise ConnectionError("broke off")
            return {} if failing_request < 3 else answer(*arguments)

        return ask

    mocker.patch.object(Connection, "jobs", breaking(Connection.jobs))
    mocker.patch.object(Connection, "status", breaking(Connection.status))
    assert site.committed() == 2
    assert site.events(*types.FINDINGS) == []


def test_server_that_is_down_has_lost_nothing_and_deposits_still_reach_the_gate(site, caplog):
    site.submit("-q parked -l walltime=1:00:00")
    site.cluster.stop_server()
    site.deposit("chem", 1)
    site.collect(after=100)
    assert site.committed() == 1
    assert "watcher: cannot connect" in caplog.text


def test_outcome_that_an_import_stored_first_is_not_counted_twice_for_long(site):
    site.qmgr("set server scheduling=false")
    site.reserve("-D 10:00:00")
    site.collect()
    site.submit("-q parked -l walltime=1:00:00")
    site.run("qmgr -c 'set server scheduling=true'", user="root")
    import_files(site.store, site.config, list(site.server.accounting.iterdir()))
    site.crash()
    site.collect(after=60)
    assert site.committed() == 11
