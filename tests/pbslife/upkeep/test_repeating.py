"""An admin follows what `pbslife store restore` prints, to the letter."""

import json
import shlex
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

import pytest
import time_machine

from pbslife.bank.ledger import ENTRIES
from pbslife.bank.model import Entry
from tests.pbslife.upkeep.test_restore import backed_up, on_both_engines, restore, typed
from tests.support.bank import units
from tests.support.gate import DAY, HOUR, site
from tests.support.serving import serving

__all__ = ["site"]

pytestmark = pytest.mark.fake_only


POLICY = Path(__file__).parents[3] / "examples" / "policies" / "cpu-and-gpu.toml"


@pytest.fixture(autouse=True)
def clock(site, monkeypatch):
    """Commands go by the simulated cluster's time."""
    command = site.command

    def on_time(*words):
        with time_machine.travel(site.now(), tick=False):
            return command(*words)

    monkeypatch.setattr(site, "command", on_time)


def commands(text):
    return [shlex.split(line) for line in text.splitlines() if line.strip().startswith("sbank")]


def enter(site, text):
    """One command a second."""
    said = ""
    for words in commands(text):
        said += typed(site, *words)
        site.cluster.advance(1)
    return said


def rows(site, words):
    return json.loads(typed(site, "sbank", *words.split(), "--format", "json"))


def ledger(site):
    """Without what a restore may change: ids, and the time at which the collector posted a charge."""
    with site.store.read() as connection:
        entries = [Entry._make(row) for row in connection.execute(ENTRIES)]
    return Counter(
        one._replace(id=0, deposit=None, time=0 if one.author == "pbslife" else one.time) for one in entries
    )


def bank(site):
    site.collect(after=60)
    listings = ("balance statement -A", "project list -v", "user list -v", "cluster list -v")
    return [rows(site, words) for words in (*listings, "project show", "policy list", "passes")]


