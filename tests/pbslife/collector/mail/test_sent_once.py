"""Mail waits for its server, and goes once, whatever happens to the collector and the store."""

import time
import tomllib
from contextlib import ExitStack

import pytest
from sqlalchemy import select

from pbslife.admin.doctor import examine
from pbslife.bank import management
from pbslife.collector.mail.mailer import Mailer
from pbslife.config import parse_config
from pbslife.delivery.mail import outbox, receipts, sender
from pbslife.delivery.mail.outbox import Letter
from pbslife.store.database import Store
from pbslife.store.tables.mail import mail_news
from tests.support.bank import Bank
from tests.support.cli import listing
from tests.support.collecting import CollectedLog
from tests.support.gate import DAY, HOUR
from tests.support.receiver import wait_for

pytestmark = pytest.mark.fake_only

PIA = "pia@uni.example"
WARNING = "chem has used 75% of its cpu-hours"


def states(site):
    return {row["address"]: (row["state"], row["error"]) for row in site.rows("mail list")}


def doctor(site):
    findings = examine(site.server, site.config, int(site.now()))
    return [(one.status, one.message) for one in findings if one.part == "mail"]


def test_mail_waits_while_the_server_is_away_and_doctor_says_so(site, smtp):
    smtp.stop()
    site.use(80)
    away = f"127.0.0.1:{smtp.port}: Connection refused"
    site.restart(smtp.settings(kinds=["thresholds"]))
    site.collect(after=10 * DAY)
    assert states(site) == {PIA: ("waiting", away)}
    [(status, message)] = doctor(site)
    assert (status, message.partition(". Try")[0]) == ("wrong", f"{away}; 1 message waiting")
    smtp.start()
    site.collect()
    assert smtp.subjects() == [(PIA, WARNING)]
    assert states(site) == {PIA: ("sent", None)}
    assert doctor(site) == [("ok", "0 messages waiting")]


def test_a_server_that_has_failed_is_left_alone_for_a_while(site, smtp, monkeypatch):
    monkeypatch.setattr(sender, "FIRST_BACKOFF_SECONDS", 300)
    smtp.replies["bank@hpc.example"] = "550 who are you"
    site.use(80)
    smtp.replies.clear()
    site.collect()
    assert states(site)[PIA] == (
        "waiting",
        f"127.0.0.1:{smtp.port}: it refuses the sender bank@hpc.example: 550 who are you",
    )


@pytest.mark.parametrize("reply", ["452 mailbox full", "421 closing"])
def test_a_refused_address_stops_no_other_and_can_be_tried_again(site, smtp, reply):
    site.appoint("chem", "pia", "ada", "abe")
    smtp.replies = {"abe@uni.example": "550 no such user", "ada@uni.example": reply}
    site.use(80)
    site.collect()
    assert smtp.subjects() == [(PIA, WARNING)]
    assert states(site)["abe@uni.example"] == ("failed", "550 no such user")
    assert "1 message failed in the last day, such as that to abe@uni.example: 550" in doctor(site)[-1][1]
    smtp.replies.clear()
    site.collect()
    assert not smtp.take()
    site.collect(after=120)
    assert smtp.subjects() == [("ada@uni.example", WARNING)]
    assert "1 failed message again" in site.sbank("mail retry")
    site.collect()
    assert smtp.subjects() == [("abe@uni.example", WARNING)]


def test_an_address_that_is_always_put_off_fails_in_the_end(site, smtp, monkeypatch):
    monkeypatch.setattr(sender, "MAX_DEFERRALS", 2)
    smtp.replies[PIA] = "452 mailbox full"
    site.use(80)
    site.collect(after=HOUR)
    assert states(site)[PIA] == ("waiting", "452 mailbox full")
    site.collect(after=HOUR)
    assert states(site)[PIA] == ("failed", "452 mailbox full")


