"""An event as sources yield it and the store keeps it.

It holds its source's own text, which never changes. `events.cloudevent` gives the typed, public form.
"""

import json
from collections.abc import Mapping
from hashlib import blake2b
from typing import Any, NamedTuple

from pbslife.events import types

Json = dict[str, Any]

STAMP_LAG_SECONDS = 5
"""A record is stamped when its request came in, so it can be this much older than what preceded it."""
_OFFSET_BITS = 40


class Event(NamedTuple):
    id: bytes
    cluster: str
    time: int
    position: int
    """The event's place in the accounting log: see `record_position` and `hook_position`."""
    type: str
    subject: str | None
    """The whole job or reservation id. None for a submission, which has no id yet."""
    record: str | None
    """The accounting record's letter, or None. `body` is the record's text, or else `HookData` as JSON."""
    body: str
    owner: str | None = None
    """The user who owns the job or reservation, and so may read the event. The fold sets it."""
    requestor: str | None = None
    context: str | None = None
    """A JSON object of what the fold derived from other events, such as who made an alteration."""
    live: bool = False
    """True if it was collected as it happened, so that subscribers get it. False if it was imported."""
    seq: int = 0
    """The event's number in the store. Readers never see a number before the lower ones."""


class HookData(NamedTuple):
    """What a hook saw. Attributes are PBS's names and text: {"Resource_List.ncpus": "2"}; "" is an unset."""

    requestor: str | None = None
    requestor_host: str | None = None
    attributes: Mapping[str, str] = {}
    """The job's or reservation's attributes. For an alteration, only those that it changes."""
    previous: Mapping[str, str] = {}
    """The attributes before an alteration or move. Empty if PBS knows no such job or reservation."""
    details: Mapping[str, Any] = {}
    """Extra fields for the event's data, such as a refusal's reason, a destination or a site's own."""


class Problem(NamedTuple):
    """A piece of input that could not be used. The message never quotes it, since it may hold secrets."""

    kind: str
    place: str
    message: str
    lost_events: int = 0
    """How many events are known to have been lost with it."""


def event_id(stamp: int, cluster: str, content: bytes) -> bytes:
    """Derive an event's id from its content. It begins with `stamp`, so ids sort by time to within a day."""
    return id_prefix(stamp) + blake2b(cluster.encode() + b"\0" + content, digest_size=9).digest()


def id_prefix(stamp: int) -> bytes:
    return (0 if stamp < 0 else stamp if stamp < 2**40 else 2**40 - 1).to_bytes(5)


def hook_position(day: int, size: int) -> int:
    """Return the position of a hook that ran when the log file of `day` (yyyymmdd) had `size` bytes."""
    return (day % 10**8 - 19000000 << _OFFSET_BITS) + 2 * size


def record_position(day: int, offset: int) -> int:
    """Return the position of the record at byte `offset`. It follows any hook that saw that file size."""
    return hook_position(day, offset) + 1


def position_day(position: int) -> int:
    return (position >> _OFFSET_BITS) + 19000000


def hook_event(
    *, cluster: str, type: str, subject: str | None, time: float, position: int, data: HookData, unique: bytes
) -> Event:
    """Build an event that is not from an accounting record. Its id derives from `unique` and `time`."""
    if type.startswith(types.SITE_PREFIX) or type == types.HOOK_FAILED:
        owner = None  # So only admins can read it.
    elif data.previous:
        owner = owner_named(data.previous)
    else:
        owner = owner_named(data.attributes) if subject else data.requestor
    body = json.dumps({key: value for key, value in data._asdict().items() if value}, separators=(",", ":"))
    identity = event_id(int(time), cluster, unique)
    # A requestor may read the event. But anyone can get a name into the server's log, beside any job's id.
    requestor = None if type in types.CONDITIONS else data.requestor
    return Event(identity, cluster, int(time), position, type, subject, None, body, owner, requestor)


def is_outcome(event: Event) -> bool:
    return event.record is not None or event.type in types.FINDINGS


def hook_data(event: Event) -> HookData:
    return HookData(**json.loads(event.body))


def owner_named(attributes: Mapping[str, str]) -> str | None:
    for name in ("euser", "Job_Owner", "Reserve_Owner"):
        if attributes.get(name):
            return attributes[name].partition("@")[0]
    return None
