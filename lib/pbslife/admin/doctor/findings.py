"""What the checks examine, and what they report."""

from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

from pbslife.admin.deployment import Deployment
from pbslife.config import Config
from pbslife.server.pbs_server import PbsServer

REDEPLOY = "Run `pbslife deploy`."


class Status(StrEnum):
    OK = "ok"
    NOTE = "note"
    WRONG = "wrong"


class CheckResult(NamedTuple):
    part: str
    status: Status
    message: str


Remarks = Iterator[tuple[Status, str]]


class Installation(NamedTuple):
    server: PbsServer
    config: Config
    cluster: str
    deployed: Deployment | None
    now: int


def verdict(faults: list[str], healthy: str) -> Remarks:
    """Each fault is wrong. If there is none, all is well."""
    yield from [(Status.WRONG, fault) for fault in faults] or [(Status.OK, healthy)]
