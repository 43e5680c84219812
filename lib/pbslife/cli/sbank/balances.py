"""`sbank balance` and `sbank submit`."""

import math
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import Annotated, cast

import typer

from pbslife.bank.amounts import amount_of, hours, hours_down, hours_up, parse_hours
from pbslife.bank.model import BY_ACCOUNT
from pbslife.bank.queries import BalanceRow, StatementQuery
from pbslife.bank.scripts import Script, read_script
from pbslife.bank.units import unit_named
from pbslife.cli.common import FormatOption, StoreOption, new_app
from pbslife.cli.sbank import options, overviews, statements
from pbslife.cli.sbank.reading import BankReader, open_bank, script_estimate, warn
from pbslife.errors import PbslifeError
from pbslife.outputs.listing import Format, write_listing
from pbslife.rules.pricing import Unit

balance = new_app("See what accounts have available.")
balance.command("list")(overviews.summaries)
balance.command()(overviews.daily)


@balance.command()
def statement(
    cluster: options.Cluster = None,
    account: options.AnyAccounts = None,
    every_account: Annotated[bool, typer.Option("--all", "-A", help="All accounts, not only yours.")] = False,
    user: options.OtherUser = None,
    only_user: Annotated[bool, typer.Option("--useronly", "-U", help="Leave out the other users.")] = False,
    bare: Annotated[
        str | None,
        typer.Option(
            "--balance", "--account2", "-b", metavar="ACCOUNT", help="Its available hours, as a bare number."
        ),
    ] = None,
    start: Annotated[
        str | None,
        typer.Option("--startdate", "--since", "-s", metavar="YYYY-MM-DD", help="Usage since this date."),
    ] = None,
    unit: Annotated[str | None, typer.Option("--unit", metavar="NAME", help="Only this unit.")] = None,
    form: FormatOption = Format.TABLE,
    store: StoreOption = None,
) -> None:
    """Show usage, limit and available hours, by account and user."""
    if bare is not None and start is not None:
        raise PbslifeError("-b gives what is available now, and -s what was used; give one of them")
    if sum(map(bool, (account, every_account, bare))) > 1:
        raise PbslifeError("-a, -A and -b each say which accounts to show; give one of them")
    if bare is not None and only_user and form is Format.TABLE:
        raise PbslifeError("-b gives the account's hours, and -U a user's rows; give one of them")
    named = options.each(account) if bare is None else (bare,)
    with open_bank(store, cluster) as reader:
        who, since = user or reader.caller, reader.time(start)
        if named:
            found = _statement(reader, named, user, since)
        else:
            members = () if every_account else (who,)
            query = StatementQuery(cluster=reader.config.cluster, user=members, since=since)
            found = reader.bank.statement(query)
        if unit is not None or (bare is not None and form is Format.TABLE):
            found = _in_unit(reader, found, unit)
    if only_user:
        found = _of_user(found, who, keep_all=bool(named))
    elif every_account and user and form is not Format.TABLE:
        warn("with -A, -u only stars that user in a table; add -U to keep their rows alone")
    if form is not Format.TABLE:
        columns = statements.COLUMNS if since is None else statements.USAGE_COLUMNS
        write_listing(statements.user_rows(found), columns, form)
    elif bare is not None:
        print(math.floor(found[0]["available_hours"]))
    elif since is not None:
        print("\n".join(statements.usage_lines(found, who, since, reader.config.zone)))
    else:
        print("\n".join(statements.statement_lines(found, who, reader.config.zone)))
    if not found and not every_account:
        warn(f"{who} is a member of no account; -A shows all accounts")


@balance.command()
def request(
    typed: options.Hours,
    cluster: options.Cluster = None,
    account: Annotated[
        str | None, typer.Option("--account", "-a", metavar="NAME", help="The account, if not your default.")
    ] = None,
    unit: options.Unit = None,
    user: options.OtherUser = None,
    verbose: options.Verbose = False,
    form: FormatOption = Format.TABLE,
    store: StoreOption = None,
) -> None:
    """Show the hours that would be left after using some more."""
    amount = parse_hours(typed)
    with open_bank(store, cluster) as reader:
        _show_request(_balance_of(reader, account, user, unit), amount, user or reader.caller, verbose, form)


@balance.command()
def checkscript(
    path: options.ScriptPath,
    cluster: options.Cluster = None,
    user: options.OtherUser = None,
    verbose: options.Verbose = False,
    form: FormatOption = Format.TABLE,
    store: StoreOption = None,
) -> None:
    """Show the hours that would be left after submitting a job script."""
    script = read_script(path)
    with open_bank(store, cluster) as reader:
        _show_request(*_judge(reader, script, user), user or reader.caller, verbose, form)


