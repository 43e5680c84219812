"""The columns of a job that say how much of its request it used, and what it cost."""

from collections.abc import Callable
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Float, Select, Subquery, and_, case, func, null, select

from pbslife.config.tables import EfficiencySettings
from pbslife.events.fields import record_fields
from pbslife.events.values import seconds, typed_resource
from pbslife.history.queries.conditions import Condition
from pbslife.rules.pricing import UNITS_PER_HOUR
from pbslife.store.stream import digit_count, starts_with
from pbslife.store.tables.bank import bank_entries
from pbslife.store.tables.events import events
from pbslife.store.tables.history import jobs, runs

SEVERAL_UNITS = "(several)"
_OF_SAME_JOB = bank_entries.c.cluster == jobs.c.cluster, bank_entries.c.subject_ctime == jobs.c.ctime


def share(part: ColumnElement[Any], whole: ColumnElement[Any]) -> ColumnElement[float]:
    return func.round(part.cast(Float) * 10000 / func.nullif(whole, 0), type_=Float) / 10000


def _of_subjob(subject: ColumnElement[str]) -> Condition:
    """Whether an id has the number of the array in `jobs`. A backslash is the character after `[`."""
    digits = digit_count(jobs.c.id)
    number = func.substr(jobs.c.id, 1, digits, type_=jobs.c.id.type)
    return and_(subject > number + "[", subject < number + "\\")


def _for_each_job(figure: Select[Any]) -> ColumnElement[Any]:
    return figure.correlate(jobs).scalar_subquery()


def _charged(figure: Callable[[Condition], Select[Any]]) -> ColumnElement[Any]:
    """`figure` sums up the entries that meet a condition: those about a job, or about an array's subjobs."""
    subject = bank_entries.c.subject
    own, subjobs = (_for_each_job(figure(about)) for about in (subject == jobs.c.id, _of_subjob(subject)))
    return case((jobs.c.subjobs.is_(None), own), else_=subjobs)


def _charges_by_unit(about: Condition) -> Subquery:
    """A unit's `paid_in` is null if its charges were all reversed or refunded."""
    entry, amount = bank_entries.c, -func.sum(bank_entries.c.amount)
    sums = select(entry.unit, amount.label("amount"), case((amount != 0, entry.unit)).label("paid_in"))
    return sums.where(about, *_OF_SAME_JOB).group_by(entry.unit).correlate(jobs).subquery()


def _over_its_entries(
    about: Condition, in_one_unit: ColumnElement[Any], in_several: ColumnElement[Any]
) -> Select[Any]:
    """Few jobs have entries in several units, and grouping those of every job would slow a listing."""
    entry, by_unit = bank_entries.c, select(in_several).scalar_subquery()
    figure = case((func.min(entry.unit) == func.max(entry.unit), in_one_unit), (func.count() > 0, by_unit))
    return select(figure).where(about, *_OF_SAME_JOB)


def _charged_amount(about: Condition) -> Select[Any]:
    """Amounts in different units have no sum."""
    one = _charges_by_unit(about).c
    summed = case((func.count(one.paid_in) <= 1, func.sum(one.amount)))
    return _over_its_entries(about, -func.sum(bank_entries.c.amount), summed)


def _charged_unit(about: Condition) -> Select[Any]:
    one = _charges_by_unit(about).c
    only = func.coalesce(func.max(one.paid_in), func.max(one.unit))
    named = case((func.count(one.paid_in) <= 1, only), else_=SEVERAL_UNITS)
    return _over_its_entries(about, func.min(bank_entries.c.unit), named)


_SUBJOB = jobs.alias("its_subjob")
_RUNS_OF_JOB = runs.c.cluster == jobs.c.cluster, runs.c.job_ctime == jobs.c.ctime
_LONGEST_RUN = select(func.max(runs.c.seconds)).where(runs.c.job_id == jobs.c.id, *_RUNS_OF_JOB)
# After a qalter, an array's own request is no longer that of the subjobs which have run.
_MOST_OF_WALLTIME = select(func.max(share(runs.c.seconds, runs.c.walltime_seconds))).where(
    _of_subjob(runs.c.job_id), *_RUNS_OF_JOB
)
_MEMORY_OF_LARGEST = select(func.min(_SUBJOB.c.memory_bytes)).where(
    _of_subjob(runs.c.job_id),
    *_RUNS_OF_JOB,
    runs.c.used_memory_bytes == jobs.c.used_memory_bytes,
    _SUBJOB.c.id == runs.c.job_id,
    _SUBJOB.c.cluster == runs.c.cluster,
    _SUBJOB.c.ctime == runs.c.job_ctime,
)
_CHARGED = _charged(_charged_amount)
_IS_ARRAY = jobs.c.subjobs.is_not(None)
_HAS_USE = and_(jobs.c.runs > 0, jobs.c.run_seconds > 0)
COMPUTED: dict[str, ColumnElement[Any]] = {
    "efficiency": share(jobs.c.cput_seconds, jobs.c.cpu_seconds),
    # PBS reports 0 for a run that ended before it had measured anything.
    "memory_efficiency": share(
        func.nullif(jobs.c.used_memory_bytes, 0),
        case((_IS_ARRAY, _for_each_job(_MEMORY_OF_LARGEST)), else_=jobs.c.memory_bytes),
    ),
    "walltime_efficiency": case(
        (~_HAS_USE, null()),
        (_IS_ARRAY, _for_each_job(_MOST_OF_WALLTIME)),
        (jobs.c.runs > 1, share(_for_each_job(_LONGEST_RUN), jobs.c.walltime_seconds)),
        else_=share(jobs.c.run_seconds, jobs.c.walltime_seconds),
    ),
    "charged_hours": func.round(_CHARGED.cast(Float) * 10**6 / UNITS_PER_HOUR, type_=Float) / 10**6,
    "charged_unit": _charged(_charged_unit),
}


class Reported(NamedTuple):
    """What a site's hooks reported. No table has it, so it is read from the records that ended the runs."""

    gpu_efficiency: float | None = None
    energy_kwh: float | None = None


def reported_use(
    connection: Connection, names: EfficiencySettings, job_id: str, cluster: str, ctime: int
) -> Reported:
    number, bracket, _ = job_id.partition("[]")
    about = events.c.subject == job_id
    if bracket:
        about = and_(starts_with(events.c.subject, number + "["), ~about)
    ends = select(events.c.subject, events.c.body).where(
        about, events.c.cluster == cluster, events.c.record.in_(("E", "R")), events.c.time >= ctime - 86400
    )
    busy_seconds, measured_seconds, energy, last_run = 0.0, 0, None, None
    for subject, body in connection.execute(ends.order_by(events.c.subject, events.c.position)):
        fields = record_fields(body)
        # The id may have been used again, and PBS sometimes logs the end of a run twice.
        run = subject, fields.get("start"), fields.get("run_count")
        if fields.get("ctime") != str(ctime) or run == last_run:
            continue
        last_run = run
        percent, kwh = (_number(name, fields.get(f"resources_used.{name}")) for name in names)
        if percent is not None:
            length = seconds(fields.get("resources_used.walltime")) or 0
            busy_seconds, measured_seconds = busy_seconds + length * percent / 100, measured_seconds + length
        if kwh is not None:
            energy = round((energy or 0) + kwh, 6)
    return Reported(round(busy_seconds / measured_seconds, 4) if measured_seconds else None, energy)


def _number(name: str | None, text: str | None) -> float | None:
    value = typed_resource(name, text) if name and text else None
    return value if isinstance(value, int | float) else None
