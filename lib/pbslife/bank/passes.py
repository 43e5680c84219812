"""Passes. With one, an admin lets a single request through that the account or a cap does not cover.

The gate uses a pass for the member's next such request, and the collector then notes the job that came of it.
The bank never holds that job for its cost. A pass for a job that is already held is used at once.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from sqlalchemy import Connection, func, select

from pbslife.bank import changes
from pbslife.bank.accounts import PreparedQuery, mark_changed
from pbslife.bank.amounts import hours
from pbslife.bank.model import Act, Purse
from pbslife.store.database import save_row, select_fields
from pbslife.store.tables.bank import bank_passes
from pbslife.store.tables.history import jobs

LASTS_SECONDS = 7 * 86400


class Pass(NamedTuple):
    cluster: str
    number: int
    account: str
    user: str
    unit: str
    most: int | None
    """The most that the request may add."""
    given_at: int
    ends_at: int
    author: str
    reason: str
    used_at: int | None = None
    subject: str | None = None
    """The job or reservation that it let through."""


_pass = bank_passes.c
_ALL = PreparedQuery(select_fields(bank_passes, Pass), _pass.cluster, _pass.account)


def passes(connection: Connection, cluster: str, keys: Iterable[str] | None) -> list[Pass]:
    return sorted(map(Pass._make, _ALL.rows(connection, cluster, keys)), key=lambda one: one.number)


def give_pass(
    connection: Connection,
    cluster: str,
    purse: Purse,
    user: str,
    act: Act,
    *,
    most: int | None = None,
    job_id: str | None = None,
) -> Pass:
    """It takes the place of any that the member has not used, so repeating a command gives no second one."""
    if job_id is None:
        end_passes(connection, cluster, purse, user, act.time)
    mark_changed(connection, cluster, [purse.account])
    number = (connection.scalar(select(func.max(_pass.number)).filter_by(cluster=cluster)) or 0) + 1
    given = Pass(
        cluster=cluster,
        number=number,
        account=purse.account,
        user=user,
        unit=purse.unit,
        most=most,
        given_at=act.time,
        ends_at=act.time + LASTS_SECONDS,
        author=act.author,
        reason=act.reason,
        used_at=act.time if job_id else None,
        subject=job_id,
    )
    save_row(connection, bank_passes, given)
    details = {"user": user, "unit": purse.unit, "hours": most and hours(most), "job": job_id}
    changes.record(connection, cluster, purse.account, changes.PASS, act, number=number, **details)
    return given


def cancel_passes(connection: Connection, cluster: str, purse: Purse, user: str, act: Act) -> bool:
    """Return whether the member had an unused one."""
    if has_any := bool(end_passes(connection, cluster, purse, user, act.time)):
        changes.record(
            connection, cluster, purse.account, changes.PASS_CANCELLED, act, user=user, unit=purse.unit
        )
    return has_any


def end_passes(connection: Connection, cluster: str, purse: Purse, user: str, now: int) -> int:
    """Return how many unused ones the member had."""
    mark_changed(connection, cluster, [purse.account])
    unused = bank_passes.update().filter_by(cluster=cluster, **purse._asdict(), user=user, used_at=None)
    return connection.execute(unused.where(_pass.ends_at > now).values(ends_at=now)).rowcount


def note_use(connection: Connection, cluster: str, times: Mapping[int, int | None]) -> None:
    """Take the time of each pass's use by its number. None gives back one whose request PBS refused."""
    for number, time in times.items():
        own = bank_passes.update().filter_by(cluster=cluster, number=number)
        connection.execute(own.values(used_at=time, subject=None))


def note_subjects(connection: Connection, cluster: str, subjects: Mapping[int, str]) -> None:
    for number, subject in subjects.items():
        own = bank_passes.update().filter_by(cluster=cluster, number=number)
        connection.execute(own.values(subject=subject))


def jobs_let_through(connection: Connection, cluster: str) -> dict[str, Purse]:
    """The live jobs and arrays that a pass was used for, each with the purse that it was for."""
    same_job = (jobs.c.id == _pass.subject) & (jobs.c.cluster == _pass.cluster)
    query = select(_pass.subject, _pass.account, _pass.unit).join(jobs, same_job)
    # PBS may have given the id to a later job.
    query = query.where(_pass.cluster == cluster, jobs.c.ended_at.is_(None), jobs.c.ctime <= _pass.ends_at)
    # qorder can put it in a dearer queue than the pass's limit was checked for.
    query = query.where(_pass.most.is_(None) | jobs.c.reorders.is_(None))
    return {subject: Purse(key, unit) for subject, key, unit in connection.execute(query)}
