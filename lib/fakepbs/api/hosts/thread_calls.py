"""The threads that any hook starts. They belong to its visit, so they have its host, clock and commands."""

import _thread
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from fakepbs.api.contract import NotModelledError
from fakepbs.api.hosts import backstop, faults
from fakepbs.api.hosts.visit import Visit, inside, table

_THREAD_GRACE_SECONDS = 1
_real_submit = ThreadPoolExecutor.submit


def _start_thread(visit: Visit, thread: threading.Thread) -> None:
    backstop.install()
    run = thread.run

    def run_in_visit() -> None:
        with inside(visit), suppress(NotModelledError):
            run()

    vars(thread)["run"] = run_in_visit
    thread.start()
    if not thread.daemon:
        visit.at_end.callback(thread.join, _THREAD_GRACE_SECONDS)


def _start_bare_thread(visit: Visit, function: Callable[..., object], *arguments: Any) -> int:
    def run_in_visit(*given: Any, **named: Any) -> None:
        try:
            inside(visit)(function)(*given, **named)
        except Exception as error:
            faults.note(visit, error)

    backstop.install()
    return _thread.start_new_thread(run_in_visit, *arguments)


def _submit(
    visit: Visit, pool: Any, function: Callable[..., object], /, *arguments: Any, **named: Any
) -> Any:
    """A library's pool can have threads from before the hook."""
    with inside(visit):
        return _real_submit(pool, inside(visit)(function), *arguments, **named)


STAND_INS = (
    table(threading.Thread, True, start=_start_thread)
    | table(_thread, True, start_new_thread=_start_bare_thread, start_new=_start_bare_thread)
    | table(ThreadPoolExecutor, True, submit=_submit)
)
