from pbslife.rules.server_settings import ServerSettings
from pbslife.rules.sizing import needs
from pbslife.rules.whole_nodes import taken
from pbslife.server.settings_reader import node_kinds


def vnode(host, cpus, **more):
    resources = {"host": host, "ncpus": str(cpus), "mem": "1gb", "arch": "linux", **more.pop("labels", {})}
    return {"resources_available." + name: text for name, text in resources.items()} | more


NODES = node_kinds(
    {
        **{f"thin{n}": vnode(f"thin{n}", 8, labels={"model": "thin"}) for n in range(100)},
        "fat[0]": vnode("fat", 32, labels={"model": "fat"}),
        "fat[1]": vnode("fat", 32, labels={"model": "fat"}),
        "own": vnode("own", 16, queue="private", sharing="force_excl"),
    }
)
SITE = ServerSettings({"nodes": NODES, "queues": {"private": {}, "workq": {}}})


def cpus(select, place="free", queue="workq"):
    return needs({"select": select, "place": place}, queue, SITE)[0].amounts["ncpus"]


def test_like_nodes_are_one_kind():
    assert sorted(len(kind["vnodes"]) for kind in NODES) == [1, 2, 100]


def test_exclusive_job_takes_at_most_the_largest_hosts_that_suit_it():
    assert cpus("3:ncpus=1") == 3
    assert cpus("3:ncpus=1", "scatter:excl") == 64 + 8 + 8
    assert cpus("3:ncpus=1", "pack:excl") == 64
    assert cpus("3:ncpus=1:model=thin", "excl") == 24
    assert cpus("2:ncpus=1:host=thin7", "excl") == 8
    assert cpus("2:ncpus=16", "excl") == 64
    assert cpus("1:ncpus=1+1:ncpus=1", "excl") == 64 + 8


def test_node_can_be_exclusive_by_itself():
    assert cpus("1:ncpus=1", queue="private") == 16


def test_placed_size_is_of_the_vnodes_or_of_their_hosts():
    placed = "(fat[0]:ncpus=1)+(fat[0]:ncpus=1)+(thin1:ncpus=1)"
    assert [taken(placed, place, SITE)["ncpus"] for place in ("free", "excl", "exclhost")] == [0, 40, 72]
