"""What the checks examine, and what they report."""

import re
from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

from pbslife.admin.deployment import Deployment
from pbslife.config import Config
from pbslife.server.pbs_server import PbsServer
from pbslife.sources.server_log import LogLine, ServerLogFollower, recent_start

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

    def recent_log_lines(self, marker: re.Pattern[bytes]) -> list[LogLine]:
        """From the two newest logs, after the point that the log had reached at the last deploy."""
        home = self.server.home
        name, offset = (self.deployed.log_name, self.deployed.log_bytes) if self.deployed else ("", 0)
        recent = recent_start(home).items()
        starts = {day: max(start, offset if day == name else 0) for day, start in recent if day >= name}
        return ServerLogFollower(home, self.config.zone, starts).read(marker, self.now)


def verdict(faults: list[str], healthy: str) -> Remarks:
    """Each fault is wrong. If there is none, all is well."""
    yield from [(Status.WRONG, fault) for fault in faults] or [(Status.OK, healthy)]
