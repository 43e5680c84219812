"""`pbslife trace`."""

from typing import Annotated

import typer

from pbslife.cli.common import ClusterOption, FormatOption, StoreOption, TimezoneOption, new_app
from pbslife.cli.reading import HistoryReader, open_history
from pbslife.errors import PbslifeError
from pbslife.history.queries.model import Candidate, EventRow, TraceQuery
from pbslife.outputs.listing import Format
from pbslife.outputs.story import write_story

Submitted = Annotated[
    str | None, typer.Option(metavar="TIME", help="Of a reused id, take the one submitted nearest to this.")
]

app = new_app()


@app.command()
def trace(
    typed: Annotated[str, typer.Argument(metavar="ID", help="Such as 13, 13[2], R14 or 13.mars.")],
    submitted: Submitted = None,
    form: FormatOption = Format.TABLE,
    store: StoreOption = None,
    cluster: ClusterOption = None,
    timezone: TimezoneOption = None,
) -> None:
    """Show the whole life of a job, array or reservation, with who changed what."""
    with open_history(store, cluster, timezone) as reader:
        zone_name, moment = reader.config.timezone, reader.time(submitted)
        query = TraceQuery(id=typed, cluster=cluster, timezone=zone_name, submitted_at=moment)
        found = reader.history.trace(query)
        answers = reader.history.why(query)["answers"] if found["job"] and form is Format.TABLE else []
    candidates = found["candidates"]
    if not candidates:
        where = f" of cluster {cluster}" if cluster else ""
        raise PbslifeError(
            f"found no job or reservation {typed!r}{where}; `pbslife jobs` lists what there is"
        )
    require_one(reader, typed, candidates, form)
    if form is Format.TABLE:
        write_story(found, answers, reader.zone)
    else:
        reader.show(found["events"], form, list(EventRow.__annotations__))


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
