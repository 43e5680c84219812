"""The hook objects that qmgr manages, and their files in server_priv/hooks."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from fakepbs.api.contract import EVENTS, MOM_EVENTS, Hook, ManagedAttribute
from fakepbs.cluster.errors import Code, PbsError
from fakepbs.rules import values

_OFFERED_MOM_EVENTS = """execjob_begin execjob_prologue execjob_epilogue execjob_preterm execjob_end
    exechost_periodic execjob_launch exechost_startup execjob_attach execjob_resize execjob_abort
    execjob_postsuspend execjob_preresume""".split()  # noqa: SIM905
_SERVER_ORDER = """queuejob postqueuejob modifyjob resvsub modifyresv movejob runjob jobobit management
    modifyvnode provision periodic resv_confirm resv_begin resv_end""".split()  # noqa: SIM905
_LISTED_ORDER = (*_SERVER_ORDER, *MOM_EVENTS)
USER_EVENTS = ("execjob_prologue", "execjob_epilogue", "execjob_preterm")
"""The events in which a hook with `user=pbsuser` runs as the job's user."""
_FAIL_ACTIONS = {
    "offline_vnodes": ("execjob_begin", "exechost_startup", "execjob_prologue"),
    "clear_vnodes_upon_recovery": ("exechost_startup",),
    "scheduler_restart_cycle": ("execjob_begin", "execjob_prologue"),
}
"""Each fail_action, with the events of which a hook needs one to have it."""
_OFFERED = (
    "queuejob,postqueuejob,modifyjob,modifyvnode,management,resvsub,modifyresv,movejob,jobobit,runjob,"
    "provision,periodic,resv_confirm,resv_begin,resv_end," + ",".join(_OFFERED_MOM_EVENTS)
)
RESOURCEDEF = "resourcedef"
_SUFFIXES = ("HK", "CF", "PY")
_DEFAULTS = {
    "type": "site",
    "enabled": "true",
    "event": '""',
    "user": "pbsadmin",
    "alarm": "30",
    "freq": "120",
    "order": "1",
    "debug": "false",
    "fail_action": "none",
}


def hook_error(text: str) -> PbsError:
    return PbsError(Code.HOOK.number, text)


@dataclass(slots=True)
class StoredHook:
    name: str
    attributes: dict[str, str]
    source: bytes | None = None
    origin: str = ""
    """The file that the script was imported from."""
    config: bytes | None = None

    @property
    def events(self) -> list[str]:
        return values.split_list(self.attributes["event"].strip('"'))

    @property
    def is_periodic(self) -> bool:
        return any(event.endswith("periodic") for event in self.events)

    @property
    def fail_actions(self) -> tuple[str, ...]:
        return tuple(name for name in self.attributes["fail_action"].split(",") if name != "none")

    def listing(self) -> dict[str, str]:
        return {name: value for name, value in self.attributes.items() if name != "freq" or self.is_periodic}


class HookStore:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder
        self.all: dict[str, StoredHook] = {}
        self.by_event: dict[str, list[Hook]] = {}
        """The enabled hooks that have a script, in running order."""
        self.any_for_moms = False
        self.edition = 0
        """Goes up with each change, so that a MoM can tell whether its copies of the files are current."""
        self._written: dict[Path, int] = {}

    def path(self, name: str, suffix: str) -> Path:
        return self._folder / f"{name}.{suffix}"

    def files_for_moms(self) -> dict[Path, int]:
        """The files of which each MoM has a copy, each with the edition in which it was last written."""
        hooks = (hook.name for hook in self.all.values() if set(hook.events).intersection(MOM_EVENTS))
        paths = [self._folder / RESOURCEDEF, *(self.path(name, end) for name in hooks for end in _SUFFIXES)]
        return {path: self._written[path] for path in paths if path in self._written}

    def define_resources(self, text: str) -> None:
        self._write(self._folder / RESOURCEDEF, text.encode())
        (self._folder.parent / RESOURCEDEF).write_text(text, encoding="utf-8")

    def _write(self, path: Path, content: bytes) -> None:
        path.write_bytes(content)
        self.edition = self._written[path] = self.edition + 1

    def get(self, name: str) -> StoredHook:
        if name not in self.all:
            raise hook_error(f"{name} does not exist!" if name else "no hook name specified")
        return self.all[name]

    def create(self, name: str, changes: Iterable[ManagedAttribute]) -> None:
        if name in self.all:
            raise hook_error(f"hook name '{name}' already registered, try another name")
        if "/" in name:
            raise hook_error(f"Failed to store '{name}' permanently.")
        if name.startswith("PBS"):
            raise hook_error(f"hook_name '{name}', cannot use PBS as a prefix it is reserved for pbs hooks")
        self._save(_changed(StoredHook(name, dict(_DEFAULTS)), changes))

    def change(self, name: str, changes: Iterable[ManagedAttribute]) -> None:
        self._save(_changed(self.get(name), changes))

    def delete(self, name: str) -> None:
        del self.all[self.get(name).name]
        for suffix in _SUFFIXES:
            self._written.pop(self.path(name, suffix), None)
            self.path(name, suffix).unlink(missing_ok=True)
        self._index()

    def import_script(self, name: str, source: bytes, origin: str | None) -> None:
        hook = self.get(name)
        hook.source, hook.origin = source, origin or str(self.path(name, "PY"))
        self._write(self.path(name, "PY"), source)
        self._index()

    def import_config(self, name: str, config: bytes) -> None:
        self.get(name).config = config
        self._write(self.path(name, "CF"), config)
        self._index()

    def _save(self, hook: StoredHook) -> None:
        old = self.all.get(hook.name)
        if old and old.attributes["order"] != hook.attributes["order"]:
            del self.all[hook.name]  # It now runs after the hooks that already have this order.
        self.all[hook.name] = hook
        lines = [f"{name}={value}\n" for name, value in hook.attributes.items() if value != _DEFAULTS[name]]
        self._write(self.path(hook.name, "HK"), "".join([f"hook_name={hook.name}\n", *lines]).encode())
        self._index()

    def _index(self) -> None:
        self.by_event = {}
        self.edition += 1
        for hook in sorted(self.all.values(), key=lambda hook: int(hook.attributes["order"])):
            if hook.source is None or hook.attributes["enabled"] != "true":
                continue
            config_path = None if hook.config is None else str(self.path(hook.name, "CF"))
            alarm, freq = int(hook.attributes["alarm"]), int(hook.attributes["freq"])
            runnable = Hook(hook.name, hook.source, hook.origin, config_path, alarm, freq)
            runnable = replace(runnable, user=hook.attributes["user"], fail_actions=hook.fail_actions)
            for event in hook.events:
                self.by_event.setdefault(event, []).append(runnable)
        self.any_for_moms = not self.by_event.keys().isdisjoint(MOM_EVENTS)


