"""What `pbslife.hook` is on an execution host, where there is no spool and no request to size."""

from pbslife.hook.guarding import guard

__all__ = ["effective_resources", "emit", "guard"]


def emit(*arguments: object, **named: object) -> bool:
    raise RuntimeError("emit() works only in a server hook: nothing collects events from a node")


def effective_resources() -> None:
    raise ValueError("effective_resources() is for queuejob, modifyjob, movejob, resvsub and modifyresv")
