"""The one charge that cannot be exact: no record tells when nodes were released, if the clock had stepped."""

import pytest

from tests.whole_site import admins
from tests.whole_site.site import whole_site

MOM_POLL_SECONDS = 120


@pytest.mark.parametrize("step", [-3600, -200, 200, 900, 7200])
def test_a_release_after_a_step_is_dated_by_moms_last_poll(step, tmp_path):
    with whole_site(1, tmp_path) as site:
        admins.open_bank(site)
        admins.deposit(site, "chem", 10, start=-7200)
        site.wait(1)
        size = "-l select=2:ncpus=4 -l place=scatter -l walltime=00:40:00"
        job = site.pbs("alice", f"qsub -A chem {size} -- /bin/sleep 2000")
        site.wait(100)
        site.cluster.step_clock(step)
        site.wait(400)
        site.pbs("alice", f"pbs_release_nodes -j {job} -a")
        site.wait(1600)
        [charge] = site.listing(f"sbank transactions -j {job}")
        used = 4 * 2000 + 4 * 500
        assert used - 4 * MOM_POLL_SECONDS <= round(-charge["hours"] * 3600) <= used
