"""The one place where a site's hook makes the library import more of itself. It must survive an upgrade.

After `pbslife deploy`, the server has the old modules in memory, and new files that do not fit them on disk.
Every release calls `effective.current_need()` here, and has the three private names that it uses. So all of
these names must stay, and this file must import no other module until it has checked for an upgrade.
"""

from pbslife import hook

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pbslife.hook.request_size import EffectiveResources


def current_need() -> "EffectiveResources":
    if hook._IS_DEPLOYED and hook._was_upgraded():
        hook._forget_library()
        from pbslife.hook import effective_resources

        return effective_resources()
    from pbslife.hook import request_size

    return request_size.of_current_request()
