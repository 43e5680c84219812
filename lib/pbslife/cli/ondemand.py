"""`pbslife ondemand`: the portal and the balance warning in Open OnDemand."""

import os
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pbslife.cli.common import ClusterOption, StoreOption, new_app, remark
from pbslife.config import load_config
from pbslife.errors import PbslifeError

if TYPE_CHECKING:
    from pbslife.bank.queries import Bank
    from pbslife.store.database import Store

app = new_app("Put the portal and users' balances in Open OnDemand.")
_NAMED_USERS = 5


@app.command()
def install(
    folder: Annotated[Path, typer.Argument(help="The app's folder.")] = Path("/var/www/ood/apps/sys/pbslife"),
) -> None:
    """Install the portal as an app. Run it as root on OnDemand's host, and again after an upgrade."""
    from pbslife.admin.ondemand_app import closed_to_users, install_app
    from pbslife.admin.server_hooks import SHIPPED

    install_app(folder)
    print(f"Installed the app in {folder}. Users get it after Help > Restart Web Server.")
    print(f"The systemd timer for the balance warning is in {(SHIPPED / 'deploy').resolve()}.")
    if closed := closed_to_users():
        remark("pbslife", f"the app cannot start for users who may not enter {closed}, which it needs")


@app.command()
def balances(
    folder: Annotated[Path, typer.Argument(help="A folder for these files alone.")] = Path(
        "/run/pbslife-balances"
    ),
    unit: Annotated[str | None, typer.Option("--unit", metavar="NAME", help="Only this unit.")] = None,
    cluster: ClusterOption = None,
    store: StoreOption = None,
) -> None:
    """Write each user's balances, for OnDemand's warning, in a file that only they can read."""
    from pbslife.admin.ondemand_balances import balance_documents
    from pbslife.admin.private_files import write_private_files
    from pbslife.api.remote_bank import RemoteBank
    from pbslife.cli.backend import open_backend
    from pbslife.outputs.words import counted

    if os.geteuid() != 0:
        raise PbslifeError("only root can give each user their own file; run this as root")
    config = load_config(store=store, cluster=cluster)

    def on_store(opened: "Store") -> "Bank":
        from pbslife.bank.sql_bank import SqlBank

        return SqlBank(opened, timezone=config.timezone)

    with open_backend(config, "pbslife", on_store=on_store, on_server=RemoteBank) as bank:
        documents = balance_documents(bank, config.cluster, unit, int(time.time()))
    unknown = write_private_files(folder, documents)
    print(f"Wrote the balances of {counted(len(documents) - len(unknown), 'user')} in {folder}.")
    if unknown:
        names = ", ".join(unknown[:_NAMED_USERS]) + ", ..." * (len(unknown) > _NAMED_USERS)
        remark("pbslife", f"left out {counted(len(unknown), 'member')} with no login here: {names}")
