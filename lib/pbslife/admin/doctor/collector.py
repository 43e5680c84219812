"""Checks the collector and all that it keeps up: the store, the watcher, webhooks and the bank's gate."""

from functools import reduce
from operator import or_

from pbslife.admin.deployment import RECENT_SECONDS, bank_is_on, problem_key
from pbslife.admin.doctor.findings import Installation, Remarks, Status, verdict
from pbslife.collector import safeguard
from pbslife.collector.enforcement import health
from pbslife.collector.lock import is_collector_running
from pbslife.collector.log_start import log_start
from pbslife.collector.watcher import health as watcher_health
from pbslife.delivery.webhooks.subscriptions import MAX_LAG_SECONDS, find_subscription, lag_of
from pbslife.events.model import Event
from pbslife.hook import layout
from pbslife.rules.values import duration_text
from pbslife.server import qmgr
from pbslife.sources import spool
from pbslife.sources.follower import log_sizes
from pbslife.sources.log_changes import READERS
from pbslife.store import erasures
from pbslife.store.clusters import cluster_status, problems_since
from pbslife.store.database import Store
from pbslife.store.errors import HistoryOutdatedError
from pbslife.store.integrity import begin_verifying
from pbslife.store.log_files import bytes_read
from pbslife.upkeep.own_store import refuse_foreign_store
from pbslife.upkeep.refold import charges_to_correct

MAX_BEHIND_SECONDS = 90
"""Three of the collector's heartbeats."""
_PROBLEMS_SHOWN = 5


def check_store(installation: Installation) -> Remarks:
    refuse_foreign_store(installation.config, installation.server)
    mark, faults = safeguard.kept_mark(installation.server.folder, installation.cluster), []
    with Store(installation.config.store_location) as store:
        if store.is_history_outdated():
            raise HistoryOutdatedError(store.location)
        try:
            begin_verifying(store).result(safeguard.VERIFY_WAIT_SECONDS)
            healthy = f"{store.location} is sound"
        except TimeoutError:
            healthy = f"{store.location} is too large to check here; the collector checks it daily"
        with store.read() as connection:
            if safeguard.is_put_back_by_hand(connection, mark):
                faults.append(f"{store.location} was put back to an earlier state. Start the collector.")
            known = erasures.all_erasures(connection)
            faults += [erasures.unfinished_text(one) for one in known if one.stage != erasures.FINISHED]
            if wrong := charges_to_correct(connection, installation.cluster, installation.now):
                faults.append(
                    f"the upgrade has corrected the history, and charges such as that of {wrong[0]} now "
                    "differ from it. See them with `sbank audit`, and run `sbank audit --repair`."
                )
    yield from verdict(faults, healthy)


def check_collector(installation: Installation) -> Remarks:
    server, now = installation.server, installation.now
    is_running = is_collector_running(server.folder)
    if failure := safeguard.last_failure(server.folder):
        yield Status.WRONG, f"stopped by an error that will not pass by itself: {failure}"
    if not is_running:
        yield Status.WRONG, "not running. Start `pbslife collect`, or its systemd unit."
    with Store(installation.config.store_location) as store, store.read() as connection:
        status = cluster_status(connection, installation.cluster)
        read = bytes_read(connection, installation.cluster)
        read = read or log_start(connection, server, status, installation.config.zone, now)[1]
    log_bytes = sum(max(size - read.get(day, 0), 0) for day, size in log_sizes(server.accounting).items())
    reader = spool.SpoolReader(server.spool, installation.cluster, status.spool_cursor)
    waiting = f"{reader.backlog_bytes():,} bytes of spool and {log_bytes:,} of accounting log to read"
    oldest_unread = min((one.time for one, _ in reader.read(10) if isinstance(one, Event)), default=now)
    silence = abs(now - (status.caught_up_at or status.seen_at or now))
    # An idle collector writes only a heartbeat now and then, so a short silence is no lag.
    behind = max(now - oldest_unread, silence if silence > MAX_BEHIND_SECONDS else 0)
    if status.seen_at is None:
        yield Status.WRONG, f"none has written to {store.location} for {installation.cluster}; {waiting}"
    elif behind > MAX_BEHIND_SECONDS:
        yield Status.WRONG, f"{duration_text(behind)} behind; {waiting}"
    else:
        yield Status.OK if is_running else Status.NOTE, f"{behind} s behind; {waiting}"


