"""`sbank project`. As in slurm-bank, a project is an account."""

from typing import Annotated

import typer

from pbslife.bank import funds, management
from pbslife.bank.accounts import default_accounts
from pbslife.bank.queries import MemberQuery
from pbslife.cli.common import FormatOption, StoreOption, new_app
from pbslife.cli.sbank import options
from pbslife.cli.sbank.reading import open_bank
from pbslife.cli.sbank.writing import check_texts, start_bank, writing
from pbslife.errors import PbslifeError
from pbslife.outputs.listing import Format

project = new_app("Manage accounts and their members.")

Parent = Annotated[
    str | None,
    typer.Option("--parent", "-p", metavar="NAME", help="An account whose limit caps this one too."),
]


@project.command()
def create(
    account: options.Account,
    cluster: options.Cluster = None,
    parent: Parent = None,
    store: StoreOption = None,
) -> None:
    """Create an account, with no hours."""
    check_texts(parent=parent)
    with writing(store, cluster, new=True) as writer:
        start_bank(writer)
        management.create_account(writer.connection, writer.cluster, account, parent, act=writer.act)
        writer.report(f"Created {account} on {writer.cluster}.")


@project.command()
def modify(
    account: options.Account,
    cluster: options.Cluster = None,
    parent: Parent = None,
    no_parent: Annotated[bool, typer.Option("--no-parent", help="Take it from under its parent.")] = False,
    store: StoreOption = None,
) -> None:
    """Give an account another parent. Its usage goes with it."""
    if (parent is None) != no_parent:
        raise PbslifeError("give either --parent NAME or --no-parent")
    check_texts(parent=parent)
    with writing(store, cluster, account) as writer:
        management.set_parent(writer.connection, writer.cluster, account, parent, act=writer.act)
        writer.report(f"Moved {account} under {parent or 'no parent'}.", account)


@project.command()
def delete(
    account: options.Account,
    cluster: options.Cluster = None,
    force: Annotated[bool, typer.Option("--force", help="Even if it has live jobs or reservations.")] = False,
    reason: options.Reason = "",
    store: StoreOption = None,
) -> None:
    """Delete an account. Its entries stay in the ledger."""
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
        bool, typer.Option("--setdefault/--nosetdefault", " /-s", help="Make it the user's default account.")
    ] = True,
    store: StoreOption = None,
) -> None:
    """Make users members of an account."""
    add_members(store, cluster, account, users, default)


@project.command()
def userdel(
    account: options.Account, users: options.Users, cluster: options.Cluster = None, store: StoreOption = None
) -> None:
    """Take users out of an account."""
    with writing(store, cluster, account) as writer:
        for user in options.each(users):
            check_texts(user=user)
            management.remove_member(writer.connection, writer.cluster, account, user, act=writer.act)
            default = default_accounts(writer.connection, writer.cluster, [user]).get(user)
            now = f"Their default account is {default}." if default else "They have no account left."
            writer.report(f"Removed {user} from {account}. {now}")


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
    with writing(store, cluster, account, reason) as writer:
        then = writer.past_time(at)
        ended = funds.expire_account(
            writer.connection, writer.cluster, account, writer.act, only=only, at=then
        )
        writer.report(f"Ended {len(ended)} deposit{'s' * (len(ended) != 1)}.", account)


def add_members(
    store: str | None, cluster: str | None, account: str, users: list[str], default: bool
) -> None:
    with writing(store, cluster, account) as writer:
        for user in options.each(users):
            management.add_member(
                writer.connection, writer.cluster, account, user, default=default, act=writer.act
            )
            now = default_accounts(writer.connection, writer.cluster, [user])[user]
            writer.report(f"{user} is a member of {account}. Their default account is {now}.")
