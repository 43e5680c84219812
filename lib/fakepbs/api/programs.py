"""Stops a hook from running PBS's own commands.

They would not reach the simulated server, and might reach a real one on the same machine.
"""

import os
import re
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


@contextmanager
def without_pbs_commands() -> Iterator[None]:
    """Meanwhile, starting one raises NotModelledError. A test's own mock of either function stays."""
    guards = (
        (subprocess.Popen, "__init__", _start, _checked_start),
        (os, "system", _system, _checked_system),
    )
    placed = [guard for guard in guards if getattr(guard[0], guard[1]) is guard[2]]
    for owner, name, _, checked in placed:
        setattr(owner, name, checked)
    try:
        yield
    finally:
        for owner, name, original, _ in placed:
            setattr(owner, name, original)
