"""Writes a manifest and its files from the hooks that a server has."""

import json
import os
from collections.abc import Mapping
from pathlib import Path

from pbslife.admin.server_hooks import NEW_HOOK, Hook, as_bytes, list_hooks, ours
from pbslife.admin.site_hooks.applied import last_applied
from pbslife.admin.site_hooks.manifest import DEFAULT_FREQ_SECONDS, DEFAULT_NAME
from pbslife.admin.site_hooks.package import Package, package_of
from pbslife.errors import PbslifeError
from pbslife.hook.hooked_events import SERVER_EVENTS
from pbslife.server.pbs_server import PbsServer

SHIPPED_WITH_PBS = "pbs_cgroups"
_HEADING = "# The site's PBS hooks. `pbslife hooks plan {0}` compares them with the server.\n"


def exported_files(server: PbsServer, manifest_name: str = DEFAULT_NAME) -> dict[str, bytes]:
    """The manifest and all that it names, by their paths from its folder."""
    hooks, applied = list_hooks(server), last_applied(server.folder)
    managed = applied.hooks
    files: dict[str, bytes] = {}
    tables = []
    for name, hook in hooks.items():
        is_unused = name == SHIPPED_WITH_PBS and not hook.enabled and name not in managed
        if name not in (*ours(hooks), *applied.retired) and not is_unused:
            tables.append(_table(name, hook, files, is_managed=name in managed))
    return {
        manifest_name: "\n".join([_HEADING.format(manifest_name), *(tables or ["[hooks]\n"])]).encode()
    } | files


def _table(name: str, hook: Hook, files: dict[str, bytes], *, is_managed: bool) -> str:
    package = package_of(hook.script, f"{name}.py")
    place = _place_for(name, package, files)
    files |= {place[path]: source for path, source in package.files.items()}
    is_watchable = not set(SERVER_EVENTS).isdisjoint(hook.events)
    settings = {
        "script": place[package.script],
        "events": hook.events,
        "order": hook.order != NEW_HOOK.order and hook.order,
        "alarm": hook.alarm_seconds != NEW_HOOK.alarm_seconds and hook.alarm_seconds,
        "freq": hook.freq_seconds not in (None, DEFAULT_FREQ_SECONDS) and hook.freq_seconds,
        "fail_action": hook.fail_actions or False,
        "user": hook.user != NEW_HOOK.user and hook.user,
        "debug": hook.debug,
        "library": _libraries(package, place) or False,
    }
    if hook.config is not None:
        settings["config"] = config = f"{name}.{'json' if _is_json(hook.config) else 'txt'}"
        files[config] = as_bytes(hook.config)
    lines = [
        f"{key} = {json.dumps(value, ensure_ascii=False)}"
        for key, value in settings.items()
        if value is not False
    ]
    lines += ["enabled = false"] * (not hook.enabled)
    lines += ["watch = false"] * (is_managed and is_watchable and not package.is_watched)
    note = "# This one comes with PBS. After upgrading PBS, export its new script.\n" * (
        name == SHIPPED_WITH_PBS
    )
    return f"{note}[hooks.{json.dumps(name) if '.' in name else name}]\n" + "".join(
        f"{line}\n" for line in lines
    )


def _libraries(package: Package, place: Mapping[str, str]) -> list[str]:
    """A folder with no __init__.py is a package only to the folder that holds it."""
    found = []
    for path in (path for module, path in package.modules.items() if "." not in module):
        own = Path(place[path].removesuffix("/__init__.py"))
        found.append(str(own if path in package.files else own.parent))
    return list(dict.fromkeys(found))


def _place_for(name: str, package: Package, files: Mapping[str, bytes]) -> dict[str, str]:
    """Where each of the hook's files goes: where it came from, unless that is taken or outside the folder."""
    paths = [*package.files, *package.modules.values()]
    is_inside = not any(os.path.isabs(path) or ".." in Path(path).parts for path in paths)
    if is_inside and all(files.get(path, source) == source for path, source in package.files.items()):
        return {path: path for path in paths}
    place = {package.script: f"{name}.files/{Path(package.script).name}"}
    for module, path in package.modules.items():
        end = "/__init__.py" if path.endswith("/__init__.py") else ".py"
        place[path] = f"{name}.files/lib/{module.replace('.', '/')}{end}"
    return place


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except ValueError:
        return False
    return True


def write_new_files(folder: Path, files: Mapping[str, bytes], mode: int = 0o666) -> None:
    """Write all of them or, if one exists with another content, none."""
    paths = {folder / name: content for name, content in files.items()}
    taken = [str(path) for path, content in paths.items() if path.exists() and path.read_bytes() != content]
    if taken:
        raise PbslifeError(f"this would overwrite {', '.join(taken)}. Name an empty folder.")
    for path, content in paths.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(mode=mode)
        path.write_bytes(content)
