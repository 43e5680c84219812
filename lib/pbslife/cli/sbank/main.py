"""The `sbank` program. It imports only the command that was asked for, to start quickly."""

import atexit
import gc
import sys
from collections.abc import Collection
from importlib import import_module

import typer

from pbslife import __version__
from pbslife.cli.common import new_app, run_app

# Each command is a function or a Typer group, named like it, in this module.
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
    "audit": "audits",
    "uncharged": "audits",
    "version": "main",
}


def version() -> None:
    """Show the version."""
    print(__version__)


def build_app(names: Collection[str] = COMMANDS) -> typer.Typer:
    app = new_app("Allocations of CPU hours on PBS clusters.")
    app.callback(no_args_is_help=True, context_settings={"help_option_names": ["-h", "--help"]})(lambda: None)
    for name in names:
        command = getattr(import_module(f"pbslife.cli.sbank.{COMMANDS[name]}"), name)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, no_args_is_help=True)
        else:
            app.command(name)(command)
    return app


def main() -> None:
    # Collecting garbage during imports and at exit would take a quarter of a statement's time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    app = build_app([name for name in sys.argv[1:2] if name in COMMANDS] or COMMANDS)
    if sys.argv[1:][-1:] == ["help"] and len(sys.argv) <= 3:
        sys.argv[-1] = "--help"
    run_app(app, "sbank")
