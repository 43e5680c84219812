"""Finds what there is to tell each account. It waits in the store until a letter is due, so many make one."""

import json
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta, tzinfo
from typing import NamedTuple

from sqlalchemy import Connection, Text, and_, cast, exists, func, or_, select

from pbslife.bank import accounts, clusters
from pbslife.bank.balances import balances
from pbslife.bank.model import Purse
from pbslife.bank.policies import price_list
from pbslife.collector.enforcement import hold_register
from pbslife.collector.enforcement.snapshot_changes import ATTRIBUTES
from pbslife.config.tables import MailKind
from pbslife.delivery.mail.outbox import KEPT_SECONDS, MailState
from pbslife.events import types
from pbslife.events.model import Event, Json, hook_data, owner_named
from pbslife.hook.gate.jobs import SENT_TO
from pbslife.store.clusters import cluster_status
from pbslife.store.database import batches, insert_rows, rows_among, select_fields
from pbslife.store.stream import last_seq, starts_with
from pbslife.store.tables.enforcement import gate_holds
from pbslife.store.tables.events import events
from pbslife.store.tables.history import jobs
from pbslife.store.tables.mail import mail_news

GATHER_SECONDS = 300
"""How long the news of a job waits for more, and for the job to be released."""
QUIET_SECONDS = 86400
"""The least time between two letters of one kind about an account's jobs."""
LATE_RECORD_SECONDS = 60
"""PBS writes a run's record a moment after its end, so the log must be read this far into the next month."""
ALL_USED = 100
_ABOUT_JOBS = (MailKind.HELD, MailKind.FALLBACK)
_PAGE = 2000
_NO_ACCOUNT = ""

HELD_FACT = "held " + gate_holds.c.job_id + " " + cast(gate_holds.c.job_ctime, Text)
LIVE_HOLDS = gate_holds.join(
    jobs,
    and_(
        jobs.c.cluster == gate_holds.c.cluster,
        jobs.c.id == gate_holds.c.job_id,
        jobs.c.ctime == gate_holds.c.job_ctime,
        jobs.c.ended_at.is_(None),
        # A job that waits with no reason has not been judged yet, and is most often released at once.
        or_(
            gate_holds.c.state == hold_register.SHORT,
            and_(gate_holds.c.state == hold_register.WAITING, gate_holds.c.reason != ""),
        ),
    ),
)


class News(NamedTuple):
    fact: str
    """Names it, so that it is told once however often it is found."""
    account: str
    kind: str
    time: int
    details: Json
    told_at: int | None = None


class Topic(NamedTuple):
    """News with the same topic goes into one letter."""

    account: str
    kind: str


_news = mail_news.c


def news_in_events(connection: Connection, state: MailState, now: int) -> tuple[list[News], int]:
    """The news in the next events, and the position after those."""
    last, event = last_seq(connection), events.c
    is_wanted = or_(
        starts_with(event.type, types.ACCOUNT_PREFIX),
        and_(event.type == types.JOB_SUBMIT_REQUESTED, event.body.contains(f'"{SENT_TO}"', autoescape=True)),
        and_(event.type == types.JOB_MOVE_REQUESTED, event.requestor == "root"),
    )
    query = select_fields(events, Event).filter_by(cluster=state.cluster, live=True)
    query = query.where(event.seq > state.position, event.seq <= last, is_wanted)
    page = list(map(Event._make, connection.execute(query.order_by(event.seq).limit(_PAGE))))
    position = page[-1].seq if len(page) == _PAGE else max(last, state.position)
    recent = [one for one in page if one.time >= state.since]
    notices = [one for one in recent if one.type.startswith(types.ACCOUNT_PREFIX)]
    requests = [one for one in recent if not one.type.startswith(types.ACCOUNT_PREFIX)]
    found = list(_notices(connection, state.cluster, notices, now)) if notices else []
    return found + (list(_fallbacks(connection, state.cluster, requests)) if requests else []), position


def _notices(connection: Connection, cluster: str, found: Sequence[Event], now: int) -> Iterator[News]:
    """An event recurs whenever a refund takes the account back below its threshold, but its fact does not."""
    current = balances(connection, cluster, now, {accounts.account_key(one.subject or "") for one in found})
    for event in found:
        details = hook_data(event).details
        purse = Purse(accounts.account_key(event.subject or ""), details.get("unit", ""))
        if purse not in current:
            continue
        if event.type == types.ACCOUNT_EXPIRING:
            kind, told = MailKind.EXPIRY, {"expires_at": details["expires_at"]}
        elif event.type == types.ACCOUNT_EXPIRED:
            kind, told = MailKind.EXPIRY, {"since": current[purse].since}
        else:
            percent = details.get("threshold_percent", ALL_USED)
            kind = MailKind.THRESHOLDS
            told = {"percent": percent, "since": current[purse].since, "limit": details["limit_hours"]}
        fact = " ".join(map(str, (event.type, *purse, *told.values())))
        yield News(fact, purse.account, kind, event.time, told | {"unit": purse.unit})


