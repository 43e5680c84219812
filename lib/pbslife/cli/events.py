"""pbslife events"""

import json
import sys
from collections.abc import Iterable
from datetime import tzinfo
from importlib.resources import files
from typing import Annotated

import typer

from pbslife.cli import common
from pbslife.cli.reading import open_history
from pbslife.errors import PbslifeError
from pbslife.history.following import follow
from pbslife.history.queries.model import NewsQuery, TimelineQuery, TimelineRow, check_count
from pbslife.outputs import timeline
from pbslife.outputs.listing import Format, write_json, write_listing
from pbslife.outputs.outlet import printing_ahead

POLL_SECONDS, REMOTE_POLL_SECONDS = 0.1, 1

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
    with open_history(store, cluster, timezone) as reader:
        query = TimelineQuery(
            cluster=cluster,
            ids=tuple(job or ()),
            types=tuple(kind or ()),
            user=user,
            since=reader.time(since),
            until=reader.time(until),
            cloudevents=form is Format.JSON,
        )
        if following:
            start = NewsQuery(**vars(query), after=0 if since else None)
            pause = REMOTE_POLL_SECONDS if reader.config.asks_server() else POLL_SECONDS
            _stream(follow(reader.history, start, sys.stdout.flush, pause), form, reader.config.zone)
        else:
            _list(reader.history.timeline(query), form, reader.config.zone)


def _list(found: Iterable[TimelineRow], form: Format, zone: tzinfo) -> None:
    if form is Format.JSON:
        with printing_ahead():
            write_json((event["cloudevent"] for event in found), sys.stdout)
    else:
        columns = timeline.CSV_COLUMNS if form is Format.CSV else timeline.COLUMNS
        write_listing((timeline.timeline_row(event, zone) for event in found), columns, form)


def _stream(found: Iterable[TimelineRow], form: Format, zone: tzinfo) -> None:
    """A stream has no end, so its JSON is one object on each line, and its table has fixed widths."""
    if form is Format.CSV:
        rows = (timeline.timeline_row(event, zone) for event in found)
        write_listing(rows, timeline.CSV_COLUMNS, form, sys.stdout)
    for event in found:
        print(json.dumps(event["cloudevent"]) if form is Format.JSON else timeline.timeline_line(event, zone))
