"""Finds what an erasure would take and leave, and refuses one that would leave something wrong."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Table, exists, func, inspect, or_, select

from pbslife.bank.charges import AUTHOR
from pbslife.bank.model import OFF
from pbslife.collector.lock import is_collector_running
from pbslife.collector.safeguard import last_location
from pbslife.delivery.webhooks.subscriptions import all_subscriptions
from pbslife.errors import PbslifeError
from pbslife.history.joins import IS_RUN_KEPT
from pbslife.rules.names import SERVER_DAEMONS
from pbslife.rules.resources import RESOURCES
from pbslife.server.pbs_server import PbsServer
from pbslife.store import erasures
from pbslife.store.erasures import Erasure
from pbslife.store.tables.bank import bank_accounts, bank_clusters, bank_entries, bank_managers, bank_members
from pbslife.store.tables.enforcement import gate_requests
from pbslife.store.tables.events import clusters, events
from pbslife.store.tables.history import jobs, reservations, runs
from pbslife.store.tables.nodes import node_spans
from pbslife.store.tables.pruning import pruned_jobs
from pbslife.store.tables.service import tokens
from pbslife.upkeep.erasure.inventory import server_facts
from pbslife.upkeep.retirement import MAX_COLLECTOR_LAG_SECONDS

_LOGIN = re.compile(r"\w([\w.$-]{0,254}[\w$])?", re.ASCII)
_AMOUNT = re.compile(r"[\d.]+[a-z]{0,2}|.")
_OUR_WORDS = frozenset(
    """account admin all allocation an and array ask at available bank be began but by can charge
    chunk cluster core cpu cpus cput default deposit down end error excl false file for free from
    gpu gpus group has held hidden hold home hook host hours in is it job jobs left limit line lower
    mail memory mpiprocs needs never no node nodes none not null of offline ompthreads on or pack
    pass pbs place project queue refund request reservation resource resources run running scatter
    select server shared software start state system the this time to token transfer true unset up
    user vmem vnode walltime was with""".split()  # noqa: SIM905
) | {resource.name for resource in RESOURCES}
"""Words of PBS's sentences and of ours. The list need not be whole: no figure is read from prose."""
_NOTHING_CHANGED = "Nothing has changed."


class Plan(NamedTuple):
    name: str
    erasure: Erasure
    is_repeat: bool
    """Whether it goes on with an earlier erasure, under that one's pseudonym."""
    jobs: int
    first_job_at: int | None
    last_job_at: int | None
    pruned_runs: int
    reservations: int
    member_of: list[str]
    manager_of: list[str]
    tokens: int
    has_own_account: bool
    staying: list[str]
    """What has the name, and keeps it because it is not the user's alone."""


