"""An import while the collector is stopped."""

import gzip
import shutil
import time

import pytest

from pbslife.store.tables.events import clusters, log_files
from tests.support.receiver import Receiver, webhook_config, webhook_toml
from tests.support.site import Site

DAY_SECONDS = 86400


@pytest.fixture(params=["on the server's host", "on another host"])
def host(request, site, tmp_path, monkeypatch):
    if site.is_real:
        pytest.skip("it needs days to pass")
    if request.param == "on the server's host":
        settings = f"PBS_SERVER={site.server.name}\nPBS_HOME={site.server.home}\nPBS_EXEC={tmp_path}\n"
        (tmp_path / "pbs.conf").write_text(settings)
    monkeypatch.setenv("PBS_CONF_FILE", str(tmp_path / "pbs.conf"))
    return request.param


@pytest.fixture
def receiver(site, tmp_path):
    receiver = Receiver()
    site.configure(webhook_toml(webhook_config(tmp_path, portal={"url": receiver.url})))
    site.drain()
    yield receiver
    receiver.stop()


def sent(receiver):
    return [event for post in receiver.accepted for event in post.events]


def imported(site, path):
    reply = site.command("pbslife", "import", path)
    assert reply.returncode == 0, reply.stderr
    return reply.stdout


def test_subscribers_get_what_they_would_have_got_with_no_import(site, host, receiver, tmp_path):
    job = site.run("qsub -h -- /bin/true")
    site.drain()
    site.run(f"qalter -N renamed {job}")
    site.run("pbs_rsub -N course -W Account_Name=physics -R 2359 -D 60")
    site.cluster.advance(5)

    said = imported(site, shutil.copytree(site.server.accounting, tmp_path / "copy"))
    assert "0 new events, 1 already stored" in said
    assert "Left 3 records to the collector of mars" in said

    assert sent(receiver) != site.events("*") == sent(receiver)
    data = {event["type"]: event["data"] for event in sent(receiver)}
    assert data["pbs.job.altered"]["requestor"] == "alice"
    assert data["pbs.reservation.submitted"].items() >= {"name": "course", "account": "physics"}.items()


def test_a_file_that_was_compressed_before_it_was_read_is_imported(site, host):
    site.run("qsub -h -- /bin/true")
    site.drain()
    job = site.run("qsub -- /bin/sleep 5")
    site.cluster.advance(DAY_SECONDS)
    site.run("qsub -h -- /bin/true")
    log = min(site.server.accounting.iterdir())
    log.with_suffix(".gz").write_bytes(gzip.compress(log.read_bytes()))
    log.unlink()
    if host == "on another host":
        assert "Left 3 records" in imported(site, log.with_suffix(".gz"))
        site.drain()
    assert "3 new events, 1 already stored" in imported(site, log.with_suffix(".gz"))
    assert "pbs.job.ended" in site.types(job)


def test_nothing_is_left_to_a_retired_collector(site, host, mocker):
    site.drain()
    site.run("qsub -h -- /bin/true")
    site.cluster.advance(DAY_SECONDS)
    assert "pbslife retire mars" in imported(site, site.server.accounting)
    mocker.patch("time.time", return_value=site.now())
    retired = site.command("pbslife", "retire", "mars")
    assert retired.returncode == 0, retired.stderr
    assert "1 new events" in imported(site, site.server.accounting)


@pytest.mark.fake_only
def test_the_servers_own_log_is_its_own_whatever_the_ids_say(site, monkeypatch):
    monkeypatch.setenv("PBS_CONF_FILE", str(site.cluster.conf_file))
    site.drain()
    site.run("qsub -h -- /bin/true")
    [log] = site.server.accounting.iterdir()
    log.write_text(log.read_text().replace("0.mars", "0.venus"))
    assert "Cluster mars" in imported(site, log)


