"""Says how one hook differs from another, in the terms of the site's own files."""

import difflib
from collections.abc import Iterator

from pbslife.admin.server_hooks import NEW_HOOK, Hook, as_text
from pbslife.admin.site_hooks.changes import Plan
from pbslife.admin.site_hooks.package import Package, package_of


def describe(plan: Plan) -> Iterator[str]:
    if plan.copies_library:
        yield "copy the hook library to the server"
    for name in plan.names:
        old, new = plan.present.get(name), plan.wanted.get(name)
        yield f"{'change' if old and new else 'create' if new else 'delete'} hook {name}"
        if name in plan.retired:
            yield "  a node is down, so it is only disabled; an apply deletes it once all nodes are up"
        elif new:
            yield from _hook_differences(name, old, new)


def changed_parts(old: Hook, new: Hook) -> list[str]:
    before, after = old.settings(), new.settings()
    files = {"script": old.script != new.script, "configuration": old.config != new.config}
    return [part for part in files if files[part]] + [key for key in after if before.get(key) != after[key]]


def _hook_differences(name: str, old: Hook | None, new: Hook) -> Iterator[str]:
    wanted = package_of(new.script, f"{name}.py")
    present = package_of(old.script, wanted.script) if old else Package(script=wanted.script, files={})
    before = (old or NEW_HOOK).settings() | {"watch": str(present.is_watched).lower()}
    for key, value in (new.settings() | {"watch": str(wanted.is_watched).lower()}).items():
        if before.get(key) != value:
            was = f"{before.get(key) or 'none'} -> " if old else ""
            yield f"  {key}: {was}{value or 'none'}"
    old_files = {wanted.script if path == present.script else path: t for path, t in present.files.items()}
    if present.script != wanted.script:
        yield f"  script: {present.script} -> {wanted.script}"
    elif (
        old
        and old.script != new.script
        and (old_files, present.is_watched) == (wanted.files, wanted.is_watched)
    ):
        yield "  pbslife's own part of the script is renewed"
    for path in wanted.files | old_files:
        sources = (files.get(path) for files in (old_files, wanted.files))
        yield from _diff(path, *(None if source is None else as_text(source) for source in sources))
    yield from _diff(f"{name}'s configuration", old.config if old else None, new.config)


def _diff(label: str, old: str | None, new: str | None) -> Iterator[str]:
    if old == new:
        return
    before, after = (
        text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else [] for text in (old, new)
    )
    names = ("/dev/null" if old is None else label), ("/dev/null" if new is None else label)
    if lines := list(difflib.unified_diff(before, after, *names, lineterm="")):
        yield from lines
    else:
        yield f"  {label}: " + ("only its line ends differ" if old and new else "an empty file comes or goes")
