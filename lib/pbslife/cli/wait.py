"""`pbslife wait`."""

import re
import time
from typing import Annotated

import typer

from pbslife.api.remote import RemoteHistory
from pbslife.cli import common
from pbslife.cli.backend import open_backend
from pbslife.cli.reading import sql_history
from pbslife.config import Config, load_config
from pbslife.errors import PbslifeError, TemporaryError
from pbslife.history.awaited import Awaited, UnknownJobError
from pbslife.history.model import FINISHED
from pbslife.history.why.wording import for_shell
from pbslife.outputs.columns import history_columns
from pbslife.outputs.listing import Format, Row, write_listing

NOT_FINISHED, TIMED_OUT, UNKNOWN_ID, CANNOT_ASK = 1, 3, 4, 5
SHORTEST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 0.25, 5
CATCH_UP_SECONDS = 10
"""Until the collector has caught up, a job that ended long ago looks like one that has not."""
PATIENCE_SECONDS = 30
"""How long an answer, or a collector, may take before the user is told."""

_JOB_ID = re.compile(r"\d+(\[\d*\])?(\.[\w.-]+)?", re.ASCII)

app = common.new_app()


@app.command()
def wait(
    ids: Annotated[list[str], typer.Argument(metavar="ID...", help="Such as 13, 13[], 13[2] or 13.mars.")],
    timeout: Annotated[
        int | None, typer.Option(min=1, metavar="SECONDS", help="Give up after this long.")
    ] = None,
    form: common.FormatOption = Format.TABLE,
    store: common.StoreOption = None,
    cluster: common.ClusterOption = None,
) -> None:
    """Wait until jobs have ended, without asking PBS.

    Exits with 0 if all finished, 1 if any did not, 3 at the time-out, 4 for an unknown id, and 5 if the
    history cannot be read.
    """
    awaited = Awaited((typed.strip() for typed in ids), cluster)
    try:
        for typed in awaited.jobs:
            if not _JOB_ID.fullmatch(typed):
                raise UnknownJobError(f"{typed[:100]!r} is not a job's id, such as 13, 13[2] or 13.mars")
        _wait(awaited, load_config(store=store), timeout)
    except (PbslifeError, OSError) as error:
        common.exit_with_error(
            "pbslife", error, UNKNOWN_ID if isinstance(error, UnknownJobError) else CANNOT_ASK
        )
    rows: list[Row] = [job or {"id": typed} for typed, job in awaited.jobs.items()]
    write_listing(rows, history_columns(("id", "state", "exit_status"), None), form)
    if pending := awaited.pending:
        common.remark("pbslife", f"gave up after {timeout:,} s, with {len(pending):,} of {len(rows):,} to go")
        raise typer.Exit(TIMED_OUT)
    if failed := [row["id"] for row in rows if row["state"] != FINISHED]:
        common.remark(
            "pbslife",
            f"{len(failed):,} of {len(rows):,} did not finish; try `pbslife why {for_shell(str(failed[0]))}`",
        )
        raise typer.Exit(NOT_FINISHED)


def _wait(awaited: Awaited, config: Config, timeout: int | None) -> None:
    began, told = time.monotonic(), set[str]()

    def tell(message: str) -> None:
        if message not in told:
            told.add(message)
            common.remark("pbslife", f"{message}; still waiting")

    def pause() -> bool:
        """Returns whether to look again. The longer a wait has lasted, the less often it looks."""
        waited = time.monotonic() - began
        limit = max(timeout, CATCH_UP_SECONDS) if timeout and awaited.awaited_collectors else timeout
        if not awaited.pending or (limit and waited >= limit):
            return False
        if waited > PATIENCE_SECONDS and awaited.awaited_collectors:
            tell(f"the collector of {', '.join(sorted(awaited.awaited_collectors))} is stopped or behind")
        seconds = min(max(waited / 20, SHORTEST_PAUSE_SECONDS), LONGEST_PAUSE_SECONDS)
        time.sleep(min(seconds, limit - waited) if limit else seconds)
        return True

    while True:
        try:
            with open_backend(
                config,
                "pbslife",
                on_store=sql_history(config),
                on_server=RemoteHistory,
                timeout_seconds=min(timeout or PATIENCE_SECONDS, PATIENCE_SECONDS),
            ) as history:
                awaited.look(history)
                while pause():
                    awaited.look(history)
                return
        except TemporaryError as error:
            tell(str(error).rstrip("."))
            if not pause():
                return
