"""The list of accounts: a user's own, or for an admin all."""

from collections.abc import Mapping
from typing import Any

from flask import Blueprint, render_template

from pbslife.bank.desk import ChooseDefault
from pbslife.bank.queries import MemberQuery, StatementQuery, SummaryQuery
from pbslife.bank.states import EXPIRED, TROUBLES
from pbslife.history.queries.model import UsageQuery, check_choices
from pbslife.web import balances
from pbslife.web.orders import new_key, take_order, typed
from pbslife.web.visit import page_number, text, texts, visit

_PAGE_ROWS = 50
_MOST_CARDS = 12
_SHOWN: dict[str, tuple[str, ...]] = {"trouble": TROUBLES, "expired": (EXPIRED,)}
_USAGE_ORDERS = ("account", "jobs", "cpu_hours", "gpu_hours")

blueprint = Blueprint("accounts", __name__)
blueprint.add_app_template_global(new_key)
for _filter in balances.FILTERS:
    blueprint.add_app_template_filter(_filter)


@blueprint.route("/accounts", methods=["GET", "POST"])
def listing() -> tuple[str, int]:
    if not visit().has_bank:
        return _by_usage(), 200
    cluster, page, show = visit().cluster, page_number(), text("show")
    check_choices("list", filter(None, [show]), _SHOWN)
    query = SummaryQuery(
        cluster=cluster,
        search=text("q"),
        user=texts("member"),
        parent=texts("parent"),
        unit=text("unit"),
        state=_SHOWN.get(show or "", ()),
        sort=text("sort") or "state",
        limit=_PAGE_ROWS,
        offset=(page - 1) * _PAGE_ROWS,
    )
    result = take_order(lambda: ChooseDefault(account=typed("account"), user=visit().user))
    found = visit().bank.summaries(query)
    counts = {name: sum(found["states"][one] for one in states) for name, states in _SHOWN.items()}
    counts[""] = sum(found["states"].values())
    is_narrowed = any((query.search, query.user, query.parent, query.unit, show))
    has_cards = not (visit().is_admin or is_narrowed) and counts[""] <= _MOST_CARDS
    own = visit().bank.users(MemberQuery(cluster=cluster, user=(visit().user,)))
    return render_template(
        "accounts.html",
        found=found,
        cards=visit().bank.statement(StatementQuery(cluster=cluster)) if has_cards else None,
        own=own[0] if own else None,
        result=result,
        query=query,
        is_narrowed=is_narrowed,
        show=show or "",
        counts=counts,
        page=page,
        has_more=counts[show or ""] > page * _PAGE_ROWS,
    ), result.status


def _by_usage() -> str:
    """Without a bank, the accounts are the names that jobs have given."""
    page, order, search = page_number(), text("sort") or "-cpu_hours", (text("q") or "").casefold()
    column = order.removeprefix("-")
    check_choices("order", [column], _USAGE_ORDERS)
    query = UsageQuery(
        cluster=visit().cluster,
        timezone=visit().timezone,
        since=visit().time("since", "30d"),
        by=("account",),
    )
    rows: list[Mapping[str, Any]] = [
        row for row in visit().history.usage(query) if row["account"] and search in row["account"].casefold()
    ]
    rows.sort(key=lambda row: row[column], reverse=order != column)
    return render_template(
        "accounts_by_usage.html",
        rows=rows[(page - 1) * _PAGE_ROWS :][:_PAGE_ROWS],
        since=query.since,
        order=order,
        page=page,
        has_more=len(rows) > page * _PAGE_ROWS,
    )
