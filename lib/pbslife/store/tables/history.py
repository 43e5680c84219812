"""The folded history. `history.model` explains the columns."""

from typing import Any

from sqlalchemy import BigInteger, Boolean, Column, Index, PrimaryKeyConstraint, Table, func

from pbslife.rules.resources import RESOURCES
from pbslife.rules.values import NO_PROJECT
from pbslife.store.tables.base import Name, index_where, metadata

LONG_RUN_SECONDS = 2 * 86400
_AMOUNTS = " ".join(resource.column for resource in RESOURCES)
_USAGE = " ".join(resource.usage_column for resource in RESOURCES)


def _texts(names: str) -> list[Column[Any]]:
    return [Column(name, Name) for name in names.split()]


def _numbers(names: str) -> list[Column[Any]]:
    return [Column(name, BigInteger, autoincrement=False) for name in names.split()]


jobs = Table(
    "jobs",
    metadata,
    *_texts("cluster id"),
    *_numbers("ctime"),
    *_texts("state array_id"),
    *_numbers("array_index subjobs"),
    *_texts("user group account project name queue reservation_id depend"),
    *_numbers("eligible_at started_at ended_at exit_status"),
    *_numbers(f"{_AMOUNTS} walltime_seconds max_walltime_seconds"),
    *_texts("select place exec_vnode"),
    *_numbers("runs run_seconds cpu_seconds gpu_seconds node_seconds cput_seconds used_memory_bytes"),
    *_texts("trace_fields"),
    *_numbers("reorders"),
    *_texts("holds waiting_for other_resources"),
    *_numbers("subjobs_alike"),
    Column("is_like_array", Boolean),
    PrimaryKeyConstraint("id", "cluster", "ctime"),
    index_where("ix_jobs_submitted", "array_id IS NULL", "ctime", "ended_at"),
    index_where(
        "ix_jobs_live_subjobs",
        "ended_at IS NULL AND array_id IS NOT NULL AND is_like_array IS NULL",
        "array_id",
        "cluster",
        "state",
    ),
)

# This one is not folded: the watcher overwrites it. `history.statuses` explains the columns.
job_statuses = Table(
    "job_statuses",
    metadata,
    *_texts("cluster job_id"),
    *_numbers("job_ctime"),
    *_texts("state comment"),
    *_numbers("estimated_start_at elapsed_so_far_seconds cput_so_far_seconds memory_so_far_bytes"),
    PrimaryKeyConstraint("job_id", "cluster"),
)

runs = Table(
    "runs",
    metadata,
    *_texts("cluster job_id"),
    *_numbers("job_ctime number started_at ended_at run_count"),
    *_texts("outcome"),
    *_numbers("exit_status"),
    *_texts("user account project queue reservation_id"),
    *_numbers("wait_seconds walltime_seconds"),
    *_texts("hosts"),
    *_numbers(f"{_AMOUNTS} seconds suspended_seconds"),
    *_numbers(f"{_USAGE} cput_seconds used_memory_bytes"),
    *_texts("left_queue later_sizes"),
    PrimaryKeyConstraint("job_id", "cluster", "job_ctime", "number"),
    Index(None, "ended_at", "started_at"),
    index_where("ix_runs_long", f"ended_at - started_at > {LONG_RUN_SECONDS}", "started_at", "ended_at"),
    index_where("ix_runs_reserved", "reservation_id IS NOT NULL", "reservation_id"),
)


def _index_by_owner(table: Table, *then: str) -> None:
    """A site that uses no projects pays nothing for their index."""
    others = table.c[then]
    Index(f"ix_{table.name}_user", table.c.user, *others)
    Index(f"ix_{table.name}_account", func.lower(table.c.account), *others)
    index_where(
        f"ix_{table.name}_project", f"project != '{NO_PROJECT}'", func.lower(table.c.project), *others
    )


_index_by_owner(jobs, "array_id", "ctime", "ended_at")
_index_by_owner(runs, "ended_at", "started_at")

reservations = Table(
    "reservations",
    metadata,
    *_texts("cluster id"),
    *_numbers("ctime"),
    *_texts("state user name account queue"),
    *_numbers("start end ended_at"),
    *_texts("rule timezone"),
    *_numbers("occurrences"),
    *_texts("job_id"),
    *_numbers(_AMOUNTS),
    *_texts("select place exec_vnode"),
    PrimaryKeyConstraint("id", "cluster", "ctime"),
)

occurrences = Table(
    "occurrences",
    metadata,
    *_texts("cluster reservation_id"),
    *_numbers("reservation_ctime number"),
    *_texts("state"),
    *_numbers("start end"),
    *_texts("user account exec_vnode"),
    *_numbers(f"{_AMOUNTS} {_USAGE}"),
    *_texts("later_nodes"),
    PrimaryKeyConstraint("reservation_id", "cluster", "reservation_ctime", "number"),
    Index(None, "end"),
)

alterations = Table(
    "alterations",
    metadata,
    *_texts("cluster reservation_id"),
    *_numbers("reservation_ctime number time"),
    *_texts("requestor attribute old new"),
    Column("took_effect", Boolean),
    PrimaryKeyConstraint("reservation_id", "cluster", "reservation_ctime", "number"),
)
