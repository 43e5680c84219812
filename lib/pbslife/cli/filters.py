"""The options with which history commands choose their rows and columns."""

from typing import Annotated

import typer

from pbslife.errors import PbslifeError
from pbslife.events.values import integer
from pbslife.history.queries.model import check_choices
from pbslife.outputs.columns import columns_from

Texts = list[str] | None

Users = Annotated[Texts, typer.Option("--user", "-u", metavar="NAME", help="Only these users'.")]
Accounts = Annotated[Texts, typer.Option("--account", "-A", metavar="NAME", help="Only these accounts'.")]
Projects = Annotated[Texts, typer.Option("--project", "-P", metavar="NAME", help="Only these projects'.")]
Queues = Annotated[Texts, typer.Option("--queue", "-q", metavar="NAME", help="Only these queues'.")]
Columns = Annotated[
    Texts,
    typer.Option("--columns", metavar="A,B", help="The columns to show. An unknown one lists them all."),
]


def words(typed: Texts) -> tuple[str, ...]:
    """The values of an option that may be repeated, or hold a list with commas."""
    for text in typed or ():
        if not text.replace(",", "").strip():
            raise PbslifeError(f"{text!r} holds no value; give one, or leave the option out")
    return tuple(word.strip() for text in typed or () for word in text.split(",") if word.strip())


def keywords(typed: Texts) -> tuple[str, ...]:
    """Like `words`, in lower case and without repeats."""
    return tuple(dict.fromkeys(word.lower() for word in words(typed)))


def names(typed: Texts) -> tuple[str, ...]:
    """Like `words`, but each value is also kept whole, since a name may contain a comma."""
    return tuple(dict.fromkeys((*(typed or ()), *words(typed))))


def exit_statuses(typed: Texts) -> tuple[int, ...]:
    statuses = []
    for word in words(typed):
        if (status := integer(word)) is None:
            raise PbslifeError(f"an exit status is a whole number, such as 0 or -29, not {word!r}")
        statuses.append(status)
    return tuple(statuses)


def chosen_columns(typed: Texts, default: list[str], keys: list[str]) -> list[str]:
    """The columns that `--columns` names, which must come from these keys of the rows."""
    check_choices("column", keywords(typed), columns_from(keys))
    return list(keywords(typed)) or default