def check_watcher(installation: Installation) -> Remarks:
    with Store(installation.config.store_location) as store:
        faults = watcher_health.problems(installation.server, store, installation.cluster, installation.now)
    yield from verdict(faults, "the store has every job that the server has")
    log_events = qmgr.server_attribute(installation.server, "log_events")
    for reader in READERS:
        if log_events and reader.log_class & ~int(log_events):
            # Each note has the same command, so that following one does not undo another.
            enough = reduce(or_, (one.log_class for one in READERS), int(log_events))
            remedy = f"qmgr -c 'set server log_events={enough}'"
            yield (
                Status.NOTE,
                f"log_events is {log_events}, so the server does not log {reader.tells}. The watcher sees "
                f"such a change seconds later, and misses one that is undone before then. Run `{remedy}`.",
            )


def check_subscribers(installation: Installation) -> Remarks:
    installation.config.require("file", "webhooks")
    if not installation.config.webhooks:
        yield Status.OK, "none configured"
    for name in installation.config.webhooks:
        with Store(installation.config.store_location) as store, store.read() as connection:
            subscription = find_subscription(connection, name)
            if subscription is None:
                yield Status.WRONG, f"{name} gets no events until the collector is started again"
                continue
            lag = lag_of(connection, subscription, installation.now)
        waiting = f"{lag.events:,} events wait"
        if subscription.failures:
            yield Status.WRONG, f"{name} is failing: {subscription.error}; {waiting}"
        elif lag.seconds > MAX_LAG_SECONDS:
            yield Status.WRONG, f"{name} is {duration_text(lag.seconds)} behind; {waiting}"
        elif lag.set_aside:
            yield (
                Status.NOTE,
                f"{name} has {lag.set_aside:,} events set aside; see `pbslife webhooks refused`",
            )
        else:
            yield Status.OK, f"{name} is {lag.seconds} s behind; {waiting}"


def check_losses(installation: Installation) -> Remarks:
    since = installation.now - RECENT_SECONDS
    total, why = spool.losses(installation.server.folder)
    if total:
        is_new = total != (installation.deployed.lost_events if installation.deployed else 0)
        is_recent = (installation.server.folder / layout.LOSSES).stat().st_mtime > since
        message = f"the hooks have lost {total} event{'s' * (total != 1)} in all; the last because of {why}"
        yield Status.WRONG if is_new and is_recent else Status.NOTE, message
    with Store(installation.config.store_location) as store, store.read() as connection:
        skipped = [
            one for one in problems_since(connection, installation.cluster, 0) if one.kind != spool.LOST
        ]
        recent = [
            one for one in problems_since(connection, installation.cluster, since) if one.kind != spool.LOST
        ]
    known = set(installation.deployed.known_problems if installation.deployed else ())
    shown = [one for one in recent if problem_key(one) not in known][-_PROBLEMS_SHOWN:]
    for problem in shown:
        yield Status.WRONG, f"{problem.place}: {problem.kind}: {problem.message}"
    if len(skipped) > len(shown):
        yield Status.NOTE, f"the collector has had to skip input {len(skipped)} times in all"
    if not (total or skipped):
        yield Status.OK, "none counted"


def check_bank(installation: Installation) -> Remarks:
    if not bank_is_on(installation.server, installation.config):
        yield Status.OK, "off"
        return
    with Store(installation.config.store_location) as store:
        yield from verdict(
            health.problems(installation.server, installation.config, store, installation.now), "on"
        )
