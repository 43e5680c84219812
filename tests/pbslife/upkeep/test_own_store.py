"""The collector is started on a store that is not the one it has been writing to."""

import json
from pathlib import Path

import pytest

from tests.pbslife.upkeep.test_restore import backed_up, restore, typed, wrong
from tests.support.gate import site
from tests.support.site import Site

__all__ = ["site"]

pytestmark = pytest.mark.fake_only


@pytest.fixture
def held(site):
    job = site.submit("-q parked -l walltime=50:00:00")
    site.collect()
    typed(site, "sbank", "project", "expire", "-a", "chem")
    site.collect(after=60)
    assert site.holds(job)
    site.crash()
    return job


def lose(site):
    site.store.close()
    for path in site.config_file.parent.glob("pbslife.db*"):
        path.unlink()


def lose_with_the_mark(site):
    lose(site)
    (site.server.folder / "store.mark").unlink()


def import_into_a_new_one(site):
    lose(site)
    typed(site, "pbslife", "import", site.server.accounting)


def empty(site):
    lose(site)
    Path(site.store_location).touch()


def mistype_the_cluster(site):
    site.configure('cluster = "marz"')


@pytest.mark.parametrize(
    "mishap", [lose, lose_with_the_mark, import_into_a_new_one, empty, mistype_the_cluster]
)
def test_a_mishap_leaves_the_gate_shut_and_the_holds_on(site, held, mishap, mocker):
    backup = backed_up(site)
    mishap(site)
    existed = Path(site.store_location).exists()
    mocker.patch("signal.signal")
    for arguments in (["--once"], []):
        reply = site.command("pbslife", "collect", *arguments)
        assert (reply.returncode, "`pbslife store adopt`" in reply.stderr) == (1, True)
    assert Path(site.store_location).exists() == existed
    assert any("store adopt" in message for message in wrong(site))
    assert site.holds(held)
    assert "chem" in site.refusal("qsub -l walltime=9000:00:00")

    site.configure("")
    restore(site, backup)
    typed(site, "pbslife", "collect", "--once")
    assert site.holds(held)


def test_an_admin_can_begin_again(site, held):
    highest = int(site.events()[-1]["sequence"])
    assert "collector is running" in site.command("pbslife", "store", "adopt").stderr
    site.crash()
    assert "already" in site.command("pbslife", "store", "adopt").stderr
    lose(site)
    assert "mode is off" in typed(site, "pbslife", "store", "adopt")
    typed(site, "pbslife", "collect", "--once")
    assert int(site.events()[0]["sequence"]) > highest
    assert not site.holds(held)
    assert not [message for message in wrong(site) if message.startswith(("store", "losses"))]


def test_a_copy_needs_no_further_step(site, held, store_location):
    target = store_location if "://" in store_location else site.store_location + "2"
    typed(site, "pbslife", "store", "copy", target)
    typed(site, "pbslife", "collect", "--once", "--store", target)
    assert site.holds(held)


@pytest.mark.parametrize("is_elsewhere", [False, True])
def test_with_the_bank_off_a_new_store_is_made(cluster, tmp_path, is_elsewhere):
    with Site(cluster, tmp_path) as site:
        site.run("qsub -h -- /bin/true")
        highest = int(site.events()[-1]["sequence"])
        lose(site)
        site.store_location += "2" * is_elsewhere
        typed(site, "pbslife", "collect", "--once")
        events = json.loads(typed(site, "pbslife", "events", "--format", "json"))
        assert {int(event["sequence"]) > highest for event in events} == {True}
        assert {"pbs.job.submit.requested", "pbs.job.queued"} <= {event["type"] for event in events}
        assert ("put back by hand" in site.command("pbslife", "doctor").stdout) != is_elsewhere
