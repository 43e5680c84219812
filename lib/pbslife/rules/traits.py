"""Reads what a tariff may ask about a request beyond its size: any other resource, and its nodes' labels."""

from pbslife.rules import whole_nodes
from pbslife.rules.resources import IN_CHUNKS, NAMES
from pbslife.rules.sizing import chunks_of
from pbslife.rules.values import chunk_parts, size_bytes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Iterable, Mapping, Sequence

    from pbslife.rules.pricing import Weights
    from pbslife.rules.resources import Amounts
    from pbslife.rules.server_settings import ServerSettings, Texts
    from pbslife.rules.sizing import Need
    from pbslife.rules.whole_nodes import Chunk

QUANTITY_SCALE = 10**6
"""A quantity is this many times a number, or a size in bytes. PBS has resources of the type float."""
_FALSE = ("", "false", "f", "n")
_TRUE = ("true", "t", "y")
_LARGEST = 2.0**70


def quantity(text: str) -> int:
    """What is negative or unreadable counts as 0, so that no value can lower a price."""
    try:
        if text.strip()[-1:].isalpha():
            return size_bytes(text) * QUANTITY_SCALE
        return round(min(max(float(text), 0), _LARGEST) * QUANTITY_SCALE)
    except ValueError:
        return 0


class Traits:
    def __init__(self, need: "Need", server: "ServerSettings") -> None:
        self._need, self._server = need, server
        queue = server.queue(need.queue)
        # The records of a job that has its nodes show the defaults that it got.
        self._job_wide = need.resources if need.exec_vnode else dict(queue.defaults, **need.resources)
        try:
            self._chunks: list[Chunk] = chunks_of(need.resources, self._job_wide, queue)[0]
        except ValueError:
            self._chunks = []  # A log can hold any text as a select statement.
        placed = chunk_parts(need.exec_vnode.replace("(", "").replace(")", ""))
        self._vnodes = {vnode.strip() for vnode, _ in placed}
        self._placed = [(1, {name.lower(): text for name, text in pairs}) for _, pairs in placed]

    def texts(self, name: str) -> "list[tuple[int, str]]":
        """Each value that the request gives the resource, with the number of chunks that have it."""
        for chunks in (self._placed, self._chunks):
            found = [(number, chunk[name]) for number, chunk in chunks if name in chunk]
            if found:
                return found
        if self._chunks and "select" in self._job_wide and name in self._server.chunk_resources:
            return []  # PBS keeps the old total of a resource that a qalter has taken out of the chunks.
        return [(1, text) for key, text in self._job_wide.items() if key.lower() == name]

    def others(self, weights: "Weights") -> "Amounts":
        """The quantities of the weighted resources that a `Need` has no amount of."""
        return {name: self._quantity(name) for name, _, _ in weights if name not in NAMES}

    def asks_for(self, name: str) -> bool:
        return _is_any([text.lower() for _, text in self.texts(name)])

    def _quantity(self, name: str) -> int:
        return sum(number * quantity(text) for number, text in self.texts(name))

    def meets(self, conditions: "Mapping[str, bool | Sequence[str]]", labels: "Texts") -> bool:
        """Whether the request meets them all, on a node with those labels."""
        for name, wanted in conditions.items():
            asked = {part for _, text in self.texts(name) for part in text.lower().split(",")}
            # What the node is counts for more than what was asked, since the scheduler may ignore a resource.
            offered = set(labels[name].lower().split(",")) if name in labels else asked
            values = offered & asked or offered
            if isinstance(wanted, bool):
                if self._has(name, values) != wanted:
                    return False
            elif values.isdisjoint(wanted):
                return False
        return True

    def _has(self, name: str, values: "Collection[str]") -> bool:
        if name in NAMES:
            # Whole nodes can bring gpus that it never asked for.
            return bool(self._need.amounts.get(name) and (name not in IN_CHUNKS or self._quantity(name)))
        return _is_any(values)

    def node_choices(self, names: "Collection[str]") -> "list[list[Texts]]":
        """For each part of the request, the labels of each kind of node that it may be on."""
        kinds = self._server.nodes
        if not any(name in kind.labels for kind in kinds for name in names):
            return [[{}]]
        if self._vnodes:
            taken = _distinct(
                (kind.labels for kind in kinds if not self._vnodes.isdisjoint(kind.vnodes)), names
            )
            return [[labels] for labels in taken]
        usable = whole_nodes.usable(self._need.queue, kinds)
        # With no select statement, PBS puts a job-wide label into the job's one chunk.
        job_wide = {
            name: text for name, text in self._job_wide.items() if name in names and name not in NAMES
        }
        parts = (
            whole_nodes.suitable(usable, dict(job_wide, **chunk)) for _, chunk in self._chunks or [(1, {})]
        )
        return [_distinct((kind.labels for kind in suitable), names) for suitable in parts]


def _is_any(values: "Collection[str]") -> bool:
    return any(quantity(one) or not (one in _FALSE or _is_a_number(one)) for one in values)


def _is_a_number(text: str) -> bool:
    return not text.rstrip("kmgtpbw").strip("+-.0123456789") and text not in _TRUE


def _distinct(found: "Iterable[Texts]", names: "Collection[str]") -> "list[Texts]":
    return list({tuple(map(labels.get, names)): labels for labels in found}.values()) or [{}]
