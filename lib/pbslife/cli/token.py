"""`pbslife token`: the tokens with which services call the API."""

import sys
import time
from typing import Annotated

import typer

from pbslife.api import tokens
from pbslife.cli.common import FormatOption, StoreOption, new_app
from pbslife.config import load_config
from pbslife.errors import PbslifeError
from pbslife.outputs.columns import exact_columns
from pbslife.outputs.listing import Format, write_listing
from pbslife.upkeep.upgrade import open_store

app = new_app("Make and revoke the tokens with which services call `pbslife serve`.")

Name = Annotated[str, typer.Argument(metavar="NAME", help="What the token is for, such as portal.")]
_COLUMNS = ("name", "role", "user", "state", "created_at", "expires_at", "revoked_at")


@app.command()
def create(
    name: Name,
    admin: Annotated[bool, typer.Option("--admin", help="It reads everything.")] = False,
    user: Annotated[str | None, typer.Option("--user", metavar="USER", help="It reads as this user.")] = None,
    monitor: Annotated[bool, typer.Option("--monitor", help="It reads only metrics and health.")] = False,
    write: Annotated[
        bool, typer.Option("--write", help="It may also make the changes that its role may.")
    ] = False,
    days: Annotated[int | None, typer.Option("--days", min=1, max=36500, help="When it expires.")] = None,
    store: StoreOption = None,
) -> None:
    """Print a new token. It cannot be shown again."""
    roles = {tokens.ADMIN: admin, tokens.USER: user is not None, tokens.MONITOR: monitor}
    chosen = [role for role, is_given in roles.items() if is_given]
    if len(chosen) != 1:
        raise PbslifeError("say what it may read, with one of --admin, --user USER and --monitor")
    if write and monitor:
        raise PbslifeError("--write needs --admin or --user USER")
    role = (tokens.ADMIN_WRITER if admin else tokens.USER_WRITER) if write else chosen[0]
    now = int(time.time())
    token = tokens.Token(name, role, user, now, now + days * 86400 if days else None)
    with open_store(load_config(store=store).store_location) as opened, opened.write() as connection:
        secret = tokens.create_token(connection, token)
    print(secret)
    print("Keep this token now: the store holds only its digest.", file=sys.stderr)


@app.command("list")
def list_tokens(form: FormatOption = Format.TABLE, store: StoreOption = None) -> None:
    """List the tokens, without their secrets."""
    config = load_config(store=store)
    with open_store(config.store_location) as opened, opened.read() as connection:
        rows = [one._asdict() | {"state": one.state(time.time())} for one in tokens.all_tokens(connection)]
    write_listing(rows, exact_columns(_COLUMNS, config.zone), form)


@app.command()
def revoke(name: Name, store: StoreOption = None) -> None:
    """Make a token useless at once, also for streams that are open."""
    with open_store(load_config(store=store).store_location) as opened, opened.write() as connection:
        tokens.revoke_token(connection, name, int(time.time()))
    print(f"Revoked {name}.")
