"""Examines the hooks, the spool, the store and the collector of one server. It changes nothing.

A failure counts as wrong for a day, or until the next `pbslife deploy`, which is how an admin says that it
has been dealt with. Older losses are still mentioned.
"""

import os
import re
import shutil
import ssl
import stat
from collections import Counter
from collections.abc import Callable, Iterator
from enum import StrEnum
from typing import NamedTuple

from sqlalchemy import Connection

from pbslife.admin import library
from pbslife.admin.bank_status import bank_is_on
from pbslife.admin.deployment import RECENT_SECONDS, last_deployment, problem_key, server_logs
from pbslife.admin.server_hooks import ORDER, Hook, hook_name, list_hooks, our_hook, ours
from pbslife.collector import safeguard
from pbslife.collector.enforcement import health
from pbslife.collector.lock import is_collector_running
from pbslife.collector.log_start import log_start
from pbslife.collector.watcher import health as watcher_health
from pbslife.config import Config
from pbslife.delivery.webhooks.endpoint import Endpoint
from pbslife.delivery.webhooks.subscriptions import Lag, Subscription, find_subscription, lag_of
from pbslife.errors import PbslifeError
from pbslife.events.model import Event
from pbslife.hook import layout, settings
from pbslife.hook.hooked_events import BANK_EVENTS, DEFAULT_EVENTS
from pbslife.http_client import with_certificate
from pbslife.rules.values import duration_text
from pbslife.server.pbs_server import PbsServer
from pbslife.sources import spool
from pbslife.sources.follower import log_sizes
from pbslife.store.clusters import ClusterStatus, cluster_status, problems_since
from pbslife.store.database import Store
from pbslife.store.errors import HistoryOutdatedError
from pbslife.store.integrity import begin_verifying
from pbslife.store.log_files import bytes_read
from pbslife.upkeep.own_store import refuse_strange_store
from pbslife.upkeep.refold import charges_to_correct

MAX_BEHIND_SECONDS = 90
"""Three of the collector's heartbeats."""
MAX_SUBSCRIBER_BEHIND_SECONDS = 900
MIN_FREE_BYTES = 50 << 20

_LOG_TAIL_BYTES = 64 << 20
_LOG_REQUESTS = 0x100
_LOGGED_FAULT = re.compile(
    rf";Hook;[^;\n]*;{layout.LOG_PREFIX}(.*)|;([\w ]+ hook 'pbslife_\w+'.*request rejected)".encode()
)
_SHOWN = 5
_REDEPLOY = "Run `pbslife deploy`."


class Status(StrEnum):
    OK = "ok"
    NOTE = "note"
    WRONG = "wrong"


class Finding(NamedTuple):
    part: str
    status: Status
    message: str


Remarks = Iterator[tuple[Status, str]]


def examine(server: PbsServer, config: Config, now: int) -> list[Finding]:
    """At least one finding for each part. A part that cannot be examined is wrong."""
    doctor = _Doctor(server, config, now)
    parts: dict[str, Callable[[], Remarks]] = {
        "configuration": doctor.configuration,
        "hooks": doctor.hooks,
        "library": doctor.library,
        "spool": doctor.spool,
        "server log": doctor.server_log,
        "store": doctor.store,
        "collector": doctor.collector,
        "watcher": doctor.watcher,
        "subscribers": doctor.subscribers,
        "losses": doctor.losses,
        "bank": doctor.bank,
    }
    findings = []
    for part, check in parts.items():
        try:
            for status, message in check():
                findings.append(Finding(part, status, message))
        except (PbslifeError, OSError) as error:
            findings.append(Finding(part, Status.WRONG, str(error)))
    return findings


def _or_else(remarks: list[tuple[Status, str]], healthy: str) -> Remarks:
    if all(status is not Status.WRONG for status, _ in remarks):
        yield Status.OK, healthy
    yield from remarks


