"""The children that any hook forks. Each is a copy of the test's process, and must end with the hook."""

import os
import pickle
import signal
import sys
import tempfile
import traceback
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection, Pipe
from typing import IO, NoReturn

from fakepbs.api.hosts.visit import Visit, table

_POOLS = ("multiprocessing.pool", "concurrent.futures.process")
"""Their workers wait for the parent, which here waits for them."""
_CHILD_GRACE_SECONDS = 1


def _fork(visit: Visit) -> int:
    return _fork_on_node(visit) if visit.is_on_node else _fork_on_server(visit)


def _fork_on_server(visit: Visit) -> int:
    """Parent and child run at once. The child, and any child of its own, reports only what went wrong."""
    if visit.end_child:
        return os.fork()
    reading, writing = Pipe(duplex=False)
    if (pid := os.fork()) == 0:
        visit.end_child = partial(_tell_faults, visit, writing)
        return 0
    writing.close()
    visit.at_end.callback(_hear_faults, visit, reading)
    return pid


def _tell_faults(visit: Visit, parent: Connection, status: int) -> NoReturn:
    try:
        parent.send((visit.context.unmodelled, visit.faults))
    finally:
        os._exit(status)


def _hear_faults(visit: Visit, children: Connection) -> None:
    with children, suppress(EOFError):
        while children.poll(_CHILD_GRACE_SECONDS):
            error, faults = children.recv()
            visit.context.unmodelled = visit.context.unmodelled or error
            visit.faults += [text for text in faults if text not in visit.faults]


def _fork_on_node(visit: Visit) -> int:
    """The child runs to its end first. Its files stay, and it reports what else it did."""
    if any(frame.f_globals.get("__name__") in _POOLS for frame, _ in traceback.walk_stack(sys._getframe())):
        visit.not_modelled("a pool of processes on a node: replace it with a pool of threads or a mock")
    with tempfile.TemporaryFile() as report:
        if (pid := os.fork()) == 0:
            signal.setitimer(signal.ITIMER_REAL, visit.context.hook.alarm)
            visit.end_child = partial(_end_child, visit, os.fdopen(os.dup(report.fileno()), "wb"))
            return 0
        visit.at_end.callback(_reap, pid)
        os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
        report.seek(0)
        state, error, visit.faults = pickle.load(report)
    visit.host.restore(state)
    visit.host.files.missing.add(f"/proc/{pid}")
    return visit.fail(error) if error else pid


def _end_child(visit: Visit, report: IO[bytes], status: int) -> NoReturn:
    try:
        visit.stamp_files()
        pickle.dump((visit.host.state(), visit.context.unmodelled, visit.faults), report)
        report.flush()
    finally:
        os._exit(status)


def _reap(pid: int) -> None:
    with suppress(ChildProcessError):
        if os.waitpid(pid, os.WNOHANG) == (0, 0):
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)


def _exit(visit: Visit, status: int) -> None:
    if visit.end_child:
        visit.end_child(status)
    visit.not_modelled("os._exit in the hook's own process")


STAND_INS = table(os, True, fork=_fork, _exit=_exit)
