"""Follows a job through qorder, which swaps the queues of two jobs and writes no record.

Afterwards the job's records have its new queue, and go on naming the reservation that it was in before.
"""

from pbslife.events.fields import Fields

ENTERED_QUEUE = "entered_queue"
"""A field of our own: the queue of the job's last Q record, if the job is now in another."""


def reservation_of(fields: Fields) -> str | None:
    named = fields.get("resvID")
    return named if named and named.partition(".")[0] == fields.get("queue") else None


def after_qorder(earlier: Fields, fields: Fields) -> Fields:
    """`fields`, which are not a Q record's, with what `earlier` shows of a swap."""
    before, now = earlier.get("queue"), fields.get("queue")
    entered = earlier.get(ENTERED_QUEUE, before)
    if entered == now or not entered or not now:
        return fields
    reservation = reservation_of(earlier) if before == now else None
    return fields | {ENTERED_QUEUE: entered} | ({"resvID": reservation} if reservation else {})
