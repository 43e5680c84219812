"""The options that sbank's commands share, with slurm-bank's short and long forms."""

from pathlib import Path
from typing import Annotated

import typer

Cluster = Annotated[
    str | None, typer.Option("--cluster", "-c", metavar="NAME", help="The cluster, if there are several.")
]
Account = Annotated[str, typer.Option("--account", "-a", metavar="NAME", help="The account.")]
AnyAccounts = Annotated[
    list[str] | None, typer.Option("--account", "-a", metavar="NAME", help="Only this account; repeatable.")
]
Users = Annotated[list[str], typer.Option("--user", "-u", metavar="NAME", help="The user; repeatable.")]
AnyUsers = Annotated[
    list[str] | None, typer.Option("--user", "-u", metavar="NAME", help="Only this user; repeatable.")
]
AnyJobs = Annotated[
    list[str] | None,
    typer.Option("--jobid", "-j", metavar="ID", help="Only this job, array or reservation; repeatable."),
]
OtherUser = Annotated[
    str | None, typer.Option("--user", "-u", metavar="NAME", help="This user in place of you.")
]
Hours = Annotated[
    str, typer.Option("--time", "-t", metavar="HOURS", help="The amount, in hours or in the unit.")
]
Unit = Annotated[
    str | None, typer.Option("--unit", metavar="NAME", help="One of the policy's units, if not its first.")
]
At = Annotated[
    str | None, typer.Option("--at", metavar="TIME", help="When it was first done, if a restore undid it.")
]
Reason = Annotated[str, typer.Option("--reason", "-r", metavar="TEXT", help="Why, for the ledger.")]
ScriptPath = Annotated[
    Path, typer.Option("--scriptname", "--script", "-s", metavar="FILE", help="A job script with #PBS lines.")
]
Verbose = Annotated[bool, typer.Option("--verbose", "-v", help="Say more.")]


def each(given: list[str] | None) -> tuple[str, ...]:
    """The different values of an option that may be repeated."""
    return tuple(dict.fromkeys(given or ()))
