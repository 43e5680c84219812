"""`sbank policy`."""

import time
from collections.abc import Iterator
from datetime import tzinfo
from pathlib import Path
from typing import Annotated

import typer

from pbslife.bank.amounts import hours_text
from pbslife.cli.common import FormatOption, StoreOption, new_app
from pbslife.cli.sbank import options
from pbslife.cli.sbank.reading import open_bank, warn
from pbslife.events.model import Json
from pbslife.outputs.listing import Format, Row
from pbslife.rules.pricing import Unit
from pbslife.times import local_text

policy = new_app("See and set the units, the tariffs, and what happens when an account is empty.")

Number = Annotated[int, typer.Argument(min=1, max=10**9, help="Its number in `sbank policy list`.")]


@policy.command()
def show(
    cluster: options.Cluster = None,
    at: Annotated[str | None, typer.Option("--at", metavar="DATE", help="As it is then, if not now.")] = None,
    form: FormatOption = Format.TABLE,
    store: StoreOption = None,
) -> None:
    """List the tariffs. A job pays by the first that fits it, for each hour."""
    with open_bank(store, cluster) as reader:
        listed, when = reader.tariff()["policies"], reader.time(at) or time.time()
    current = [one for one in listed if one.get("start", 0) <= max(when, 0)][-1]
    if "start" in current:
        columns = ("tariff", "queues", "when", "unit", "per_hour", "reservations")
        reader.show(map(_tariff_row, current["tariffs"]), form, columns)
    else:
        reader.show([], form, ("tariff",))
        warn("no policy is in force, so everything costs CPU hours, as `sbank rate list` shows")
    if form is Format.TABLE:
        later = [one["start"] for one in listed if one.get("start", 0) > when]
        if notes := list(_notes(current, later, reader.config.zone)):
            print("", *notes, sep="\n")


def _tariff_row(tariff: Json) -> Row:
    conditions = (
        f"{name}={str(wanted).lower() if isinstance(wanted, bool) else '|'.join(wanted)}"
        for name, wanted in tariff.get("when", {}).items()
    )
    return {
        "tariff": tariff["name"],
        "queues": " ".join(tariff.get("queues", ())) or None,
        "when": " ".join(conditions) or None,
        "unit": tariff["unit"],
        "per_hour": tariff["formula"].replace("nodect", "nodes"),
        "reservations": tariff["reservations"],
    }


def _notes(current: Json, later: list[int], zone: tzinfo) -> Iterator[str]:
    for unit in (Unit(one["name"], one) for one in current["units"]):
        if unit.price:
            yield f"The price of {unit.label} is {unit.price} {unit.currency} each."
        credit = f"{unit.credit_percent}% of its deposits" if unit.credit_percent else hours_text(unit.credit)
        steps = [f"may go below 0 by {credit}"] if unit.credit or unit.credit_percent else []
        steps += [f"has its jobs sent to the queue {unit.fallback_queue}"] if unit.fallback_queue else []
        if steps:
            others = " An empty sub-account is refused." if unit.refuses_sub_accounts else ""
            yield f"An account that runs out of {unit.label} {', and then '.join(steps)}.{others}"
    if later:
        yield f"Another policy starts at {local_text(later[0], zone)}; --at shows it."


@policy.command()
def apply(
    path: Annotated[Path, typer.Argument(metavar="FILE", help="The policy, in TOML.")],
    start: Annotated[
        str | None,
        typer.Option("--start", metavar="DATE", help="It prices what starts from then, if not now."),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only check it, and say what it would do.")
    ] = False,
    cluster: options.Cluster = None,
    reason: options.Reason = "",
    store: StoreOption = None,
) -> None:
    """Put a policy in force. What has been charged stays as it is."""
    from pbslife.cli.sbank.policy_admin import apply_file

    apply_file(path, start, dry_run=dry_run, store=store, cluster=cluster, reason=reason)


@policy.command("list")
def list_(
    cluster: options.Cluster = None, form: FormatOption = Format.TABLE, store: StoreOption = None
) -> None:
    """List the policies that have been applied, with their dates."""
    from pbslife.cli.sbank.policy_admin import list_policies

    list_policies(store, cluster, form)


@policy.command()
def file(number: Number, cluster: options.Cluster = None, store: StoreOption = None) -> None:
    """Print a policy's file, as it was applied."""
    from pbslife.cli.sbank.policy_admin import policy_source

    print(policy_source(store, cluster, number), end="")


@policy.command()
def withdraw(
    number: Number, cluster: options.Cluster = None, reason: options.Reason = "", store: StoreOption = None
) -> None:
    """Take a policy out, so that the one before it goes on."""
    from pbslife.cli.sbank.policy_admin import withdraw_policy

    withdraw_policy(store, cluster, number, reason)
