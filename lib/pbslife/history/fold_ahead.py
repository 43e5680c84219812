"""x"""

from collections.abc import Callable, Container, Sequence

from pbslife.events import types
from pbslife.events.model import Event
from pbslife.history.entries import in_order
from pbslife.history.fold import Fold, fold_job


def fold_ahead(events: Sequence[Event], is_time_up: Callable[[], bool]) -> Fold:
    """Fold ordinary jobs with no store at hand, while there is time. It holds for those the store lacks."""
    jobs: dict[str, list[Event]] = {}
    for event in events:
        if event.subject and event.cluster == events[0].cluster and event.type.startswith(types.JOB_PREFIX):
            jobs.setdefault(event.subject, []).append(event)
    result = Fold()
    for number, (job_id, own) in enumerate(jobs.items()):
        if not number % 100 and is_time_up():
            break
        # One whose first record is no Q has likely been stored in part.
        if own[0].record == "Q" and "[" not in job_id:
            fold_job(result, job_id, in_order(own))
    return result


def take_ahead(result: Fold, ahead: Fold, job_ids: Container[str]) -> None:
    """Add these jobs from a `fold_ahead` to `result`. What `result` says of an event stands."""
    result.rows.jobs.extend([job for job in ahead.rows.jobs if job.id in job_ids])
    result.rows.runs.extend([run for run in ahead.rows.runs if run.job_id in job_ids])
    result.anomalies.update({key: kind for key, kind in ahead.anomalies.items() if key not in result.notes})
    result.notes = ahead.notes | result.notes
