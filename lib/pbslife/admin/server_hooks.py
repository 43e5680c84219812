"""The hooks that a server has, and the qmgr commands that turn one set of them into another."""

import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from pbslife.errors import PbslifeError
from pbslife.hook.hooked_events import ALL_EVENTS
from pbslife.server import qmgr
from pbslife.server.pbs_server import PbsServer

SHIPPED = Path(__file__).with_name("shipped")
"""Holds the project's hooks/ and deploy/: links in a checkout, copies in a wheel."""
ORDER = 1000
"""The highest order that a site's hook may have, so that ours see what the others have changed."""
OLDEST_VERSION = (23, 6)


class Hook(NamedTuple):
    events: tuple[str, ...]
    order: int
    alarm_seconds: int
    enabled: bool
    script: str


class Command(NamedTuple):
    directive: str
    script: str = ""
    """What an import reads from standard input."""

    def shell_text(self) -> str:
        text = f"qmgr -c {shlex.quote(self.directive)}"
        if not self.directive.startswith("import"):
            return text
        event = self.directive.split()[2].removeprefix(hook_name(""))
        return f"{text} < {shlex.quote(str(script_path(event)))}"


def hook_name(event: str) -> str:
    return f"pbslife_{event}"


def script_path(event: str) -> Path:
    return (SHIPPED / "hooks" / f"{event}.py").resolve()


def our_hook(event: str, alarm_seconds: int) -> Hook:
    script = script_path(event).read_text(encoding="utf-8")
    return Hook(events=(event,), order=ORDER, alarm_seconds=alarm_seconds, enabled=True, script=script)


def ours(hooks: Mapping[str, Hook]) -> dict[str, Hook]:
    return {name: hooks[name] for name in map(hook_name, ALL_EVENTS) if name in hooks}


def require_version(server: PbsServer) -> None:
    """Refuse a server that is too old. OpenPBS 20 lacks several of the events that pbslife hooks.

    PBS Professional numbers its versions by year since 2020, so they all pass. So does a version that
    cannot be read: qmgr will refuse any event that the server lacks.
    """
    version = qmgr.server_attribute(server, "pbs_version")
    found = re.match(r"\D*(\d+)\.(\d+)", version)
    if found and (int(found[1]), int(found[2])) < OLDEST_VERSION:
        raise PbslifeError(
            f"{server.name} runs PBS {version}, but the hooks need OpenPBS"
            f" {OLDEST_VERSION[0]}.{OLDEST_VERSION[1]:02} or later. Nothing was changed."
            " Until PBS is upgraded, `pbslife import` can read its accounting logs."
        )


def list_hooks(server: PbsServer) -> dict[str, Hook]:
    """Every site hook, by name."""
    hooks = {}
    for name, values in qmgr.list_objects(server, "hook").items():
        script = server.home / "server_priv" / "hooks" / f"{name}.PY"
        hooks[name] = Hook(
            events=tuple(values.get("event", "").replace(",", " ").split()),
            order=int(values.get("order", 1)),
            alarm_seconds=int(values.get("alarm", 30)),
            enabled=values.get("enabled", "true").lower() == "true",
            script=script.read_text(encoding="utf-8", errors="replace") if script.exists() else "",
        )
    return hooks


def commands_between(present: Mapping[str, Hook], wanted: Mapping[str, Hook]) -> list[Command]:
    """Deletions come last, and a hook gets its event only once it has its script."""
    commands = []
    for name, hook in wanted.items():
        old = present.get(name)
        if old is None:
            commands.append(Command(f"create hook {name}"))
        if hook.script != (old.script if old else ""):
            commands.append(Command(f"import hook {name} application/x-python default -", hook.script))
        if old is None or old._replace(script=hook.script) != hook:
            values = f"order={hook.order},alarm={hook.alarm_seconds},enabled={str(hook.enabled).lower()}"
            commands.append(Command(f'set hook {name} {values},event="{",".join(hook.events)}"'))
    return commands + [Command(f"delete hook {name}") for name in present if name not in wanted]


def run_commands(server: PbsServer, commands: list[Command]) -> None:
    for command in commands:
        qmgr.run(server, command.directive, command.script)
