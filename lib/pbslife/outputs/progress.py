"""The bar that a long command shows. It goes to standard error, and only if that is a terminal."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")


@contextmanager
def progress_bar(task: str) -> Iterator[Callable[[float, float], None]]:
    """Yields a function to call with how much is done, and of what total. The bar goes when the work ends.

    Until the first call, the bar only shows that the command is alive.
    """
    if not sys.stderr.isatty():
        yield lambda _done, _total: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        line = bar.add_task(task, total=None)
        yield lambda done, total: bar.update(line, completed=done, total=total)


def with_progress(task: str, steps: Iterable[T], total: int) -> Iterator[T]:
    with progress_bar(task) as show:
        for done, step in enumerate(steps, 1):
            yield step
            show(done, total)
