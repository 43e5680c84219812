"""Installs, upgrades and removes the hooks. Each is planned first, and undone if it fails midway."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from pbslife.admin import deployment, library, server_hooks
from pbslife.admin.server_hooks import Command, Hook, commands_between, hook_name, list_hooks, our_hook, ours
from pbslife.collector.enforcement.uninstall import UNINSTALLED, banks_holds, stop_holding
from pbslife.config import Config
from pbslife.errors import PbslifeError
from pbslife.hook import layout, settings
from pbslife.hook.hooked_events import ALL_EVENTS, BANK_EVENTS, DEFAULT_EVENTS
from pbslife.hook.spool import losses_text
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
    present = ours(_hooks_of(server))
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
        changes_settings=_content(server.folder / layout.SETTINGS) != switches,
    )
    if dry_run:
        return plan
    _make_folders(server)
    state = deployment.new_deployment(server, config, chosen, int(clock()))
    with (
        library.installed(server.folder),
        _replaced(server.folder / layout.SETTINGS, switches),
        _replaced(server.folder / deployment.FILE, state),
    ):
        _change_hooks(server, present, plan.commands)
    (server.folder / UNINSTALLED).unlink(missing_ok=True)
    return plan


def uninstall(server: PbsServer, *, dry_run: bool = False) -> Uninstall:
    """Delete our hooks, and release the bank's holds.

    The spool and the store stay. So do the bank's files, so that the gate is back with the next deploy.
    """
    hooks = _hooks_of(server)
    present = ours(hooks)
    users = [name for name, hook in hooks.items() if name not in present and "pbslife.hook" in hook.script]
    commands = commands_between(present, {})
    with closing(server.session()) as session:
        if dry_run:
            return Uninstall(commands, users, banks_holds(session, server.folder))
        _change_hooks(server, present, commands)
        if not users:
            library.remove(server.folder)
        for name in (layout.SETTINGS, deployment.FILE):
            (server.folder / name).unlink(missing_ok=True)
        return Uninstall(commands, users, stop_holding(session, server.folder))


def _hooks_of(server: PbsServer) -> dict[str, Hook]:
    try:
        next(server.folder.parent.iterdir(), None)
    except OSError as error:
        raise PbslifeError(
            f"{server.folder.parent}: {error.strerror}. Run this as root on the PBS server's host."
        ) from None
    return list_hooks(server)


def _with_bank(chosen: tuple[str, ...]) -> tuple[str, ...]:
    missing = [event for event in BANK_EVENTS if event in DEFAULT_EVENTS and event not in chosen]
    if missing:
        raise PbslifeError(
            f"the bank is on, and needs hooks for {', '.join(missing)}. Add them to the events, or turn the "
            "bank off with `sbank cluster set --mode off`."
        )
    return tuple(event for event in ALL_EVENTS if event in (*chosen, *BANK_EVENTS))


def _make_folders(server: PbsServer) -> None:
    for folder in (server.folder, server.spool):
        folder.mkdir(mode=0o700, exist_ok=True)
        folder.chmod(0o700)
    counter = server.folder / layout.LOSSES
    if not _content(counter):
        counter.touch(mode=0o600)
        counter.write_bytes(losses_text(0, ""))


def _change_hooks(server: PbsServer, before: Mapping[str, Hook], commands: list[Command]) -> None:
    try:
        server_hooks.run_commands(server, commands)
    except (PbslifeError, KeyboardInterrupt) as error:
        cause = str(error) or "interrupted"
        try:
            server_hooks.run_commands(server, commands_between(ours(list_hooks(server)), before))
        except PbslifeError as second:
            raise PbslifeError(
                f"{cause}\nPutting the hooks back as they were failed too: {second}\n"
                "Run this again when the server answers. Meanwhile the hooks let requests through."
            ) from None
        raise PbslifeError(f"{cause}\nThe hooks are as they were before.") from None


@contextmanager
def _replaced(path: Path, content: bytes) -> Iterator[None]:
    previous = _content(path)
    _write(path, content)
    try:
        yield
    except BaseException:
        if previous is None:
            path.unlink()
        else:
            _write(path, previous)
        raise


def _content(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


def _write(path: Path, content: bytes) -> None:
    new = path.with_suffix(".new")
    new.touch(mode=0o600)
    new.write_bytes(content)
    new.replace(path)
