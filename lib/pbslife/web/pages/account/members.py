"""An account's members, with their use and their caps."""

import re

from flask import request

from pbslife.bank.desk import AddMembers, Order, RemoveMembers, SetCaps
from pbslife.errors import PbslifeError
from pbslife.web.orders import take_order, typed, typed_hours
from pbslife.web.pages.account.common import PAGE_ROWS, balances_of, blueprint, project_named, render
from pbslife.web.visit import page_number, text


@blueprint.route("/accounts/<name:name>/members", methods=["GET", "POST"])
def members(name: str) -> tuple[str, int]:
    project, page = project_named(name), page_number()
    result = take_order(lambda: _order(project["account"]), confirm=request.form.get("do") == "remove")
    if result.is_done:
        project = project_named(name)
    if result.to_confirm:
        return render("removal", project, result=result), result.status
    balances, search = balances_of(project), (text("q") or "").casefold()
    everyone = {*project["members"], *project["pi"], *project["deputies"]}
    everyone.update(*(row["users"] for row in balances), (cap["user"] for cap in project["caps"]))
    found = sorted(user for user in everyone if search in user.casefold())
    return render(
        "members",
        project,
        result=result,
        balances=balances,
        users=found[(page - 1) * PAGE_ROWS :][:PAGE_ROWS],
        is_long=len(everyone) > PAGE_ROWS,
        page=page,
        has_more=len(found) > page * PAGE_ROWS,
    ), result.status


def _order(account: str) -> Order:
    action, reason = typed("do"), typed("reason")
    users = re.findall(r"[^\s,;]+", typed("users"))
    if action == "add":
        # An admin's order would otherwise change where these users' jobs are charged.
        return AddMembers(account=account, users=users, default=False, reason=reason)
    if action == "remove":
        return RemoveMembers(account=account, users=users, reason=reason)
    if action in ("cap", "lift"):
        hours = typed_hours("hours") if action == "cap" else None
        return SetCaps(account=account, users=users, hours=hours, unit=typed("unit") or None, reason=reason)
    raise PbslifeError("this form asks for nothing that can be done here")