def submit(path: options.ScriptPath, cluster: options.Cluster = None, store: StoreOption = None) -> None:
    """Show the balance before and after a job script, then submit it with qsub."""
    script = read_script(path)
    if script.defects:
        raise PbslifeError("\n".join(f"{path} {defect}" for defect in script.defects))
    with open_bank(store, cluster) as reader:
        found, amount = _judge(reader, script, None)
    print("\n".join(statements.statement_lines([found], reader.caller, reader.config.zone)), end="\n\n")
    _show_request(found, amount, reader.caller, True, Format.TABLE)
    sys.stdout.flush()
    raise typer.Exit(_qsub(path))


def _of_user(found: list[BalanceRow], user: str, keep_all: bool) -> list[BalanceRow]:
    kept = [row for row in found if keep_all or user in row["users"]]
    for row in kept:
        row["users"] = {user: row["users"].get(user, 0)}
        row["caps"] = [cap for cap in row["caps"] if cap["user"] == user]
    return kept


def _balance_of(reader: BankReader, account: str | None, user: str | None, unit: str | None) -> BalanceRow:
    if account is None:
        account = reader.default_account(user)["default_account"]
        warn(f"no account is named, so this is for the default account, {account}")
    return _in_unit(reader, _statement(reader, (account,), user), unit)[0]


def _in_unit(reader: BankReader, found: list[BalanceRow], typed: str | None) -> list[BalanceRow]:
    """One row for each account. With no unit, it is in the policy's first."""
    if not found:
        return []
    unit = unit_named(reader.prices(found[0]["cluster"]), typed, int(time.time()))
    rows = {row["account"]: _without_any(row, unit) for row in found}
    return list((rows | {row["account"]: row for row in found if row["unit"] == unit.name}).values())


def _without_any(row: BalanceRow, unit: Unit) -> BalanceRow:
    """The account's row in a unit that it has never had."""
    zeros = {name: 0 for name in row if name.endswith("_hours")}
    unknown = dict.fromkeys(("capped_by", "since", "expires_at", "runs_out_at"))
    names = {"unit": unit.name, "label": unit.label, "short_label": unit.short or unit.label}
    rest = {"expired": False, "expires_first": False, "future_deposits": [], "caps": []}
    users = dict.fromkeys(row["users"], 0)
    return cast(BalanceRow, {**row, **zeros, **unknown, **names, **rest, "users": users})


def _statement(
    reader: BankReader, accounts: tuple[str, ...], user: str | None, since: int | None = None
) -> list[BalanceRow]:
    """The statement of the named accounts. If a user is named too, they must be a member of each."""
    query = StatementQuery(cluster=reader.config.cluster, account=accounts, since=since)
    found = reader.bank.statement(query)
    for row in found:
        if user is not None and user not in row["users"]:
            raise PbslifeError(f"{user} is not a member of {row['account']}; leave out -u to see the account")
    return found


def _judge(reader: BankReader, script: Script, user: str | None) -> tuple[BalanceRow, int]:
    tariff = reader.tariff(script.options.get("-A") or script.options.get("-P"))
    estimate = script_estimate(script, tariff)
    account = script.options.get("-A" if tariff["account_field"] == BY_ACCOUNT else "-P")
    return _balance_of(reader, account, user, estimate.unit.name), estimate.amount


def _show_request(found: BalanceRow, amount: int, user: str, verbose: bool, form: Format) -> None:
    available = amount_of(found["available_hours"])
    left = available - amount
    if form is not Format.TABLE:
        row = {
            "account": found["account"],
            "available_hours": found["available_hours"],
            "requested_hours": hours(amount),
            "expected_hours": hours(left),
            "unit": found["unit"],
        }
        write_listing([row], list(row), form)
    elif verbose:
        print(f"{'Current balance':20} = {hours_down(available):10,}")
        print(f"{'Requested hours':20} = {hours_up(amount):10,}")
        print(f"{'Expected balance':20} = {hours_down(left):10,}")
    else:
        print(hours_down(left))
    if amount > amount_of(found["spendable_hours"]):
        warn(f"{found['account']} has too few hours available for this")
    for cap in found["caps"]:
        if cap["user"] == user and amount > (room := max(amount_of(cap["left_hours"]), 0)):
            warn(f"{user}'s cap in {found['account']} leaves {hours_down(room):,}, too little for this")


def _qsub(path: Path) -> int:
    program = shutil.which("qsub")
    if program is None:
        raise PbslifeError("qsub is not on the PATH, so the script was not submitted")
    return subprocess.run([program, f"./{path}" if str(path).startswith("-") else path]).returncode
