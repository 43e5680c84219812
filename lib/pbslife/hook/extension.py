"""For a site's own hooks: add an event to the stream, and see what a request will take."""

from pbslife.hook import handlers
from pbslife.hook.request import HookRequest

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pbslife.hook.request_size import EffectiveResources

SITE_PREFIX = "site."
MAX_DATA_BYTES = 65536

_NAME_CHARACTERS = frozenset("abcdefghijklmnopqrstuvwxyz0123456789_-")


def is_site_type(name: str) -> bool:
    parts = name.split(".")
    is_spelt_well = all(part and _NAME_CHARACTERS.issuperset(part) for part in parts)
    return is_spelt_well and name.startswith(SITE_PREFIX) and len(name) <= 100


def emit(type: str, data: "dict[str, object] | None" = None, subject: "str | None" = None) -> bool:
    """Add an event such as "site.gpu.requested" to the stream, with the current request's requestor.

    `data` is anything that JSON can hold. `subject` is by default the id of the event's job or reservation,
    if it has one yet. A wrong argument raises ValueError or TypeError. If the spool cannot be written, the
    loss is logged and counted, and this returns False.
    """
    if not isinstance(type, str) or not (subject is None or isinstance(subject, str)):
        raise TypeError("an event's type and subject are text; give their str()")
    if not is_site_type(type):
        raise ValueError(f"{type!r} is no site event type: write it like site.gpu.requested, in lower case")
    if subject is not None and not (subject.isprintable() and 0 < len(subject) <= 300):
        raise ValueError("an event's subject is 1 to 300 printable characters, such as a job id")
    request = HookRequest(type)
    job, reservation = (getattr(request.event, name, None) for name in ("job", "resv"))
    request.subject = subject or getattr(job, "id", None) or getattr(reservation, "resvid", None) or None
    request.details = dict(data or {})
    size = len(request.line())
    if size > MAX_DATA_BYTES:
        raise ValueError(f"this {type} event takes {size} bytes, and the limit is {MAX_DATA_BYTES}")
    return handlers.append_event(request)


def effective_resources() -> "EffectiveResources":
    """What the current job or reservation will take once PBS has applied the request and its defaults.

    The result has `cpus`, `gpus`, `memory_bytes`, `nodes`, `walltime_seconds` (None if nothing bounds it) and
    `queue`. It is for one subjob of an array, and one occurrence of a standing reservation. If routing could
    end in several queues, each figure is the largest. A request that cannot be read raises ValueError.
    """
    from pbslife.hook import effective

    return effective.current_need()
