"""Reads what the server's log says of nodes. It has no line for a new node, or for the size that MoM finds.

One request leaves several lines: its author, and then each attribute in no fixed order.
"""

import re
from collections.abc import Iterator, Sequence

from pbslife.events import types
from pbslife.events.node_news import NodeNews
from pbslife.sources.line_readers import Change, LineReader
from pbslife.sources.server_log import LogLine

_NAME = re.compile(r"[\w.\[\]@#/,^-]{1,255}", re.ASCII)
_REQUEST = re.compile(r"(attributes (?:un)?set: |deleted) at request of ([^\s@]{1,256})@([\w.:-]{1,255})")
_BY_REQUEST = re.compile(r"attributes set: ([\w.]+) ([=+-]) ?(.*)")
_BY_HOOK = re.compile(r"Updated vnode (\S+)'s (?:attribute|resource) ([\w.]+)=(.*) per mom hook request")
_BUSY = "Reject reply code=15027,"
"""It follows the line of a deletion that PBS refuses, because the node has jobs or reservations."""
_SIZES = {"resources_available.ncpus": "cpus", "resources_available.ngpus": "gpus"}
_MAX_COMMENT = 1000


class _Reader:
    def __init__(self) -> None:
        self._author: tuple[str | None, str | None] = None, None
        self._requested_at = 0
        self._marked_down: set[str] = set()
        self._comments: dict[str, str] = {}
        """Comments that were set apart from a state, and so may be the reason for the next."""

    def __call__(self, lines: Sequence[LogLine]) -> Iterator[Change]:
        last: Change | None = None
        for line in lines:
            if last and last.details.get("removed") and _is_refusal(line, last):
                last = None
            if line.object_type != "Node" or not _NAME.fullmatch(line.name):
                continue
            change = self._read(line)
            if last and change and _is_same_request(last, change):
                self._comments.pop(change.subject, None)
                last = last._replace(details={**last.details, **change.details})
            elif change or _REQUEST.fullmatch(line.message):
                yield from [last] if last else []
                last = change
        yield from [last] if last else []

    def _read(self, line: LogLine) -> Change | None:
        name, text = line.name, line.message
        news: NodeNews | None = None
        if request := _REQUEST.fullmatch(text):
            self._author, self._requested_at = (request[2], request[3]), line.time
            if request[1] == "deleted":
                return Change(line, types.NODE_CHANGED, name, *self._author, NodeNews(removed=True).details())
        elif setting := _BY_REQUEST.fullmatch(text):
            if abs(line.time - self._requested_at) > 1:  # A node's creation logs no author.
                self._author = None, None
            if news := self._setting(name, *setting.groups()):
                return Change(line, types.NODE_CHANGED, name, *self._author, news.details())
        elif (setting := _BY_HOOK.fullmatch(text)) and _NAME.fullmatch(setting[1]):
            name, attribute, value = setting.groups()
            is_added = attribute == "state" and value != "free"
            news = self._setting(name, attribute, "+" if is_added else "=", value)
        elif text == "node up":
            news = NodeNews(down=False, from_mom=True)
        elif text.startswith("node down"):
            news = NodeNews(down=True, comment=text[:_MAX_COMMENT], from_mom=True)
        elif text.startswith("offlined by hook "):
            news = NodeNews(offline=True, comment=text[:_MAX_COMMENT], from_mom=True)
        return Change(line, types.NODE_CHANGED, name, details=news.details()) if news else None

    def _setting(self, name: str, attribute: str, operator: str, value: str) -> NodeNews | None:
        if attribute == "comment":
            self._comments[name] = value[:_MAX_COMMENT]
            return NodeNews(comment=value[:_MAX_COMMENT]) if value else None
        if attribute in _SIZES and operator == "=" and re.fullmatch("[0-9]{1,9}", value):
            return NodeNews(cpus=int(value)) if _SIZES[attribute] == "cpus" else NodeNews(gpus=int(value))
        if attribute != "state":
            return None
        words, is_set = {word.strip() for word in value.split(",")}, operator != "-"
        # A new state ends an admin's `down`, but does not bring back a node whose MoM is silent.
        is_unmarked = operator == "=" and name in self._marked_down
        if "down" in words and is_set:
            self._marked_down.add(name)
        elif "down" in words or is_unmarked:
            self._marked_down.discard(name)
        return NodeNews(
            down=is_set if "down" in words else False if is_unmarked else None,
            offline=is_set if "offline" in words else False if operator == "=" else None,
            comment=self._comments.pop(name, None) or None,
        )


def _is_refusal(line: LogLine, deletion: Change) -> bool:
    return (
        line.object_type == "Req" and line.message.startswith(_BUSY) and line.time - deletion.line.time <= 1
    )


def _is_same_request(first: Change, second: Change) -> bool:
    """Whether the second adds a comment or size to the first, or a state to those."""
    if (first.subject, first.line.time, first.requestor) != (
        second.subject,
        second.line.time,
        second.requestor,
    ):
        return False
    shared = first.details.keys() & second.details.keys()
    is_whole = {"from_mom", "removed"} & {*first.details, *second.details}
    return not is_whole and all(first.details[key] == second.details[key] for key in shared)


NODES = LineReader(
    marker=rb";Node;[^;\n]*;(?:attributes |deleted |node up|node down|offlined by |Updated vnode )"
    + f"|;req_reject;{_BUSY}".encode(),
    start=_Reader,
    log_class=0x2 | 0x4 | 0x100,
    tells="who took a node offline, or a short outage",
)
