"""Notes the exceptions of a hook that PBS never learns of, so that they can fail the test."""

import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from fakepbs.api.contract import NotModelledError
from fakepbs.api.hosts.visit import Visit, outside, table

_format = traceback.format_exception


def note(visit: Visit, error: BaseException | None) -> None:
    if error and error.__traceback__ and not isinstance(error, SystemExit | NotModelledError):
        with outside():
            text = "".join(_format(error))
        if text not in visit.faults:
            visit.faults.append(text)


def _noting(real: Callable[..., Any]) -> Callable[..., Any]:
    def call(visit: Visit, first: Any, /, *rest: Any, **named: Any) -> Any:
        note(visit, rest[0] if rest else named.get("value", first))
        return real(first, *rest, **named)

    return call


@contextmanager
def collected(visit: Visit) -> Iterator[None]:
    """Inside the block, a thread's exception counts. Afterwards the cluster has the run's faults."""
    outer, earlier = threading.excepthook, set(threading.enumerate())

    def on_exception(failure: threading.ExceptHookArgs) -> None:
        if failure.thread in earlier:
            outer(failure)
        else:
            note(visit, failure.exc_value)

    threading.excepthook = on_exception
    try:
        yield
    finally:
        threading.excepthook = outer
        visit.host.cluster.latest_faults = tuple(visit.faults)


STAND_INS = table(
    traceback, True, print_exception=_noting(traceback.print_exception), format_exception=_noting(_format)
)
"""`print_exc`, `format_exc`, `logging` and `multiprocessing` all show a traceback through these."""
