"""For commands that show what they would do, and ask before they do it. No lock is held while they ask."""

import sys
from collections.abc import Collection
from typing import Annotated

import typer

from pbslife.bank.amounts import amount_text
from pbslife.bank.balances import read_books
from pbslife.bank.model import Purse
from pbslife.cli.sbank.writing import inspecting
from pbslife.outputs.listing import Format, printable

Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do it without asking.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only show what it would do.")]


def say(text: str, form: Format) -> None:
    """Beside JSON or CSV, sentences go to standard error."""
    print(printable(text), file=sys.stdout if form is Format.TABLE else sys.stderr, flush=True)


def is_confirmed(question: str, form: Format, *, yes: bool, dry_run: bool) -> bool:
    if dry_run:
        say("This was a dry run, so nothing has changed.", form)
        return False
    if yes:
        return True
    if not (sys.stdin and sys.stdin.isatty()):
        say("Nothing has changed, since there is no terminal to ask at. To go ahead, add --yes.", form)
        return False
    sys.stdout.flush()
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() in ("y", "yes"):
        return True
    say("Nothing has changed.", form)
    return False


def say_balances(store: str | None, cluster: str, purses: Collection[Purse], form: Format) -> None:
    with inspecting(store, cluster) as view:
        books = read_books(view.connection, cluster, view.now, {purse.account for purse in purses})
    found = books.balances(view.now)
    for purse in sorted(purses):
        available = amount_text(found[purse].available, books.prices.unit(purse.unit, view.now))
        say(f"{books.tree[purse.account].name} has {available} available.", form)