class _Doctor:
    def __init__(self, server: PbsServer, config: Config, now: int) -> None:
        self.server, self.config, self.now = server, config, now
        self.cluster = config.cluster or server.cluster
        try:
            self.deployed = last_deployment(server.folder)
        except PermissionError:
            raise PbslifeError(f"cannot read {server.folder}. Run this as root.") from None

    def configuration(self) -> Remarks:
        path = self.server.folder / layout.SETTINGS
        try:
            if path.exists() and not path.is_file():
                raise ValueError("not a file")
            in_force = settings.load(str(self.server.folder))["refuse_unsafe_text"]
        except ValueError as error:
            yield Status.WRONG, f"{path} is broken: {error}. {_REDEPLOY}"
            return
        self._read_services_settings()
        if in_force != self.config.hooks.refuse_unsafe_text:
            yield Status.WRONG, f"refuse_unsafe_text has changed since the hooks were deployed. {_REDEPLOY}"
        else:
            yield Status.OK, "read, and in force"

    def _read_services_settings(self) -> None:
        """The collector or the API would meet a fault in these only at its next start, and stay down."""
        self.config.require(*self.config.mistakes)
        for subscriber in self.config.webhooks.values():
            Endpoint(subscriber).client.close()
        with_certificate(
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), self.config.serve.cert_file, self.config.serve.key_file
        )

    def hooks(self) -> Remarks:
        self.config.require("file", "hooks")
        options = self.config.hooks
        hooks = list_hooks(self.server)
        if not ours(hooks):
            yield Status.WRONG, f"none is installed. {_REDEPLOY}"
            return
        events = self.deployed.events if self.deployed else options.events or DEFAULT_EVENTS
        remarks = []
        if options.events not in (None, events):
            remarks.append((Status.NOTE, "the deployed events are not those that the configuration chooses"))
        if bank_is_on(self.server, self.config):
            events = tuple(dict.fromkeys(events + BANK_EVENTS))
        for event in events:
            fault = _hook_fault(hooks.get(hook_name(event)), our_hook(event, options.alarm_seconds))
            if fault:
                remarks.append((Status.WRONG, f"{hook_name(event)} {fault}. {_REDEPLOY}"))
        remarks += _later_hooks(hooks, events)
        yield from _or_else(remarks, f"{', '.join(events)}; no other hook of the site runs after them")
        yield from self._logging()

    def _logging(self) -> Remarks:
        found = re.search(r"log_events = (-?\d+)", self.server.output("qmgr", "-c", "list server"))
        if found and ~int(found[1]) & (_LOG_REQUESTS | 7):
            yield (
                Status.NOTE,
                f"log_events is {found[1]}. Without classes 1, 2, 4 and 256 the hooks cannot log their "
                "faults, or see every attribute that PBS drops from a request. PBS's default is 511.",
            )

    def library(self) -> Remarks:
        path = self.server.folder / layout.LIBRARY
        if not library.is_present(self.server.folder):
            yield Status.WRONG, f"{path} is missing, so the hooks record nothing. {_REDEPLOY}"
        elif not library.is_current(self.server.folder):
            yield Status.WRONG, f"{path} is damaged, or from another version of pbslife. {_REDEPLOY}"
        else:
            yield Status.OK, f"{path} is current"

    def spool(self) -> Remarks:
        path = self.server.spool
        if not path.is_dir():
            yield Status.WRONG, f"{path} is missing. {_REDEPLOY}"
            return
        free = shutil.disk_usage(path).free
        system = os.statvfs(path)
        remarks = []
        if free < MIN_FREE_BYTES or (system.f_files and not system.f_favail):
            remarks.append((Status.WRONG, f"the disk of {path} is full, or nearly: {free >> 20} MB free"))
        if system.f_flag & os.ST_RDONLY:
            remarks.append((Status.WRONG, f"the disk of {path} is read-only"))
        if stat.S_IMODE(path.stat().st_mode) & 0o077:
            remarks.append((Status.WRONG, f"{path} is open to users other than root. {_REDEPLOY}"))
        yield from _or_else(remarks, f"{path} has {free >> 20:,} MB free")

    def server_log(self) -> Remarks:
        faults = Counter(self._logged_faults())
        remarks = [
            (Status.WRONG, f"{text} ({count} time{'s' * (count != 1)})")
            for text, count in faults.most_common(_SHOWN)
        ]
        if len(faults) > _SHOWN:
            remarks.append((Status.WRONG, f"and {len(faults) - _SHOWN} more kinds of fault"))
        yield from _or_else(remarks, "no recent fault in a hook")

    def _logged_faults(self) -> Iterator[str]:
        name, offset = (self.deployed.log_name, self.deployed.log_bytes) if self.deployed else ("", 0)
        for path in server_logs(self.server.home)[-2:]:
            if path.name >= name:
                with path.open("rb") as log:
                    log.seek(max(path.stat().st_size - _LOG_TAIL_BYTES, offset if path.name == name else 0))
                    for match in _LOGGED_FAULT.finditer(log.read()):
                        yield (match[1] or match[2] or b"").decode(errors="replace")

    def store(self) -> Remarks:
        refuse_strange_store(self.config, self.server)
        kept = safeguard.kept_mark(self.server.folder, self.cluster)
        with Store(self.config.store_location) as store:
            if store.is_history_outdated():
                raise HistoryOutdatedError(store.location)
            try:
                begin_verifying(store).result(safeguard.VERIFY_WAIT_SECONDS)
                healthy = f"{store.location} is sound"
            except TimeoutError:
                healthy = f"{store.location} is too large to check here; the collector checks it daily"
            with store.read() as connection:
                faults = []
                if safeguard.is_put_back_by_hand(connection, kept):
                    faults.append(f"{store.location} was put back to an earlier state. Start the collector.")
                if wrong := charges_to_correct(connection, self.cluster, self.now):
                    faults.append(
                        f"the upgrade has corrected the history, and charges such as that of {wrong[0]} now "
                        "differ from it. See them with `sbank audit`, and run `sbank audit --repair`."
                    )
        yield from _or_else([(Status.WRONG, fault) for fault in faults], healthy)

    def subscribers(self) -> Remarks:
        self.config.require("webhooks")
        names = self.config.webhooks
        if not names:
            yield Status.OK, "none configured"
            return
        with Store(self.config.store_location) as store, store.read() as connection:
            for name in names:
                subscription = find_subscription(connection, name)
                if subscription is None:
                    yield Status.WRONG, f"{name} gets no events until the collector is started again"
                else:
                    yield _delivery(subscription, lag_of(connection, subscription, self.now))

    def collector(self) -> Remarks:
        is_running = is_collector_running(self.server.folder)
        if failure := safeguard.last_failure(self.server.folder):
            yield Status.WRONG, f"stopped by an error that will not pass by itself: {failure}"
        if not is_running:
            yield Status.WRONG, "not running. Start `pbslife collect`, or its systemd unit."
        with Store(self.config.store_location) as store, store.read() as connection:
            status = cluster_status(connection, self.cluster)
            log_bytes = self._unread_log_bytes(connection, status)
        behind, waiting = self._behind(status, log_bytes)
        if status.seen_at is None:
            yield Status.WRONG, f"none has written to {store.location} for {self.cluster}; {waiting}"
        elif behind > MAX_BEHIND_SECONDS:
            yield Status.WRONG, f"{duration_text(behind)} behind; {waiting}"
        else:
            yield Status.OK if is_running else Status.NOTE, f"{behind} s behind; {waiting}"

    def _behind(self, status: ClusterStatus, log_bytes: int) -> tuple[int, str]:
        """The age of the oldest spooled event that is not stored, or the time since all was."""
        reader = spool.SpoolReader(self.server.spool, self.cluster, status.spool_cursor)
        waiting = f"{reader.backlog_bytes():,} bytes of spool and {log_bytes:,} of accounting log to read"
        times = [item.time for item, _ in reader.read(10) if isinstance(item, Event)]
        silence = abs(self.now - (status.caught_up_at or status.seen_at or self.now))
        # An idle collector says only now and then that it is still there.
        behind = max(self.now - min(times, default=self.now), silence if silence > MAX_BEHIND_SECONDS else 0)
        return max(behind, 0), waiting

    def _unread_log_bytes(self, connection: Connection, status: ClusterStatus) -> int:
        read = bytes_read(connection, self.cluster)
        read = read or log_start(connection, self.server, status, self.config.zone, self.now)[1]
        return sum(max(size - read.get(day, 0), 0) for day, size in log_sizes(self.server.accounting).items())

    def watcher(self) -> Remarks:
        with Store(self.config.store_location) as store:
            problems = watcher_health.problems(self.server, store, self.cluster, self.now)
        wrong = [(Status.WRONG, problem) for problem in problems]
        yield from _or_else(wrong, "the store has every job that the server has")

    def losses(self) -> Remarks:
        total, why = spool.losses(self.server.folder)
        remarks = []
        if total:
            is_new = total != (self.deployed.lost_events if self.deployed else 0)
            is_recent = (self.server.folder / layout.LOSSES).stat().st_mtime > self.now - RECENT_SECONDS
            message = (
                f"the hooks have lost {total} event{'s' * (total != 1)} in all; the last because of {why}"
            )
            yield Status.WRONG if is_new and is_recent else Status.NOTE, message
        with Store(self.config.store_location) as store, store.read() as connection:
            recent, every = (
                [
                    found
                    for found in problems_since(connection, self.cluster, since)
                    if found.kind != spool.LOST
                ]
                for since in (self.now - RECENT_SECONDS, 0)
            )
        known = set(self.deployed.known_problems if self.deployed else ())
        recent = [found for found in recent if problem_key(found) not in known]
        remarks += [
            (Status.WRONG, f"{found.place}: {found.kind}: {found.message}") for found in recent[-_SHOWN:]
        ]
        if len(every) > len(remarks):
            remarks.append((Status.NOTE, f"the collector has had to skip input {len(every)} times in all"))
        yield from remarks
        if not (total or remarks):
            yield Status.OK, "none counted"

    def bank(self) -> Remarks:
        if not bank_is_on(self.server, self.config):
            yield Status.OK, "off"
            return
        with Store(self.config.store_location) as store:
            problems = health.problems(self.server, self.config, store, self.now)
        yield from _or_else([(Status.WRONG, problem) for problem in problems], "on")


