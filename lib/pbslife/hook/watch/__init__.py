"""Watches a site's server hook: counts its runs, and turns its rejections and faults into events.

The hooks of every release call `begin(files)`, set `escaped` on the result, and call its `end()`. Those names
must stay. Like `effective`, this file imports no other module until it has checked for an upgrade.
"""

import sys

from pbslife import hook

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pbslife.hook.watch.run import WatchedRun


def begin(files: "dict[str, bytes]") -> "WatchedRun":
    """`files` are the hook's script and its shared modules, by the names that tracebacks give them."""
    # Once it is loaded, it needs no other file of the library, and so need not look for an upgrade.
    loaded = sys.modules.get("pbslife.hook.watch.run")
    if loaded:
        return loaded.WatchedRun(files)  # type: ignore[no-any-return]
    if hook._IS_DEPLOYED and hook._was_upgraded():
        hook._forget_library()
        from pbslife.hook.watch import begin as upgraded

        return upgraded(files)
    from pbslife.hook.watch.run import WatchedRun

    return WatchedRun(files)
