"""All that runs inside pbs_server. It may use only Python 3.6, the standard library and `pbslife.rules`.

The scripts in hooks/ call `handle`. A site's own hooks use `emit`, `guard` and `effective_resources`.

No module here imports `pbs` before it is called, so that the collector can import them too. `typing` is never
imported at run time, because that takes up to 14 ms each time that PBS restarts its Python.
"""

import os
import sys

from pbslife.hook import faults, handlers
from pbslife.hook.extension import effective_resources, emit
from pbslife.hook.guarding import guard

__all__ = ["effective_resources", "emit", "guard", "handle"]


def _copy_on_disk() -> "tuple[int, int]":
    status = os.stat(__file__)
    return status.st_ino, status.st_mtime_ns


_IS_DEPLOYED = "/server_priv/pbslife/" in __file__
_LOADED_COPY = _copy_on_disk()


def handle(event_name: str) -> "str | None":
    """Record the current event. Return why it must be refused, or None.

    It raises only when the hook's script has to decide alone: the library is gone, or the bank is enforced
    and its gate could not even hold or refuse the request.
    """
    if _IS_DEPLOYED and _was_upgraded():
        # The server keeps sys.modules between events, and would go on running the old copy.
        _forget_library()
        from pbslife.hook import handle as upgraded

        return upgraded(event_name)
    return handlers.handle(event_name)


def _was_upgraded() -> bool:
    try:
        return _copy_on_disk() != _LOADED_COPY
    except OSError as error:
        faults.report(
            "the hook library is missing, and runs from memory for now; run `pbslife deploy`", error
        )
        return False


def _forget_library() -> None:
    for name in [name for name in sys.modules if name.partition(".")[0] == "pbslife"]:
        del sys.modules[name]
    for path in [path for path in sys.path_importer_cache if "/server_priv/pbslife/" in path]:
        del sys.path_importer_cache[path]
