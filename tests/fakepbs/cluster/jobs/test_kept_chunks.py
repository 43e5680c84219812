"""pbs_release_nodes -k. The results are those of OpenPBS master."""

import pytest

from fakepbs import NotModelledError


@pytest.fixture
def keep(cluster):
    cluster.run("qmgr -c 'create resource model type=string,flag=h'", "root")
    cluster.run("qmgr -c 'create resource sz type=long,flag=nh'", "root")
    for name in "n1", "n2", "n3":
        cluster.add_node(name)

    def keep(sisters, kept):
        cluster.run(f"qsub -l select=ncpus=1+{sisters} -l place=scatter -- /bin/sleep 100")
        return cluster.run(f"pbs_release_nodes -j 0 -k {kept}")

    return keep


@pytest.mark.parametrize(
    ("sisters", "kept", "left"),
    [
        ("ncpus=3+ncpus=2+ncpus=1", "2", "2:ncpus=1+1:ncpus=2"),
        (
            "ncpus=1:model=z+ncpus=3:model=b+ncpus=2:model=a",
            "2",
            "1:ncpus=1+1:ncpus=1:model=z+1:ncpus=2:model=a",
        ),
        ("ncpus=1:sz=10+ncpus=1:sz=9", "select=ncpus=1:sz=9", "1:ncpus=1+1:ncpus=1:sz=9"),
        ("ncpus=1:sz=10+ncpus=2:sz=9", "1", "1:ncpus=1+1:ncpus=1:sz=10"),
    ],
)
def test_the_smallest_chunks_that_fit_are_kept(cluster, keep, sisters, kept, left):
    assert keep(sisters, kept).returncode == 0
    assert f"schedselect = {left}\n" in cluster.run("qstat -fw 0", "root").stdout


def test_the_last_of_equal_chunks_are_kept(cluster, keep):
    assert keep("3:ncpus=1", "2").stdout == "pbs_release_nodes: select=2\n"
    assert "exec_host = mars/0+n3/0+n2/0\n" in cluster.run("qstat -fw 0").stdout


@pytest.mark.parametrize(
    ("kept", "status"),
    [
        ("4", 162),
        ("select=ncpus=4", 162),
        ("select=unk=3", 187),
        ("select=", 166),
        ("0", 156),
        ("2 -a", 2),
        ("2 n1", 2),
    ],
)
def test_refusals(keep, kept, status):
    assert keep("2:ncpus=2+ncpus=3", kept).returncode == status


@pytest.mark.parametrize(("sisters", "kept"), [("ncpus=2", "select=ncpus=1"), ("model=a+model=b", "1")])
def test_a_part_of_a_chunk_and_a_tie_are_not_modelled(keep, sisters, kept):
    with pytest.raises(NotModelledError, match="pbs_release_nodes -k"):
        keep(sisters, kept)
