"""Reads a manifest: the TOML file in a site's repository that lists its hooks."""

import codecs
import difflib
import json
import os
import re
import sys
import tomllib
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

from pbslife.admin.server_hooks import NEW_HOOK, ORDER, Hook, as_text
from pbslife.admin.site_hooks.package import Package, script_for
from pbslife.config.values import Value
from pbslife.errors import PbslifeError
from pbslife.hook.hooked_events import ALL_EVENTS, SERVER_EVENTS

DEFAULT_NAME = "hooks.toml"
NODE_EVENTS = (
    *("execjob_begin", "execjob_prologue", "execjob_launch", "execjob_attach", "execjob_preterm"),
    *("execjob_epilogue", "execjob_end", "execjob_abort", "execjob_resize", "execjob_postsuspend"),
    *("execjob_preresume", "exechost_startup", "exechost_periodic"),
)
DEFAULT_FREQ_SECONDS = 120
MAX_FILE_BYTES = MAX_LIBRARY_BYTES = 2 << 20

_MAX_SECONDS = 2**31 - 1
_PERIODIC_EVENTS = ("periodic", "exechost_periodic")
_USER_EVENTS = ("execjob_prologue", "execjob_epilogue", "execjob_preterm")
_FAIL_ACTIONS = {
    "offline_vnodes": ("execjob_begin", "execjob_prologue", "exechost_startup"),
    "clear_vnodes_upon_recovery": ("exechost_startup",),
    "scheduler_restart_cycle": ("execjob_begin", "execjob_prologue"),
}
"""Each with the events of which PBS wants the hook to have one."""


def _choices(allowed: Sequence[str]) -> Callable[[Value], tuple[str, ...]]:
    """Reads a list, or one text with commas as qmgr takes it."""

    def read(value: Value) -> tuple[str, ...]:
        given = ",".join([value.raw] if isinstance(value.raw, str) else value.texts()).split(",")
        words = sorted({word.strip() for word in given} - {"", "none"})
        for word in (word for word in words if word not in allowed):
            near = difflib.get_close_matches(word.lower(), allowed, 1)
            advice = f"did you mean {near[0]}?" if near else f"choose from {', '.join(allowed)}"
            raise value.error(f"has {word!r}, which PBS does not know; {advice}")
        return tuple(words)

    return read


def _user(value: Value) -> str:
    if value.text() not in ("pbsadmin", "pbsuser"):
        raise value.error("must be pbsadmin or pbsuser")
    return value.text()


def _as_is(value: Value) -> Value:
    return value


@dataclass(frozen=True, kw_only=True)
class _Table:
    script: Annotated[Value | None, _as_is] = None
    events: Annotated[tuple[str, ...] | None, _choices((*SERVER_EVENTS, "provision", *NODE_EVENTS))] = None
    order: Annotated[int, lambda value: value.whole_number(1, ORDER)] = NEW_HOOK.order
    alarm: Annotated[int, lambda value: value.whole_number(1, _MAX_SECONDS)] = NEW_HOOK.alarm_seconds
    freq: Annotated[int | None, lambda value: value.whole_number(1, _MAX_SECONDS)] = None
    fail_action: Annotated[tuple[str, ...], _choices(list(_FAIL_ACTIONS))] = ()
    user: Annotated[str, _user] = NEW_HOOK.user
    debug: Annotated[bool, Value.switch] = False
    enabled: Annotated[bool, Value.switch] = True
    config: Annotated[Value | None, _as_is] = None
    library: Annotated[Value | None, _as_is] = None
    watch: Annotated[bool, Value.switch] = True

    def __post_init__(self) -> None:
        if self.script is None:
            raise ValueError('it needs a script, such as script = "cap.py"')
        if self.events is None:
            raise ValueError('it needs events, such as events = ["queuejob"]')
        needs = {f"fail_action {action}": _FAIL_ACTIONS[action] for action in self.fail_action}
        needs |= {"freq": _PERIODIC_EVENTS} if self.freq else {}
        needs |= {"user pbsuser": _USER_EVENTS} if self.user == "pbsuser" else {}
        for setting, events in needs.items():
            if set(events).isdisjoint(self.events):
                raise ValueError(f"{setting} needs one of the events {', '.join(events)}")
        if self.order == ORDER and not set(ALL_EVENTS).isdisjoint(self.events):
            raise ValueError(
                f"order must be below {ORDER}, so that pbslife's own hook sees what this one changes"
            )
        if "provision" in self.events and len(self.events) > 1:
            raise ValueError("PBS lets a provision hook have no other event")


@dataclass(frozen=True, kw_only=True)
class _Document:
    hooks: Annotated[dict[str, Value], Value.entries]
    library: Annotated[Value | None, _as_is]


@dataclass(frozen=True, kw_only=True)
class SiteHook:
    package: Package
    hook: Hook
    """As the server is to have it."""


@dataclass(frozen=True, kw_only=True)
class Manifest:
    path: Path
    hooks: dict[str, SiteHook]

    def only(self, names: Collection[str]) -> "Manifest":
        for name in (name for name in names if name not in self.hooks):
            raise PbslifeError(f"{self.path} has no hook {name}; it has {', '.join(self.hooks) or 'none'}")
        return replace(self, hooks={name: one for name, one in self.hooks.items() if name in names})

    def for_events(self, events: Collection[str]) -> "Manifest":
        """With only these of the server's events, and with no hook watched."""
        hooks = {}
        for name, one in self.hooks.items():
            if kept := tuple(event for event in one.hook.events if event in events):
                hook = one.hook._replace(events=kept, freq_seconds=None, fail_actions=(), user=NEW_HOOK.user)
                hooks[name] = SiteHook(package=replace(one.package, is_watched=False), hook=hook)
        return replace(self, hooks=hooks)


