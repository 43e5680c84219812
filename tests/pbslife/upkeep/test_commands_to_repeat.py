"""An admin follows what `pbslife store restore` prints, to the letter."""

import json
import shlex

import pytest

from tests.pbslife.upkeep.test_restore import backed_up, on_both_engines, restore, typed
from tests.support.gate import HOUR, site

__all__ = ["site"]

pytestmark = pytest.mark.fake_only


def enter(site, text):
    for line in text.splitlines():
        if line.strip().startswith("sbank"):
            typed(site, *shlex.split(line))


def bank(site):
    site.collect(after=60)
    listings = ("balance statement -A", "project list -v", "user list -v", "rate list", "cluster list -v")
    return [json.loads(typed(site, "sbank", *words.split(), "--format", "json")) for words in listings]


@on_both_engines
def test_the_printed_commands_give_the_same_bank(site, mocker):
    mocker.patch("time.time", lambda: site.now())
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
    before = bank(site)
    assert site.balance("chem").usage * 100 == site.balance("chem").limit * 6.5

    first, _, second = restore(site, backup).partition("Start the collector")
    enter(site, first)
    site.collect()
    enter(site, second)
    assert bank(site) == before
    assert site.findings() == []


def test_nothing_can_be_dated_ahead(site):
    assert "in the past" in site.command("sbank", "deduct", "-a", "chem", "-t", "1", "--at", "2199-01").stderr
