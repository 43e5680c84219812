"""pbslife events"""

import json
import sys
from collections.abc import Iterable
from datetime import tzinfo
from importlib.resources import files
from typing import Annotated

import typer

from pbslife.cli import common
from pbslife.cli.reading import open_whole_store
from pbslife.errors import PbslifeError
from pbslife.events.cloudevent import cloudevent
from pbslife.events.model import Event
from pbslife.history.queries.model import check_count
from pbslife.outputs import timeline
from pbslife.outputs.listing import Format, write_json, write_listing
from pbslife.store.stream import EventFilter, events_in_time_order, follow, recent_seq

SHOWN_BEFORE_FOLLOWING = 20

app = common.new_app()


@app.command()
def events(
    job: Annotated[
        list[str] | None, typer.Option("--job", metavar="ID", help="A job, array or reservation; repeatable.")
    ] = None,
    user: Annotated[str | None, typer.Option("--user", help="The owner, or who asked.")] = None,
    kind: Annotated[
        list[str] | None, typer.Option("--type", help="A type or part of one, such as job.ended; repeatable.")
    ] = None,
    since: common.SinceOption = None,
    until: common.UntilOption = None,
    following: Annotated[
        bool, typer.Option("--follow", "-f", help="Go on showing events as they come.")
    ] = False,
    schema: Annotated[bool, typer.Option("--schema", help="Print the events' JSON Schema instead.")] = False,
    form: common.FormatOption = Format.TABLE,
    store: common.StoreOption = None,
    cluster: common.ClusterOption = None,
    timezone: common.TimezoneOption = None,
) -> None:
    """List or follow lifecycle events."""
    if schema:
        if any((job, user, kind, since, until, following, cluster, form is Format.CSV)):
            raise PbslifeError("--schema prints the one JSON Schema of all events; give it alone")
        print(files("pbslife.events").joinpath("schema", "v1.json").read_text(), end="")
        return
    check_count("--job", job or ())
    check_count("--type", kind or ())
    with open_whole_store(store, cluster, timezone) as (reader, opened):
        zone = reader.config.zone
        start, end = reader.time(since), reader.time(until)
        wanted = EventFilter(cluster, job or (), kind or (), user, since=start, until=end)
        if not following:
            with opened.read() as connection:
                _write(events_in_time_order(connection, wanted), form, zone)
            return
        with opened.read() as connection:
            seq = 0 if since else recent_seq(connection, wanted, SHOWN_BEFORE_FOLLOWING)
        _stream(follow(opened, seq, wanted, on_idle=sys.stdout.flush), form, zone)


def _write(found: Iterable[Event], form: Format, zone: tzinfo) -> None:
    if form is Format.JSON:
        write_json(map(cloudevent, found), sys.stdout)
    else:
        columns = timeline.CSV_COLUMNS if form is Format.CSV else timeline.COLUMNS
        write_listing((timeline.timeline_row(event, zone) for event in found), columns, form)


def _stream(found: Iterable[Event], form: Format, zone: tzinfo) -> None:
    """A stream has no end, so its JSON is one object on each line, and its table has fixed widths."""
    if form is Format.CSV:
        _write(found, form, zone)
    for event in found:
        print(json.dumps(cloudevent(event)) if form is Format.JSON else timeline.timeline_line(event, zone))
