"""The options and the error handling that commands share."""

import io
import os
import sys
from typing import Annotated, NoReturn

import typer

from pbslife.cli.strict import make_strict
from pbslife.errors import PbslifeError
from pbslife.outputs.listing import Format, printable

StoreOption = Annotated[
    str | None,
    typer.Option("--store", metavar="PATH|URL", help="A SQLite file or PostgreSQL URL; also PBSLIFE_STORE."),
]
ClusterOption = Annotated[str | None, typer.Option("--cluster", metavar="NAME", help="The cluster's name.")]
FormatOption = Annotated[Format, typer.Option("--format", help="How to write the listing.")]
TimezoneOption = Annotated[
    str | None, typer.Option("--timezone", metavar="ZONE", help="The site's time zone, such as Europe/Oslo.")
]
SinceOption = Annotated[
    str | None, typer.Option("--since", metavar="TIME", help="From 2026-03, 2026-03-31T14:00, or 7d ago.")
]
UntilOption = Annotated[str | None, typer.Option("--until", metavar="TIME", help="Before this time.")]


def new_app(description: str | None = None) -> typer.Typer:
    """An app with one command and no callback acts as that command. Any other app is a group."""
    return typer.Typer(help=description, add_completion=False, pretty_exceptions_enable=False)


def remark(program: str, message: str) -> None:
    """Write a note to standard error, so that standard output holds only the answer."""
    print(f"{program}: {printable(message)}", file=sys.stderr)


def run_app(app: typer.Typer, program: str) -> None:
    """Run a program. An error that the user can correct is shown as a message, without a traceback."""
    for name, mode in ("stdin", "r"), ("stdout", "w"), ("stderr", "w"):
        if getattr(sys, name) is None:  # As after `>&-`.
            setattr(sys, name, open(os.devnull, mode, errors="backslashreplace"))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    make_strict(app)
    try:
        app(prog_name=program)
    except (BrokenPipeError, SystemExit) as error:
        # Typer turns a closed pipe into the status 1, which would pass for a failure.
        if not isinstance(error, BrokenPipeError) and not isinstance(error.__context__, BrokenPipeError):
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except UnicodeEncodeError:
        sys.exit(f"{program}: an argument is not UTF-8 text")
    except (PbslifeError, OSError) as error:
        exit_with_error(program, error)


def exit_with_error(program: str, error: Exception, status: int = 1) -> NoReturn:
    print(f"{program}: " + "\n".join(map(printable, str(error).split("\n"))), file=sys.stderr)
    sys.exit(status)
