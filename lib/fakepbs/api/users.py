"""The cluster's users, as `pwd.getpwnam` gives them to a running hook."""

import pwd
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from fakepbs.api.contract import ServerView

_REAL = pwd.getpwnam
_running: dict[int, ServerView] = {}
"""By thread."""


def _getpwnam(name: str, /) -> pwd.struct_passwd:
    server = _running.get(threading.get_ident())
    if server is None:
        return _REAL(name)
    if entry := server.passwd(name):
        return entry
    raise KeyError(f"getpwnam(): name not found: {name!r}")


@contextmanager
def of_cluster(server: ServerView) -> Iterator[None]:
    """A mock that the test has put in `pwd` stays."""
    before = pwd.getpwnam
    if before is _REAL:
        pwd.getpwnam = _getpwnam
    _running[threading.get_ident()] = server
    try:
        yield
    finally:
        pwd.getpwnam = before
        _running.clear()
