"""What `pbslife.hook` is where the library is not: on a node, or on a server that has lost it."""

from pbslife.hook import faults
from pbslife.hook.guarding import guard

__all__ = ["effective_resources", "emit", "guard"]


def emit(*arguments: object, **named: object) -> bool:
    import pbs

    if pbs.event().type & pbs.MOM_EVENTS:
        raise RuntimeError("emit() works only in a server hook: nothing collects events from a node")
    faults.report("a site's event was lost", OSError("the hook library is missing; run `pbslife deploy`"))
    return False


def effective_resources() -> None:
    raise ValueError(
        "effective_resources() needs the hook library, which only the server has, after a deploy"
    )
