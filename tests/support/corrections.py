"""For tests of corrections: a bank whose clock commands share, and a run with no end record."""

import time

from pbslife.events import types
from pbslife.events.model import HookData, hook_event
from tests.support.bank import HOUR, Bank, queued, started


class ClockedBank(Bank):
    """Setting `now` sets the clock of the whole process."""

    def __init__(self, store, time_machine):
        self._clock = time_machine
        super().__init__(store)

    @property
    def now(self):
        return int(time.time())

    @now.setter
    def now(self, moment):
        self._clock.move_to(moment, tick=False)


def lost_run(subject, start, hours, **job):
    """A job whose run the watcher last saw after `hours`, and which has no end record."""
    seen = start + int(hours * HOUR)
    data = HookData(attributes={"ctime": str(start)}, details={"last_seen_at": seen})
    about = {"cluster": "mars", "subject": subject, "time": seen + 5, "position": seen, "data": data}
    lost = hook_event(type=types.JOB_RUN_LOST, unique=subject.encode(), **about)
    return [queued(subject, start, **job), started(subject, start, **job), lost]
