"""`sbank project`. As in slurm-bank, a project is an account.

The commands that need the store import it themselves, since a login node should not wait for SQLAlchemy.
"""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from pbslife.bank.desk import AddMembers, RemoveMembers
from pbslife.bank.queries import AccountQuery, MemberQuery
from pbslife.cli.common import FormatOption, StoreOption, new_app
from pbslife.cli.sbank import options
from pbslife.cli.sbank.desks import carry_out, open_desk
from pbslife.cli.sbank.project_sheets import show_projects
from pbslife.cli.sbank.reading import open_bank
from pbslife.errors import PbslifeError
from pbslife.outputs.listing import Format

if TYPE_CHECKING:
    from pbslife.cli.sbank.writing import Writer

project = new_app("Manage accounts and their members.")

Parent = Annotated[
    str | None,
    typer.Option("--parent", "-p", metavar="NAME", help="An account whose limit caps this one too."),
]
Title = Annotated[str | None, typer.Option("--title", metavar="TEXT", help="What the project is called.")]
CostCentre = Annotated[str | None, typer.Option("--cost-centre", metavar="TEXT", help="Who is invoiced.")]
Addresses = Annotated[
    list[str] | None, typer.Option("--address", metavar="ADDRESS", help="Where its mail goes; repeatable.")
]
Pis = Annotated[list[str] | None, typer.Option("--pi", metavar="USER", help="Its PI, who manages it.")]
Deputies = Annotated[
    list[str] | None, typer.Option("--deputy", metavar="USER", help="Another manager; repeatable.")
]


class Clearable(StrEnum):
    TITLE = "title"
    COST_CENTRE = "cost-centre"
    ADDRESS = "address"
    PI = "pi"
    DEPUTY = "deputy"


@project.command()
def create(
    account: options.Account,
    cluster: options.Cluster = None,
    parent: Parent = None,
    title: Title = None,
    cost_centre: CostCentre = None,
    addresses: Addresses = None,
    pis: Pis = None,
    deputies: Deputies = None,
    reason: options.Reason = "",
    store: StoreOption = None,
) -> None:
    """Create an account, with no hours."""
    from pbslife.bank import management
    from pbslife.cli.sbank.writing import check_texts, start_bank, writing

    check_texts(parent=parent)
    with writing(store, cluster, reason=reason, new=True) as writer:
        start_bank(writer)
        made = management.create_account(writer.connection, writer.cluster, account, parent, act=writer.act)
        _set_details(writer, made.key, title, cost_centre, addresses)
        _set_managers(writer, made.key, pis, deputies)
        writer.report(f"Created {account} on {writer.cluster}.")


@project.command()
def modify(
    account: options.Account,
    cluster: options.Cluster = None,
    parent: Parent = None,
    no_parent: Annotated[bool, typer.Option("--no-parent", help="Take it from under its parent.")] = False,
    title: Title = None,
    cost_centre: CostCentre = None,
    addresses: Addresses = None,
    pis: Pis = None,
    deputies: Deputies = None,
    clear: Annotated[
        list[Clearable] | None,
        typer.Option("--clear", help="Leave the account with none of this; repeatable."),
    ] = None,
    reason: options.Reason = "",
    store: StoreOption = None,
) -> None:
    """Change an account's parent, details or managers. Each option replaces what was there."""
    from pbslife.bank import management
    from pbslife.bank.accounts import account_named
    from pbslife.cli.sbank.writing import check_texts, writing

    given = dict(zip(Clearable, (title, cost_centre, addresses, pis, deputies), strict=True))
    cleared = set(clear or ())
    if both := sorted(name for name in cleared if given[name]):
        raise PbslifeError(f"give either --{both[0]} or --clear {both[0]}")
    title = "" if Clearable.TITLE in cleared else title
    cost_centre = "" if Clearable.COST_CENTRE in cleared else cost_centre
    addresses = [] if Clearable.ADDRESS in cleared else addresses
    pis = [] if Clearable.PI in cleared else pis
    deputies = [] if Clearable.DEPUTY in cleared else deputies
    is_moved = parent is not None or no_parent
    is_described = any(one is not None for one in (title, cost_centre, addresses))
    is_appointing = pis is not None or deputies is not None
    if parent is not None and no_parent:
        raise PbslifeError("give either --parent NAME or --no-parent")
    if not (is_moved or is_described or is_appointing):
        raise PbslifeError(
            "say what to change, with --parent NAME or --no-parent, --title, --cost-centre, --address, --pi"
            ", --deputy or --clear"
        )
    check_texts(parent=parent)
    with writing(store, cluster, account, reason) as writer:
        key = account_named(writer.connection, writer.cluster, account).key
        _set_details(writer, key, title, cost_centre, addresses)
        roles = _set_managers(writer, key, pis, deputies)
        if is_moved:
            management.set_parent(writer.connection, writer.cluster, account, parent, act=writer.act)
            writer.report(f"Moved {account} under {parent or 'no parent'}.", account)
        if is_described:
            writer.report(f"Set the details of {account}.")
        if is_appointing:
            named = ", ".join(f"{user} (PI)" if is_pi else user for user, is_pi in sorted(roles.items()))
            writer.report(f"The managers of {account} are: {named or 'none'}.")


