"""`pbslife why`."""

import os
import pwd
from typing import Annotated

import typer

from pbslife.cli import common
from pbslife.cli.reading import HistoryReader, open_history
from pbslife.cli.trace import Submitted, require_one
from pbslife.errors import PbslifeError
from pbslife.history.queries.model import Answer, TraceQuery, TroubleQuery
from pbslife.outputs.answers import write_answers
from pbslife.outputs.listing import Format

LATELY = "3d"

app = common.new_app()


@app.command()
def why(
    typed: Annotated[str | None, typer.Argument(metavar="ID", help="Such as 13, 13[2] or 13.mars.")] = None,
    user: Annotated[
        str | None, typer.Option("--user", "-u", metavar="NAME", help="With no id: whose jobs, if not yours.")
    ] = None,
    since: Annotated[
        str | None,
        typer.Option(metavar="TIME", help=f"With no id: failures since when, if not {LATELY} ago."),
    ] = None,
    limit: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="With no id: how many of each kind, if not 5.")
    ] = None,
    submitted: Submitted = None,
    form: common.FormatOption = Format.TABLE,
    store: common.StoreOption = None,
    cluster: common.ClusterOption = None,
    timezone: common.TimezoneOption = None,
) -> None:
    """Say why a job waits or how it ended, what it used, and what to do next.

    With no id: your jobs that are waiting or lately failed, and your refused submissions.
    """
    if (user or since or limit) if typed else submitted:
        raise PbslifeError(
            "--user, --since and --limit are for `why` with no id, and --submitted is for one with an id"
        )
    with open_history(store, cluster, timezone) as reader:
        answers = (
            _about_job(reader, typed, submitted, form) if typed else _about_user(reader, user, since, limit)
        )
    if form is not Format.TABLE:
        reader.show(answers, form, list(Answer.__annotations__))
    elif answers:
        write_answers(answers)
    else:
        period = f"since {since}" if since else "in the last 3 days"
        print(f"No job of {user or 'yours'} is waiting, and none has failed or been refused {period}.")


def _about_job(reader: HistoryReader, typed: str, submitted: str | None, form: Format) -> list[Answer]:
    config = reader.config
    query = TraceQuery(
        id=typed, cluster=config.cluster, timezone=config.timezone, submitted_at=reader.time(submitted)
    )
    found = reader.history.why(query)
    if not found["candidates"]:
        raise PbslifeError(
            f"found no job {typed!r}. A new one takes a few seconds to appear; `pbslife jobs` lists them all"
        )
    require_one(reader, typed, found["candidates"], form)
    return found["answers"]


def _about_user(
    reader: HistoryReader, user: str | None, since: str | None, limit: int | None
) -> list[Answer]:
    config = reader.config
    if user is None and not config.asks_server():
        try:
            user = pwd.getpwuid(os.getuid()).pw_name
        except KeyError:
            raise PbslifeError("your uid has no name here; say whose jobs with --user") from None
    return reader.history.troubles(
        TroubleQuery(
            cluster=config.cluster,
            timezone=config.timezone,
            user=user,
            since=reader.time(since or LATELY),
            limit=limit or TroubleQuery.limit,
        )
    )
