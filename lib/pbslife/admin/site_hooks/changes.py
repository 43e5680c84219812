"""Brings the server's hooks into line with a manifest, or back. A hook that none has named is left alone."""

import fcntl
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace

from pbslife.admin import library, server_hooks
from pbslife.admin.server_files import content_of, make_folders, write_whole
from pbslife.admin.server_hooks import HalfChangedError, Hook, list_hooks, ours
from pbslife.admin.site_hooks import applied
from pbslife.admin.site_hooks.applied import Applied, last_applied
from pbslife.admin.site_hooks.manifest import Manifest
from pbslife.admin.site_hooks.syntax import require_compilable
from pbslife.errors import PbslifeError
from pbslife.hook import layout
from pbslife.hook.watch import counts
from pbslife.server.pbs_server import PbsServer


@dataclass(frozen=True, kw_only=True)
class Plan:
    present: dict[str, Hook]
    """The hooks that are to change or go, as the server has them."""
    wanted: dict[str, Hook]
    """The hooks that are to change or come."""
    copies_library: bool = False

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
    dropped: dict[str, Hook | None] = dict.fromkeys(last_applied(server.folder).hooks)
    wanted = dropped | {name: one.hook for name, one in manifest.hooks.items()}
    return replace(between(hooks, wanted), copies_library=copies_library)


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
        record = replace(last, manifest=os.path.abspath(manifest.path), hooks=hooks)
        # An apply that changes no hook leaves the way back from the last one that did.
        if todo.names:
            earlier = Applied(manifest=last.manifest, hooks=last.hooks)
            record = replace(record, replaced={n: todo.present.get(n) for n in todo.names}, earlier=earlier)
        _carry_out(server, todo, record, meanwhile=record)
    return todo


def roll_back(server: PbsServer, *, dry_run: bool = False) -> Plan:
    list_hooks(server)  # It explains itself to a user who is not root.
    with nullcontext() if dry_run else _alone(server):
        last = last_applied(server.folder)
        if last.earlier is None:
            raise PbslifeError("there is no apply to roll back. To go back further, apply an older manifest.")
        todo = between(list_hooks(server), last.replaced)
        if not dry_run:
            _carry_out(server, todo, last.earlier, meanwhile=last)
    return todo


def _carry_out(server: PbsServer, todo: Plan, record: Applied, meanwhile: Applied) -> None:
    """The record `meanwhile` lets a rollback finish the work if this is killed, or the server goes away."""
    path = server.folder / applied.FILE
    before = content_of(path)
    with library.installed(server.folder) if todo.copies_library else nullcontext():
        write_whole(path, meanwhile.content())
        try:
            server_hooks.change_hooks(server, todo.present, todo.wanted)
        except HalfChangedError as error:
            raise PbslifeError(f"{error} Or run `pbslife hooks rollback` then.") from None
        except PbslifeError:
            write_whole(path, before)
            raise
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
