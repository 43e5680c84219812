"""The `sbank` program."""

import sys
from importlib import import_module

import typer

from pbslife import __version__
from pbslife.cli.menu import Entry, Menu

# Each module has a function or a Typer group with the command's name.
_SECTIONS = {
    "For users": {
        "balance": Entry("balances", "See what accounts have available."),
        "submit": Entry("balances", "Show what a job script costs, and submit it."),
        "time": Entry("estimates", "Work out CPU hours."),
        "committed": Entry("listings", "List what live jobs can still cost."),
        "transactions": Entry("listings", "List the ledger's entries."),
        "deposits": Entry("listings", "List deposits, and what is left of each."),
        "user": Entry("users", "See users, and choose default accounts."),
        "version": Entry("main", "Show the version."),
    },
    "For managers": {
        "statement": Entry("period_statements", "Show a month, a quarter or a year."),
        "project": Entry("projects", "Manage accounts and their members."),
        "cap": Entry("caps", "Limit what members may use of an account."),
        "transfer": Entry("transfers", "Move hours from one account to another."),
        "changes": Entry("change_log", "List who changed accounts and settings."),
    },
    "Giving out hours": {
        "cluster": Entry("clusters", "Turn the bank on, and see a cluster's size."),
        "policy": Entry("policies", "See and set the units and the tariffs."),
        "rate": Entry("rates", "See and set the rates of a bank with no policy."),
        "deposit": Entry("funds", "Give an account hours."),
        "deduct": Entry("funds", "Take hours back from an account."),
        "sync": Entry("syncs", "Load accounts and awards from a spreadsheet."),
        "credit": Entry("exceptions", "Give one account a credit limit."),
        "allow": Entry("exceptions", "Let one request through that is not covered."),
        "passes": Entry("exceptions", "List the passes that `allow` has given."),
        "refusals": Entry("refusals", "List what the gate has refused."),
        "mail": Entry("mailing", "Try the mail server, and see what was sent."),
    },
    "Putting things right": {
        "audit": Entry("audits", "Recompute every balance, and compare."),
        "uncharged": Entry("audits", "List the runs that no account pays for."),
        "refund": Entry("funds", "Give back what was charged."),
        "amend": Entry("corrections", "Change a deposit's amount, dates or name."),
        "void": Entry("corrections", "Take a deposit out."),
        "move": Entry("corrections", "Move charges to another account."),
        "reprice": Entry("corrections", "Price a past period again."),
        "repeat": Entry("repeating", "Do again what a restore has undone."),
    },
}


def version() -> None:
    """Show the version."""
    print(__version__)


def _add(app: typer.Typer, name: str, module: str) -> None:
    command = getattr(import_module(f"pbslife.cli.sbank.{module}"), name)
    if isinstance(command, typer.Typer):
        app.add_typer(command, name=name, no_args_is_help=True)
    else:
        app.command(name)(command)


MENU = Menu(
    program="sbank",
    description="Allocations on PBS clusters.",
    sections=_SECTIONS,
    add=_add,
    help_options=("-h", "--help"),
)


def main() -> None:
    if sys.argv[1:][-1:] == ["help"] and len(sys.argv) <= 3:
        sys.argv[-1] = "--help"
    MENU.run()
