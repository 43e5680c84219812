"""`guard`, with which a site's hook chooses what a fault in it does to the request."""

from pbslife.hook import faults

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


class guard:
    """`with guard():` logs an exception or the hook alarm with its traceback, and lets the request go on.

    `with guard(refuse="message"):` rejects the request instead, for a policy that must not be got round.
    """

    _on_fault: "Callable[[BaseException], None] | None" = None
    """Set while a watched hook runs."""

    def __init__(self, refuse: "str | None" = None) -> None:
        self.refuse = refuse

    def __enter__(self) -> None:
        return None

    def __exit__(self, kind: object, error: "BaseException | None", traceback: object) -> bool:
        if not isinstance(error, faults.FAULTS):
            return False
        import pbs

        event = pbs.event()
        if guard._on_fault:
            guard._on_fault(error)
        faults.report(f"the site's hook {event.hook_name} failed", error)
        if isinstance(error, OSError):
            faults.log_traceback(error)
        if self.refuse is not None:
            event.reject(self.refuse)
        return True