@project.command()
def show(
    account: options.AnyAccounts = None,
    cluster: options.Cluster = None,
    form: FormatOption = Format.TABLE,
    store: StoreOption = None,
) -> None:
    """Show accounts' details, managers and credit, and their members with their caps."""
    with open_desk(store, cluster) as reader:
        query = AccountQuery(cluster=reader.config.cluster, account=options.each(account))
        show_projects(reader, reader.desk.projects(query), form)


@project.command()
def delete(
    account: options.Account,
    cluster: options.Cluster = None,
    force: Annotated[bool, typer.Option("--force", help="Even if it has live jobs or reservations.")] = False,
    reason: options.Reason = "",
    store: StoreOption = None,
) -> None:
    """Delete an account. Its entries stay in the ledger."""
    from pbslife.bank import management
    from pbslife.cli.sbank.writing import writing

    with writing(store, cluster, account, reason) as writer:
        management.delete_account(writer.connection, writer.cluster, account, writer.act, force=force)
        writer.report(f"Deleted {account} on {writer.cluster}.")


@project.command("list")
def list_(
    cluster: options.Cluster = None,
    verbose: options.Verbose = False,
    form: FormatOption = Format.TABLE,
    store: StoreOption = None,
) -> None:
    """List accounts; with -v, under headings and with their parents and members."""
    with open_bank(store, cluster) as reader:
        rows = reader.bank.accounts(MemberQuery(cluster=cluster))
        reader.show_bare(rows, form, verbose, ("cluster", "account"), ("parent", "members"))


@project.command()
def useradd(
    account: options.Account,
    users: options.Users,
    cluster: options.Cluster = None,
    default: Annotated[
        bool | None,
        typer.Option(
            "--setdefault/--nosetdefault",
            " /-s",
            help="Make it the user's default account. An admin does unless told not to; a manager cannot.",
        ),
    ] = None,
    reason: options.Reason = "",
    store: StoreOption = None,
) -> None:
    """Make users members of an account."""
    carry_out(store, cluster, AddMembers(account=account, users=users, default=default, reason=reason))


@project.command()
def userdel(
    account: options.Account,
    users: options.Users,
    cluster: options.Cluster = None,
    reason: options.Reason = "",
    store: StoreOption = None,
) -> None:
    """Take users out of an account."""
    carry_out(store, cluster, RemoveMembers(account=account, users=users, reason=reason))


@project.command()
def expire(
    account: options.Account,
    cluster: options.Cluster = None,
    only: Annotated[
        int | None,
        typer.Option("--deposit", metavar="ID", help="Only this one, by its id in `sbank deposits`."),
    ] = None,
    at: options.At = None,
    reason: options.Reason = "",
    store: StoreOption = None,
) -> None:
    """End an account's deposits now, future and recurring ones too. A new deposit revives it."""
    from pbslife.bank import funds
    from pbslife.cli.sbank.writing import writing

    with writing(store, cluster, account, reason) as writer:
        then = writer.past_time(at)
        ended = funds.expire_account(
            writer.connection, writer.cluster, account, writer.act, only=only, at=then
        )
        writer.report(f"Ended {len(ended)} deposit{'s' * (len(ended) != 1)}.", account)


def _set_details(
    writer: "Writer", key: str, title: str | None, cost_centre: str | None, addresses: list[str] | None
) -> None:
    from pbslife.bank.management import set_details

    joined = None if addresses is None else " ".join(addresses).replace(",", " ")
    given = {"title": title, "cost_centre": cost_centre, "addresses": joined}
    wanted = {name: text for name, text in given.items() if text is not None}
    set_details(writer.connection, writer.cluster, {key: wanted}, writer.act)


def _set_managers(
    writer: "Writer", key: str, pis: list[str] | None, deputies: list[str] | None
) -> dict[str, bool]:
    """Replace the holders of each role that is given. Return the account's managers."""
    from pbslife.bank.managers import managers, set_managers

    if both := sorted(set(pis or ()) & set(deputies or ())):
        raise PbslifeError(f"{both[0]} can be the PI or a deputy, but not both")
    given = {True: pis, False: deputies}
    old = managers(writer.connection, writer.cluster, [key]).get(key, {})
    roles = {user: is_pi for user, is_pi in old.items() if given[is_pi] is None}
    roles |= {user: is_pi for is_pi, users in given.items() for user in users or ()}
    set_managers(writer.connection, writer.cluster, {key: roles}, writer.act)
    return roles
