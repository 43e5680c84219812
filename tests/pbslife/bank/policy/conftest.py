import os
import signal
from contextlib import contextmanager, nullcontext

import pytest

from fakepbs.real.cluster import RealCluster
from tests.support.gate import GatedSite, hook_faults  # noqa: F401


@contextmanager
def scheduling_gpus(cluster):
    """A real scheduler places only the resources that its own file names."""
    folder = cluster.home / "sched_priv"

    def configure(text):
        (folder / "sched_config").write_text(text)
        os.kill(int((folder / "sched.lock").read_text()), signal.SIGHUP)

    before = (folder / "sched_config").read_text()
    configure(before.replace('\nresources: "', '\nresources: "ngpus, '))
    try:
        yield
    finally:
        configure(before)


@pytest.fixture
def site(cluster, tmp_path):
    """An enforced bank with no entries. alice and bob are in chem. The node has 48 cpus and 4 gpus."""
    cluster.add_resource("ngpus", flags="nh")
    gpus = scheduling_gpus(cluster) if isinstance(cluster, RealCluster) else nullcontext()
    with gpus, GatedSite(cluster, tmp_path) as gated:
        sizes = ",".join(f"resources_available.{one}" for one in ("ncpus=48", "ngpus=4", "mem=382gb"))
        gated.qmgr(f"set node {cluster.name} {sizes}")
        gated.create("chem", members=["alice", "bob"])
        gated.add_queue("parked")
        yield gated
