"""Installs, upgrades and removes the hooks. Each is planned first, and undone if it fails midway."""

import time
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import NamedTuple

from pbslife.admin import deployment, library, server_hooks
from pbslife.admin.server_files import content_of, make_folders, replaced
from pbslife.admin.server_hooks import Command, commands_between, hook_name, list_hooks, our_hook, ours
from pbslife.collector.enforcement.uninstall import UNINSTALLED, banks_holds, stop_holding
from pbslife.config import Config
from pbslife.errors import PbslifeError
from pbslife.hook import layout, settings
from pbslife.hook.hooked_events import ALL_EVENTS, BANK_EVENTS, DEFAULT_EVENTS
from pbslife.server.pbs_server import PbsServer


class Deploy(NamedTuple):
    events: tuple[str, ...]
    commands: list[Command]
    copies_library: bool
    changes_settings: bool


class Uninstall(NamedTuple):
    commands: list[Command]
    library_users: list[str]
    """The site's hooks that import the library. While there are any, it stays."""
    held_jobs: list[str]
    """The jobs that the bank had put on hold."""


def deploy(
    server: PbsServer,
    config: Config,
    events: Sequence[str] | None = None,
    *,
    dry_run: bool = False,
    clock: Callable[[], float] = time.time,
) -> Deploy:
    """Hook `events`, else the configuration's, else those of the last deploy, else the default ones."""
    present = ours(list_hooks(server))
    server_hooks.require_version(server)
    last = deployment.last_deployment(server.folder)
    chosen = tuple(events or config.hooks.events or (last and last.events) or DEFAULT_EVENTS)
    hooked = _with_bank(chosen) if deployment.bank_is_on(server, config) else chosen
    wanted = {hook_name(event): our_hook(event, config.hooks.alarm_seconds) for event in hooked}
    switches = settings.text_of({"refuse_unsafe_text": config.hooks.refuse_unsafe_text}).encode()
    plan = Deploy(
        events=hooked,
        commands=commands_between(present, wanted),
        copies_library=not library.is_current(server.folder),
        changes_settings=content_of(server.folder / layout.SETTINGS) != switches,
    )
    if dry_run:
        return plan
    make_folders(server)
    state = deployment.new_deployment(server, config, chosen, int(clock()))
    with (
        library.installed(server.folder),
        replaced(server.folder / layout.SETTINGS, switches),
        replaced(server.folder / deployment.FILE, state),
    ):
        server_hooks.change_hooks(server, present, wanted)
    (server.folder / UNINSTALLED).unlink(missing_ok=True)
    return plan


def uninstall(server: PbsServer, *, dry_run: bool = False) -> Uninstall:
    """Delete our hooks, and release the bank's holds.

    The spool and the store stay. So do the bank's files, so that the gate is back with the next deploy.
    """
    hooks = list_hooks(server)
    present = ours(hooks)
    users = [name for name, hook in hooks.items() if name not in present and "pbslife.hook" in hook.script]
    commands = commands_between(present, {})
    with closing(server.session()) as session:
        if dry_run:
            return Uninstall(commands, users, banks_holds(session, server.folder))
        server_hooks.change_hooks(server, present, {})
        if not users:
            library.remove(server.folder)
        for name in (layout.SETTINGS, deployment.FILE):
            (server.folder / name).unlink(missing_ok=True)
        return Uninstall(commands, users, stop_holding(session, server.folder))


def _with_bank(chosen: tuple[str, ...]) -> tuple[str, ...]:
    missing = [event for event in BANK_EVENTS if event in DEFAULT_EVENTS and event not in chosen]
    if missing:
        raise PbslifeError(
            f"the bank is on, and needs hooks for {', '.join(missing)}. Add them to the events, or turn the "
            "bank off with `sbank cluster set --mode off`."
        )
    return tuple(event for event in ALL_EVENTS if event in (*chosen, *BANK_EVENTS))
