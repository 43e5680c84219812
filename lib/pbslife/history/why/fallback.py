"""Tells a waiting job's user that it is in the bank's low-priority queue, since qsub cannot."""

import json
from collections.abc import Iterator

from sqlalchemy import select

from pbslife.history.arrays import array_of
from pbslife.history.queries.conditions import known_until
from pbslife.history.queries.model import JobRow
from pbslife.history.why.inquiry import Inquiry
from pbslife.history.why.wording import Cause, for_shell
from pbslife.rules.pricing import Policy
from pbslife.rules.server_settings import ServerSettings
from pbslife.store.tables.bank import bank_clusters, bank_policies


def fallback_causes(inquiry: Inquiry, job: JobRow) -> Iterator[Cause]:
    policy, now = bank_policies.c, known_until(inquiry.connection, job["cluster"])
    begun = select(policy.compiled, bank_clusters.c.server_facts).join_from(bank_policies, bank_clusters)
    begun = begun.where(
        policy.cluster == job["cluster"], policy.replaced_at.is_(None), policy.starts_at <= now
    )
    in_force = inquiry.connection.execute(begun.order_by(policy.starts_at.desc()).limit(1)).first()
    if in_force is None:
        return
    units = Policy(json.loads(in_force.compiled)).units.values()
    server = ServerSettings(json.loads(in_force.server_facts or "{}"))
    if any(server.is_behind(job["queue"], unit.fallback_queue) for unit in units):
        whole_id = (array_of(job["id"]) or [job["id"]])[0]
        yield Cause(
            "fallback",
            f"It is in {job['queue']}, the low-priority queue for jobs that their account cannot pay for.",
            f"Once the account has the hours, you can move it with `qmove QUEUE {for_shell(whole_id)}`.",
        )
