"""In the server's Python, `sys.stdin`, `sys.stdout` and `sys.stderr` are None.

Here they are None only to the hook and its libraries, so that `print`, pdb and the test's other threads work.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

from fakepbs.api.hosts.visit import current
from fakepbs.api.stand_ins import is_standard

_NAMES = ("stdin", "stdout", "stderr")
_tests_own: dict[str, object] = {}


def _stream(name: str) -> property:
    def read(module: ModuleType) -> object:
        stream, visit = vars(module)[name], current()
        is_hook = (
            visit and not visit.is_on_node and not is_standard(sys._getframe(1).f_globals.get("__name__", ""))
        )
        return None if is_hook and stream is _tests_own[name] else stream

    return property(read, lambda module, stream: vars(module).update({name: stream}))


_ServersSys = type("module", (ModuleType,), {name: _stream(name) for name in _NAMES})


@contextmanager
def absent() -> Iterator[None]:
    """A stream that the hook puts in their place works until the hook ends."""
    outer_kind, before = type(sys), {name: vars(sys)[name] for name in _NAMES}
    _tests_own.update(before)
    sys.__class__ = _ServersSys
    try:
        yield
    finally:
        sys.__class__ = outer_kind
        vars(sys).update(before)
