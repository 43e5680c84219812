"""One execution host's MoM: its PBS_HOME, its log, and its copies of the hooks."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path

from fakepbs.cluster.state.clock import Clock
from fakepbs.cluster.state.hook_store import HookStore
from fakepbs.cluster.state.logs import DailyLog, LogClass

_FOLDERS = ("aux", "spool", "undelivered", "mom_priv/jobs", "mom_priv/hooks/tmp")
_DEFAULT_LOG_EVENTS = 0x3FF
_ALWAYS_LOGGED = 0x8000
_DEFAULT_PATIENCE_SECONDS = 30
_AWAITED = {"sister_join_job_alarm": "execjob_begin", "job_launch_delay": "execjob_prologue"}


class Mom:
    def __init__(self, host: str, home: Path, conf: Mapping[str, str], clock: Clock) -> None:
        self.host = host
        self.home = home
        self.conf = conf
        self.log_events = _DEFAULT_LOG_EVENTS
        self.has_node_files_as_sister = True
        self.patience = dict.fromkeys(_AWAITED, _DEFAULT_PATIENCE_SECONDS)
        """How long it waits for the sisters of a job that tolerates failures, by the name of the setting."""
        self._configured: dict[str, int] = {}
        self.busy_until: dict[str, float] = {}
        """For each periodic hook, the steady time at which its latest run here ends."""
        self.broken_by: str | None = None
        """The job whose refused resize has left this MoM unfit to run hooks, until it is restarted."""
        self.on_restart: list[Callable[[], None]] = []
        """What it will do for the jobs that the server gave up while it was down."""
        self.assigned: dict[str, dict[str, str]] = {}
        """The resources that hooks have given each vnode since MoM started. Only exechost hooks see them."""
        self._log = DailyLog(
            home / "mom_logs", clock, microseconds=conf.get("PBS_LOG_HIGHRES_TIMESTAMP") == "1"
        )
        self.edition = 0
        """That of the hook store, when this MoM was last sent its files."""
        self._copies: dict[Path, int] = {}
        for folder in _FOLDERS:
            (home / folder).mkdir(parents=True, exist_ok=True)
        (home / "mom_priv" / "config").touch()

    def log(self, event: int, kind: str, name: str, message: str, program: str = "pbs_mom") -> None:
        if int(event) & (self.log_events | _ALWAYS_LOGGED):
            self._log.write(f"{int(event) & ~_ALWAYS_LOGGED:04x};{program};{kind};{name};{message}")
            self._log.close()  # A cluster can have more hosts than a process can have open files.

    def read_config(self) -> None:
        """Of mom_priv/config, only the settings that are named here have an effect."""
        config = self.home / "mom_priv" / "config"
        text = config.read_text(errors="replace") if config.exists() else ""
        given = re.findall(r"^\$logevent\s+(0x[\da-f]+|[1-9]\d*|0)\s*$", text, re.MULTILINE | re.IGNORECASE)
        self.log_events = int(given[-1], 0) if given else _DEFAULT_LOG_EVENTS
        given = re.findall(r"^\$gen_nodefile_on_sister_mom\s+(\S+)", text, re.MULTILINE)
        self.has_node_files_as_sister = not given or given[-1].lower() not in ("0", "false")
        limits = re.findall(rf"^\$({'|'.join(_AWAITED)})\s+(\d+)", text, re.MULTILINE)
        self._configured = {name: int(seconds) for name, seconds in limits}
        self.patience = dict.fromkeys(_AWAITED, _DEFAULT_PATIENCE_SECONDS) | self._configured

    def find_hooks(self, hooks: HookStore) -> None:
        """When it starts, its hooks count as if they had just arrived."""
        for hook in [hook for event in _AWAITED.values() for hook in hooks.by_event.get(event, ())]:
            self._add_up_alarms(hooks, hook.name)

    def _add_up_alarms(self, hooks: HookStore, arrived: str) -> None:
        """A hook that arrives renews one limit only, even if it has both events."""
        for name, event in _AWAITED.items():
            alarms = {hook.name: hook.alarm for hook in hooks.by_event.get(event, ())}
            if arrived in alarms and name not in self._configured:
                self.patience[name] = sum(alarms.values())
                return

    def hook_file(self, name: str, suffix: str) -> Path:
        return self.home / "mom_priv" / "hooks" / f"{name}.{suffix}"

    def receive_hooks(self, hooks: HookStore) -> list[Path]:
        """Bring mom_priv/hooks up to date. Returns the server's files that were copied."""
        wanted = hooks.files_for_moms()
        self._delete_copies([path for path in self._copies if path not in wanted])
        changed = [path for path, edition in wanted.items() if self._copies.get(path) != edition]
        for path in changed:
            self.log(LogClass.DEBUG, "Hook", path.name, "copy hook-related file request received")
            (self.home / "mom_priv" / "hooks" / path.name).write_bytes(path.read_bytes())
            if path.suffix == ".HK":
                self._add_up_alarms(hooks, path.stem)
        self.edition, self._copies = hooks.edition, wanted
        return changed

    def drop_hooks(self) -> None:
        """The server takes its files back from a host whose last node is deleted."""
        self._delete_copies(list(self._copies))
        self.edition, self._copies = 0, {}

    def _delete_copies(self, paths: list[Path]) -> None:
        for path in paths:
            if path.suffix not in (".PY", ".CF"):  # These go with the .HK file.
                self.log(LogClass.DEBUG, "Hook", path.name, "delete hook-related file request received")
            (self.home / "mom_priv" / "hooks" / path.name).unlink(missing_ok=True)
