"""A program's commands. Only the one that is typed is imported, and for `--help` none is."""

import sys
from collections.abc import Callable, Mapping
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
        typed = next((word for word in sys.argv[1:] if word != "--"), None)
        run_app(self._app(lambda name: name == typed), self.program)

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
