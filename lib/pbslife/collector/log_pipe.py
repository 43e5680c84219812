"""Follows the server's log, and spools the changes that it tells of."""

from datetime import tzinfo

from pbslife.collector.enforcement.hold_register import bank_reasons
from pbslife.collector.log_start import day_of
from pbslife.collector.tasks import TaskContext, Timer
from pbslife.collector.watcher.findings import log_mark, make_spool
from pbslife.events import reasons, types
from pbslife.events.model import Json
from pbslife.hook import spool
from pbslife.sources.log_changes import MARKER, LogChanges
from pbslife.sources.server_log import ServerLogFollower, recent_start
from pbslife.store import site_hooks

QUIET_SECONDS = 2
_READER = "changes"
_BYTES_A_STEP = 4 << 20
_BYTES_TO_READ_AGAIN = 16 << 20


class LogPipe:
    """Reading a line again changes nothing, so the place in the log is saved only now and then."""

    def __init__(self, context: TaskContext, zone: tzinfo) -> None:
        self._context, self._zone = context, zone
        with context.store.read() as connection:
            self._saved = site_hooks.log_positions(connection, context.cluster, _READER) or {}
        newest = dict(list(recent_start(context.server.home).items())[-1:])
        self.log = ServerLogFollower(context.server.home, zone, self._saved or newest)
        self._changes, self._quiet = LogChanges(), Timer(QUIET_SECONDS)
        self._unspooled: list[Json] = []
        self._has_spooled = False

    def step(self, now: int) -> None:
        """Call it before the spool is read, so that a batch which is caught up has all of the log too."""
        if not self._unspooled:
            self._unspooled += self._changes.records(self.log.read(MARKER, now, _BYTES_A_STEP))
        if self._unspooled:
            self._spool(now)
            self._has_spooled = True
            self._quiet.restart(now)
        elif self._quiet.is_due(now) and not self.log.is_behind:
            self._save_place()  # No second's lines are split by it, which would change their ids.

    def _spool(self, now: int) -> None:
        server = self._context.server
        self._explain_bank_holds()
        # The accounting log is measured last, so a job's records from before its hold are stored first.
        place = log_mark(server.accounting, day_of(now, self._zone))._asdict()
        make_spool(server)
        for record in self._unspooled:
            if record["event"] == types.NODE_CHANGED:
                record["details"]["read_at"] = now  # By this the history knows a line that is read again.
            spool.append(str(server.folder), spool.line_of(record | place))
        self._unspooled = []

    def _explain_bank_holds(self) -> None:
        held = [one for one in self._unspooled if one["event"] == types.JOB_HELD]
        held = [one for one in held if one["details"]["holds"] == "o" and one["requestor"] == "root"]
        with self._context.store.read() as connection:
            known = bank_reasons(connection, self._context.cluster, {one["subject"] for one in held})
        for one in held:
            if reason := known.get(one["subject"]):
                one["details"] |= {"cause": reasons.BANK, "reason": reason}

    def _save_place(self) -> None:
        positions = self.log.positions
        has_moved_far = sum(positions.values()) - sum(self._saved.values()) > _BYTES_TO_READ_AGAIN
        if self._has_spooled or has_moved_far or positions.keys() != self._saved.keys():
            with self._context.store.write() as connection:
                site_hooks.save_log_positions(connection, self._context.cluster, _READER, positions)
            self._saved, self._has_spooled = dict(positions), False
