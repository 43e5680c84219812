"""Turns events into rows for a table or CSV."""

from datetime import tzinfo

from pbslife.history.queries.model import TimelineRow
from pbslife.outputs.listing import Row, printable
from pbslife.times import local_text

COLUMNS = ("time", "event", "subject", "user", "what")
CSV_COLUMNS = ("seq", "id", "cluster", "time", "type", "subject", "user", "requestor", "what")


def timeline_row(event: TimelineRow, zone: tzinfo) -> Row:
    return {
        "seq": event["sequence"],
        "id": event["id"],
        "cluster": event["cluster"],
        "time": local_text(event["happened_at"], zone),
        "type": event["type"],
        "event": event["type"].removeprefix("pbs."),
        "subject": event["subject"],
        "user": event["user"],
        "requestor": event["requestor"],
        "what": event["summary"],
    }


def timeline_line(event: TimelineRow, zone: tzinfo) -> str:
    """A line with fixed column widths, for `events --follow`, which cannot measure later rows."""
    row = timeline_row(event, zone)
    time, kind, subject, user, what = (row[column] or "-" for column in COLUMNS)
    return printable(f"{time}  {kind:<28}  {subject:<16}  {user:<8}  {what}")