@on_both_engines
def test_the_printed_commands_give_the_same_bank(site):
    enter(site, "sbank rate set -q parked --cpu 3 --gpu 2\nsbank project create -a old")
    site.collect(after=60)
    backup = backed_up(site)
    enter(
        site,
        """
        sbank project create -a earth
        sbank project create -a geo --parent earth
        sbank project useradd -a geo -u bob
        sbank project useradd -a geo -u alice -s
        sbank deposit -a earth -t 500 --every month
        sbank deposit -a geo -t 50.125 --reason "bob's grant; $HOME"
        sbank deduct -a bio -t 7
        sbank project delete -a old
        """,
    )
    site.collect(after=60)
    site.submit("-A geo -l select=1:ncpus=4,walltime=2:00:00", user="bob", seconds=HOUR)
    early = site.submit("-A chem -l select=1:ncpus=2,walltime=2:00:00", seconds=HOUR)
    site.collect(after=2 * HOUR)
    enter(
        site,
        f"""
        sbank rate set --cpu 10
        sbank rate unset -q parked
        sbank refund job -j {early} -t 0.5
        sbank refund job -j {early} -t 0.25 -a earth
        sbank project expire -a bio
        sbank project expire -a geo
        sbank project userdel -a bio -u bob
        """,
    )
    site.collect(after=60)
    site.submit("-A chem -l walltime=1:00:00", seconds=HOUR // 2)
    site.collect(after=HOUR)
    before, rates = bank(site), rows(site, "rate list")
    assert site.balance("chem").usage * 100 == site.balance("chem").limit * 6.5

    enter(site, restore(site, backup))
    assert (bank(site), rows(site, "rate list")) == (before, rates)
    assert site.findings() == []


def test_nothing_can_be_dated_ahead(site):
    assert "in the past" in site.command("sbank", "deduct", "-a", "chem", "-t", "1", "--at", "2199-01").stderr


@on_both_engines
@pytest.mark.parametrize("is_collector_early", [False, True])
def test_every_kind_of_change_comes_back_with_its_date(site, is_collector_early, tmp_path):
    sheet = tmp_path / "awards.csv"
    sheet.write_text("account,members,award,amount,start,used-so-far\nmoved,bob,From Gold,80,2001-01-01,30\n")
    old = site.submit("-A chem -l walltime=2:00:00", seconds=HOUR)
    site.collect(after=2 * HOUR)
    backup, month = backed_up(site), f"{datetime.fromtimestamp(site.now(), UTC):%Y-%m}"
    enter(
        site,
        f"""
        sbank project create -a geo --title 'Rocks\tand ice' --pi bob --deputy alice --address a@example.org
        sbank deposit -a geo -t 50 --award 'NERC 1' --start 2001-01 --end 2150-01
        sbank deposit -a geo -t 999 --award typo
        sbank project useradd -a geo -u bob
        sbank cap -a geo -u bob -t 30
        sbank credit -a geo -t 5
        sbank allow -a geo -u bob -t 2
        sbank sync {sheet}
        """,
    )
    site.collect(after=60)
    job = site.submit("-A geo -l select=1:ncpus=2,walltime=3:00:00", user="bob", seconds=2 * HOUR)
    site.collect(after=HOUR)
    site.run(f"qrerun {job}", user="root")
    site.collect(after=3 * HOUR)
    site.cluster.advance(31 * DAY)
    enter(
        site,
        f"""
        sbank void -a geo --award typo
        sbank transfer --from geo --to bio -t 10
        sbank amend -a geo --award 'NERC 1' -t 60 --end 2160-01
        sbank refund job -j {job} --run 1 -t 0.5
        sbank move -j {job} -j {old} --to bio
        sbank rate set --cpu 3
        sbank reprice --since {month} --yes
        sbank project modify -a geo --parent chem
        sbank policy apply {POLICY}
        sbank deposit -a geo -t 7 --unit gpu-hours
        """,
    )
    before, entries, changes = bank(site), ledger(site), rows(site, "changes")
    statement = rows(site, f"statement -A --period {month}")

    said = restore(site, backup)
    assert "deposit -a geo -t 7 --unit gpu-hours" in said
    assert Path(commands(said)[0][2]).stat().st_mode & 0o777 == 0o600
    if is_collector_early:
        site.collect()
    assert "already" not in enter(site, said)
    assert bank(site) == before
    assert ledger(site) == entries
    assert rows(site, f"statement -A --period {month}") == statement
    assert Counter(str(one | {"id": 0}) for one in rows(site, "changes")) == Counter(
        str(one | {"id": 0}) for one in changes
    )
    assert "Repeated" not in enter(site, said)
    assert ledger(site) == entries
    assert site.findings() == []

    typed(site, "pbslife", "store", "copy", tmp_path / "whole.db")
    assert "Nothing has to be entered again" in restore(site, tmp_path / "whole.db")


def test_a_repeated_charge_stands_while_the_collector_reads_its_earlier_runs(site, monkeypatch):
    site.collect()
    backup = backed_up(site)
    job = site.submit("-A chem -l walltime=3:00:00", seconds=2 * HOUR)
    booking = site.reserve("-D 600 -r 'FREQ=HOURLY;COUNT=3'").split()[0]
    site.collect(after=HOUR)
    site.run(f"qrerun {job}", user="root")
    site.collect(after=4 * HOUR)
    enter(site, f"sbank refund job -j {job} --run 2 -t 0.5\nsbank move -j {booking} --run 3 --to bio")
    entries = ledger(site)
    enter(site, restore(site, backup))
    monkeypatch.setattr("pbslife.collector.loop.BATCH_SIZE", 1)
    site.collect()
    assert (ledger(site), site.findings()) == (entries, [])


@on_both_engines
def test_a_write_that_is_sent_again_after_a_restore_does_nothing(site):
    def send_transfer():
        fields = {"account": "chem", "to": "bio", "hours": 5}
        with serving(site.store, writes=True) as api:
            sent = {"method": "POST", "json": fields, "headers": {"Idempotency-Key": "order-1"}}
            assert api.request("/v1/transfers", f"Bearer {secret}", **sent).ok

    secret = typed(site, "pbslife", "token", "create", "portal", "--admin", "--write").strip()
    site.collect()
    backup = backed_up(site)
    with time_machine.travel(site.now()) as clock:
        send_transfer()
        said = restore(site, backup)
        clock.shift(60)
        send_transfer()
    site.cluster.advance(120)
    enter(site, said)
    assert site.balance("chem").limit == units(95)


def test_a_mistake_can_be_left_out_but_not_what_another_step_builds_on(site):
    site.collect()
    backup = backed_up(site)
    enter(
        site,
        """
        sbank project create -a geo
        sbank project useradd -a geo -u alice
        sbank deduct -a chem -t 90
        sbank deposit -a chem -t 5 --award A
        sbank amend -a chem --award A -t 9000
        sbank amend -a chem --award A -t 6
        sbank deposit -a geo -t 1
        """,
    )
    said = restore(site, backup)
    path = commands(said)[0][2]
    assert (
        typed(site, "sbank", "repeat", path).split() == said.split("starts:")[1].split("Start the")[0].split()
    )
    assert "builds on an earlier amendment" in site.command("sbank", "repeat", path, "4", "6").stderr
    assert "builds on the account geo" in site.command("sbank", "repeat", path, "7").stderr
    assert "has no step '8'" in site.command("sbank", "repeat", path, "8").stderr
    assert "is not a file that" in site.command("sbank", "repeat", backup, "1").stderr
    assert typed(site, "sbank", "repeat", path, "1", "4-6") == "Repeated 4 steps.\n"
    assert rows(site, "user list -u alice")[0]["default_account"] != "geo"
    assert (site.balance("chem").limit, site.findings()) == (units(106), [])


def test_many_steps_are_one_command(site):
    site.collect()
    backup = backed_up(site)
    for number in range(101):
        site.create(f"p{number}", members=[f"u{number}"])
    before = bank(site)
    assert enter(site, restore(site, backup)) == "Repeated 101 steps.\n"
    assert bank(site) == before
