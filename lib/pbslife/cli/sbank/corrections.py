"""`sbank amend`, `sbank void`, `sbank move` and `sbank reprice`."""

from typing import Annotated

import typer

from pbslife.bank import amendments, funds, ledger, recharging
from pbslife.bank.accounts import account_key, accounts, unknown_account
from pbslife.bank.amounts import hours, parse_hours
from pbslife.bank.model import Entry
from pbslife.bank.recharging import Outcome, Scope
from pbslife.bank.statements.periods import months_of
from pbslife.cli.common import FormatOption, SinceOption, StoreOption, UntilOption
from pbslife.cli.sbank import confirming, options
from pbslife.cli.sbank.deposit_terms import EndOption, EveryOption, calendar_zone, deposit_text, end_of
from pbslife.cli.sbank.writing import Writer, check_texts, writing
from pbslife.errors import PbslifeError
from pbslife.outputs.columns import exact_columns
from pbslife.outputs.listing import Format, write_listing
from pbslife.outputs.progress import progress_bar
from pbslife.outputs.words import counted
from pbslife.times import parse_time
from pbslife.upkeep.upgrade import open_store

_Number = Annotated[
    int | None,
    typer.Option("--deposit", metavar="ID", min=1, max=2**62, help="Its id in `sbank deposits --ended`."),
]
_Account = Annotated[str | None, typer.Option("--account", "-a", metavar="NAME", help="The account.")]
_Award = Annotated[str | None, typer.Option("--award", metavar="NAME", help="Its name within the account.")]


def amend(
    number: _Number = None,
    account: _Account = None,
    award: _Award = None,
    cluster: options.Cluster = None,
    time: Annotated[
        str | None, typer.Option("--time", "-t", metavar="HOURS", help="The whole amount that it should be.")
    ] = None,
    start: Annotated[str | None, typer.Option("--start", metavar="DATE", help="When it begins.")] = None,
    no_start: Annotated[bool, typer.Option("--no-start", help="It begins when it was made.")] = False,
    end: EndOption = None,
    no_end: Annotated[bool, typer.Option("--no-end", help="It never ends.")] = False,
    every: EveryOption = None,
    once: Annotated[bool, typer.Option("--once", help="It does not recur.")] = False,
    rename: Annotated[
        str | None, typer.Option("--rename", metavar="NAME", help="Its name as an award.")
    ] = None,
    reason: options.Reason = "",
    store: StoreOption = None,
) -> None:
    """Change a deposit's amount, dates or name, even if it has ended. Its charges follow."""
    for value, opposite, names in (
        (start, no_start, "--start or --no-start"),
        (end, no_end, "--end or --no-end"),
        (every, once, "--every or --once"),
    ):
        if value and opposite:
            raise PbslifeError(f"give {names}, not both")
    if not any((time, start, no_start, end, no_end, every, once, rename)):
        raise PbslifeError("say what to change, with -t, --start, --end, --no-end, --every or --rename")
    check_texts(award=rename)
    with writing(store, cluster, account, reason) as writer:
        old, zone = _chosen_deposit(writer, number, account, award), writer.config.zone
        period = None if once else every.value if every else old.every
        new = old._replace(
            amount=parse_hours(time) if time else old.amount,
            start=None if no_start else parse_time(start, zone) if start else old.start,
            end=None if no_end else end_of(end, zone) if end else old.end,
            every=period,
            timezone=period and (old.timezone or calendar_zone(writer)),
            award=rename.strip() if rename else old.award,
        )
        entries = amendments.amendment_entries(writer.connection, old, new, writer.act)
        if entries:
            writer.report(f"Deposit {old.id} was {deposit_text(writer, old)}.")
            _post(writer, entries, f"It is now {deposit_text(writer, new)}.")
        else:
            said = f"Deposit {old.id} is already {deposit_text(writer, old)}, so nothing has changed."
            writer.report(said, *old.purse)


def void(
    number: _Number = None,
    account: _Account = None,
    award: _Award = None,
    cluster: options.Cluster = None,
    reason: options.Reason = "",
    store: StoreOption = None,
) -> None:
    """Take a deposit out, as if it had never been made. Its charges follow."""
    with writing(store, cluster, account, reason) as writer:
        old = _chosen_deposit(writer, number, account, award)
        entries = amendments.void_entries(writer.connection, old, writer.act)
        _post(writer, entries, f"Voided deposit {old.id}, of {deposit_text(writer, old)}.")


def move(
    ids: Annotated[
        list[str],
        typer.Option("--jobid", "-j", metavar="ID", help="A job, array, subjob or reservation; repeatable."),
    ],
    to: Annotated[str, typer.Option("--to", metavar="NAME", help="The account that should pay.")],
    run: Annotated[
        int | None,
        typer.Option("--run", metavar="N", min=1, max=2**31, help="Only this run of `pbslife runs`."),
    ] = None,
    cluster: options.Cluster = None,
    reason: options.Reason = "",
    store: StoreOption = None,
) -> None:
    """Move the charges of jobs or reservations to another account."""
    if run is not None and len(options.each(ids)) > 1:
        raise PbslifeError("--run names a run of one job; give one -j with it, or leave it out")
    with writing(store, cluster, to, reason) as writer:
        for job_id in options.each(ids):
            check_texts(id=job_id)
            outcome, is_live = recharging.move(
                writer.connection, writer.cluster, job_id.strip(), to, writer.act, run=run
            )
            name = job_id if run is None else f"run {run} of {job_id}"
            if not outcome.charges:
                writer.report(f"{to} already pays for {name}, so nothing has changed.", to)
                continue
            writer.report(f"Moved {counted(outcome.charges, 'charge')} of {name} to {to}.")
            for purse in sorted(outcome.counts, key=lambda purse: (purse in outcome.after, purse)):
                change = outcome.after[purse] - outcome.before[purse]
                verb = "Charged" if purse in outcome.after else "Gave back"
                writer.report(f"{verb} {writer.text(abs(change), purse.unit)}.", *purse)
            if is_live:
                writer.report(f"{job_id} has not ended. To move what it is yet to be charged, do this again.")


