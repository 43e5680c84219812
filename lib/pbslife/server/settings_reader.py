"""Reads the server's settings and nodes, in the form that `ServerSettings` takes.

Only settings that bear on a request's cost are kept, since any change of them reprices every queued job.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping

from pbslife.events.model import Json
from pbslife.events.values import amount
from pbslife.rules.resources import IN_CHUNKS
from pbslife.rules.server_settings import ACLS, QUEUED_LIMITS, RESOURCE_LISTS, ServerSettings
from pbslife.server.session import Listing, Session

_LISTS = tuple(name + "." for name in RESOURCE_LISTS)
_OF_SERVER = (*_LISTS, "default_queue", "managers", "operators", "max_array_size")
_OF_QUEUES = (*_LISTS, "queue_type", "route_destinations", "enabled", *ACLS, *QUEUED_LIMITS)
_AVAILABLE = "resources_available."


def read_settings(session: Session, server_name: str) -> Json:
    """Everything but `nodes`, which `read_nodes` gives."""
    own = next(iter(session.status("server").values()), {})
    queues, defined = session.status("queue"), session.status("resource", ["type", "flag"])
    # An ordinary queue may be named like a reservation's: M40, say.
    if any(map(ServerSettings().is_reservation, queues)):
        for reservation in session.status("reservation", ["queue"]).values():
            queues.pop(reservation.get("queue", ""), None)
    return {
        "name": server_name,
        "server": _only(own, _OF_SERVER),
        "queues": {name: _only(attributes, _OF_QUEUES) for name, attributes in queues.items()},
        "resources": sorted(defined),
        "size_resources": sorted(name for name, one in defined.items() if one.get("type") == "size"),
        "chunk_resources": sorted(
            name.lower() for name, one in defined.items() if "h" in one.get("flag", "")
        ),
    }


def _only(attributes: Mapping[str, str], prefixes: tuple[str, ...]) -> dict[str, str]:
    return {name: text for name, text in attributes.items() if name.startswith(prefixes)}


def read_nodes(session: Session) -> list[Json]:
    textual = {
        name for name, one in session.status("resource", ["type"]).items() if "string" in one.get("type", "")
    }
    return node_kinds(session.status("node", ["resources_available", "sharing", "queue"]), textual)


def node_kinds(vnodes: Listing, textual: Collection[str] = ()) -> list[Json]:
    """The `textual` resources are labels even where they begin with a digit, as the gpu model 3090 does."""
    hosts = {name: vnode.get(_AVAILABLE + "host", name) for name, vnode in vnodes.items()}
    host_sizes: defaultdict[str, list[int]] = defaultdict(lambda: [0] * len(IN_CHUNKS))
    for name, vnode in vnodes.items():
        for index, had in enumerate(_size(vnode)):
            host_sizes[hosts[name]][index] += had
    kinds: dict[str, Json] = {}
    for name, vnode in sorted(vnodes.items()):
        sharing = vnode.get("sharing", "")
        kind = {
            "size": _size(vnode),
            "host_size": host_sizes[hosts[name]],
            "queue": vnode.get("queue", ""),
            "exclusive": sharing.startswith(("default_excl", "force_excl")),
            "labels": _labels(vnode, textual),
        }
        like = kinds.setdefault(json.dumps(kind, sort_keys=True), kind | {"vnodes": [], "hosts": []})
        like["vnodes"].append(name)
        like["hosts"].append(hosts[name])
    return list(kinds.values())


def _size(vnode: Mapping[str, str]) -> list[int]:
    return [amount(name, vnode.get(_AVAILABLE + name)) or 0 for name in IN_CHUNKS]


def _labels(vnode: Mapping[str, str], textual: Collection[str]) -> dict[str, str]:
    resources = {name.removeprefix(_AVAILABLE): text for name, text in _only(vnode, (_AVAILABLE,)).items()}
    return {
        name.lower(): text
        for name, text in resources.items()
        if name not in ("host", "vnode") and (name in textual or text[:1].isalpha())
    }
