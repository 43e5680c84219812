"""Follows a job through qorder, which swaps the queues of two jobs and writes no record.

A swap shows when anything but a Q record has the job in another queue than before. After a swap, the job's
records still name the reservation that it was in at first.
"""

from pbslife.events.fields import Fields

# pbslife adds these fields. A job keeps them, since swapping back does not undo alterations made meanwhile.
REORDERS = "reorders"
LEFT_QUEUE = "left_queue"


def reservation_of(fields: Fields) -> str | None:
    named = fields.get("resvID")
    return named if named and named.partition(".")[0] == fields.get("queue") else None


def after_qorder(earlier: Fields, fields: Fields, *, is_move: bool = False) -> Fields:
    """Add to `fields` any swap since `earlier`, and earlier swaps. `is_move` means a Q record."""
    before, now = earlier.get("queue"), fields.get("queue")
    if before and now and before != now and not is_move:
        left = before if reservation_of(earlier) else earlier.get(LEFT_QUEUE, before)
        return fields | {REORDERS: str(int(earlier.get(REORDERS, 0)) + 1), LEFT_QUEUE: left}
    if REORDERS not in earlier:
        return fields
    kept = {REORDERS: earlier[REORDERS], LEFT_QUEUE: earlier[LEFT_QUEUE]}
    reservation = reservation_of(earlier) if before == now else None
    return fields | kept | ({"resvID": reservation} if reservation else {})
