"""What admins do to nodes, and what pbslife must then say of them."""

from collections import defaultdict
from datetime import datetime

from tests.support.nodes import PARTS, state_of
from tests.whole_site import users
from tests.whole_site.oracle import NODE
from tests.whole_site.site import MANAGER, NODES


def take_offline(site):
    """Its jobs go on meanwhile."""
    node = site.chance.choice(NODES[1:])
    site.pbs(MANAGER, f"pbsnodes -o -C 'ticket {site.new_name()}' {node}")
    for _ in range(site.chance.randint(1, 3)):
        site.wait(site.chance.randint(1, 240))
        users.act(site)
    site.wait(20)
    states_are_true(site)
    site.pbs(MANAGER, f"pbsnodes -r {node}")


def states_are_true(site):
    rows = site.listing("pbslife nodes")
    assert {row["node"]: (row["state"], row["cpus"], row["gpus"]) for row in rows} == {
        name: (state_of(node), NODE.cpus, NODE.gpus) for name, node in site.oracle.server.nodes.items()
    }


def check(site, events):
    states_are_true(site)
    changes_are_true(site, [event for event in events if event["type"] == "pbs.node.changed"])
    if not site.has_repeated_hours:
        capacity_is_true(site)


def changes_are_true(site, events):
    """Each change is one event, with its author."""
    found, expected = defaultdict(list), defaultdict(list)
    for event in events:
        data, time = event["data"], int(datetime.fromisoformat(event["time"]).timestamp())
        if data["change"] != "added":
            found[data["node"]].append((time, data["state"], data.get("requestor")))
    for node, time, state, is_by_hand in site.oracle.node_changes:
        expected[node].append((time, state, MANAGER if is_by_hand else None))
    assert sum(event["data"]["change"] == "added" for event in events) == len(NODES)
    assert found == expected


def capacity_is_true(site):
    (row,) = site.listing("pbslife nodes --capacity")
    seconds = row["ended_at"] - row["started_at"]
    for unit, size in ("cpu", NODE.cpus), ("gpu", NODE.gpus):
        parts = sum(row[f"{part}_{unit}_seconds"] for part in PARTS)
        assert parts == row[f"capacity_{unit}_seconds"] == len(NODES) * size * seconds
