"""Shares what a run used among its hosts, by what PBS gave it on each."""

from collections import Counter
from collections.abc import Iterator, Mapping

from sqlalchemy import ScalarSelect, Table, case, select

from pbslife.events import placement
from pbslife.events.fields import record_fields
from pbslife.history.joins import IS_RUN_KEPT
from pbslife.store.tables.events import events
from pbslife.store.tables.history import runs
from pbslife.store.tables.pruning import pruned_records


def _first_record(table: Table) -> ScalarSelect[str]:
    return (
        select(table.c.body)
        .where(
            table.c.subject == runs.c.job_id,
            table.c.cluster == runs.c.cluster,
            table.c.record.in_(("S", "E", "R")),
            table.c.time >= runs.c.started_at,
        )
        .order_by(table.c.time, table.c.record != "S")
        .limit(1)
        .correlate(runs)
        .scalar_subquery()
    )


RECORD_OF_RUN = case((IS_RUN_KEPT, _first_record(pruned_records)), else_=_first_record(events))
"""The first record of a run, which has its placement."""


def by_host(
    amounts: Mapping[str, int], hosts: str, record: str | None
) -> Iterator[tuple[str | None, dict[str, int]]]:
    """Each host's part of the amounts. The parts add up exactly."""
    names = hosts.split()
    if len(names) < 2:
        yield hosts or None, dict(amounts)
        return
    fields = record_fields(record or "")
    chunks = fields.get("exec_host", "").split("+")
    cpus, gpus = Counter[str](), Counter[str]()
    for chunk in chunks:
        cpus[chunk.partition("/")[0]] += placement.slots(chunk)
    for chunk, vnodes in zip(chunks, fields.get("exec_vnode", "").split(")+("), strict=False):
        gpus[chunk.partition("/")[0]] += placement.placed_size(vnodes)["ngpus"]
    weights = {"gpu_seconds": gpus, "node_seconds": Counter[str]()}
    parts = {
        key: _split(amount, [weights.get(key, cpus)[name] for name in names])
        for key, amount in amounts.items()
    }
    for place, name in enumerate(names):
        yield name, {key: split[place] for key, split in parts.items()}


def _split(amount: int, weights: list[int]) -> list[int]:
    """If no weight is known, the parts are equal."""
    weights = weights if any(weights) else [1] * len(weights)
    total, passed, parts = sum(weights), 0, []
    for weight in weights:
        parts.append(amount * (passed + weight) // total - amount * passed // total)
        passed += weight
    return parts
