"""What a running hook sees of the machine: the cluster's users and host name, and no PBS commands.

A PBS command would not reach the simulated server, and might reach a real one on the same machine.
"""

import os
import pwd
import re
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from fakepbs.api import running

_PBS_COMMAND = re.compile(
    r"(?:^|[;&|(`\n])\s*(?:\w+=\S*\s+)*(?:\S*/)?"
    r"(q(?:alter|del|disable|enable|hold|mgr|move|msg|order|rerun|rls|run|select|sig|start|stat|stop|sub|term)"
    r"|pbs_r(?:alter|del|stat|sub)|pbsnodes)(?![\w./-])"
)
_start, _system = subprocess.Popen.__init__, os.system
_real_getpwnam, _real_gethostname, _real_getfqdn = pwd.getpwnam, socket.gethostname, socket.getfqdn


def _check(command: Any) -> None:
    words = [command] if isinstance(command, str | bytes | os.PathLike) else list(command)
    script = words[2] if words[1:2] == ["-c"] and len(words) > 2 else ""
    for text in (*words[:1], script):
        if running.active and (match := _PBS_COMMAND.search(os.fsdecode(text))):
            running.not_modelled(f"a hook that runs {match[1]}: replace that call with a mock")


def _checked_start(self: Any, args: Any, *rest: Any, **named: Any) -> None:
    _check(args)
    _start(self, args, *rest, **named)


def _checked_system(command: Any) -> int:
    _check(command)
    return _system(command)


def _getpwnam(name: str, /) -> pwd.struct_passwd:
    context = running.in_this_thread()
    if entry := context.server.passwd(name) if context else _real_getpwnam(name):
        return entry
    raise KeyError(f"getpwnam(): name not found: {name!r}")


def _gethostname() -> str:
    return context.server.name if (context := running.in_this_thread()) else _real_gethostname()


def _getfqdn(name: str = "") -> str:
    return (
        _gethostname() if running.in_this_thread() and name in ("", _gethostname()) else _real_getfqdn(name)
    )


_STAND_INS = (
    (subprocess.Popen, "__init__", _start, _checked_start),
    (os, "system", _system, _checked_system),
    (pwd, "getpwnam", _real_getpwnam, _getpwnam),
    (socket, "gethostname", _real_gethostname, _gethostname),
    (socket, "getfqdn", _real_getfqdn, _getfqdn),
)


@contextmanager
def of_cluster() -> Iterator[None]:
    """Put the stand-ins in place, except where the test has replaced the function itself."""
    placed = [stand_in for stand_in in _STAND_INS if getattr(stand_in[0], stand_in[1]) is stand_in[2]]
    for owner, name, _, replacement in placed:
        setattr(owner, name, replacement)
    try:
        yield
    finally:
        for owner, name, original, _ in placed:
            setattr(owner, name, original)
