"""`sbank transfer`."""

from typing import Annotated

import typer

from pbslife.bank.desk import Transfer
from pbslife.cli.common import StoreOption
from pbslife.cli.sbank import options
from pbslife.cli.sbank.desks import carry_out, typed_hours


def transfer(
    source: Annotated[str, typer.Option("--from", "-a", metavar="NAME", help="The account that gives.")],
    target: Annotated[str, typer.Option("--to", metavar="NAME", help="The account that gets the hours.")],
    time: options.Hours,
    unit: options.Unit = None,
    cluster: options.Cluster = None,
    reason: options.Reason = "",
    store: StoreOption = None,
) -> None:
    """Move available hours from one account to another. They keep their end."""
    order = Transfer(account=source, to=target, hours=typed_hours(time), unit=unit, reason=reason)
    carry_out(store, cluster, order)
