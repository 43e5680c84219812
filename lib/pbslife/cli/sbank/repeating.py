"""`sbank repeat`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from pbslife.cli.common import StoreOption
from pbslife.cli.sbank.writing import site_config
from pbslife.config import load_config
from pbslife.errors import PbslifeError
from pbslife.outputs.words import counted
from pbslife.store.erasures import refuse_unfinished
from pbslife.upkeep.repeating.applying import repeat_step
from pbslife.upkeep.repeating.steps import read_steps, step_lines
from pbslife.upkeep.repeating.wording import script
from pbslife.upkeep.upgrade import open_store

_RANGE = re.compile(r"(\d{1,9})(?:-(\d{1,9}))?", re.ASCII)


def repeat(
    path: Annotated[
        Path, typer.Argument(metavar="FILE", help="The file that `pbslife store restore` named.")
    ],
    steps: Annotated[
        list[str] | None, typer.Argument(help="Steps, such as 3 or 5-90. With none, it lists them all.")
    ] = None,
    store: StoreOption = None,
) -> None:
    """Do again what a restore has undone, with its own time and author."""
    lines, config = step_lines(path), load_config(store=store)
    numbers = sorted({number for typed in steps or () for number in _numbers(typed, len(lines))})
    if not numbers:
        print(*script(path, read_steps(lines, range(1, len(lines) + 1)), config.zone), sep="\n")
        return
    done = []
    with open_store(config.store_location) as opened, opened.write() as connection:
        refuse_unfinished(connection)
        zone = site_config(connection, config).zone
        for number, step in read_steps(lines, numbers):
            try:
                done += [number] * repeat_step(connection, step, zone)
            except PbslifeError as error:
                raise PbslifeError(
                    f"nothing was changed, since step {number} cannot be repeated: {error}"
                ) from None
    if len(numbers) == 1:
        print(f"Repeated step {done[0]}." if done else f"Step {numbers[0]} has already been repeated.")
    else:
        before = len(numbers) - len(done)
        print(f"Repeated {counted(len(done), 'step')}." + f" {before:,} had been already." * bool(before))


def _numbers(typed: str, count: int) -> range:
    found = _RANGE.fullmatch(typed)
    first, last = (int(found[1]), int(found[2] or found[1])) if found else (0, 0)
    if not 1 <= first <= last <= count:
        raise PbslifeError(f"the file has no step {typed[:40]!r}; give a number or a range within 1-{count}")
    return range(first, last + 1)
