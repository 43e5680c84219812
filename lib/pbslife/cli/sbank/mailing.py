"""`sbank mail`."""

import secrets
import time
from functools import partial
from typing import Annotated

import typer

from pbslife.bank.accounts import account_key
from pbslife.cli.common import FormatOption, StoreOption, new_app
from pbslife.cli.sbank import options
from pbslife.cli.sbank.reading import warn
from pbslife.cli.sbank.writing import inspecting, writing
from pbslife.config import load_config
from pbslife.config.values import is_address
from pbslife.delivery.mail import outbox
from pbslife.delivery.mail.outbox import Letter, State
from pbslife.errors import PbslifeError
from pbslife.outputs.listing import Column, Format, write_listing
from pbslife.times import local_text

mail = new_app("Try the mail server, and see what the managers of accounts have been sent.")

AnAccount = Annotated[str | None, typer.Option("--account", "-a", metavar="NAME", help="Only this account.")]


@mail.command()
def test(address: Annotated[str, typer.Argument(metavar="ADDRESS", help="Whom to send it to.")]) -> None:
    """Send a message now, with the configured settings, and say what the mail server answered."""
    from pbslife.delivery.mail.smtp import MailServer, MessageRefusedError

    config = load_config()
    if config.mail is None:
        raise PbslifeError(f"mail is off. To turn it on, set sender and domain under [mail] in {config.path}")
    if not is_address(address):
        raise PbslifeError(f"{address[:80]!r} is not a mail address; write one such as ada@example.org")
    text = "This is from `sbank mail test`. Mail from the allocation bank reaches you.\n"
    letter = Letter("A test of the allocation bank's mail", text, [secrets.token_hex()])
    server = MailServer(config.mail)
    try:
        server.send(outbox.addressed(letter, address, cluster="", account="", kind="", now=int(time.time())))
    except MessageRefusedError as error:
        raise PbslifeError(f"{server.name} refuses a message to {address}: {error}") from None
    finally:
        server.close()
    print(f"{server.name} has taken a message for {address}. See that it arrives.")


@mail.command("list")
def list_(
    state: Annotated[State | None, typer.Option("--state", help="Only the messages in this state.")] = None,
    account: AnAccount = None,
    cluster: options.Cluster = None,
    form: FormatOption = Format.TABLE,
    store: StoreOption = None,
) -> None:
    """List the messages that wait, and those that were sent or have failed in the last 90 days."""
    with inspecting(store, cluster, account) as view:
        messages = outbox.listed_messages(
            view.connection, view.cluster, state, account and account_key(account)
        )
        mail_state = outbox.mail_state(view.connection, view.cluster)
    away = mail_state.error if mail_state else None
    rows = (
        one._asdict() | {"error": one.error or (away if one.state == State.WAITING else None)}
        for one in messages
    )
    local = dict.fromkeys((Format.TABLE, Format.CSV), partial(local_text, zone=view.config.zone))
    written, ended = (Column(name, name, local) for name in ("written_at", "ended_at"))
    write_listing(rows, (written, "state", ended, "account", "kind", "address", "subject", "error"), form)
    if mail_state is None:
        warn(f"mail is off on {view.cluster}: its collector has not been started with a [mail] table")


@mail.command()
def retry(account: AnAccount = None, cluster: options.Cluster = None, store: StoreOption = None) -> None:
    """Let the collector try the failed messages again."""
    with writing(store, cluster, account) as writer:
        if outbox.mail_state(writer.connection, writer.cluster) is None:
            raise PbslifeError(f"mail is off on {writer.cluster}; start its collector with a [mail] table")
        count = outbox.send_again(writer.connection, writer.cluster, account and account_key(account))
        writer.report(f"The collector will try {count:,} failed message{'s' * (count != 1)} again.")
