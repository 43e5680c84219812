"""The work of those `sbank policy` commands that need the store itself."""

from collections.abc import Iterator
from pathlib import Path

from pbslife.bank import clusters, ledger, policies
from pbslife.bank.allocation import LATEST
from pbslife.bank.policy_file import check_sizes, doubts, read_policy
from pbslife.cli.sbank.reading import warn
from pbslife.cli.sbank.writing import Writer, inspecting, start_bank, writing
from pbslife.errors import PbslifeError
from pbslife.events.model import Json
from pbslife.outputs.columns import exact_columns
from pbslife.outputs.listing import Format, write_listing
from pbslife.outputs.words import counted
from pbslife.times import local_text, parse_time


def apply_file(
    path: Path, start: str | None, *, dry_run: bool, store: str | None, cluster: str | None, reason: str
) -> None:
    source, compiled = read_policy(path)
    with writing(store, cluster, reason=reason, dry_run=dry_run) as writer:
        start_bank(writer)
        begins = None if start is None else parse_time(start, writer.config.zone)
        if begins is not None and not 0 <= begins < LATEST:
            raise PbslifeError("--start must lie between the years 1970 and 2199")
        server = clusters.listed_settings(writer.connection, writer.cluster)
        check_sizes(compiled, server)
        for doubt in doubts(compiled, server):
            warn(f"{path}: {doubt}")
        applied = policies.apply_policy(
            writer.connection, writer.cluster, source, compiled, writer.act, begins
        )
        if applied is None:
            writer.report("That policy is already in force, so nothing has changed.")
            return
        since = (
            f"starts from {local_text(applied.starts_at, writer.config.zone)}"
            if applied.starts_at
            else "runs"
        )
        units = " and ".join(one["label"] for one in compiled["units"])
        tariffs = counted(len(compiled["tariffs"]), "tariff")
        writer.report(f"Policy {applied.number} prices all that {since}, in {units}, with {tariffs}.")
        for line in _consequences(writer, compiled, applied.starts_at):
            writer.report(line)


def _consequences(writer: Writer, compiled: Json, start: int) -> Iterator[str]:
    units = {one["name"] for one in compiled["units"]}
    fundings = ledger.fundings(writer.connection, writer.cluster, None)
    funded = [purse for purse, funding in fundings.items() if funding.unended(max(start, writer.act.time))]
    stranded = {one.account for one in funded} - {one.account for one in funded if one.unit in units}
    if stranded:
        yield (
            f"Deposits in other units pay for nothing under it, which leaves"
            f" {counted(len(stranded), 'account')} with none. Give them one with `sbank deposit --unit`."
        )
    if start < writer.act.time and ledger.has_charges_since(writer.connection, writer.cluster, start):
        yield "What has already been charged stays as it is. `sbank reprice` charges it anew."


def list_policies(store: str | None, cluster: str | None, form: Format) -> None:
    with inspecting(store, cluster) as view:
        current = policies.in_force(view.connection, view.cluster, view.now)
        rows = [
            {
                "policy": one.number,
                "state": _state(one, current, view.now),
                "start": one.starts_at or None,
                **{name: getattr(one, name) for name in ("applied_at", "author", "reason")},
            }
            for one in policies.stored_policies(view.connection, view.cluster)
        ]
    columns = ("policy", "state", "start", "applied_at", "author", "reason")
    write_listing(rows, exact_columns(columns, view.config.zone), form)


def _state(policy: policies.StoredPolicy, current: policies.StoredPolicy | None, now: int) -> str:
    if policy.replaced_at is not None:
        return "replaced"
    return "in force" if policy == current else "to come" if policy.starts_at > now else "past"


def policy_source(store: str | None, cluster: str | None, number: int) -> str:
    with inspecting(store, cluster) as view:
        return policies.numbered(view.connection, view.cluster, number).source


def withdraw_policy(store: str | None, cluster: str | None, number: int, reason: str) -> None:
    with writing(store, cluster, reason=reason) as writer:
        policies.withdraw_policy(writer.connection, writer.cluster, number, writer.act)
        current = policies.in_force(writer.connection, writer.cluster, writer.act.time)
        now = f"Policy {current.number} is" if current else "The rates of `sbank rate` are"
        writer.report(f"Withdrew policy {number}. {now} in force.")
