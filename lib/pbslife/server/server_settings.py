"""Reads from the server the facts that `rules.sizing.Site` describes.

Only settings that bear on a request's cost are kept, since any change of them reprices every queued job.
"""

import json
from collections import defaultdict
from collections.abc import Mapping

from pbslife.events.model import Json
from pbslife.events.values import integer, size_bytes
from pbslife.rules.sizing import Site
from pbslife.server.session import Listing, Session

_RESOURCES = ("resources_default.", "resources_max.", "resources_min.", "default_chunk.")
_OF_SERVER = (*_RESOURCES, "default_queue", "managers", "operators", "max_array_size")
_OF_QUEUES = (
    *_RESOURCES,
    "queue_type",
    "route_destinations",
    "enabled",
    "acl_user_enable",
    "acl_group_enable",
    "acl_host_enable",
    "max_queu",
    "max_array_size",
    "queued_jobs_threshold",
)
_AVAILABLE = "resources_available."


def read_settings(session: Session, server_name: str) -> Json:
    """All the facts but `nodes`."""
    own = next(iter(session.status("server").values()), {})
    queues = session.status("queue")
    # An ordinary queue may be named like a reservation's: M40, say.
    if any(map(Site().is_reservation, queues)):
        for reservation in session.status("reservation", ["queue"]).values():
            queues.pop(reservation.get("queue", ""), None)
    return {
        "name": server_name,
        "server": _only(own, _OF_SERVER),
        "queues": {name: _only(attributes, _OF_QUEUES) for name, attributes in queues.items()},
        "resources": sorted(session.status("resource", ["type"])),
    }


def _only(attributes: Mapping[str, str], prefixes: tuple[str, ...]) -> dict[str, str]:
    return {name: text for name, text in attributes.items() if name.startswith(prefixes)}


def read_nodes(session: Session) -> list[Json]:
    return node_kinds(session.status("node", ["resources_available", "sharing", "queue"]))


def node_kinds(vnodes: Listing) -> list[Json]:
    hosts = {name: vnode.get(_AVAILABLE + "host", name) for name, vnode in vnodes.items()}
    host_sizes: defaultdict[str, list[int]] = defaultdict(lambda: [0, 0, 0])
    for name, vnode in vnodes.items():
        for index, amount in enumerate(_size(vnode)):
            host_sizes[hosts[name]][index] += amount
    kinds: dict[str, Json] = {}
    for name, vnode in sorted(vnodes.items()):
        sharing = vnode.get("sharing", "")
        kind = {
            "size": _size(vnode),
            "host_size": host_sizes[hosts[name]],
            "queue": vnode.get("queue", ""),
            "exclusive": sharing.startswith(("default_excl", "force_excl")),
            "labels": _labels(vnode),
        }
        like = kinds.setdefault(json.dumps(kind, sort_keys=True), kind | {"vnodes": [], "hosts": []})
        like["vnodes"].append(name)
        like["hosts"].append(hosts[name])
    return list(kinds.values())


def _size(vnode: Mapping[str, str]) -> list[int]:
    cpus, gpus, memory = (vnode.get(_AVAILABLE + name) for name in ("ncpus", "ngpus", "mem"))
    return [integer(cpus) or 0, integer(gpus) or 0, size_bytes(memory) or 0]


def _labels(vnode: Mapping[str, str]) -> dict[str, str]:
    resources = {name.removeprefix(_AVAILABLE): text for name, text in _only(vnode, (_AVAILABLE,)).items()}
    return {
        name: text for name, text in resources.items() if name not in ("host", "vnode") and text[:1].isalpha()
    }