def plan_erasure(connection: Connection, name: str, now: int) -> Plan:
    if not _LOGIN.fullmatch(name):
        raise PbslifeError(
            f"{name[:80]!r} is not a login; give it without a host, as `pbslife jobs` shows it"
        )
    known = erasures.all_erasures(connection)
    if name in ("root", AUTHOR, *SERVER_DAEMONS):
        raise PbslifeError(f"{name} is not a person: PBS and pbslife themselves act under that name")
    if name in (one.pseudonym for one in known):
        raise PbslifeError(f"{name} is the pseudonym of a user who has been erased already")
    own = jobs.c.user == name, jobs.c.array_id.is_(None)
    span = select(func.count(), func.min(jobs.c.ctime), func.max(jobs.c.ctime)).where(*own)
    count, first, last = connection.execute(span).one()
    booked = _count(connection, reservations, reservations.c.user == name)
    member_of, manager_of = (_accounts(connection, table, name) for table in (bank_members, bank_managers))
    earlier = next((one for one in reversed(known) if one.is_of(name)), None)
    if (
        earlier
        and earlier.stage != erasures.BEGUN
        and (count or booked or member_of or manager_of or _has(connection, runs.c.user == name))
    ):
        earlier = None  # The login has been given to somebody else since.
    erasure = earlier or erasures.new_erasure(name, known, now)
    users = name, erasure.pseudonym
    is_account_shared = _is_account_shared(connection, name, users)
    is_group_shared = _has(connection, jobs.c.group == name, jobs.c.user.not_in(users)) or _has(
        connection,
        pruned_jobs.c.group == name,
        (runs.c.job_id == pruned_jobs.c.id) & (runs.c.job_ctime == pruned_jobs.c.ctime),
        runs.c.user.not_in(users),
    )
    has_account = not is_account_shared or (erasure.stage == erasures.BEGUN and erasure.has_account)
    erasure = erasure._replace(
        erased_at=max(now, erasure.erased_at),
        has_account=has_account,
        has_group=not is_group_shared,
        is_ambiguous=not has_account or _is_ambiguous(connection, name.lower()),
        stage=erasures.BEGUN,
    )
    staying = [f"the account {name}"] * (not erasure.has_account) + [f"the group {name}"] * is_group_shared
    eraser = erasure.eraser(name)
    awards = select(bank_entries.c.award, bank_entries.c.account).where(bank_entries.c.subject.is_(None))
    staying += [
        f"the award {award!r} of {key}"
        for award, key in connection.execute(awards.where(bank_entries.c.award.is_not(None)).distinct())
        if eraser.prose(award) != award and eraser.account(key) != erasure.pseudonym
    ]
    return Plan(
        name=name,
        erasure=erasure,
        is_repeat=earlier is not None,
        jobs=count,
        first_job_at=first,
        last_job_at=last,
        pruned_runs=_count(connection, runs, (runs.c.user == name) & IS_RUN_KEPT),
        reservations=booked,
        member_of=member_of,
        manager_of=manager_of,
        tokens=_count(connection, tokens, or_(tokens.c.user == name, tokens.c.name == name)),
        has_own_account=erasure.has_account and _has(connection, bank_accounts.c.key == name.lower()),
        staying=staying,
    )


def _count(connection: Connection, table: Table, condition: ColumnElement[bool]) -> int:
    return connection.scalar(select(func.count()).select_from(table).where(condition)) or 0


def _has(connection: Connection, *conditions: ColumnElement[bool]) -> bool:
    return bool(connection.scalar(select(exists().where(*conditions))))


def _accounts(connection: Connection, table: Table, name: str) -> list[str]:
    return sorted(set(connection.scalars(select(table.c.account).filter_by(user=name))))


def _is_account_shared(connection: Connection, name: str, users: tuple[str, str]) -> bool:
    """Whether others use the account or project of that name. Its managers do not count."""
    key = name.lower()
    uses: list[tuple[Any, ColumnElement[bool]]] = [
        *((table, table.c.account == key) for table in (bank_members, bank_entries)),
        *((table, func.lower(table.c.account) == key) for table in (jobs, runs, reservations)),
        *((table, func.lower(table.c.project) == key) for table in (jobs, runs)),
    ]
    return _has(connection, bank_accounts.c.parent == key) or any(
        _has(connection, is_use, table.c.user.not_in(users)) for table, is_use in uses
    )


def _is_ambiguous(connection: Connection, word: str) -> bool:
    if word in _OUR_WORDS or _AMOUNT.fullmatch(word):
        return True
    named = clusters.c.name, clusters.c.server, node_spans.c.node, node_spans.c.host
    in_jobs = or_(
        func.lower(jobs.c.queue) == word,
        jobs.c.exec_vnode.contains(f"({word}:", autoescape=True),
        jobs.c.select.contains(f":{word}=", autoescape=True),
    )
    return any(_has(connection, func.lower(column) == word) for column in named) or _has(connection, in_jobs)


