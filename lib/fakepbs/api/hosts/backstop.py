"""Stops a node's hook that has got round the stand-ins, before it changes the tester's machine.

A hook can hold a real function in a place where no stand-in is put, such as a dict. Its code can also run
after it has ended, in a thread or a `__del__`. Python's audit events show all of these calls.
"""

import builtins
import functools
import os
import sys
from types import FrameType
from typing import Any

from fakepbs.api.hosts.files import is_within
from fakepbs.api.hosts.visit import Visit, current, outside

MARK = "__fakepbs_visit__"
"""The name under which a hook's builtins hold its visit."""
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_PATH_COUNTS = {
    **dict.fromkeys(("open", "sqlite3.connect", "os.mkdir", "os.remove", "os.rmdir", "os.truncate"), 1),
    **dict.fromkeys(("os.chmod", "os.chown", "os.utime", "os.setxattr", "os.removexattr"), 1),
    **dict.fromkeys(("os.rename", "os.link", "os.symlink"), 2),
    **dict.fromkeys(("os.kill", "os.killpg", "os.system", "os.exec", "os.posix_spawn", "os.fork"), 0),
    **dict.fromkeys(("subprocess.Popen", "socket.sethostname", "syslog.syslog"), 0),
    **dict.fromkeys(("socket.bind", "socket.connect", "socket.sendto"), 1),
}
"""For each event that can change the machine, how many of its arguments are paths."""


def _ended_visit() -> Visit | None:
    frame: FrameType | None = sys._getframe()
    while frame:
        if frame.f_builtins is not vars(builtins) and (visit := frame.f_builtins.get(MARK)) and visit.is_over:
            return visit  # type: ignore[no-any-return]
        frame = frame.f_back
    return None


def _is_harmless(visit: Visit, event: str, arguments: tuple[Any, ...]) -> bool:
    if event == "open" and (isinstance(arguments[0], int) or not arguments[2] & _WRITING):
        return True
    if event in ("socket.bind", "socket.connect", "socket.sendto"):
        if not isinstance(arguments[1], str | bytes):
            return True
        arguments = arguments[1:]
    paths = arguments[: _PATH_COUNTS[event]]
    with outside():
        return bool(paths) and all(
            not isinstance(path, int)
            and os.path.isabs(path)
            and any(
                is_within(os.path.realpath(os.fsdecode(path)), folder) for folder in visit.host.files.shared
            )
            for path in paths
        )


def _check(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in _PATH_COUNTS:
        return
    visit = current() or _ended_visit()
    if visit and visit.is_on_node and not _is_harmless(visit, event, arguments):
        when = "after the hook has ended" if visit.is_over else "made in this way"
        visit.not_modelled(f"{event}{arguments[:2]} {when}, which would reach the tester's machine")


@functools.cache
def install() -> None:
    """An audit hook cannot be removed. Outside a node's hook, this one does nothing."""
    sys.addaudithook(_check)
