"""Finds in a real server's logs the hooks that failed during a test."""

import re
from pathlib import Path

from fakepbs.real.cluster import RealCluster
from fakepbs.trial import HookFailed, HookResult, Trial
from fakepbs.views import TRACEBACK_HEADING, Views

_FAILURE = re.compile(
    rf"Error evaluating Python script|Python script received a Key|{re.escape(TRACEBACK_HEADING)}"
)
_MOST_LINES = 12


class WatchedCluster(RealCluster, Views):
    """Follows the logs of the server and of the MoM on its host."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._failures: list[tuple[str, str]] = []
        self._read_bytes = {log: log.stat().st_size for log in self._logs()}

    def logged_failures(self) -> list[tuple[str, str]]:
        """A title and the log's lines for failures so far, apart from those that `try_hook` has raised."""
        self._failures += self._new_failures()
        return self._failures

    def _try(self, trial: Trial) -> HookResult:
        __tracebackhide__ = True
        self.logged_failures()
        try:
            return super()._try(trial)
        except HookFailed:
            self._new_failures()
            raise

    def _logs(self) -> list[Path]:
        return [*self.home.glob("server_logs/*"), *self.home.glob("mom_logs/*")]

    def _new_failures(self) -> list[tuple[str, str]]:
        found = []
        for log in self._logs():
            with log.open("rb") as file:
                file.seek(self._read_bytes.get(log, 0))
                text = file.read().decode(errors="replace")
                self._read_bytes[log] = file.tell()
            if match := _FAILURE.search(text):
                lines = text[text.rfind("\n", 0, match.start()) + 1 :].splitlines()
                found.append((f"a hook failed, says {log}", "\n".join(lines[:_MOST_LINES])))
        return found
