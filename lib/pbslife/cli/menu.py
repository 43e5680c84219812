"""A program's commands. Only the one that is typed is imported, and for `--help` none is."""

import sys
from collections.abc import Callable, Mapping
from copy import copy
from typing import NamedTuple

import typer

from pbslife.cli.common import new_app, run_app
from pbslife.outputs.shortcuts import collect_garbage_rarely


class Entry(NamedTuple):
    module: str
    summary: str


class Menu(NamedTuple):
    program: str
    description: str
    sections: Mapping[str, Mapping[str, Entry]]
    """By heading, and then by the command's name."""
    add: Callable[[typer.Typer, str, str], None]
    """Given the app, a command's name and its module, it imports the command and adds it."""
    options: Callable[..., None] = lambda: None
    help_options: tuple[str, ...] = ("--help",)

    def whole_app(self) -> typer.Typer:
        return self._app(lambda _: True)

    def run(self) -> None:
        collect_garbage_rarely()
        typed, below, *_ = *(word for word in sys.argv[1:] if word != "--"), None, None
        app = self._app(lambda name: name == typed)
        for group in app.registered_groups:
            group.typer_instance = group.typer_instance and _with_only(group.typer_instance, below)
        run_app(app, self.program)

    def _app(self, is_wanted: Callable[[str], bool]) -> typer.Typer:
        app = new_app(self.description)
        settings = {"help_option_names": list(self.help_options)}
        app.callback(no_args_is_help=True, context_settings=settings)(self.options)
        entries = [(heading, *pair) for heading, part in self.sections.items() for pair in part.items()]
        if wanted := [(name, entry) for _, name, entry in entries if is_wanted(name)]:
            for name, entry in wanted:
                self.add(app, name, entry.module)
        else:
            # These are only listed, or suggested for a misspelt name.
            for heading, name, entry in entries:
                app.command(name, help=entry.summary, rich_help_panel=heading)(lambda: None)
        return app


def _with_only(group: typer.Typer, typed: str | None) -> typer.Typer:
    """Typer works out the options of every command in a group, even if only one is to run."""
    narrow, commands = copy(group), group.registered_commands
    named = [one for one in commands if typed == (one.name or (one.callback and one.callback.__name__))]
    narrow.registered_commands = named or commands
    return narrow
