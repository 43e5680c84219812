"""What bears on a request's size in a server's settings: its defaults, limits, routes and nodes."""

from pbslife.rules.resources import IN_CHUNKS
from pbslife.rules.values import short_name

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from typing import Any

    from pbslife.rules.resources import Amounts

    Texts = Mapping[str, str]

RESOURCE_LISTS = ("resources_default", "resources_max", "resources_min", "default_chunk")
ACLS = ("acl_user_enable", "acl_group_enable", "acl_host_enable")
QUEUED_LIMITS = ("max_queuable", "max_queued", "queued_jobs_threshold", "max_array_size")


class Queue:
    """A queue's settings laid over the server's. Both are qmgr's text by name: `resources_max.ncpus`."""

    def __init__(self, name: str, own: "Texts", server: "Texts") -> None:
        def layered(prefix: str) -> "dict[str, str]":
            return dict(under(prefix, server), **under(prefix, own))

        self.name = name
        self.minimum = under("resources_min.", own)
        self.maximum = layered("resources_max.")
        # PBS uses a maximum in place of a missing default.
        self.defaults = {key: text for key, text in self.maximum.items() if key not in ("select", "place")}
        self.defaults.update(layered("resources_default."))
        self.chunk = dict({"ncpus": "1"}, **layered("default_chunk."))
        self.routes = own.get("queue_type", "").lower().startswith("r")
        self.destinations = [name.strip() for name in own.get("route_destinations", "").split(",") if name]
        self.enabled = own.get("enabled") == "True"
        self.has_acl = any(own.get(name) == "True" for name in ACLS)
        self.may_turn_away = self.has_acl or any(name.startswith(QUEUED_LIMITS) for name in own)
        """Whether it can refuse a job that is within its resource limits."""
        self.known_sizes: dict[str, tuple[Amounts, Amounts]] = {}
        """A cache for `sizing.need_in`."""


class NodeKind:
    """Vnodes that are alike, as `server.settings_reader` lists them."""

    def __init__(self, listed: "Mapping[str, Any]") -> None:
        self.vnodes: list[str] = listed["vnodes"]
        self.hosts: list[str] = listed["hosts"]
        """The host of each vnode."""
        self.size: Amounts = dict(zip(IN_CHUNKS, listed["size"]))
        self.host_size: Amounts = dict(zip(IN_CHUNKS, listed["host_size"]))
        self.queue: str = listed["queue"]
        self.is_exclusive: bool = listed["exclusive"]
        self.labels: Texts = listed["labels"]
        """Their resources that are not amounts."""


class ServerSettings:
    """`listed` is what `server.settings_reader` gives. Any of its keys may be missing."""

    def __init__(self, listed: "Mapping[str, Any] | None" = None) -> None:
        listed = listed or {}
        self.name: str = listed.get("name", "")
        self.attributes: Texts = listed.get("server", {})
        self.queues: Mapping[str, Texts] = listed.get("queues", {})
        """Each queue's attributes. Reservations' queues are left out."""
        self.chunk_resources: Sequence[str] = listed.get("chunk_resources", ())
        """The resources that are asked for in a select statement's chunks, and not for the whole job."""
        self.nodes = [NodeKind(kind) for kind in listed.get("nodes", ())]
        self.has_exclusive_nodes = any(kind.is_exclusive for kind in self.nodes)
        self._layered: dict[str, Queue] = {}

    def queue(self, name: str) -> Queue:
        """An unknown queue has the server's settings alone, as a reservation does."""
        if name not in self.queues:
            return Queue(name, {}, self.attributes)
        if name not in self._layered:
            self._layered[name] = Queue(name, self.queues[name], self.attributes)
        return self._layered[name]

    def destination(self, text: str) -> "str | None":
        """The queue that `-q text` names, or None for one on another server."""
        queue, _, server = text.partition("@")
        if server and self.name and short_name(server) != short_name(self.name):
            return None
        return queue or self.attributes.get("default_queue", "")

    def is_behind(self, queue: "str | None", entrance: "str | None") -> bool:
        """Whether `queue` is the queue `entrance`, or one that it routes to."""
        reached = [entrance] if entrance else []
        for name in reached:
            router = self.queue(name)
            onward = map(self.destination, router.destinations if router.routes else ())
            reached += [one for one in onward if one and one not in reached]
        return queue in reached

    def is_reservation(self, queue: str) -> bool:
        return queue[:1] in ("R", "S", "M") and queue[1:].isdigit() and queue not in self.queues


def under(prefix: str, attributes: "Texts") -> "dict[str, str]":
    """The attributes that have this prefix, by the rest of their names."""
    return {name[len(prefix) :]: text for name, text in attributes.items() if name.startswith(prefix)}
