"""When a MoM reports a job's usage: 10 seconds after its start, then at ever longer intervals."""

from fakepbs.cluster.model import Run

_FIRST_SECONDS = 10
_GROWTH_SECONDS = 6
_LONGEST_SECONDS = 120


def last_report(run: Run, now: float) -> float:
    """In steady time. The start counts as one."""
    reported, interval = run.started, _FIRST_SECONDS
    while interval < _LONGEST_SECONDS:
        if reported + interval > now:
            return reported
        reported, interval = reported + interval, interval + _GROWTH_SECONDS
    return now - (now - reported) % _LONGEST_SECONDS