def _changed(hook: StoredHook, changes: Iterable[ManagedAttribute]) -> StoredHook:
    hook = replace(hook, attributes=dict(hook.attributes))
    # Whether freq is allowed depends on the events, wherever they stand in the command.
    for change in sorted(changes, key=lambda change: change.name.lower() != "event"):
        name = change.name.lower()
        if name not in _DEFAULTS:
            raise hook_error(f"Undefined attribute  - {change.name}")
        if change.op == "UNSET":
            hook.attributes[name] = _DEFAULTS[name]
        elif name == "event":
            hook.attributes[name] = _events(hook.events, change)
            _drop_unsuited(hook)
            if change.op != "INCR" and "exechost_periodic" not in hook.events:
                hook.attributes["freq"] = _DEFAULTS["freq"]  # Even if it keeps the event `periodic`.
        elif name == "fail_action":
            hook.attributes[name] = _fail_actions(hook, change)
        else:
            hook.attributes[name] = _value(hook, name, change.value)
    return hook


def _events(current: list[str], change: ManagedAttribute) -> str:
    given = set(values.split_list(change.value.strip('"')))
    for event in sorted(given.difference(EVENTS, ["provision"])):
        raise hook_error(
            f'invalid argument ({event}) to event. Should be one or more of: {_OFFERED} or "" for no event'
        )
    wanted = {"SET": given, "INCR": given.union(current), "DECR": set(current) - given}[change.op]
    return ",".join(event for event in _LISTED_ORDER if event in wanted) or '""'


def _drop_unsuited(hook: StoredHook) -> None:
    """A hook that loses the events that its user or its fail_action needs loses those too."""
    if not any(set(_FAIL_ACTIONS[name]) & set(hook.events) for name in hook.fail_actions):
        hook.attributes["fail_action"] = "none"
    if set(USER_EVENTS).isdisjoint(hook.events):
        hook.attributes["user"] = "pbsadmin"


def _fail_actions(hook: StoredHook, change: ManagedAttribute) -> str:
    given = set(values.split_list(change.value.strip('"')))
    if given != {"none"} and not given <= _FAIL_ACTIONS.keys():
        raise hook_error(
            'fail_action value of a hook must be "none" or one or more of "offline_vnodes",'
            '"clear_vnodes_upon_recovery", "scheduler_restart_cycle"'
        )
    for name, needed in _FAIL_ACTIONS.items():
        if name in given and change.op != "DECR" and set(needed).isdisjoint(hook.events):
            least = f"one of {', '.join(needed)}" if needed[1:] else f"an {needed[0]} value"
            raise hook_error(
                f"Can't set hook fail_action value to '{name}': hook event must contain at least {least}"
            )
    current = set(hook.fail_actions)
    wanted = {"SET": given, "INCR": given | current, "DECR": current - given}[change.op]
    return ",".join(name for name in _FAIL_ACTIONS if name in wanted) or "none"


def _user(hook: StoredHook, text: str) -> str:
    if text not in ("pbsadmin", "pbsuser"):
        raise hook_error("user value of a hook must be pbsadmin,pbsuser")
    if text == "pbsuser" and set(USER_EVENTS).isdisjoint(hook.events):
        raise hook_error(
            "Can't set hook user value to 'pbsuser': hook event must contain at least "
            + ",".join(USER_EVENTS)
        )
    return text


def _value(hook: StoredHook, name: str, text: str) -> str:
    if name in ("enabled", "debug"):
        try:
            return str(values.parse_boolean(text.lower())).lower()
        except ValueError:
            raise hook_error(
                f"unexpected value '{text}', must be (not case sensitive) true|t|y|1|false|f|n|0"
            ) from None
    if name in ("alarm", "freq", "order"):
        return str(_number(hook, name, text))
    if name == "user":
        return _user(hook, text)
    if text != _DEFAULTS[name]:
        raise hook_error(
            f"Can't set hook {name} value to '{text}': a server hook takes only {_DEFAULTS[name]}"
        )
    return text


def _number(hook: StoredHook, name: str, text: str) -> int:
    try:
        number = values.parse_integer(text)
    except ValueError:
        number = 0
    if name == "order" and not 1 <= number <= 1000:
        raise hook_error(
            f"order given ({number}) is outside the acceptable range of [1, 1000] for type 'site'."
        )
    if number <= 0:
        raise hook_error(f"set_hook_{name}: {name} value '{text}' of a hook must be > 0")
    if name == "freq" and not hook.is_periodic:
        raise hook_error(
            "set_hook_freq: Can't set hook freq value: "
            "hook event must contain at least'exechost_periodic' or 'periodic'"
        )
    return number
