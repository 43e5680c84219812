"""The start of the KTH SP2 trace, through hooks, collector and bank. PBSLIFE_TEST_KTH_JOBS=all runs all."""

import gzip
import os
from collections import Counter

import pytest

from pbslife.bank.balances import balances
from pbslife.rules.pricing import RATE_SCALE
from tests.support.gate import DAY, GatedSite

PROCESSOR_SECONDS = 2_024_618_666


@pytest.mark.fake_only
def test_trace_is_charged_its_processor_seconds_exactly(cluster, tmp_path, shared):
    with gzip.open(shared / "swf" / "KTH-SP2-1996-2.swf.gz", "rt") as file:
        rows = [list(map(int, line.split())) for line in file if line.strip() and not line.startswith(";")]
    assert sum(row[3] * row[4] for row in rows) == PROCESSOR_SECONDS
    wanted = os.environ.get("PBSLIFE_TEST_KTH_JOBS", "200")
    rows = rows if wanted == "all" else rows[: int(wanted)]

    used, asked, members = Counter(), Counter(), {}
    for _, _, _, seconds, cpus, _, _, _, walltime, _, _, user, group, *_ in rows:
        used[f"g{group}"] += cpus * seconds
        asked[f"g{group}"] += cpus * max(walltime, seconds, 1)
        members.setdefault(f"g{group}", set()).add(f"u{user}")
    for user in set().union(*members.values()):
        cluster.add_user(user)

    with GatedSite(cluster, tmp_path) as site:
        for name, users in members.items():
            site.create(name, asked[name] // 3600 + 1, members=users)
        # Its peak load is 104, and a first-come scheduler needs more than that to keep up.
        site.qmgr("set node mars resources_available.ncpus=200")
        began = collected_at = cluster.now
        for _, submitted, _, seconds, cpus, _, _, _, walltime, _, _, user, group, *_ in rows:
            cluster.advance(began + submitted - cluster.now)
            options = f"-A g{group} -l select=1:ncpus={cpus} -l walltime={max(walltime, seconds, 1)}"
            site.submit(options, user=f"u{user}", seconds=seconds)
            if cluster.now - collected_at > DAY:
                site.collect()
                collected_at = cluster.now
        site.collect(after=60 * DAY)
        with site.store.read() as connection:
            found = balances(connection, "mars", cluster.now)
        assert {one.account: one.usage for one in found.values()} == {
            name: used[name] * RATE_SCALE for name in members
        }
        assert not any(one.committed for one in found.values())
        assert site.findings() == []
