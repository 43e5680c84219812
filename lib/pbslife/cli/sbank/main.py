"""The `sbank` program. It imports only the command that was asked for, to start quickly."""

import sys
from collections.abc import Collection
from importlib import import_module

import typer

from pbslife import __version__
from pbslife.cli.common import new_app, run_app
from pbslife.outputs.shortcuts import collect_garbage_rarely

# Each command's module, which has a function or a Typer group with the command's name.
COMMANDS = {
    "balance": "balances",
    "submit": "balances",
    "time": "estimates",
    "transactions": "listings",
    "committed": "listings",
    "deposits": "listings",
    "deposit": "funds",
    "deduct": "funds",
    "refund": "funds",
    "project": "projects",
    "user": "users",
    "cluster": "clusters",
    "rate": "rates",
    "policy": "policies",
    "statement": "period_statements",
    "sync": "syncs",
    "transfer": "transfers",
    "amend": "corrections",
    "void": "corrections",
    "move": "corrections",
    "reprice": "corrections",
    "repeat": "repeating",
    "cap": "caps",
    "changes": "change_log",
    "credit": "exceptions",
    "allow": "exceptions",
    "passes": "exceptions",
    "refusals": "refusals",
    "mail": "mailing",
    "audit": "audits",
    "uncharged": "audits",
    "version": "main",
}


def version() -> None:
    """Show the version."""
    print(__version__)


def build_app(names: Collection[str] = COMMANDS) -> typer.Typer:
    app = new_app("Allocations on PBS clusters.")
    app.callback(no_args_is_help=True, context_settings={"help_option_names": ["-h", "--help"]})(lambda: None)
    for name in names:
        command = getattr(import_module(f"pbslife.cli.sbank.{COMMANDS[name]}"), name)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, no_args_is_help=True)
        else:
            app.command(name)(command)
    return app


def main() -> None:
    collect_garbage_rarely()
    app = build_app([name for name in sys.argv[1:2] if name in COMMANDS] or COMMANDS)
    if sys.argv[1:][-1:] == ["help"] and len(sys.argv) <= 3:
        sys.argv[-1] = "--help"
    run_app(app, "sbank")