def _delivery(subscription: Subscription, lag: Lag) -> tuple[Status, str]:
    name, waiting = subscription.name, f"{lag.events:,} events wait"
    if subscription.failures:
        return Status.WRONG, f"{name} is failing: {subscription.error}; {waiting}"
    if lag.seconds > MAX_SUBSCRIBER_BEHIND_SECONDS:
        return Status.WRONG, f"{name} is {duration_text(lag.seconds)} behind; {waiting}"
    if lag.set_aside:
        return Status.NOTE, f"{name} has {lag.set_aside:,} events set aside; see `pbslife webhooks refused`"
    return Status.OK, f"{name} is {lag.seconds} s behind; {waiting}"


def _hook_fault(found: Hook | None, wanted: Hook) -> str | None:
    if found is None:
        return "is missing"
    if not found.enabled:
        return "is disabled"
    if found.script != wanted.script:
        return "has another script than this version of pbslife"
    if (found.events, found.order) != (wanted.events, wanted.order):
        return f"has event {','.join(found.events) or 'unset'} and order {found.order}"
    if found.alarm_seconds != wanted.alarm_seconds:
        return f"has an alarm of {found.alarm_seconds} s, and alarm_seconds is {wanted.alarm_seconds}"
    return None


def _later_hooks(hooks: dict[str, Hook], events: tuple[str, ...]) -> list[tuple[Status, str]]:
    """Among hooks of one order, PBS's choice can change with any edit or restart."""
    own = ours(hooks)
    return [
        (
            Status.WRONG,
            f"{name} can run after ours on {', '.join(shared)}, and change or refuse what ours has recorded. "
            f"Run: qmgr -c 'set hook {name} order={ORDER - 1}'",
        )
        for name, hook in hooks.items()
        if name not in own and hook.enabled and hook.order >= ORDER
        if (shared := [event for event in hook.events if event in events])
    ]