@pytest.mark.parametrize("is_released_store", [False, True])
@pytest.mark.parametrize("days_stopped", [0, 1])
def test_a_later_dated_file_takes_no_record_from_subscribers(
    site, host, receiver, mocker, is_released_store, days_stopped
):
    mocker.patch("time.time", lambda: site.now())
    site.run("qsub -h -- /bin/true")
    site.drain()
    later = time.localtime(site.now() + 7 * DAY_SECONDS)
    path = site.server.accounting / time.strftime("%Y%m%d", later)
    path.write_text(time.strftime("%m/%d/%Y 10:00:00;L;license;x\n", later))
    site.drain()
    if is_released_store:
        with site.store.write() as connection:
            connection.execute(log_files.delete())
            connection.execute(clusters.update().values(log_cursor=f"{path.name}:{path.stat().st_size}"))
    site.cluster.advance(days_stopped * DAY_SECONDS)
    job = site.run("qsub -- /bin/sleep 5")
    site.cluster.advance(60)
    assert "0 new events" in imported(site, site.server.accounting)
    site.drain()
    assert "pbs.job.ended" in [event["type"] for event in sent(receiver) if event.get("subject") == job]


@pytest.fixture
def just_deployed(cluster, tmp_path, monkeypatch, mocker):
    """A job ran two days before the hooks were deployed, and another has been submitted since."""
    with Site(cluster, tmp_path, deployed=False) as site:
        monkeypatch.setenv("PBS_CONF_FILE", str(cluster.conf_file))
        mocker.patch("time.time", lambda: site.now())
        site.run("qsub -- /bin/sleep 5")
        cluster.advance(2 * DAY_SECONDS)
        site.deploy()
        site.run(f"qalter -N renamed {site.run('qsub -h -- /bin/true')}")
        yield site


@pytest.mark.fake_only
def test_before_the_first_start_only_the_old_days_are_imported(just_deployed, tmp_path):
    site = just_deployed
    with Receiver() as receiver:
        site.configure(webhook_toml(webhook_config(tmp_path, portal={"url": receiver.url})))
        said = imported(site, site.server.accounting)
        assert "3 new events" in said
        assert "Left 2 records" in said
        assert site.command("pbslife", "collect", "--once").returncode == 0
    kinds = [event["type"].removeprefix("pbs.job.") for event in sent(receiver)]
    assert kinds == ["submit.requested", "queued", "alter.requested", "altered", "held", "pbs.node.changed"]
    assert "pbs.job.ended" in site.types("0")


@pytest.mark.fake_only
def test_a_collector_that_never_started_can_be_retired(just_deployed):
    site = just_deployed
    assert "pbslife retire mars" in imported(site, site.server.accounting)
    assert site.command("pbslife", "retire", "mars").returncode == 0
    assert "2 new events" in imported(site, site.server.accounting)


@pytest.mark.fake_only
def test_a_store_beside_the_collectors_gets_every_record(just_deployed, tmp_path):
    site = just_deployed
    site.drain()
    reply = site.command("pbslife", "import", site.server.accounting, "--store", tmp_path / "study.db")
    assert "5 new events" in reply.stdout


@pytest.mark.fake_only
def test_a_new_store_that_refused_an_archive_has_the_cluster_to_retire(just_deployed, tmp_path):
    site, archive, logs = just_deployed, tmp_path / "old.gz", just_deployed.server.accounting
    old = "--store", tmp_path / "old.db"
    assert site.command("pbslife", "import", min(logs.iterdir()), *old).returncode == 0
    pruned = site.command("pbslife", "store", "prune", "--before", "1d", "--archive", archive, *old)
    assert "the detail of 1 job" in pruned.stdout
    new = "--store", tmp_path / "new.db"
    refused = site.command("pbslife", "import", logs, archive, *new)
    assert "`pbslife retire mars` with the same --store" in refused.stderr
    assert site.command("pbslife", "retire", "mars", *new).returncode == 0
    assert site.command("pbslife", "import", logs, archive, *new).returncode == 0


@pytest.mark.fake_only
def test_the_advice_to_retire_in_a_copy_does_not_lead_to_the_collectors_store(site, tmp_path, monkeypatch):
    monkeypatch.setenv("PBS_CONF_FILE", str(site.cluster.conf_file))
    site.drain()
    site.run("qsub -h -- /bin/true")
    copy = tmp_path / "copy.db"
    assert site.command("pbslife", "store", "copy", copy).returncode == 0
    assert "`pbslife retire mars` and import again" in imported(site, site.server.accounting)
    said = site.command("pbslife", "import", site.server.accounting, "--store", copy).stdout
    assert "`pbslife retire mars` with the same --store" in said
