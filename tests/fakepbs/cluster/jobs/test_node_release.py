"""The walltimes in the records of a job that gives nodes back. tests/data/sessions has the rest of them."""

import re

import pytest

from fakepbs import NotModelledError
from tests.support.fake import attributes, records, submit

THREE_NODES = "-l select=3:ncpus=4 -l place=scatter"


@pytest.fixture(autouse=True)
def nodes(cluster):
    cluster.add_node("n1", ncpus=4)
    cluster.add_node("n2", ncpus=4)


def walltimes(cluster, kinds):
    found = (re.search(r"used.walltime=00:00:(\d+)", one) for kind in kinds for one in records(cluster, kind))
    return [int(match[1]) for match in found]


def test_records_have_the_walltimes_of_a_real_job_that_released_twice(cluster):
    job = submit(cluster, THREE_NODES, seconds=60)
    for node in "n2", "n1":
        cluster.advance(20)
        cluster.run(f"pbs_release_nodes -j {job} {node}", user="alice")
    assert attributes(cluster, job)["resources_used.walltime"] == "00:00:40"
    cluster.advance(20)
    assert walltimes(cluster, "ueE") == [10, 16, 24, 24]
    assert [(one.cpus, one.seconds) for one in cluster.occupancy()] == [(12, 20), (8, 20), (4, 20)]


def test_rerun_has_a_short_walltime_and_takes_all_nodes_again(cluster):
    job = submit(cluster, THREE_NODES, seconds=40)
    cluster.advance(21)
    cluster.run(f"pbs_release_nodes -j {job} -a")
    cluster.advance(16)
    cluster.run(f"qrerun {job}")
    assert walltimes(cluster, "uR") == [10, 27]
    assert [(one.run, one.cpus) for one in cluster.occupancy()] == [(1, 12), (1, 4), (2, 12)]


def test_release_at_stageout_frees_nothing_early(cluster):
    submit(cluster, f"{THREE_NODES} -W release_nodes_on_stageout=true", seconds=15)
    cluster.advance(20)
    assert walltimes(cluster, "ueE") == [15, 0, 15]
    assert [(one.cpus, one.seconds) for one in cluster.occupancy()] == [(12, 15)]


def test_released_node_takes_another_job(cluster):
    job = submit(cluster, f"{THREE_NODES}:excl")
    other = submit(cluster)
    cluster.run(f"pbs_release_nodes -j {job} n2")
    assert attributes(cluster, other)["exec_vnode"] == "(n2:ncpus=1)"


def test_a_release_while_the_first_host_is_down_is_not_modelled(cluster):
    job = submit(cluster, "-l select=1:ncpus=4:host=n1+1:ncpus=4:host=n2")
    cluster.stop_node("n1")
    with pytest.raises(NotModelledError, match="first host"):
        cluster.run(f"pbs_release_nodes -j {job} -a")


def test_part_of_a_host_is_not_modelled(cluster):
    cluster.add_node("n1b", host="n1", ncpus=4)
    job = submit(cluster, "-l select=5:ncpus=4")
    with pytest.raises(NotModelledError, match="whole hosts"):
        cluster.run(f"pbs_release_nodes -j {job} n1b")


@pytest.mark.parametrize(("options", "job", "walltime"), [("", "0", 20), ("-J 1-2", "0[1]", 30)])
def test_later_run_of_a_job_but_not_of_a_subjob_is_short_too(cluster, options, job, walltime):
    submit(cluster, f"{THREE_NODES} {options}", seconds=30)
    cluster.advance(15)
    cluster.run(f"pbs_release_nodes -j {job} -a")
    cluster.run(f"qrerun {job}")
    cluster.advance(30)
    assert walltimes(cluster, "E") == [walltime]
    assert records(cluster, "e") == []
