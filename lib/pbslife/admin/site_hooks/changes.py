"""Brings the server's hooks into line with a manifest, or back. A hook that none has named is left alone."""

import fcntl
import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace

from pbslife.admin import library, server_hooks
from pbslife.admin.server_files import content_of, make_folders, write_whole
from pbslife.admin.server_hooks import NEW_HOOK, HalfChangedError, Hook, list_hooks, ours
from pbslife.admin.site_hooks import applied
from pbslife.admin.site_hooks.applied import Applied, last_applied
from pbslife.admin.site_hooks.manifest import Manifest
from pbslife.admin.site_hooks.syntax import require_compilable
from pbslife.errors import PbslifeError
from pbslife.hook import layout
from pbslife.hook.watch import counts
from pbslife.server.pbs_server import PbsServer

_ABSENT = re.compile(r"^(\S+) +\S*(?:down|state-unknown|Stale|unresolvable|sleep)", re.MULTILINE)


@dataclass(frozen=True, kw_only=True)
class Plan:
    present: dict[str, Hook]
    """The hooks that are to change or go, as the server has them."""
    wanted: dict[str, Hook]
    """The hooks that are to change or come."""
    copies_library: bool = False
    retired: tuple[str, ...] = ()
    """The hooks that are to go, but can only be disabled for now."""

    @property
    def names(self) -> list[str]:
        return list(self.wanted | self.present)


def plan(server: PbsServer, manifest: Manifest) -> Plan:
    hooks = list_hooks(server)
    server_hooks.require_version(server)
    require_compilable(server.python, manifest)
    packages = [one.package for one in manifest.hooks.values()]
    needs_library = any(package.is_watched or package.uses_library for package in packages)
    copies_library = needs_library and not library.is_current(server.folder)
    if copies_library and ours(hooks):
        raise PbslifeError(
            "the server's hook library is missing, or from another version of pbslife. "
            "Run `pbslife deploy` first."
        )
    last = last_applied(server.folder)
    unfinished = last.replaced if last.is_unfinished else {}
    dropped: dict[str, Hook | None] = dict.fromkeys([*last.hooks, *last.retired, *unfinished])
    wanted = dropped | {name: one.hook for name, one in manifest.hooks.items()}
    return replace(_safely_between(server, hooks, wanted), copies_library=copies_library)


def _safely_between(server: PbsServer, hooks: Mapping[str, Hook], wanted: Mapping[str, Hook | None]) -> Plan:
    """Taking a hook from the nodes cannot be undone while one of them is down, and at most sites one is.

    PBS then keeps the name taken. If only the events were changed, it may later delete the hook on that node.
    """
    on_nodes = [name for name in wanted if name in hooks and hooks[name].is_on_nodes]
    leaving = [name for name in on_nodes if not (wanted[name] or NEW_HOOK).is_on_nodes]
    if not leaving or not (absent := _ABSENT.search(server.run(["pbsnodes", "-l"], "").stdout)):
        return between(hooks, wanted)
    for name in (name for name in leaving if wanted[name]):
        raise PbslifeError(
            f"{name} would lose all its events of the execution host, which cannot be undone while "
            f"{absent[1]} is down. Until it is up, apply a manifest that gives the hook for the server "
            "another name."
        )
    disabled = {name: hooks[name]._replace(enabled=False) for name in leaving}
    return replace(between(hooks, {**wanted, **disabled}), retired=tuple(leaving))


def between(hooks: Mapping[str, Hook], wanted: Mapping[str, Hook | None]) -> Plan:
    changed = {name: hook for name, hook in wanted.items() if hooks.get(name) != hook}
    return Plan(
        present={name: hooks[name] for name in changed if name in hooks},
        wanted={name: hook for name, hook in changed.items() if hook},
    )


def apply(server: PbsServer, manifest: Manifest) -> Plan:
    plan(server, manifest)  # A refusal must not even leave the folder behind.
    with _alone(server):
        todo, last = plan(server, manifest), last_applied(server.folder)
        hooks = {name: one.hook for name, one in manifest.hooks.items()}
        path = os.path.abspath(manifest.path)
        record = replace(last, manifest=path, hooks=hooks, retired=todo.retired, is_unfinished=False)
        replaced = {name: todo.present.get(name) for name in todo.names}
        # An apply that changes no hook leaves the way back from the last one that did.
        if last.is_unfinished:
            record = replace(record, replaced=replaced | last.replaced)
        elif todo.names:
            earlier = Applied(manifest=last.manifest, hooks=last.hooks, retired=last.retired)
            record = replace(record, replaced=replaced, earlier=earlier)
        _carry_out(server, todo, record, meanwhile=record)
    return todo


def roll_back(server: PbsServer, *, dry_run: bool = False) -> Plan:
    list_hooks(server)  # It explains itself to a user who is not root.
    with nullcontext() if dry_run else _alone(server):
        last = last_applied(server.folder)
        if last.earlier is None:
            raise PbslifeError("there is no apply to roll back. To go back further, apply an older manifest.")
        todo = _safely_between(server, list_hooks(server), last.replaced)
        if not dry_run:
            retired = tuple(dict.fromkeys(last.earlier.retired + todo.retired))
            _carry_out(server, todo, replace(last.earlier, retired=retired), meanwhile=last)
    return todo


def _carry_out(server: PbsServer, todo: Plan, record: Applied, meanwhile: Applied) -> None:
    """The record `meanwhile` lets the next run finish the work if this is killed, or the server goes."""
    path = server.folder / applied.FILE
    before = content_of(path)
    with library.installed(server.folder) if todo.copies_library else nullcontext():
        write_whole(path, replace(meanwhile, is_unfinished=True).content())
        try:
            server_hooks.change_hooks(server, todo.present, todo.wanted)
        except HalfChangedError as error:
            raise PbslifeError(f"{error} Or run `pbslife hooks rollback` then.") from None
        except PbslifeError:
            write_whole(path, before)
            raise
    if before != record.content():  # A hook may have been made by hand, or by an apply that was killed.
        managed = {name: hook for name, hook in list_hooks(server).items() if name in record.hooks}
        server_hooks.run_commands(server, server_hooks.stop_stray_timers(managed))
    write_whole(path, record.content())
    # A changed hook begins its counts again, so that its mended faults are no longer reported.
    for name in todo.names:
        shutil.rmtree(server.folder / layout.WATCHED / name, ignore_errors=True)
    for name, hook in record.hooks.items():
        if hook.script.startswith(layout.WATCHED_HEADING):
            folder = server.folder / layout.WATCHED / name
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_whole(folder / counts.MANIFEST, os.fsencode(record.manifest))


@contextmanager
def _alone(server: PbsServer) -> Iterator[None]:
    make_folders(server)
    with (server.folder / "site-hooks.lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise PbslifeError("another `pbslife hooks` is changing the hooks; try again after it") from None
        yield
