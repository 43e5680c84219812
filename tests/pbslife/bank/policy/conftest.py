import pytest

from tests.support.gate import GatedSite, hook_faults  # noqa: F401


@pytest.fixture
def site(cluster, tmp_path):
    """An enforced bank with no entries. alice and bob are in chem. The node has 48 cpus and 4 gpus."""
    cluster.add_resource("ngpus", flags="nh")
    with GatedSite(cluster, tmp_path) as gated:
        sizes = ",".join(f"resources_available.{one}" for one in ("ncpus=48", "ngpus=4", "mem=382gb"))
        gated.qmgr(f"set node {cluster.name} {sizes}")
        gated.create("chem", members=["alice", "bob"])
        gated.add_queue("parked")
        yield gated
