"""`fakepbs try`: run one hook on a new simulated cluster, and print what it did."""

import json
import runpy
import shlex
import sys
import traceback
from contextlib import redirect_stdout
from dataclasses import asdict, replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from fakepbs import Cluster
from fakepbs.api.contract import Changes, NotModelledError
from fakepbs.api.hosts.model import NotProvidedError
from fakepbs.trial import EventDidNotFire, HookFailed, HookResult, default_user

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)

_REJECTED, _CANNOT_TRY, _HOOK_FAILED = 1, 2, 3


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"


class _SetupFailed(Exception):
    pass


@app.callback()
def fakepbs() -> None:
    """Test PBS hooks without a cluster."""


class _OnceEach(TyperCommand):
    """Click would keep the last of a repeated option, and drop the others in silence."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option in given:
            if (times := given.count(option)) > 1 and not option.multiple:
                ctx.fail(f"{option.opts[0]} is given {times} times, but takes one value. Give it once.")
        return super().parse_args(ctx, args)


@app.command("try", cls=_OnceEach)
def try_hook(
    hook: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="The hook's script.")],
    command: Annotated[
        list[str] | None, typer.Argument(help="After --: the PBS command that leads to the event.")
    ] = None,
    event: Annotated[str | None, typer.Option(help="By default, the command's first event.")] = None,
    user: Annotated[
        str | None, typer.Option(help="alice, bob or root. By default alice, but root for qmgr.")
    ] = None,
    config: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="The hook's configuration file.")
    ] = None,
    qmgr: Annotated[
        list[str] | None, typer.Option(help="A qmgr directive to set the cluster up. Can be repeated.")
    ] = None,
    before: Annotated[
        list[str] | None, typer.Option(help="A command to run first, without the hook. Can be repeated.")
    ] = None,
    furnish: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="Python that furnishes `node`, or sets `cluster` up."),
    ] = None,
    isolated: Annotated[
        bool, typer.Option("--isolated", help="Imitate the server's Python: no site-packages.")
    ] = False,
    output_format: Annotated[Format, typer.Option("--format")] = Format.TEXT,
) -> None:
    """Run HOOK for one event, and print its verdict, its changes and its log.

    For example: fakepbs try hook.py --event queuejob -- qsub -l walltime=1:00:00 -- /bin/true

    Exits with 0 if the hook accepts, 1 if it rejects, 2 if it could not be tried and 3 if it failed.
    """
    setup = [shlex.join(["qmgr", "-c", directive]) for directive in qmgr or ()] + (before or [])
    try:
        # A hook's own prints must not get into the report.
        with Cluster(isolated_hooks=isolated) as cluster, redirect_stdout(sys.stderr):
            if furnish:
                _furnish(cluster, furnish)
            _set_up(cluster, setup, user if user and user != "root" else "alice")
            result = cluster.try_hook(
                hook,
                shlex.join(command or ()),
                event=event,
                user=user,
                stdin=_input_for(command or []),
                config=config,
            )
            if failed := cluster.hook_failures():
                result = replace(result, traceback=failed[0].failure)
    except HookFailed as failure:
        result = failure.result
    except (_SetupFailed, EventDidNotFire, NotModelledError, OSError, ValueError) as error:
        typer.echo(f"fakepbs: {_visible(str(error))}", err=True)
        if isinstance(error, NotProvidedError):
            typer.echo("Put such calls in a Python file, and name it with --furnish.", err=True)
        raise typer.Exit(_CANNOT_TRY) from None
    typer.echo(
        json.dumps(asdict(result), indent=2) if output_format is Format.JSON else _visible(_as_text(result))
    )
    raise typer.Exit(_HOOK_FAILED if result.traceback else _REJECTED if result.rejected else 0)


def _input_for(command: list[str]) -> str:
    """Only qsub without a script, and qmgr without a directive, read their standard input."""
    program = Path(command[0]).name if command else ""
    is_bare_qsub = (
        program == "qsub" and "--" not in command and not (command[1:] and Path(command[-1]).is_file())
    )
    reads = is_bare_qsub or (program == "qmgr" and "-c" not in command)
    return sys.stdin.read() if reads and not sys.stdin.isatty() else ""


def _furnish(cluster: Cluster, path: Path) -> None:
    try:
        runpy.run_path(str(path), {"cluster": cluster, "node": cluster.node(cluster.name)})
    except Exception as error:
        lines = [
            f", line {at.lineno}"
            for at in traceback.extract_tb(error.__traceback__)
            if at.filename == str(path)
        ]
        raise _SetupFailed(f"{path}{''.join(lines[-1:])}: {type(error).__name__}: {error}") from None


def _set_up(cluster: Cluster, commands: list[str], user: str) -> None:
    for command in commands:
        reply = cluster.run(command, default_user(command, user))
        if reply.returncode:
            raise _SetupFailed(f"{command} failed: {reply.stderr.strip()}")


def _visible(text: str) -> str:
    """Keep control characters in a job's text from reaching the terminal."""
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)


def _assignments(changes: Changes, prefix: str = "") -> list[str]:
    return [
        prefix + (f"{name} unset" if text is None else f"{name} = {text}") for name, text in changes.items()
    ]


def _as_text(result: HookResult) -> str:
    changes = _assignments(result.changes)
    for vnode, made in result.vnode_changes.items():
        changes += _assignments(made, f"vnode {vnode}: ")
    for job, made in result.job_changes.items():
        changes += _assignments(made, f"job {job}: ")
    changes += [f"job {job}: {fate}" for job, fate in result.fates.items()]
    changes += [] if result.reboot is None else [f"reboot {result.reboot}".strip()]
    sections = {"changes": changes, "log": result.log}
    if result.traceback:
        sections["traceback"] = [result.traceback]
    if reply := result.reply:
        sections[f"reply (exit {reply.returncode})"] = (reply.stdout + reply.stderr).splitlines()
    lines = ["accepted" if result.accepted else f"rejected: {result.message}"]
    for title, entries in sections.items():
        lines.append(f"{title}:" if entries else f"{title}: none")
        lines += ["  " + line for entry in entries for line in entry.splitlines()]
    return "\n".join(lines)


def main() -> None:
    app(prog_name="fakepbs")
