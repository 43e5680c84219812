"""`pbslife doctor`. The faults of the hooks themselves are in tests/pbslife/hook/test_faults.py."""

import json
import threading

import pytest

from pbslife.admin.doctor import examine
from pbslife.admin.doctor.findings import Status
from pbslife.bank import management
from pbslife.bank.model import ENFORCE, Act
from pbslife.store.errors import StoreFailedError
from tests.support.receiver import Receiver, store_events, webhook_config, webhook_toml
from tests.support.site import Site

QSUB = "qsub -h -- /bin/true"


def test_a_healthy_site_exits_0(site):
    site.run(QSUB)
    with site.collector() as collector:
        collector.drain()
        reply = site.command("pbslife", "doctor", "--format", "json")
    assert reply.returncode == 0, reply.stdout
    assert {row["status"] for row in json.loads(reply.stdout)} == {"ok"}


def test_nothing_deployed(cluster, tmp_path):
    with Site(cluster, tmp_path, deployed=False) as site:
        reply = site.command("pbslife", "doctor", "--store", tmp_path / "none.db")
    assert reply.returncode == 1
    for complaint in ("none is installed", "lib is missing", "spool is missing", "not running", "no store"):
        assert complaint in reply.stdout


@pytest.mark.fake_only
def test_a_stopped_collector_and_how_far_behind_it_is(site):
    site.drain()
    site.run(QSUB)
    site.cluster.advance(600)
    size = (site.server.spool / "current.jsonl").stat().st_size
    findings = [
        found for found in examine(site.server, site.config, site.now()) if found.status is Status.WRONG
    ]
    assert findings[0].message.startswith("not running")
    assert findings[1].message.startswith(f"00:10:00 behind; {size} bytes of spool")
    assert [found.part for found in findings[2:]] == ["watcher", "watcher"]


def test_another_hook_that_can_run_after_ours(site, tmp_path):
    script = tmp_path / "late.py"
    script.write_text("pass\n")
    site.cluster.install_hook(script, event="runjob", name="elsewhere", order=1000)
    site.cluster.install_hook(script, event="queuejob", name="early", order=999)
    assert site.complaints() == []
    site.cluster.install_hook(script, event="queuejob,runjob", order=1000)
    [complaint] = site.complaints()
    assert "late can run after ours on queuejob," in complaint


def test_a_damaged_line_is_shown_with_its_place(site):
    site.run(QSUB)
    with (site.server.spool / "current.jsonl").open("a") as spool:
        spool.write("garbage\n")
    [complaint] = site.complaints()
    assert "current.jsonl:2 " in complaint


@pytest.mark.fake_only
def test_an_old_damaged_line_is_only_a_note(site):
    (site.server.spool / "current.jsonl").write_text("garbage\n")
    site.drain()
    site.cluster.advance(86401)
    assert site.complaints() == []
    assert [
        found.part for found in examine(site.server, site.config, site.now()) if "skip" in found.message
    ] == ["losses"]


def test_a_setting_that_is_not_in_force(site):
    site.configure("[hooks]\nrefuse_unsafe_text = false")
    [complaint] = site.complaints()
    assert "has changed since the hooks were deployed" in complaint


def test_a_bank_without_its_movejob_hook(site):
    with site.store.write() as connection:
        management.set_up_cluster(connection, site.server.cluster, Act(0, "root"), mode=ENFORCE)
    assert site.complaints() == ["hooks: pbslife_movejob is missing. Run `pbslife deploy`."]


def test_a_spool_that_others_can_read(site):
    site.server.spool.chmod(0o755)
    [complaint] = site.complaints()
    assert "open to users other than root" in complaint


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('timezone = "Mars/Olympus"', "unknown time zone"),
        ('[webhooks.portal]\nurl = "http://127.0.0.1:9/"', "secret_file is missing"),
        ('[webhooks.portal]\nurl = "http://127.0.0.1:9/"\nsecret_file = "~no-one/x"', "cannot be read"),
        ("[bank]\ntresholds = [50]", "tresholds is not a setting"),
        ("[bank]\nexpiry_warning_days = -1", "must be 0 or more"),
        ("[serve]\nprot = 80", "prot is not a setting"),
        ('[serve]\nhost = "0.0.0.0"', "needs TLS"),
    ],
)
def test_a_setting_with_which_a_service_would_not_start_again(site, text, cause):
    site.configure(text)
    [found] = [
        found for found in examine(site.server, site.config, site.now()) if found.part == "configuration"
    ]
    assert found.status is Status.WRONG
    assert cause in found.message


def test_an_alarm_that_is_not_in_force(site):
    site.run('qmgr -c "set hook pbslife_queuejob alarm=300"', user="root")
    assert site.complaints() == [
        "hooks: pbslife_queuejob has an alarm of 300 s, and alarm_seconds is 10. Run `pbslife deploy`."
    ]


def test_a_subscriber_that_is_failing(site, tmp_path):
    with Receiver() as receiver:
        site.configure(webhook_toml(webhook_config(tmp_path, portal={"url": receiver.url})))
        assert site.complaints() == []
        receiver.answer = lambda post: 500
        site.run(QSUB)
        [complaint] = site.complaints()
    assert complaint.startswith("subscribers: portal is failing: HTTP 500")


def test_a_subscriber_that_is_far_behind(site, tmp_path):
    with Receiver() as receiver:
        site.configure(webhook_toml(webhook_config(tmp_path, portal={"url": receiver.url})))
        site.drain()
    store_events(site.store, 3, at=int(site.now()) - 3600)
    reply = site.command("pbslife", "doctor", "--format", "json")
    [row] = [row for row in json.loads(reply.stdout) if row["part"] == "subscribers"]
    assert row["status"] == "wrong"
    assert "3 events wait" in row["message"]


def test_an_error_that_cannot_pass_stops_the_collector_and_is_shown(cluster, tmp_path, store_location):
    with Site(cluster, tmp_path, store=store_location) as site:
        site.drain()
        site.run(QSUB)
        with site.store.write() as connection:
            connection.exec_driver_sql("ALTER TABLE jobs RENAME TO mislaid")
        with pytest.raises(StoreFailedError, match="jobs"), site.collector() as collector:
            collector.run(threading.Event())
        findings = json.loads(site.command("pbslife", "doctor", "--format", "json").stdout)
        [stopped] = [row for row in findings if row["message"].startswith("stopped by an error")]
        assert stopped["status"] == "wrong"
        assert "jobs" in stopped["message"]
        with site.store.write() as connection:
            connection.exec_driver_sql("ALTER TABLE mislaid RENAME TO jobs")
        assert site.complaints() == []


@pytest.mark.fake_only
def test_a_deploy_settles_just_the_losses_before_it_whatever_the_clock_does(site):
    def damage_log():
        with max(site.server.accounting.iterdir()).open("a") as log:
            log.write("not a record\n")

    site.run("qsub -h -- /bin/true")
    site.drain()
    site.cluster.step_clock(-600)
    damage_log()
    assert ["damaged line" in complaint for complaint in site.complaints()] == [True]
    site.cluster.step_clock(-600)
    site.deploy()
    assert site.complaints() == []