def _fallbacks(connection: Connection, cluster: str, requests: Sequence[Event]) -> Iterator[News]:
    """The gate sends a new job to the fallback queue, and the collector moves an older one as root."""
    attribute = ATTRIBUTES[clusters.settings(connection, cluster).account_field]
    prices = price_list(connection, cluster)
    for event in requests:
        data = hook_data(event)
        job = {**data.previous, **data.attributes}
        queue = job.get("queue", "")
        units = prices.at(event.time).units.values()
        is_fallback = any(prices.server.is_behind(queue, unit.fallback_queue) for unit in units)
        if job.get(attribute) and (is_fallback if event.subject else SENT_TO in data.details):
            details = {"job": event.subject, "user": owner_named(job) or data.requestor, "queue": queue}
            key = accounts.account_key(job[attribute])
            yield News(f"fallback {event.id.hex()}", key, MailKind.FALLBACK, event.time, details)


def new_holds(connection: Connection, cluster: str, now: int) -> list[News]:
    account = func.lower(jobs.c[clusters.settings(connection, cluster).account_field])
    is_known = exists().where(_news.cluster == cluster, _news.fact == HELD_FACT)
    query = select(HELD_FACT, account).select_from(LIVE_HOLDS)
    rows = connection.execute(query.where(gate_holds.c.cluster == cluster, account.is_not(None), ~is_known))
    return [News(fact, key, MailKind.HELD, now, {}) for fact, key in rows]


def ended_months(connection: Connection, state: MailState, zone: tzinfo, now: int) -> Iterator[News]:
    """Each account's statement for the last two months that the log has been read past, if not yet found."""
    read_until = min(cluster_status(connection, state.cluster).caught_up_at or 0, now)
    if read_until <= state.since:
        return
    start = _month_start(datetime.fromtimestamp(read_until - LATE_RECORD_SECONDS, zone))
    for _ in range(2):
        end, start = int(start.timestamp()), _month_start(start - timedelta(days=1))
        month = f"{start:%Y-%m}"
        is_found = select(_news.fact).filter_by(cluster=state.cluster, fact=f"month {month}")
        if end > state.since and not connection.scalar(is_found):
            yield News(f"month {month}", _NO_ACCOUNT, MailKind.STATEMENTS, end, {}, told_at=now)
            for key in accounts.accounts(connection, state.cluster, deleted=True):
                yield News(f"statement {key} {month}", key, MailKind.STATEMENTS, end, {"month": month})


def _month_start(moment: datetime) -> datetime:
    return datetime(moment.year, moment.month, 1, tzinfo=moment.tzinfo)


def add_news(connection: Connection, cluster: str, found: Iterable[News]) -> None:
    new = {one.fact: one for one in found}
    rows = rows_among(connection, _news.fact, list(new), _news.cluster, _news.fact)
    for fact in [row.fact for row in rows if row.cluster == cluster]:
        del new[fact]
    values = ((cluster, *one[:4], json.dumps(one.details), one.told_at) for one in new.values())
    insert_rows(connection, _news[("cluster", *News._fields)], values)


def due_topics(connection: Connection, cluster: str, now: int) -> list[Topic]:
    """Statements come last, since there can be thousands and none is urgent."""
    topics = select(_news.account, _news.kind).filter_by(cluster=cluster).group_by(_news.account, _news.kind)
    untold = connection.execute(topics.add_columns(func.min(_news.time)).where(_news.told_at.is_(None))).all()
    if not untold:
        return []
    lately = topics.where(_news.told_at.between(now - QUIET_SECONDS + 1, now), _news.kind.in_(_ABOUT_JOBS))
    quiet = set(map(Topic._make, connection.execute(lately)))
    due = (
        Topic(key, kind)
        for key, kind, first in untold
        if kind not in _ABOUT_JOBS or (abs(now - first) >= GATHER_SECONDS and (key, kind) not in quiet)
    )
    return sorted(due, key=lambda topic: (topic.kind == MailKind.STATEMENTS, topic))


def count_overdue(connection: Connection, cluster: str, since: int) -> int:
    """How much news should have been in a letter by that time, and is still in none."""
    is_late = or_(
        _news.time < since - QUIET_SECONDS, and_(_news.time < since, _news.kind.not_in(_ABOUT_JOBS))
    )
    return (
        connection.scalar(
            select(func.count()).where(_news.cluster == cluster, _news.told_at.is_(None), is_late)
        )
        or 0
    )


def untold_news(connection: Connection, cluster: str, topic: Topic) -> list[News]:
    query = select_fields(mail_news, News).filter_by(cluster=cluster, told_at=None, **topic._asdict())
    found = map(News._make, connection.execute(query.order_by(_news.time, _news.fact)))
    return [one._replace(details=json.loads(str(one.details))) for one in found]


def settle_news(
    connection: Connection, cluster: str, told: Iterable[str], outdated: Iterable[str], now: int
) -> None:
    """What is no longer true is forgotten, so that it is news if it comes true again."""
    for statement, facts in ((mail_news.update().values(told_at=now), told), (mail_news.delete(), outdated)):
        for batch in batches(facts):
            connection.execute(statement.where(_news.cluster == cluster, _news.fact.in_(batch)))


def prune_news(connection: Connection, cluster: str, now: int) -> None:
    still_held = select(HELD_FACT).where(gate_holds.c.cluster == cluster)
    is_old = _news.told_at < now - KEPT_SECONDS, _news.fact.not_in(still_held)
    connection.execute(mail_news.delete().filter_by(cluster=cluster).where(*is_old))
