"""`pbslife deploy`."""

from typing import Annotated

import typer

from pbslife.admin import deploy as admin
from pbslife.admin.server_hooks import SHIPPED
from pbslife.cli.common import ClusterOption, StoreOption, new_app
from pbslife.config import load_config
from pbslife.config.tables import chosen_events
from pbslife.errors import PbslifeError
from pbslife.hook import layout
from pbslife.server.pbs_server import PbsServer, local_server

app = new_app()


@app.command()
def deploy(
    events: Annotated[
        list[str] | None,
        typer.Option(
            "--events", metavar="A,B", help="Hook only these events, now and in later upgrades; or all."
        ),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the qmgr commands; change nothing.")
    ] = False,
    uninstall: Annotated[
        bool, typer.Option("--uninstall", help="Remove the hooks, and keep the data.")
    ] = False,
    store: StoreOption = None,
    cluster: ClusterOption = None,
) -> None:
    """Install or upgrade the hooks on this PBS server. Run it as root, as often as you like."""
    if uninstall and events:
        raise PbslifeError("--uninstall removes every hook. To keep some, deploy with --events naming those.")
    if uninstall and (store or cluster):
        raise PbslifeError("--uninstall reads no store, so it takes neither --store nor --cluster.")
    chosen = chosen_events(",".join(events).split(",")) if events else None
    server = local_server()
    if uninstall:
        _show_uninstall(server, admin.uninstall(server, dry_run=dry_run), dry_run)
    else:
        config = load_config(store=store, cluster=cluster)
        _show_deploy(server, admin.deploy(server, config, chosen, dry_run=dry_run), dry_run)


def _show_deploy(server: PbsServer, plan: admin.Deploy, dry_run: bool) -> None:
    if plan.copies_library:
        print(f"# copy the hook library to {server.folder / layout.LIBRARY}")
    if plan.changes_settings:
        print(f"# write {server.folder / layout.SETTINGS}")
    for command in plan.commands:
        print(command.shell_text())
    if not (plan.commands or plan.copies_library or plan.changes_settings):
        print(f"# Nothing to change: the hooks on {server.name} are up to date.")
    elif dry_run:
        print("# A dry run: nothing was changed.")
    else:
        print(f"\nDeployed on {server.name}, from the next event on: {', '.join(plan.events)}.")
        print("Next, start or restart `pbslife collect`, and check with `pbslife doctor`.")
        print(f"A systemd unit and a configuration file are in {(SHIPPED / 'deploy').resolve()}.")


def _show_uninstall(server: PbsServer, plan: admin.Uninstall, dry_run: bool) -> None:
    for command in plan.commands:
        print(command.shell_text())
    if count := len(plan.held_jobs):
        print(f"# release the bank's hold on {count:,} job{'s' * (count != 1)}")
    if plan.library_users:
        print(f"# The hook library stays, because these hooks import it: {', '.join(plan.library_users)}")
    if dry_run:
        print("# A dry run: nothing was changed.")
    else:
        print(f"No pbslife hook is left on {server.name}. The store and {server.spool} are kept.")
