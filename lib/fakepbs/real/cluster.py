"""`RealCluster`: the PBS server of this machine, with the interface of `fakepbs.Cluster`."""

import json
import re
import shutil
import tempfile
import time
import unittest
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Literal, NoReturn

from fakepbs import Cluster, Reply
from fakepbs.api import applied_changes, mom_event, runner
from fakepbs.api.contract import MOM_EVENTS, Launch
from fakepbs.real import spy
from fakepbs.real.host import local_server
from fakepbs.real.snapshot import Snapshot
from fakepbs.rules.resources import ResourceType
from fakepbs.trial import AnyCluster, FilePath, HookFailed, HookResult, Trial, Verdict, launch_changes

_START_SECONDS = 3
_REFUSED_START = re.compile(r";runjob request rejected(?: by( '[^']+'))?: (.*)")
_REBOOT = re.compile(rb"\.\s*reboot\b|\breboot\s*\(|\bimport\b.*\breboot\b")


def watched_script(path: Path, report: Path) -> str:
    """A hook that runs the one in `path`, and adds a line to `report` each time."""
    watched = (path.read_bytes(), str(path.resolve()), str(report))
    return f"{Path(spy.__file__).read_text()}\nwatch{watched!a}\n"


class RealCluster(AnyCluster):
    """Raises WrongHost unless this machine is the PBS server `name`. Closing it undoes the test.

    A test that calls what only a simulation can do, such as `add_node`, is skipped.
    """

    def __init__(self, name: str) -> None:
        self._host = local_server(name)
        self._before = Snapshot.take(self._host)
        self.name = name
        self.home = self._host.home
        self.conf_file = self._host.conf_file

    def close(self) -> None:
        self._before.restore()

    @property
    def now(self) -> float:
        return time.time()

    def advance(self, seconds: float) -> None:
        """Wait for that many real seconds."""
        time.sleep(seconds)

    def _run(
        self, words: list[str], user: str, stdin: str, env: Mapping[str, str], cwd: FilePath | None
    ) -> Reply:
        return self._host.run(words, user, stdin, env, cwd)

    def add_resource(self, name: str, type: ResourceType = "long", flags: str = "") -> None:
        """Define a resource. The scheduler will not check it, since sched_config is left alone."""
        self._host.qmgr(f"create resource {name} type={type}" + (f",flag={flags}" if flags else ""))

    def stop_server(self) -> None:
        self._host.stop_server()

    def start_server(self) -> None:
        self._host.start_server()

    def signal_daemon(
        self, daemon: Literal["server", "scheduler", "mom"], signal: str, node: str | None = None
    ) -> None:
        if (daemon, signal) != ("mom", "HUP"):
            raise unittest.SkipTest(f"only the simulated cluster takes SIG{signal} to its {daemon}")
        lock = self.mom_home(node or self.name) / "mom_priv" / "mom.lock"
        self._host.run(["kill", "-HUP", lock.read_text().strip()])

    def mom_home(self, node: str) -> Path:
        if node != self.name or not (self.home / "mom_priv" / "mom.lock").exists():
            raise unittest.SkipTest(f"the MoM of {node} is not on this machine")
        return self.home

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_") or not (hasattr(Cluster, name) or name in ("server", "hook_runner")):
            raise AttributeError(f"a cluster has no attribute '{name}'")
        raise unittest.SkipTest(f"only the simulated cluster has {name}")

    def install_hook(
        self,
        path: FilePath,
        event: str = "queuejob",
        name: str | None = None,
        *,
        config: FilePath | None = None,
        order: int = 1,
        alarm: int = 30,
        freq: int | None = None,
        fail_action: str | None = None,
        user: str | None = None,
    ) -> None:
        if _REBOOT.search(Path(path).read_bytes()) and set(re.findall(r"\w+", event)) & set(MOM_EVENTS):
            raise unittest.SkipTest(f"{path} could reboot a real host; try_hook can run it without that")
        self._install(
            path,
            event,
            name or Path(path).stem,
            config,
            order=order,
            alarm=alarm,
            freq=freq,
            fail_action=fail_action,
            user=user,
        )

    def _install(
        self, path: FilePath, event: str, name: str, config: FilePath | None, **settings: object
    ) -> None:
        verb = "create" if self._host.run(["qmgr", "-c", f"list hook {name}"]).returncode else "set"
        self._host.qmgr(f"{verb} hook {name} enabled=false,event='{event}'")
        for key, value in settings.items():
            if value is not None:
                self._host.qmgr(f"set hook {name} {key}='{value}'")
        if config:
            self._import(name, "application/x-config", Path(config))
        self._import(name, "application/x-python", Path(path))
        self._host.qmgr(f"set hook {name} enabled=true")
        self._host.wait_for_mom_hooks()

    def _import(self, name: str, content_type: str, file: Path) -> None:
        # qmgr takes no path with a space in it, and checks a configuration file by its suffix.
        with tempfile.TemporaryDirectory() as folder:
            copy = shutil.copy(file, Path(folder, "hook").with_suffix(file.suffix))
            self._host.qmgr(f"import hook {name} {content_type} default {copy}")

    def _try(self, trial: Trial) -> HookResult:
        """The script runs unchanged, inside a hook that notes what it does."""
        __tracebackhide__ = True
        with tempfile.TemporaryDirectory() as folder:
            script, report = Path(folder, "watched.py"), Path(folder, "report")
            script.write_text(watched_script(trial.path, report))
            freq = 1 if trial.event.endswith("periodic") else None
            if trial.event in MOM_EVENTS:
                self.mom_home(self.name)  # Only a MoM on this machine can write the report.
            self._install(script, trial.event, trial.hook_name, trial.config, freq=freq)
            report.write_text("")  # Enabling a management hook has fired it.
            logged_bytes = self._log().stat().st_size
            try:
                if trial.event == "exechost_periodic" and trial.command:
                    result = self._fire_when_settled(trial, report)
                else:
                    result = trial.fire(self, lambda: self._verdict(trial, report, logged_bytes))
            finally:
                self._host.delete_hook(trial.hook_name)
        if result.traceback:
            raise HookFailed(result, result.traceback.rstrip())
        return result

    def _fire_when_settled(self, trial: Trial, report: Path) -> HookResult:
        """Report a run that began once the command's job had had the time to start."""
        reply = self.run(trial.command, trial.user, stdin=trial.stdin)
        self.advance(_START_SECONDS)
        report.write_text("")
        result = replace(trial, command="").fire(self, lambda: self._verdict(trial, report, 0))
        return replace(result, reply=reply)

    def _log(self) -> Path:
        return max((self.home / "server_logs").iterdir())

    def _verdict(self, trial: Trial, report_file: Path, logged_bytes: int) -> Verdict | None:
        reports = [json.loads(line) for line in report_file.read_text().split("\n")[:-1]]
        if not reports:
            return None
        report = next((report for report in reports if report["traceback"]), reports[0])
        if report["traceback"]:
            message = runner.failure_message(trial.hook_name, is_alarm=report["alarm"])
            return Verdict(False, message, log=report["log"], traceback=report["traceback"])
        if trial.event in MOM_EVENTS and mom_event.is_garbled(report["rejection"], report["vnode_changes"]):
            reason = mom_event.garbled_verdict(trial.event, is_primary=report["is_primary"])
            return Verdict(reason is None, reason or "", log=report["log"])
        rejected = report["rejection"] is not None
        if trial.event == "runjob" and not rejected and (refusal := self._refused_start(logged_bytes)):
            return Verdict(False, refusal, log=report["log"])
        if report["launches"]:
            report["changes"] |= launch_changes(*(Launch(**one) for one in report["launches"]))
        return Verdict(
            not rejected,
            runner.rejection_message(trial.event, trial.hook_name, report["rejection"]) if rejected else "",
            applied_changes.takes_effect(trial.event, rejected, report["changes"]),
            applied_changes.vnodes_take_effect(trial.event, rejected, report["vnode_changes"]),
            report["log"],
            job_changes=report["job_changes"],
            fates=report["fates"],
            reboot=report["reboot"],
        )

    def _refused_start(self, logged_bytes: int) -> str | None:
        """The server's reason, if it refused a start because of what an accepting runjob hook assigned."""
        self._host.run(["qstat", "-B"])  # The server answers only when it has finished the event.
        with self._log().open("rb") as log:
            log.seek(logged_bytes)
            match = _REFUSED_START.search(log.read().decode(errors="replace"))
        return f"request rejected by filter hook{match[1] or ''}: {match[2]}" if match else None
