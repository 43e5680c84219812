"""What the simulated cluster's nodes are doing, read from its own state and never from a log."""

from collections import Counter

from fakepbs.cluster.state.model import amounts_by_node
from pbslife.events.model import HookData, hook_event
from pbslife.events.types import NODE_CHANGED

PARTS = ("used", "reserved", "idle", "down")
UNITS = {"ncpus": "cpu", "ngpus": "gpu"}


def state_of(node):
    return ",".join(word for word in ("down", "offline") if word in node.flags) or "up"


def split_now(server):
    """The cpus and gpus in each part, by the names of `pbslife nodes --capacity`."""
    used, reserved = Counter(), Counter()
    running = [job for job in server.running if job.state == "R"]
    for job in running:
        for key, amount in _held(job.run.allocation, job.resources.place.exclusive).items():
            used[key] += amount
            reserved[key] -= amount * bool(job.run.reservation)
    for one in server.reservations.values():
        reserved.update(_held(one.assigned or [], one.resources.place.exclusive))
    found = Counter()
    for node in server.nodes.values():
        for name, unit in UNITS.items():
            free = node.capacity.get(name, 0) - used[node, name]
            down = free if state_of(node) != "up" else 0
            kept = min(reserved[node, name], free - down)
            for part, amount in zip(PARTS, (used[node, name], kept, free - down - kept, down), strict=True):
                found[f"{part}_{unit}_seconds"] += int(amount)
            found[f"capacity_{unit}_seconds"] += int(node.capacity.get(name, 0))
    return found


def _held(allocation, is_exclusive):
    return {
        (node, name): (node.capacity if is_exclusive else amounts).get(name, 0)
        for node, amounts in amounts_by_node([allocation]).items()
        for name in UNITS
    }


def node_event(name, at, **details):
    """What the watcher stores of a node. By default it is up, and has 8 cpus."""
    usual = {"down": False, "offline": False, "host": name, "mom": name, "cpus": 8, "gpus": 0}
    made = {"cluster": "mars", "subject": name, "time": at, "position": at, "unique": f"{name} {at}".encode()}
    return hook_event(type=NODE_CHANGED, data=HookData(details=usual | details), **made)
