"""One execution host's MoM: its PBS_HOME, its log, and its copies of the hooks."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path

from fakepbs.api.contract import MOM_EVENTS
from fakepbs.cluster.state.clock import Clock
from fakepbs.cluster.state.hook_store import HookStore
from fakepbs.cluster.state.logs import DailyLog

_FOLDERS = ("aux", "spool", "undelivered", "mom_priv/jobs", "mom_priv/hooks/tmp")
_DEFAULT_LOG_EVENTS = 0x3FF
_ALWAYS_LOGGED = 0x8000


class Mom:
    def __init__(self, host: str, home: Path, conf: Mapping[str, str], clock: Clock) -> None:
        self.host = host
        self.home = home
        self.conf = conf
        self.log_events = _DEFAULT_LOG_EVENTS
        self.busy_until: dict[str, float] = {}
        """For each periodic hook, the steady time at which its latest run here ends."""
        self.on_restart: list[Callable[[], None]] = []
        """What it will do for the jobs that the server gave up while it was down."""
        self.assigned: dict[str, dict[str, str]] = {}
        """The resources that hooks have given each vnode since MoM started. Only exechost hooks see them."""
        self._log = DailyLog(
            home / "mom_logs", clock, microseconds=conf.get("PBS_LOG_HIGHRES_TIMESTAMP") == "1"
        )
        self._edition = 0
        self._copies: dict[Path, bytes] = {}
        for folder in _FOLDERS:
            (home / folder).mkdir(parents=True, exist_ok=True)
        (home / "mom_priv" / "config").touch()

    def log(self, event: int, kind: str, name: str, message: str, program: str = "pbs_mom") -> None:
        if int(event) & (self.log_events | _ALWAYS_LOGGED):
            self._log.write(f"{int(event) & ~_ALWAYS_LOGGED:04x};{program};{kind};{name};{message}")
            self._log.close()  # A cluster can have more hosts than a process can have open files.

    def read_config(self) -> None:
        """Of mom_priv/config, only $logevent has an effect."""
        config = self.home / "mom_priv" / "config"
        text = config.read_text(errors="replace") if config.exists() else ""
        given = re.findall(r"^\$logevent\s+(0x[\da-f]+|[1-9]\d*|0)\s*$", text, re.MULTILINE | re.IGNORECASE)
        self.log_events = int(given[-1], 0) if given else _DEFAULT_LOG_EVENTS

    def hook_file(self, name: str, suffix: str) -> Path:
        return self.home / "mom_priv" / "hooks" / f"{name}.{suffix}"

    def receive_hooks(self, hooks: HookStore) -> None:
        """Bring mom_priv/hooks up to date."""
        if self._edition == hooks.edition:
            return
        wanted = {
            self.hook_file(hook.name, suffix): hooks.path(hook.name, suffix).read_bytes()
            for hook in hooks.all.values()
            for suffix in ("HK", "PY", "CF")
            if set(hook.events).intersection(MOM_EVENTS) and hooks.path(hook.name, suffix).exists()
        }
        for path in self._copies.keys() - wanted.keys():
            path.unlink(missing_ok=True)
        for path, content in wanted.items() - self._copies.items():
            path.write_bytes(content)
        self._edition, self._copies = hooks.edition, wanted