def refuse_live(connection: Connection, plan: Plan, outcome: str = _NOTHING_CHANGED) -> None:
    """A job in a log that was only imported can lack its end for good, so only collected clusters count."""
    collected = select(clusters.c.name).where(clusters.c.seen_at.is_not(None))
    for table, kind, command in ((jobs, "job", "qdel"), (reservations, "reservation", "pbs_rdel")):
        live = table.c.user == plan.name, table.c.ended_at.is_(None), table.c.cluster.in_(collected)
        if found := connection.scalar(select(table.c.id).where(*live).limit(1)):
            raise PbslifeError(
                f"{plan.name} has live {kind}s, such as {found}. Let them end, or {command} them, "
                f"and run this again once the collector has seen that. {outcome}"
            )
    if _has(connection, gate_requests.c.user == plan.name, gate_requests.c.cluster.in_(collected)):
        raise PbslifeError(
            f"the gate has just admitted a request by {plan.name}, which the collector has yet to settle. "
            f"Run this again in a minute. {outcome}"
        )


def refuse_undelivered(connection: Connection, name: str) -> None:
    """A subscriber that got a job's start under the name must not get its end under another."""
    for subscriber in all_subscriptions(connection):
        if _has(connection, events.c.owner == name, *subscriber.due()):
            raise PbslifeError(
                f"the subscriber {subscriber.name} has yet to get events of {name}. Let it catch up, or "
                f"see `pbslife webhooks skip --help`. {_NOTHING_CHANGED}"
            )


def refuse_officer(connection: Connection, plan: Plan) -> None:
    """While a bank is on, its collector keeps copying the server's managers and operators."""
    is_running = clusters.c.seen_at > plan.erasure.erased_at - MAX_COLLECTOR_LAG_SECONDS
    copied = select(*bank_clusters.c["name", "server_facts"]).where(
        bank_clusters.c.mode != OFF, bank_clusters.c.name.in_(select(clusters.c.name).where(is_running))
    )
    for cluster, facts in connection.execute(copied).all():
        if facts and server_facts(plan.erasure.eraser(plan.name), facts, {}) != facts:
            raise PbslifeError(
                f"{plan.name} is among the managers or operators of {cluster}, so the collector would store "
                f"the name again. Take them out with qmgr, and run this again in a minute. {_NOTHING_CHANGED}"
            )


def refuse_copies(connection: Connection, folders: list[Path]) -> None:
    """What `store restore` has left is there to be looked at, so it is not ours to change or remove."""
    found = []
    if connection.dialect.name == "sqlite":
        path = Path(str(connection.engine.url.database)).resolve()
        starts = f"{path.stem}-replaced-", "restoring-"
        found += [str(one) for one in path.parent.iterdir() if one.name.startswith(starts)]
        folders = [path.parent]
    else:
        schemas = inspect(connection).get_schema_names()
        found += [f"the schema {one}" for one in schemas if one.startswith("pbslife_replaced_")]
    found += [str(one) for folder in folders for one in folder.glob("pbslife-replaced-*.steps")]
    if found:
        raise PbslifeError(
            f"a restore has left copies, which would keep the name: {', '.join(sorted(set(found)))}. "
            f"Remove them, or move them to your backups, and run this again. {_NOTHING_CHANGED}"
        )


def refuse_unseen(server: PbsServer, location: str, name: str) -> None:
    """While this host's collector is stopped, only the server knows what is live."""
    try:
        if last_location(server.folder) != location or is_collector_running(server.folder):
            return
        jobs_shown = server.run(["qselect", "-u", name], "").stdout.split()
        booked = re.findall(r"Reserve_Owner = ([^@\s]+)", server.run(["pbs_rstat", "-f"], "").stdout)
    except (OSError, PbslifeError):
        return
    if jobs_shown or name in booked:
        raise PbslifeError(
            f"{name} has live jobs or reservations on {server.cluster}, whose collector is not running. "
            f"Start it, and let them end. {_NOTHING_CHANGED}"
        )