def reprice(
    since: SinceOption = None,
    until: UntilOption = None,
    period: Annotated[
        str | None, typer.Option("--period", metavar="PERIOD", help="Such as 2026-11, 2026-Q4 or 2026.")
    ] = None,
    cluster: options.Cluster = None,
    account: options.AnyAccounts = None,
    queue: Annotated[
        list[str] | None, typer.Option("--queue", "-q", metavar="NAME", help="Only this queue; repeatable.")
    ] = None,
    yes: confirming.Yes = False,
    dry_run: confirming.DryRun = False,
    reason: options.Reason = "",
    form: FormatOption = Format.TABLE,
    store: StoreOption = None,
) -> None:
    """Price what ended in a period again, by the policy or rates that now stand for its start."""
    if bool(period) == bool(since) or (period and until):
        raise PbslifeError("give --period, or else --since with or without --until")
    names = options.each(account)
    for text in (*names, *options.each(queue)):
        check_texts(name=text)
    with writing(store, cluster, names[0] if names else None, reason) as writer:
        zone, act = writer.config.zone, writer.act
        keys = accounts(writer.connection, writer.cluster, map(account_key, names), deleted=True)
        for name in names:
            if account_key(name) not in keys:
                raise unknown_account(writer.cluster, name)
    if period:
        first, *_, last = months_of(period, zone, act.time).edges
    else:
        first, last = parse_time(since or "", zone), parse_time(until, zone) if until else act.time + 1
    if last <= first:
        raise PbslifeError(
            "the period would end before it starts; give an earlier --since or a later --until"
        )
    scope = Scope(first, last, accounts=frozenset(keys), queues=frozenset(queue or ()))
    with open_store(writer.config.store_location) as opened:
        with opened.read() as connection, progress_bar("Comparing prices"):
            planned = recharging.preview_repricing(connection, writer.cluster, scope, act)
        planned.check_funded(act)
        if planned.charges or form is not Format.TABLE:
            _show_differences(planned, writer, form)
        if not planned.charges:
            confirming.say(
                "No charge of that period differs from today's price, so nothing has changed.", form
            )
            return
        question = f"Price {counted(planned.charges, 'charge')} again?"
        if not confirming.is_confirmed(question, form, yes=yes, dry_run=dry_run):
            return
        try:
            with progress_bar("Repricing") as show:
                done = recharging.reprice(opened, writer.cluster, scope, act, show)
        except PbslifeError as error:
            raise PbslifeError(
                f"{error}\nSome charges may have their new price. Run it again for the rest."
            ) from error
    confirming.say(f"Priced {counted(done.charges, 'charge')} again.", form)
    confirming.say_balances(store, writer.cluster, done.counts, form)


def _chosen_deposit(writer: Writer, number: int | None, account: str | None, award: str | None) -> Entry:
    check_texts(award=award)
    if number is None and account and award:
        return amendments.deposit_of_award(writer.connection, writer.cluster, account, award)
    if number is None or award:
        raise PbslifeError(
            "name the deposit with --deposit ID, or else with -a and --award;"
            " `sbank deposits --ended` lists them"
        )
    found = amendments.deposit_numbered(writer.connection, writer.cluster, number)
    if account and account_key(account) != found.account:
        raise PbslifeError(f"deposit {number} belongs to {found.account}, not to {account}")
    return found


def _post(writer: Writer, entries: list[Entry], done: str) -> None:
    """Post the change to a deposit, and say what followed from it."""
    own, *others = posted = funds.post(writer.connection, writer.cluster, entries, writer.act)
    followed = ledger.ENTRIES.where(ledger.ENTRIES.selected_columns.id > posted[-1].id)
    usage = (Entry._make(row) for row in writer.connection.execute(followed))
    if change := sum(entry.amount for entry in usage if entry.purse == own.purse):
        way = "less" if change > 0 else "more"
        done += f" Its charges followed, so the account has paid {writer.text(abs(change), own.unit)} {way}."
    writer.report(done, *own.purse)
    for other in others:
        writer.report(f"Deposit {other.deposit}, which was transferred from it, ends with it.", *other.purse)


def _show_differences(outcome: Outcome, writer: Writer, form: Format) -> None:
    rows = [
        {
            "account": purse.account,
            "unit": purse.unit,
            "charges": count,
            "old_hours": hours(outcome.before[purse]),
            "new_hours": hours(outcome.after[purse]),
            "difference_hours": hours(outcome.after[purse] - outcome.before[purse]),
        }
        for purse, count in sorted(outcome.counts.items())
    ]
    columns = ("account", "unit", "charges", "old_hours", "new_hours", "difference_hours")
    write_listing(rows, exact_columns(columns, writer.config.zone), form)
