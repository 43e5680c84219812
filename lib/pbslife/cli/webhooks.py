"""`pbslife webhooks`: see and steer what subscribers are sent."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer
from sqlalchemy import Connection

from pbslife.api.remote_operations import RemoteOperations
from pbslife.cli.backend import open_backend
from pbslife.cli.common import FormatOption, SinceOption, StoreOption, TimezoneOption, new_app
from pbslife.cli.operating import sql_operations
from pbslife.config import Config, load_config
from pbslife.delivery.webhooks import control
from pbslife.delivery.webhooks.dispatcher import subscription_of
from pbslife.delivery.webhooks.endpoint import ReplyKind
from pbslife.delivery.webhooks.signing import write_new_secret
from pbslife.delivery.webhooks.subscriptions import subscribe
from pbslife.errors import PbslifeError
from pbslife.events.values import MAX_NUMBER
from pbslife.history.queries.model import Query
from pbslife.outputs.columns import exact_columns
from pbslife.outputs.listing import Format, Row, write_listing
from pbslife.outputs.outlet import printing_ahead
from pbslife.outputs.words import counted
from pbslife.times import parse_time
from pbslife.upkeep.upgrade import open_store

app = new_app("See and steer the delivery of events to subscribers.")

Name = Annotated[str, typer.Argument(metavar="NAME", help="The subscriber, as in its table's name.")]
Numbers = Annotated[
    list[int] | None, typer.Argument(metavar="[SEQUENCE]...", help="Which events; by default all.")
]
_COLUMNS = (
    *("name", "destination", "state", "position", "lag_events", "lag_seconds", "set_aside"),
    *("delivered_at", "retry_at", "error"),
)


@app.command("list")
def list_subscribers(form: FormatOption = Format.TABLE, store: StoreOption = None) -> None:
    """Show each subscriber's position, lag and last error."""
    config = load_config(store=store)
    with open_backend(config, "pbslife", on_store=sql_operations, on_server=RemoteOperations) as operations:
        rows: dict[str, Row] = {each["name"]: each for each in operations.subscribers(Query())}
    for each in map(subscription_of, config.webhooks.values()):
        rows.setdefault(each.name, {"name": each.name, "destination": each.destination, "state": "new"})
    write_listing(rows.values(), exact_columns(_COLUMNS, config.zone), form)


@app.command()
def test(name: Name) -> None:
    """Send a signed test event now, from this machine."""
    config = load_config()
    if name not in config.webhooks:
        raise PbslifeError(f"{config.path} has no [webhooks.{name}]")
    outcome = control.send_test(config.webhooks[name])
    if outcome.verdict is not ReplyKind.ACCEPTED:
        raise PbslifeError(f"{name} did not take the test event: {outcome.reason}")
    print(f"{name} took the test event: {outcome.reason}")


@app.command()
def replay(
    name: Name,
    first: Annotated[
        int | None,
        typer.Option("--from", metavar="SEQUENCE", min=0, max=MAX_NUMBER, help="From this event on."),
    ] = None,
    since: SinceOption = None,
    imported: Annotated[bool, typer.Option("--imported", help="Send imported history too.")] = False,
    timezone: TimezoneOption = None,
    store: StoreOption = None,
) -> None:
    """Send the stream again from an event or a time."""
    if (first is None) == (since is None):
        raise PbslifeError("say where to start, with either --from SEQUENCE or --since TIME")
    if timezone and since is None:
        raise PbslifeError("--timezone is the zone of --since; leave it out with --from")
    config = load_config(store=store, timezone=timezone)
    start = None if since is None else parse_time(since, config.zone)
    with _changing(config, name) as connection:
        result = control.replay(connection, name, first or 0, start, imported)
    print(f"The collector will send {name} {counted(result.due, 'event')}.")
    if result.imported_left_out:
        print(f"Imported history is left out: --imported adds {counted(result.imported_left_out, 'event')}.")


@app.command()
def refused(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]")] = None,
    form: FormatOption = Format.TABLE,
    store: StoreOption = None,
) -> None:
    """List the events that are set aside."""
    config = load_config(store=store)
    with printing_ahead(), open_store(config.store_location) as opened, opened.read() as connection:
        rows = (aside._asdict() for aside in control.events_aside(connection, name))
        write_listing(rows, exact_columns(control.Aside._fields, config.zone), form)


@app.command()
def resend(name: Name, numbers: Numbers = None, store: StoreOption = None) -> None:
    """Send again events that were set aside."""
    with _changing(load_config(store=store), name) as connection:
        count = control.resend(connection, name, numbers or ())
    print(f"The collector will send {name} {counted(count, 'event')} again.")


@app.command()
def discard(name: Name, numbers: Numbers = None, store: StoreOption = None) -> None:
    """Give up on events that were set aside. They stay in the store."""
    with _changing(load_config(store=store), name) as connection:
        count = control.discard(connection, name, numbers or ())
    print(f"Took {counted(count, 'event')} off the list for {name}.")


@app.command()
def retry(name: Name, store: StoreOption = None) -> None:
    """End the wait after a failure."""
    with _changing(load_config(store=store), name) as connection:
        control.retry_now(connection, name)
    print(f"The collector will try {name} now.")


@app.command()
def skip(
    name: Name,
    everything: Annotated[bool, typer.Option("--all", help="Pass over all that wait instead.")] = False,
    store: StoreOption = None,
) -> None:
    """Set aside the next event, if a receiver keeps failing on it."""
    with _changing(load_config(store=store), name) as connection:
        if everything:
            done = f"Passed over {counted(control.skip_all(connection, name), 'event')}"
        else:
            done = f"Set aside event {control.skip_next(connection, name)}"
    print(f"{done} for {name}.")


@app.command()
def remove(name: Name, store: StoreOption = None) -> None:
    """Forget the position of a subscriber that is no longer configured."""
    config = load_config(store=store)
    if name in config.webhooks:
        raise PbslifeError(f"first take [webhooks.{name}] out of {config.path}, and restart the collector")
    with _changing(config, name) as connection:
        control.remove(connection, name)
    print(f"Removed {name}.")


@app.command("new-secret")
def new_secret(file: Annotated[Path, typer.Argument(metavar="FILE")]) -> None:
    """Write a signing secret to a new file that only you can read."""
    write_new_secret(file)
    print(f"Wrote {file}. Name it as secret_file, and give the receiver a copy.")


@contextmanager
def _changing(config: Config, name: str) -> Iterator[Connection]:
    """A subscriber can be steered as soon as it is configured, before a collector has met it."""
    with open_store(config.store_location) as opened, opened.write() as connection:
        if name in config.webhooks:
            subscribe(connection, subscription_of(config.webhooks[name]))
        yield connection
