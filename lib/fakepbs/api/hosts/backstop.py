"""Stops a node's hook that has got round the stand-ins, before it changes the tester's machine.

A hook can hold a real function in a place where no stand-in is put, such as a dict. Its code can also run
after it has ended, in a thread or a `__del__`. Python's audit events show all of these calls.

A thread that outlives a server's hook is stopped only if it starts a program, which may be one of PBS's.
"""

import builtins
import functools
import os
import sys
from types import FrameType
from typing import Any

from fakepbs.api.hosts.files import is_within
from fakepbs.api.hosts.visit import Visit, caller, current, outside
from fakepbs.api.stand_ins import is_standard

MARK = "__fakepbs_visit__"
"""The name under which a hook's builtins hold its visit."""
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_TO_ADDRESS = ("socket.bind", "socket.connect", "socket.sendto", "socket.sendmsg")
_STARTS = ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn")
_PATH_COUNTS = {
    **dict.fromkeys(("open", "sqlite3.connect", "os.mkdir", "os.remove", "os.rmdir", "os.truncate"), 1),
    **dict.fromkeys(("os.chmod", "os.chown", "os.utime", "os.setxattr", "os.removexattr"), 1),
    **dict.fromkeys(("os.rename", "os.link", "os.symlink"), 2),
    **dict.fromkeys(("os.kill", "os.killpg", "os.fork", *_STARTS), 0),
    **dict.fromkeys(("socket.sethostname", "syslog.syslog"), 0),
    **dict.fromkeys(("os.forkpty", "sqlite3.load_extension", "cpython.PyInterpreterState_New"), 0),
    **dict.fromkeys(_TO_ADDRESS, 1),
}
"""For each event that can change the machine, how many of its arguments are paths."""


def _ended_visit() -> Visit | None:
    frame: FrameType | None = sys._getframe()
    while frame:
        if frame.f_builtins is not vars(builtins) and (visit := frame.f_builtins.get(MARK)) and visit.is_over:
            return visit  # type: ignore[no-any-return]
        frame = frame.f_back
    return None


def _may_read(visit: Visit, path: Any, _: object, flags: int) -> bool:
    """Python itself reads the tester's files, as when it imports a module."""
    is_lent = any(is_within(os.fsdecode(path), lent) for lent in visit.lent)
    return not flags & _WRITING and (is_lent or visit.is_over or is_standard(caller()))


def _is_harmless(visit: Visit, event: str, arguments: tuple[Any, ...]) -> bool:
    if not visit.is_on_node:
        return not (visit.is_over and event in _STARTS)
    if event == "open" and (isinstance(arguments[0], int) or _may_read(visit, *arguments)):
        return True
    if event in _TO_ADDRESS:
        if not isinstance(arguments[1], str | bytes):
            return True
        arguments = arguments[1:]
    paths = arguments[: _PATH_COUNTS[event]]
    with outside():
        return bool(paths) and all(
            not isinstance(path, int) and visit.host.files.is_shared(os.fsdecode(path)) for path in paths
        )


def _check(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in _PATH_COUNTS:
        return
    visit = current() or _ended_visit()
    if visit and not _is_harmless(visit, event, arguments):
        when = "after the hook has ended" if visit.is_over else "made in this way"
        visit.not_modelled(f"{event}{arguments[:2]} {when}, which would reach the tester's machine")


@functools.cache
def install() -> None:
    """An audit hook cannot be removed. Outside a hook and its threads, this one does nothing."""
    sys.addaudithook(_check)
