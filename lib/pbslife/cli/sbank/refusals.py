"""`sbank refusals`."""

from collections.abc import Iterator
from typing import Annotated

import typer
from sqlalchemy import or_

from pbslife.bank.accounts import account_key
from pbslife.bank.clusters import settings
from pbslife.cli.common import FormatOption, StoreOption, UntilOption
from pbslife.cli.sbank import options
from pbslife.cli.sbank.writing import View, inspecting
from pbslife.collector.enforcement.snapshot_changes import ATTRIBUTES
from pbslife.events import types
from pbslife.events.model import Event, hook_data
from pbslife.hook.gate import WOULD_REFUSE
from pbslife.hook.gate.jobs import SENT_TO, WOULD_SEND_TO
from pbslife.outputs.columns import exact_columns
from pbslife.outputs.listing import Format, Row, write_listing
from pbslife.rules.values import account_named
from pbslife.store.database import select_fields
from pbslife.store.stream import EventFilter
from pbslife.store.tables.events import events
from pbslife.times import parse_time

USUAL_DAYS = 30
_COMMANDS = {
    types.JOB_SUBMIT_REQUESTED: "qsub",
    types.JOB_ALTER_REQUESTED: "qalter",
    types.JOB_MOVE_REQUESTED: "qmove",
    types.RESERVATION_SUBMIT_REQUESTED: "pbs_rsub",
    types.RESERVATION_ALTER_REQUESTED: "pbs_ralter",
}
_OUTCOMES = {
    "reason": "refused",
    WOULD_REFUSE: "would be refused",
    SENT_TO: "sent to another queue",
    WOULD_SEND_TO: "would be sent to another queue",
}


def refusals(
    account: options.AnyAccounts = None,
    user: options.AnyUsers = None,
    since: Annotated[
        str | None,
        typer.Option("--since", metavar="TIME", help=f"From then, if not the last {USUAL_DAYS} days."),
    ] = None,
    until: UntilOption = None,
    cluster: options.Cluster = None,
    form: FormatOption = Format.TABLE,
    store: StoreOption = None,
) -> None:
    """List what the gate has refused or sent to the fallback queue, or would have refused."""
    keys, users = set(map(account_key, options.each(account))), options.each(user)
    with inspecting(store, cluster) as view:
        end = view.now + 86400 if until is None else parse_time(until, view.config.zone)
        start = (
            min(view.now, end) - USUAL_DAYS * 86400 if since is None else parse_time(since, view.config.zone)
        )
        rows = (
            row
            for row in _rows(view, start, end)
            if (not keys or account_key(str(row["account"] or "")) in keys)
            and (not users or row["user"] in users)
        )
        columns = ("time", "outcome", "request", "user", "account", "job", "reason")
        write_listing(rows, exact_columns(columns, view.config.zone), form)


def _rows(view: View, start: int, end: int) -> Iterator[Row]:
    attribute, event = ATTRIBUTES[settings(view.connection, view.cluster).account_field], events.c
    is_noted = or_(
        *(event.body.contains(f'"{key}":', autoescape=True) for key in (WOULD_REFUSE, SENT_TO, WOULD_SEND_TO))
    )
    query = select_fields(events, Event).where(
        *EventFilter(cluster=view.cluster, since=start, until=end).conditions(),
        event.type.in_((types.JOB_REFUSED, types.RESERVATION_REFUSED))
        | (event.type.in_(_COMMANDS) & is_noted),
    )
    query = query.order_by(event.time, event.seq).execution_options(yield_per=1000)
    for one in map(Event._make, view.connection.execute(query)):
        hook = hook_data(one)
        named = "Account_Name" if one.type.startswith("pbs.reservation.") else attribute
        # PBS passes a job from another server on as root.
        owner = hook.attributes.get("Job_Owner", "").partition("@")[0]
        for key in _OUTCOMES.keys() & hook.details.keys():
            yield {
                "time": one.time,
                "outcome": _OUTCOMES[key] if hook.details.get("request") or key != "reason" else "held",
                "request": _COMMANDS.get(hook.details.get("request", one.type), "qsub"),
                "user": owner or hook.requestor,
                "account": account_named({**hook.previous, **hook.attributes}.get(named)),
                "job": one.subject,
                "reason": hook.details[key],
            }
