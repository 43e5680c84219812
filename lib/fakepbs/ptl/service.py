"""What PTL's Server, Scheduler and MoM share: a host, a log, and a process that stops and starts."""

import logging
import time
import unittest
from pathlib import Path
from typing import ClassVar, get_args

from fakepbs.ptl import simulation
from fakepbs.ptl.errors import PbsServiceError, PtlLogMatchError
from fakepbs.ptl.logs import Match, Search, read_lines
from fakepbs.ptl.shell import DshUtils
from fakepbs.ptl.unmodelled import PartlyModelled, not_modelled
from fakepbs.ptl.utils import BatchUtils

MAX_ATTEMPTS = 180
ATTEMPT_INTERVAL = 0.5


class LogMatcher:
    """`log_match` and its like. They poll, on the virtual clock."""

    def __init__(self, service: "PBSService", log: str) -> None:
        self._service, self._log = service, log

    def __call__(
        self,
        msg: str,
        id: str | None = None,
        n: int | str = 50,
        tail: bool = True,
        allmatch: bool = False,
        regexp: bool = False,
        max_attempts: int | None = None,
        interval: float | None = None,
        starttime: float | None = None,
        endtime: float | None = None,
        level: int = logging.INFO,
        existence: bool = True,
    ) -> Match | list[Match] | None:
        __tracebackhide__ = True
        search = Search(msg, regexp, starttime, endtime)
        began = time.time()
        for attempt in range(MAX_ATTEMPTS if max_attempts is None else max_attempts):
            # As in PTL, only the first attempt is limited to n lines, and it alone decides an absence.
            found = search.matches(self._service.log_lines(self._log, id, "ALL" if attempt else n, tail))
            if found and not existence:
                raise PtlLogMatchError(False, 1, f"the {self._log} log has {search}:\n  {found[0][1]}")
            if found:
                return found if allmatch else found[0]
            if not existence:
                return None
            time.sleep(ATTEMPT_INTERVAL if interval is None else interval)
        nearest = search.nearest(self._service.log_lines(self._log, id, "ALL")) or ["(it is empty)"]
        lacks = f"the {self._log} log lacks {search} after {time.time() - began:.0f} s. Its nearest lines:"
        raise PtlLogMatchError(False, 1, "\n  ".join([lacks, *nearest]))


class PBSInitServices(PartlyModelled):
    """PBS's init script, for all the daemons of one host."""

    def __init__(self, hostname: str | None = None) -> None:
        self.hostname = hostname

    def start(self, hostname: str | None = None) -> None:
        for daemon, host in self._daemons(hostname):
            if not simulation.current().is_up(daemon, host):
                simulation.current().start(daemon, [], host)

    def stop(self, hostname: str | None = None) -> None:
        for daemon, host in self._daemons(hostname):
            simulation.current().signal(daemon, "TERM", host)

    def restart(self, hostname: str | None = None) -> None:
        self.stop(hostname)
        self.start(hostname)

    def _daemons(self, hostname: str | None) -> list[tuple[simulation.Daemon, str]]:
        host = simulation.current().known(hostname or self.hostname)
        return [(one, host) for one in get_args(simulation.Daemon) if one == "mom" or host == simulation.HOST]


class PBSService(PartlyModelled):
    daemon: ClassVar[simulation.Daemon]
    name = hostname = shortname = fqdn = pbs_server_name = simulation.HOST
    platform = DshUtils.platform
    logger = logging.getLogger("ptl")
    du = DshUtils()
    pi = PBSInitServices()
    utils = BatchUtils()

    def __init__(self) -> None:
        self.attributes: dict[str, object] = {}
        self.log_match = LogMatcher(self, self.daemon)
        self.accounting_match = LogMatcher(self, "accounting")
        self.tracejob_match = LogMatcher(self, "tracejob")

    @property
    def ctime(self) -> float:
        return simulation.current().started

    @property
    def pbs_conf(self) -> dict[str, str]:
        return simulation.current().conf(self.hostname)

    def log_lines(
        self,
        logtype: "str | PBSService",
        id: str | None = None,
        n: int | str = 50,
        tail: bool = True,
        **_period: float,
    ) -> list[str]:
        log = logtype if isinstance(logtype, str) else logtype.daemon
        if log == "tracejob":
            lines, tail = simulation.current().run(["tracejob", str(id)]).stdout.splitlines(), True
        elif log in _LOG_FOLDERS:
            owner = self if isinstance(logtype, str) else logtype
            lines = read_lines(Path(owner.pbs_conf["PBS_HOME"], _LOG_FOLDERS[log]))
        else:
            not_modelled(f"the {log} log")
        return lines if isinstance(n, str) else lines[-n:] if tail else lines[:n]

    def skipTest(self, reason: str = "unknown") -> None:
        raise unittest.SkipTest(reason)

    def isUp(self, max_attempts: int | None = None) -> bool:
        return simulation.current().is_up(self.daemon, self.hostname)

    def start(self, args: list[str] | None = None) -> bool:
        """Start the daemon. Without arguments, leave a running one alone, as PBS's init script does."""
        if args is not None or not self.isUp():
            reply = simulation.current().start(self.daemon, args or [], self.hostname)
            if reply.returncode:
                raise PbsServiceError(False, reply.returncode, reply.stderr.splitlines())
        return True

    def stop(self, sig: str | None = None) -> bool:
        self.signal(sig or "-TERM")
        return True

    def restart(self, args: list[str] | None = None) -> bool:
        return self.stop() and self.start(args)

    def signal(self, sig: str) -> None:
        simulation.current().signal(self.daemon, sig.lstrip("-").removeprefix("SIG"), self.hostname)


_LOG_FOLDERS = {
    "mom": "mom_logs",
    "server": "server_logs",
    "scheduler": "sched_logs",
    "accounting": "server_priv/accounting",
}
