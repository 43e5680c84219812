"""An event as sources yield it and the store keeps it.

It holds its source's own text, which never changes. `events.cloudevent` gives the typed, public form.
"""

import json
from collections.abc import Mapping
from functools import lru_cache
from hashlib import blake2b
from typing import Any, NamedTuple

from pbslife.events import types

Json = dict[str, Any]

_OFFSET_BITS = 40


class Event(NamedTuple):
    id: bytes
    cluster: str
    time: int
    position: int
    """Its place in the accounting log: see `record_position` and `hook_position`."""
    type: str
    subject: str | None
    """The whole job or reservation id. None for a submission, which has no id yet."""
    record: str | None
    """The accounting record's letter, and `body` is for `record_fields`. Else it is a `HookData` as JSON."""
    body: str
    owner: str | None = None
    """Whose job or reservation it is about, and so who may read it. Set by the fold."""
    requestor: str | None = None
    context: str | None = None
    """A JSON object of what the fold derived from other events, such as who made an alteration."""
    live: bool = False
    """Whether it is news for subscribers, as opposed to imported history."""
    seq: int = 0
    """Its number in the store. Numbers become visible in rising order."""


class HookData(NamedTuple):
    """What a hook saw. Attributes are PBS's names and text: {"Resource_List.ncpus": "2"}; "" is an unset."""

    requestor: str | None = None
    requestor_host: str | None = None
    attributes: Mapping[str, str] = {}
    """The job or reservation; for an alteration, only the changes."""
    previous: Mapping[str, str] = {}
    """For an alteration or move, the job or reservation as it was. Empty if PBS does not know it."""
    details: Mapping[str, Any] = {}
    """Copied into the event's data: a refusal's reason, a destination, a site's own fields."""


class Problem(NamedTuple):
    """Input that gave no event. The message never quotes the input, which may hold secrets."""

    kind: str
    place: str
    message: str
    lost_events: int = 0
    """How many events it is known to stand for."""


class Reading(NamedTuple):
    """One item from a followed source, and the cursor from which to resume once it is stored."""

    item: Event | Problem
    cursor: str


def event_id(stamp: int, cluster: str, content: bytes) -> bytes:
    """Derive an id from the source. `stamp` is within a day of the event's time, so ids sort by that."""
    return id_prefix(stamp) + blake2b(b"%b\0%b" % (cluster.encode(), content), digest_size=9).digest()


@lru_cache(maxsize=1)
def id_prefix(stamp: int) -> bytes:
    return min(max(stamp, 0), 2**40 - 1).to_bytes(5)


def hook_position(day: int, size: int) -> int:
    """The place of a hook that ran when the accounting file of `day` (yyyymmdd) had `size` bytes."""
    return (day % 10**8 - 19000000 << _OFFSET_BITS) + 2 * size


def record_position(day: int, offset: int) -> int:
    """The place of the record at byte `offset` of that file: just after a hook that saw that size."""
    return hook_position(day, offset) + 1


def position_day(position: int) -> int:
    return (position >> _OFFSET_BITS) + 19000000


def hook_event(
    *, cluster: str, type: str, subject: str | None, time: float, position: int, data: HookData, unique: bytes
) -> Event:
    """Build an event that no accounting record stands for. Equal `unique` and time make the same event."""
    if type.startswith(types.SITE_PREFIX):
        owner = None
    elif data.previous:
        owner = owner_named(data.previous)
    else:
        owner = owner_named(data.attributes) if subject else data.requestor
    body = json.dumps({key: value for key, value in data._asdict().items() if value}, separators=(",", ":"))
    identity = event_id(int(time), cluster, unique)
    return Event(identity, cluster, int(time), position, type, subject, None, body, owner, data.requestor)


def hook_data(event: Event) -> HookData:
    return HookData(**json.loads(event.body))


def owner_named(attributes: Mapping[str, str]) -> str | None:
    for name in ("euser", "Job_Owner", "Reserve_Owner"):
        if attributes.get(name):
            return attributes[name].partition("@")[0]
    return None
