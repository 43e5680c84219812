"""A node of the simulated cluster goes down under some jobs, and an admin refunds what it ended."""

import json
import shlex

import pytest

from tests.support.bank import units
from tests.support.gate import HOUR, site

__all__ = ["site"]

pytestmark = [pytest.mark.fake_only, pytest.mark.parametrize("site", ["sqlite", "postgresql"], indirect=True)]


def typed(site, line):
    reply = site.command(*shlex.split(line))
    assert reply.returncode == 0, reply.stderr
    return reply.stdout


def listed(site, options):
    rows = json.loads(typed(site, f"sbank refund outage {options} --format json"))
    return [(row["job"], row["run"], row["hours"] > 0, row["note"]) for row in rows]


def fail(site, seconds=HOUR):
    """Return a job that n1 goes down under, and which then runs again to its end."""
    job = site.submit("-l select=1:ncpus=2:host=n1,walltime=3:00:00", seconds=2 * HOUR)
    site.collect(after=seconds)
    site.cluster.stop_node("n1")
    site.collect(after=400)
    site.cluster.start_node("n1")
    site.collect(after=3 * HOUR)
    return job


def test_only_the_runs_that_the_outage_ended_are_refunded(site):
    site.cluster.add_node("n1")
    site.collect(after=60)
    site.submit("-l select=1:host=n1,walltime=2:00:00", seconds=HOUR - 3)
    site.submit("-l select=1:host=mars,walltime=2:00:00", seconds=HOUR + 60)
    first = fail(site)
    second = fail(site)
    before = site.balance("chem").usage
    assert listed(site, "-n n1") == [(second, 1, True, None)]
    assert "add --yes" in typed(site, "sbank refund outage -n n1")
    assert site.balance("chem").usage == before

    assert "Refunded" in typed(site, "sbank refund outage -n n1 --yes")
    both = "-n 'n*' --since 2000-01"
    assert listed(site, both) == [(first, 1, True, None), (second, 1, False, "already refunded")]
    assert "chem has 89.98" in typed(site, f"sbank refund outage {both} --yes")
    assert "nothing to refund" in typed(site, f"sbank refund outage {both} --yes")
    assert site.balance("chem").usage == units(2 * 4 + 2 + 57 / HOUR)
    assert site.findings() == []
