"""The monthly statement."""

import csv
from datetime import datetime

import pytest
import time_machine
from dateutil.relativedelta import relativedelta

from pbslife.collector.mail.mailer import Mailer
from pbslife.collector.mail.news import LATE_RECORD_SECONDS
from tests.support.gate import DAY, HOUR
from tests.support.smtp import text_of

pytestmark = pytest.mark.fake_only


@pytest.fixture
def month(site, smtp):
    """The month at whose beginning mail is turned on."""
    site.restart("")
    start = datetime.fromtimestamp(int(site.now())) + relativedelta(
        months=1, day=1, hour=0, minute=0, second=0
    )
    site.collect(after=start.timestamp() + HOUR - site.now())
    site.restart(smtp.settings(kinds=["statements"]))
    return start


def until_end(site, month):
    return (month + relativedelta(months=1)).timestamp() - site.now()


def test_it_goes_once_after_the_month_to_accounts_with_something_to_show(site, smtp, month):
    site.create("idle")
    site.appoint("idle", "ida")
    site.use(12)
    site.use(7, user="bob")
    site.collect(after=until_end(site, month) - 1)
    assert not smtp.take()
    site.collect(after=1 + LATE_RECORD_SECONDS)
    of_bio, of_chem = smtp.take()
    assert of_bio["To"] == "ben@uni.example"
    assert of_chem["Subject"].endswith(f"] Statement of chem for {month:%B %Y}")
    site.use(1)
    with time_machine.travel(site.now()):
        shown = site.sbank(f"statement -a chem --period {month:%Y-%m}")
        details = site.rows(text_of(of_chem).partition("run: sbank ")[2].partition(" You get")[0])
    assert [(row["user"], row["hours"]) for row in details] == [("alice", -12)]
    assert " ".join(shown.split()) in text_of(of_chem)
    files = {
        one.get_filename().partition(f"{month:%Y-%m}")[2]: one.get_content()
        for one in of_chem.iter_attachments()
    }
    [account], [member] = (csv.DictReader(files[end].splitlines()) for end in (".csv", "-members.csv"))
    assert (account["opening"], account["closing"], member["user"], member["charges"]) == (
        "100",
        "88",
        "alice",
        "12",
    )
    assert "88.00" in files[".html"]
    assert not any(word in text for word in ("bio", "bob") for text in (text_of(of_chem), *files.values()))
    site.crash()
    site.collect(after=DAY)
    assert not smtp.take()


def test_it_waits_until_the_log_has_been_read_past_the_months_end(site, smtp, month):
    site.submit("-l walltime=5:00:00", seconds=5 * HOUR)
    site.crash()
    site.cluster.advance(until_end(site, month) + 35 * DAY)
    with Mailer(site.store, site.config, site.server.cluster, site.server.folder, site.now) as mailer:
        mailer.drain()
    assert not smtp.take()
    site.collect()
    texts = [text_of(one) for one in smtp.take() if one["To"] == "pia@uni.example"]
    assert sorted("- Charges 5.00" in text for text in texts) == [False, True]


def test_a_restore_does_not_send_it_again(site, smtp, month, tmp_path):
    assert not site.command("pbslife", "store", "copy", tmp_path / "backup.db").returncode
    site.collect(after=until_end(site, month) + HOUR)
    assert len(smtp.take()) == 2
    site.crash()
    assert not site.command("pbslife", "store", "restore", tmp_path / "backup.db").returncode
    site.collect()
    assert not smtp.take()
    assert [row["state"] for row in site.rows("mail list")] == ["sent"] * 2


def test_a_kind_that_is_added_later_does_not_send_the_past(site, smtp, month):
    site.use(80)
    site.restart(smtp.settings(kinds=["held"]))
    site.collect(after=until_end(site, month) + HOUR)
    site.restart(smtp.settings(kinds=["thresholds", "statements"]))
    assert not smtp.take()
