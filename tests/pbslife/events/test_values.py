import pytest

from pbslife.events import placement, values


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("walltime", "105:04:32", 378272),
        ("walltime", "10:00", 600),
        ("walltime", "5400", 5400),
        ("walltime", "1:00:00:00", 86400),
        ("walltime", "00:00:01.5", 2),
        ("walltime", "soon", "soon"),
        ("mem", "30GB", 30 * 2**30),
        ("mem", "30", 30),
        ("mem", "2kw", 16384),
        ("mem", "99999999999pb", "99999999999pb"),
        ("scratch", "1tb", 2**40),
        ("ncpus", "4", 4),
        ("ncpus", "\u0664", "\u0664"),
        ("load", "0.5", 0.5),
        ("fast", "True", True),
        ("select", "2", "2"),
        ("select", "1:ncpus=1:mem=1gb", "1:ncpus=1:mem=1gb"),
    ],
)
def test_resources_are_typed(name, text, expected):
    assert values.typed_resource(name, text) == expected


def test_select_is_split_into_chunks():
    assert values.chunks('2:ncpus=4:tag="a:b+c"+mem=1gb') == [
        (2, {"ncpus": "4", "tag": "a:b+c"}),
        (1, {"mem": "1gb"}),
    ]


def test_array_indices():
    assert values.index_ranges("1-9:4,20%2") == [range(1, 10, 4), range(20, 21)]
    assert values.index_ranges("1-9:0") is None


@pytest.mark.parametrize(
    ("exec_host", "cpus", "hosts"),
    [("a/0*4+b/1*4", 8, ["a", "b"]), ("a/0-3,6+b/0", 6, ["a", "b"]), ("a/1+a/0", 2, ["a"]), ("", 0, [])],
)
def test_exec_host(exec_host, cpus, hosts):
    assert (placement.slots(exec_host), placement.hosts(exec_host)) == (cpus, hosts)


def test_exec_vnode():
    placed = "(a[0]:ncpus=2:mem=1kb+a[1]:ngpus=1)+(b:ncpus=3)"
    assert placement.placed_size(placed) == {"ncpus": 5, "ngpus": 1, "nodect": 2, "mem": 1024}
    assert placement.vnodes(placed) == ["a[0]", "a[1]", "b"]
