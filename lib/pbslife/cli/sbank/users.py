"""`sbank user`."""

from pbslife.bank.desk import AddMembers, ChooseDefault
from pbslife.bank.queries import MemberQuery
from pbslife.cli.common import FormatOption, StoreOption, new_app
from pbslife.cli.sbank import options
from pbslife.cli.sbank.desks import carry_out, open_desk
from pbslife.cli.sbank.reading import open_bank
from pbslife.outputs.listing import Format

user = new_app("See users, and see or choose their default accounts.")


@user.command()
def create(
    account: options.Account, names: options.Users, cluster: options.Cluster = None, store: StoreOption = None
) -> None:
    """Make users members of an account. Their first account becomes their default."""
    carry_out(store, cluster, AddMembers(account=account, users=names, default=False))


@user.command("default")
def choose_default(
    account: options.Account,
    cluster: options.Cluster = None,
    name: options.OtherUser = None,
    store: StoreOption = None,
) -> None:
    """Choose which of your accounts pays for jobs that name none."""
    with open_desk(store, cluster, writes=True) as reader:
        reader.carry_out(ChooseDefault(account=account, user=name or reader.caller))


@user.command("list")
def list_(
    cluster: options.Cluster = None,
    account: options.AnyAccounts = None,
    name: options.AnyUsers = None,
    verbose: options.Verbose = False,
    form: FormatOption = Format.TABLE,
    store: StoreOption = None,
) -> None:
    """List users and their default accounts; with -v, under headings and with all their accounts."""
    with open_bank(store, cluster) as reader:
        rows = reader.bank.users(
            MemberQuery(cluster=cluster, account=options.each(account), user=options.each(name))
        )
        reader.show_bare(rows, form, verbose, ("user", "default_account"), ("cluster", "accounts"))


@user.command("account")
def default_account(
    cluster: options.Cluster = None,
    name: options.OtherUser = None,
    verbose: options.Verbose = False,
    form: FormatOption = Format.TABLE,
    store: StoreOption = None,
) -> None:
    """Show your default account."""
    with open_bank(store, cluster) as reader:
        row = reader.default_account(name)
        reader.show_bare([row], form, verbose, ("default_account",), ("user", "cluster", "accounts"))