def test_a_manager_who_is_removed_meanwhile_gets_nothing(site, smtp):
    smtp.stop()
    site.use(80)
    site.appoint("chem", "new")
    smtp.start()
    site.collect()
    assert not smtp.take()
    assert states(site) == {PIA: ("failed", "that address no longer gets this account's mail")}


def test_a_restore_sends_nothing_again_and_loses_nothing(site, smtp, tmp_path):
    smtp.stop()
    site.use(80)
    site.park(2)
    site.deposit("bio", 1)
    site.collect()
    assert not site.command("pbslife", "store", "copy", tmp_path / "backup.db").returncode
    smtp.start()
    site.use(12)
    site.submit("-l walltime=6:00:00", seconds=7 * HOUR)
    site.sbank("project userdel -a chem -u alice")
    site.gather()
    assert [subject for _, subject in smtp.subjects()] == [
        "1 job of chem is on hold",
        WARNING,
        "chem has used 90% of its cpu-hours",
    ]
    smtp.stop()
    site.use(40, user="bob")
    site.crash()
    assert not site.command("pbslife", "store", "restore", tmp_path / "backup.db").returncode
    site.sbank("project userdel -a chem -u alice")
    smtp.start()
    site.gather()
    assert smtp.subjects() == [("ben@uni.example", "bio has used 75% of its cpu-hours")]
    assert {row["state"] for row in site.rows("mail list")} == {"sent"}
    assert len(site.rows("mail list -a chem")) == 3


def test_what_is_old_is_pruned(site, smtp):
    site.restart(smtp.settings(kinds=["thresholds"]))
    site.use(80)
    site.collect(after=89 * DAY)
    assert states(site) == {PIA: ("sent", None)}
    site.collect(after=2 * DAY)
    assert not states(site)
    assert not (site.server.folder / receipts.FILE).read_text().strip()
    with site.store.read() as connection:
        assert not connection.scalars(select(mail_news).filter_by(kind="thresholds")).all()
    assert len(smtp.take()) == 1


def fill_outbox(store, count):
    bank = Bank(store, int(time.time()))
    bank.create("chem")
    bank.do(management.set_details, {"chem": {"addresses": PIA}}, bank.act)
    letters = (Letter(f"number {number}", "text", [str(number)]) for number in range(count))
    about = {"cluster": "mars", "account": "chem", "kind": "held", "now": bank.now}
    with store.write() as connection:
        outbox.add_messages(connection, (outbox.addressed(one, PIA, **about) for one in letters))


def waiting(store):
    with store.read() as connection:
        return outbox.listed_messages(connection, "mars", outbox.State.WAITING)


def test_two_collectors_on_one_store_send_each_message_once(store, store_location, smtp, tmp_path):
    fill_outbox(store, 60)
    config = parse_config(tomllib.loads(smtp.settings()))
    with ExitStack() as stack:
        for name in "ab":
            (tmp_path / name).mkdir()
            own = stack.enter_context(Store(store_location))
            stack.enter_context(Mailer(own, config, "mars", tmp_path / name, time.time))
        wait_for(lambda: not waiting(store))
    assert sorted(one["Subject"] for one in smtp.take()) == sorted(f"number {one}" for one in range(60))


def test_a_collector_stores_events_while_the_server_hangs_and_a_kill_repeats_one_message_id(
    store, store_location, smtp, tmp_path
):
    fill_outbox(store, 20)
    smtp.hangs_after = 7
    collector = CollectedLog(tmp_path / "home", store_location, smtp.settings(timeout_seconds=600))
    collector.start()
    try:
        wait_for(lambda: len(smtp.messages) == 8, 120)
        collector.write_jobs([1])
        wait_for(lambda: listing("pbslife", "jobs", "--store", store_location))
        collector.kill()
        smtp.hangs_after = None
        collector.start()
        wait_for(lambda: not waiting(store), 120)
    finally:
        collector.kill()
    ids = [one["Message-ID"] for one in smtp.messages]
    assert (len(ids), len(set(ids)), ids.count(ids[7])) == (21, 20, 2)
