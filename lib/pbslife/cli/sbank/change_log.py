"""`sbank changes`."""

import json
from collections.abc import Iterable
from typing import Annotated, cast

import typer

from pbslife.bank.desk import ChangeQuery
from pbslife.cli.common import FormatOption, SinceOption, StoreOption, UntilOption
from pbslife.cli.sbank import options
from pbslife.cli.sbank.desks import open_desk
from pbslife.events.model import Json
from pbslife.outputs.listing import Format, Row

_COLUMNS = ("time", "author", "account", "action", "details", "reason")


def changes(
    cluster: options.Cluster = None,
    account: options.AnyAccounts = None,
    user: Annotated[
        list[str] | None,
        typer.Option("--user", "-u", metavar="NAME", help="Only about this user; repeatable."),
    ] = None,
    author: Annotated[
        list[str] | None, typer.Option("--author", metavar="NAME", help="Only by this author; repeatable.")
    ] = None,
    since: SinceOption = None,
    until: UntilOption = None,
    limit: Annotated[
        int | None, typer.Option("--limit", "-n", metavar="N", help="Only the latest N.")
    ] = None,
    form: FormatOption = Format.TABLE,
    store: StoreOption = None,
) -> None:
    """List who changed accounts, members, managers, caps and settings. For hours, see `transactions`."""
    with open_desk(store, cluster) as reader:
        query = ChangeQuery(
            cluster=reader.config.cluster,
            account=options.each(account),
            user=options.each(user),
            author=options.each(author),
            since=reader.time(since),
            until=reader.time(until),
            limit=limit,
        )
        rows: Iterable[Row] = reader.desk.changes(query)
        if form is Format.TABLE:
            rows = map(_as_in_table, rows)
        reader.show(rows, form, _COLUMNS, ("cluster", "id"))


def _as_in_table(row: Row) -> Row:
    return {**row, "details": _words(cast(Json, row["details"])), "reason": row["reason"] or None}


def _words(details: Json) -> str | None:
    return " ".join(f"{name}={_word(value)}" for name, value in details.items()) or None


def _word(value: object) -> str:
    if isinstance(value, str) and value and " " not in value:
        return value
    return "none" if value is None else json.dumps(value, ensure_ascii=False)
