"""The hooks that a server has, and the qmgr commands that turn one set of them into another."""

import re
import shlex
import time
from collections.abc import Iterator, Mapping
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
_DELETION_SECONDS = 20
_EMPTY = "\n"
_NO_CONFIG = "\t{}\n"
"""It stands for none, in a hook of the nodes that has had one."""
_LISTS = ("event", "fail_action")


class HalfChangedError(PbslifeError):
    """The server stopped answering, with some of the hooks changed."""


class Hook(NamedTuple):
    events: tuple[str, ...]
    order: int
    alarm_seconds: int
    enabled: bool
    script: str
    """A byte that is not UTF-8 is a surrogate, here and in `config`."""
    config: str | None = None
    freq_seconds: int | None = None
    """Only a periodic hook has it."""
    fail_actions: tuple[str, ...] = ()
    user: str = "pbsadmin"
    debug: bool = False

    @property
    def is_on_nodes(self) -> bool:
        return any(event.startswith(("execjob_", "exechost_")) for event in self.events)

    def settings(self) -> dict[str, str]:
        """Its attributes, as qmgr takes them."""
        return {
            "order": str(self.order),
            "alarm": str(self.alarm_seconds),
            "enabled": str(self.enabled).lower(),
            "event": ",".join(self.events),
            **({"freq": str(self.freq_seconds)} if self.freq_seconds else {}),
            "fail_action": ",".join(self.fail_actions) or "none",
            "user": self.user,
            "debug": str(self.debug).lower(),
        }


NEW_HOOK = Hook(events=(), order=1, alarm_seconds=30, enabled=True, script="")
"""What `create hook` makes."""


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
    """Every site hook, by name. Its events and fail actions are in alphabetical order."""
    try:
        next(server.folder.parent.iterdir(), None)
    except OSError as error:
        raise PbslifeError(
            f"{server.folder.parent}: {error.strerror}. Run this as root on the PBS server's host."
        ) from None
    return {
        name: Hook(
            events=_words(values.get("event", "")),
            order=int(values.get("order", NEW_HOOK.order)),
            alarm_seconds=int(values.get("alarm", NEW_HOOK.alarm_seconds)),
            enabled=values.get("enabled", "true").lower() == "true",
            script=_stored(server.hooks / f"{name}.PY") or "",
            config=_stored(server.hooks / f"{name}.CF"),
            freq_seconds=int(values["freq"]) if "freq" in values else None,
            fail_actions=_words(values.get("fail_action", "").replace("none", "")),
            user=values.get("user", NEW_HOOK.user),
            debug=values.get("debug", "false").lower() == "true",
        )
        for name, values in qmgr.list_objects(server, "hook").items()
    }


def _words(text: str) -> tuple[str, ...]:
    return tuple(sorted(text.replace(",", " ").split()))


def _stored(path: Path) -> str | None:
    text = as_text(path.read_bytes()) if path.exists() else None
    return None if text == _NO_CONFIG else text


def as_text(content: bytes) -> str:
    text = content.decode(errors="surrogateescape")
    return "" if text == _EMPTY else text


def as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def commands_between(present: Mapping[str, Hook], wanted: Mapping[str, Hook]) -> list[Command]:
    """Deletions come last, and a hook gets its event only once it has its script."""
    commands = [command for name, hook in wanted.items() for command in _turn(name, present.get(name), hook)]
    return commands + [Command(f"delete hook {name}") for name in present if name not in wanted]


def _stop_timer(name: str) -> Command:
    """The server starts a timer for any hook whose `freq` is set, and only this stops it in every case.

    If the timer outlives its hook, the server later loops for ever, answers nobody, and fills its disk.
    """
    return Command(f"set hook {name} event-=periodic")


def _turn(name: str, old: Hook | None, new: Hook) -> Iterator[Command]:
    # PBS has no other way to take a configuration away. A node could get the deletion after the new hook.
    if old and old.config is not None and new.config is None and not old.is_on_nodes:
        yield Command(f"delete hook {name}")
        old = None
    if old is None:
        yield Command(f"create hook {name}")
        old = NEW_HOOK
    # PBS sends no empty file to the nodes.
    if new.config != old.config:
        config = _NO_CONFIG if new.config is None else new.config or _EMPTY
        yield Command(f"import hook {name} application/x-config default -", config)
    if new.script != old.script:
        yield Command(f"import hook {name} application/x-python default -", new.script or _EMPTY)
    yield from _set(name, old, new)


def _set(name: str, old: Hook, new: Hook) -> Iterator[Command]:
    is_periodic = "periodic" in new.events
    if old.freq_seconds and old.events != new.events and not is_periodic:
        yield _stop_timer(name)
    if is_periodic and old.order != new.order:
        # PBS ignores an order while the hook has this event, although its other events go by it.
        yield from (_stop_timer(name), Command(f"set hook {name} order={new.order}"))
    before, after = old.settings(), new.settings()
    if changed := [key for key in after if after[key] != before.get(key)]:
        # Setting the events puts `freq` back to its default, unless exechost_periodic is among them.
        if is_periodic or "exechost_periodic" not in old.events:
            changed.append("freq")
        keys = [key for key in after if key in (*changed, "order", "alarm", "enabled", "event")]
        values = (f'{key}="{after[key]}"' if key in _LISTS else f"{key}={after[key]}" for key in keys)
        yield Command(f"set hook {name} {','.join(values)}")
        if "freq" in keys:
            yield from stop_stray_timers({name: new})


def stop_stray_timers(hooks: Mapping[str, Hook]) -> list[Command]:
    """An exechost_periodic hook whose `freq` has been set would run on the server too."""
    timed = (name for name, hook in hooks.items() if hook.freq_seconds)
    return [_stop_timer(name) for name in timed if "periodic" not in hooks[name].events]


def run_commands(server: PbsServer, commands: list[Command]) -> None:
    for command in commands:
        _run(server, command)


def _run(server: PbsServer, command: Command) -> None:
    """A deleted hook of the nodes keeps its name until all of them have dropped it."""
    for _ in range(_DELETION_SECONDS * 4):
        try:
            qmgr.run(server, command.directive, command.script)
            return
        except PbslifeError as error:
            if "is pending delete" not in str(error):
                raise
        time.sleep(0.25)
    raise PbslifeError(
        f"PBS keeps the name {command.directive.split()[2]} for a deleted hook until every node has dropped "
        "that. Bring up or delete the nodes that are down, or give the hook another name."
    )


def change_hooks(server: PbsServer, before: Mapping[str, Hook], wanted: Mapping[str, Hook]) -> None:
    """Turn the hooks in `before` into those in `wanted`, and back again if that fails midway."""

    def found() -> dict[str, Hook]:
        return {name: hook for name, hook in list_hooks(server).items() if name in (*before, *wanted)}

    try:
        run_commands(server, commands_between(before, wanted))
        if left := commands_between(found(), wanted):
            raise PbslifeError(f"PBS has silently left something undone: {left[-1].directive}")
    except (PbslifeError, KeyboardInterrupt) as error:
        cause = str(error) or "interrupted"
        try:
            run_commands(server, commands_between(found(), before))
        except PbslifeError as second:
            raise HalfChangedError(
                f"{cause}\nPutting the hooks back as they were failed too: {second}\n"
                "Run this again when the server answers."
            ) from None
        raise PbslifeError(f"{cause}\nThe hooks are as they were before.") from None
