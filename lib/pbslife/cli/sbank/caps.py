"""`sbank cap`."""

from typing import Annotated

import typer

from pbslife.bank.desk import SetCaps
from pbslife.cli.common import StoreOption
from pbslife.cli.sbank import options
from pbslife.cli.sbank.desks import carry_out, typed_hours
from pbslife.errors import PbslifeError


def cap(
    account: options.Account,
    users: options.Users,
    time: Annotated[
        str | None, typer.Option("--time", "-t", metavar="HOURS", help="The most that each may use.")
    ] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Lift their caps.")] = False,
    unit: options.Unit = None,
    cluster: options.Cluster = None,
    reason: options.Reason = "",
    store: StoreOption = None,
) -> None:
    """Limit what members may use of an account. `sbank project show` lists the caps."""
    if (time is None) != remove:
        raise PbslifeError("give either -t HOURS or --remove")
    hours = None if time is None else typed_hours(time)
    carry_out(store, cluster, SetCaps(account=account, users=users, hours=hours, unit=unit, reason=reason))