def read_manifest(path: Path) -> Manifest:
    """Read it, and all the files that it names. Each error gives the file, the table and the key."""
    path = path / DEFAULT_NAME if path.is_dir() else path
    try:
        parsed = tomllib.loads(_content(path).decode())
    except OSError as error:
        raise PbslifeError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise PbslifeError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise PbslifeError(f"{path}: {error}") from None
    document = Value(parsed, str(path)).table(_Document, hooks={}, library=None)
    # A file that was cut short must not pass for the wish to delete every hook.
    if "hooks" not in parsed:
        raise PbslifeError(f"{path} has no [hooks.NAME]. To delete every hook, write the one line [hooks]")
    hooks = {}
    for name, value in document.hooks.items():
        if not isinstance(value.raw, dict):
            raise value.error("belongs in a hook's own table, such as [hooks.cap]")
        if not re.fullmatch(r"[A-Za-z][\w.-]{0,99}", name, re.ASCII) or name.startswith(("PBS", "pbslife_")):
            raise value.error(
                "must be a name of letters, digits, _, - and ., which begins with a letter, "
                "but not with PBS or pbslife_"
            )
        hooks[name] = _site_hook(path.parent, value.table(_Table, library=document.library))
    return Manifest(path=path, hooks=hooks)


def _site_hook(folder: Path, table: _Table) -> SiteHook:
    assert table.script and table.events is not None
    script = os.path.normpath(table.script.text())
    modules = dict(_modules(folder, table.library)) if table.library else {}
    files = {script: _named_file(folder, table.script, script)}
    for file in modules.values():
        if table.library and (folder / file).exists():
            files[file] = _named_file(folder, table.library, file)
    if table.library and sum(map(len, files.values())) - len(files[script]) > MAX_LIBRARY_BYTES:
        raise table.library.error(f"has over {MAX_LIBRARY_BYTES >> 20} MB of Python, which is the limit")
    is_periodic = not set(_PERIODIC_EVENTS).isdisjoint(table.events)
    package = Package(
        script=script,
        files=files,
        modules=modules,
        is_watched=table.watch and not set(SERVER_EVENTS).isdisjoint(table.events),
    )
    hook = Hook(
        events=table.events,
        order=table.order,
        alarm_seconds=table.alarm,
        enabled=table.enabled,
        script=script_for(package),
        config=_configuration(folder, table.config) if table.config else None,
        freq_seconds=(table.freq or DEFAULT_FREQ_SECONDS) if is_periodic else None,
        fail_actions=table.fail_action,
        user=table.user,
        debug=table.debug,
    )
    return SiteHook(package=package, hook=hook)


def _content(path: Path) -> bytes:
    """An editor's byte order mark is left out, since a hook's `json.load` would fail on it."""
    with path.open("rb") as file:
        content = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise PbslifeError(f"{path} has over {MAX_FILE_BYTES >> 20} MB, which is the limit")
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in content:
        raise PbslifeError(f"{path}: not UTF-8 text; save it as UTF-8")
    return content.removeprefix(codecs.BOM_UTF8)


def _named_file(folder: Path, setting: Value, name: str) -> bytes:
    try:
        return _content(folder / name)
    except OSError as error:
        raise setting.error(f"names {folder / name}, which cannot be read: {error.strerror}") from None


def _configuration(folder: Path, setting: Value) -> str:
    text = as_text(_named_file(folder, setting, setting.text()))
    if setting.text().lower().endswith(".json"):
        try:
            json.loads(text)
        except ValueError as error:
            raise setting.error(f"names {folder / setting.text()}, which is not JSON: {error}") from None
    return text


def _modules(folder: Path, setting: Value) -> Iterator[tuple[str, str]]:
    """Each module's name and its file. A folder's modules are imported as if it were on sys.path."""
    found: dict[str, Path] = {}
    for given in [setting.raw] if isinstance(setting.raw, str) else setting.texts():
        if not given.strip():
            raise setting.error("is empty; name a folder or a file, or leave it out")
        path = folder / given
        is_one = path.is_file() or (path / "__init__.py").is_file()
        members = [path] if is_one else sorted(path.iterdir()) if path.is_dir() else []
        modules = [module for member in members for module in _modules_in(member, "")]
        if not modules:
            raise setting.error(f"names {path}, which is neither a Python module nor a folder that has one")
        for name, file in modules:
            if name in (*sys.stdlib_module_names, "pbs", "pbs_ifl", "pbslife"):
                raise setting.error(f"has {file}, which would hide the server's own module {name}")
            if found.setdefault(name, file) != file:
                raise setting.error(f"has two modules named {name}: {found[name]} and {file}")
    return ((name, os.path.relpath(file, folder)) for name, file in sorted(found.items()))


def _modules_in(path: Path, prefix: str) -> list[tuple[str, Path]]:
    name = path.name.removesuffix(".py")
    if not name.isidentifier() or name.startswith("__"):
        return []
    if not path.is_dir():
        return [(prefix + name, path)] if path.suffix == ".py" else []
    inner = [module for one in sorted(path.iterdir()) for module in _modules_in(one, f"{prefix}{name}.")]
    start = path / "__init__.py"
    return [(prefix + name, start), *inner] if inner or start.is_file() else []
