"""`pbslife trace`."""

from typing import Annotated

import typer

from pbslife.cli.common import ClusterOption, FormatOption, StoreOption, TimezoneOption, new_app
from pbslife.cli.reading import HistoryReader, open_history
from pbslife.errors import PbslifeError
from pbslife.history.queries.model import Candidate, EventRow, LifeQuery, TraceQuery
from pbslife.outputs.brief import read_indices
from pbslife.outputs.listing import Format
from pbslife.outputs.story import write_ranges, write_story

Submitted = Annotated[
    str | None, typer.Option(metavar="TIME", help="Of a reused id, take the one submitted nearest to this.")
]

USUAL_LIMIT = 1000

app = new_app()


@app.command()
def trace(
    typed: Annotated[str, typer.Argument(metavar="ID", help="Such as 13, 13[2], R14 or 13.mars.")],
    submitted: Submitted = None,
    indices: Annotated[
        str | None, typer.Option(metavar="FIRST-LAST", help="Of an array, count only these subjobs.")
    ] = None,
    limit: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help=f"The most rows in each table, if not {USUAL_LIMIT:,}."),
    ] = None,
    form: FormatOption = Format.TABLE,
    store: StoreOption = None,
    cluster: ClusterOption = None,
    timezone: TimezoneOption = None,
) -> None:
    """Show the whole life of a job, array or reservation, with who changed what."""
    if form is not Format.TABLE and (indices or limit):
        raise PbslifeError("--indices and --limit are for the table; JSON and CSV give every event")
    first, last = read_indices(indices)
    with open_history(store, cluster, timezone) as reader:
        zone_name, moment = reader.config.timezone, reader.time(submitted)
        query = TraceQuery(id=typed, cluster=cluster, timezone=zone_name, submitted_at=moment)
        most = (limit or USUAL_LIMIT) if form is Format.TABLE and not indices else 0
        part = LifeQuery(**vars(query), limit=most, first_index=first, last_index=last)
        found = reader.history.trace(part)
        if not found["candidates"]:
            where = f" of cluster {cluster}" if cluster else ""
            raise PbslifeError(
                f"found no job or reservation {typed!r}{where}; `pbslife jobs` lists what there is"
            )
        require_one(reader, typed, found["candidates"], form)
        if indices and not found["ranges"]:
            raise PbslifeError(f"{found['candidates'][0]['id']} has no subjob with an index of {indices}")
        if form is not Format.TABLE:
            reader.show(reader.history.trace_events(query), form, list(EventRow.__annotations__))
        elif indices:
            write_ranges(found["ranges"])
        else:
            write_story(found, reader.history.why(query)["answers"] if found["job"] else [], reader.zone)


def require_one(reader: HistoryReader, typed: str, candidates: list[Candidate], form: Format) -> None:
    if len(candidates) > 1:
        reader.show(candidates, form, list(Candidate.__annotations__))
        raise PbslifeError(f"{typed!r} has {len(candidates)} candidates; {_how_to_choose(candidates)}")


def _how_to_choose(candidates: list[Candidate]) -> str:
    if len({one["cluster"] for one in candidates}) == len(candidates):
        return "choose one with --cluster"
    if len({one["cluster"] for one in candidates}) == 1:
        return "choose one with --submitted DATE"
    return "choose one with --cluster and --submitted DATE"
