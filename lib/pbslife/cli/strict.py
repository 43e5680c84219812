"""Refuses options that Typer would silently ignore."""

from collections import Counter
from typing import Any

import typer
from typer.core import TyperCommand, TyperOption


class StrictCommand(TyperCommand):
    """Typer keeps only the last value of a repeated option, and a command takes an empty value for none."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        values, _, given = self.make_parser(ctx).parse_args(list(args))
        for parameter, count in Counter(given).items():
            is_option = isinstance(parameter, TyperOption)
            name = "/".join(parameter.opts + parameter.secondary_opts) if is_option else "An argument"
            is_switch = getattr(parameter, "is_flag", False) and not parameter.secondary_opts
            if count > 1 and not (parameter.multiple or is_switch):
                ctx.fail(f"{name} is given {count} times, but takes one value. Give it once.")
            value = values.get(parameter.name or "")
            is_empty = "" in (value if isinstance(value, list | tuple) else [value])
            if is_empty and not parameter.required and parameter.default != "":
                ctx.fail(f"{name} is empty. Give it a value, or leave it out.")
        return super().parse_args(ctx, args)


def make_strict(app: typer.Typer) -> None:
    for command in app.registered_commands:
        command.cls = StrictCommand
    for group in app.registered_groups:
        if group.typer_instance:
            make_strict(group.typer_instance)
