"""Records that come late, or not at all."""

from pbslife.events import types
from pbslife.events.model import HookData, hook_event
from tests.support.bank import HOUR, queued, started


def lost_run(subject, start, hours, **job):
    """A job whose run the watcher last saw after `hours`, and which has no end record."""
    seen = start + int(hours * HOUR)
    data = HookData(attributes={"ctime": str(start)}, details={"last_seen_at": seen})
    about = {"cluster": "mars", "subject": subject, "time": seen + 5, "position": seen, "data": data}
    lost = hook_event(type=types.JOB_RUN_LOST, unique=subject.encode(), **about)
    return [queued(subject, start, **job), started(subject, start, **job), lost]
