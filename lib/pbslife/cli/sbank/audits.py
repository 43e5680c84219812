"""`sbank audit` and `sbank uncharged`."""

import time
from typing import Annotated

import typer

from pbslife.bank import audit as auditor
from pbslife.bank.amounts import hours
from pbslife.bank.clusters import all_settings
from pbslife.bank.selection import chosen_cluster
from pbslife.cli.common import FormatOption, SinceOption, StoreOption
from pbslife.cli.sbank import options
from pbslife.cli.sbank.writing import check_texts, inspecting
from pbslife.config import load_config
from pbslife.errors import PbslifeError
from pbslife.outputs.columns import exact_columns
from pbslife.outputs.listing import Format, write_listing
from pbslife.outputs.progress import progress_bar
from pbslife.outputs.words import counted
from pbslife.rules.pricing import RATE_SCALE
from pbslife.store.erasures import refuse_unfinished
from pbslife.times import parse_time
from pbslife.upkeep.upgrade import open_store


def audit(
    cluster: options.Cluster = None,
    repair: Annotated[
        bool, typer.Option("--repair", help="First post any corrections, and sum the totals afresh.")
    ] = False,
    form: FormatOption = Format.TABLE,
    store: StoreOption = None,
) -> None:
    """Recompute every balance from the entries and the runs. Fails if any differs."""
    check_texts(cluster=cluster)
    results = {}
    with open_store(load_config(store=store).store_location) as opened, progress_bar("Auditing"):
        with opened.read() as connection:
            refuse_unfinished(connection)
            chosen = all_settings(connection) if cluster is None else [chosen_cluster(connection, cluster)]
        for settings in chosen:
            if repair and settings.revision:
                with opened.write() as connection:
                    auditor.repair(connection, settings.name, int(time.time()))
            with opened.read() as connection:
                results[settings.name] = auditor.audit(connection, settings.name, int(time.time()))
    findings = [finding._asdict() for result in results.values() for finding in result.findings]
    if findings or form is not Format.TABLE:
        write_listing(findings, auditor.Discrepancy._fields, form)
    else:
        print("\n".join(_summary(*result) for result in results.items()) or "No cluster has a bank.")
    if findings:
        raise PbslifeError(f"the audit does not agree in {counted(len(findings), 'place')}; see --repair")


def uncharged(
    cluster: options.Cluster = None,
    since: SinceOption = None,
    form: FormatOption = Format.TABLE,
    store: StoreOption = None,
) -> None:
    """List the runs and reservations that no account pays for, since the cluster's first deposit."""
    with inspecting(store, cluster) as (connection, config, name, now):
        start = None if since is None else parse_time(since, config.zone)
        rows = (
            {
                "job": usage.subject,
                "user": usage.user,
                "account": account,
                "end": usage.end,
                "cpu_hours": hours(usage.used["ncpus"] * RATE_SCALE),
                "why": why,
            }
            for usage, account, why in auditor.uncharged(connection, name, now, start)
        )
        columns = ("job", "user", "account", "end", "cpu_hours", "why")
        write_listing(rows, exact_columns(columns, config.zone), form)


def _summary(cluster: str, result: auditor.Audit) -> str:
    checked = f"{counted(result.accounts, 'account')} and {counted(result.charges, 'charge')}"
    line = f"{cluster}: OK. {checked} agree with the entries and the runs."
    if result.unassigned:
        line += (
            f"\nRuns and reservations that no account pays for: {result.unassigned:,}. See `sbank uncharged`."
        )
    return line
