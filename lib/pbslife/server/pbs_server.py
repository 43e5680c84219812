"""The PBS server on this machine, as seen from outside: its files and its commands."""

import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Protocol

from pbslife.errors import PbslifeError
from pbslife.server.session import Session

ANSWER_SECONDS = 120


class Reply(Protocol):
    @property
    def returncode(self) -> int: ...
    @property
    def stdout(self) -> str: ...
    @property
    def stderr(self) -> str: ...


@dataclass(frozen=True)
class PbsServer:
    """`run(argv, stdin)` runs one of PBS's commands, and `session()` gives a connection for the rest.

    Tests and the demo pass those of a simulated cluster.
    """

    name: str
    home: Path
    run: Callable[[Sequence[str], str], Reply]
    session: Callable[[], Session]
    python: Path = Path(sys.executable)
    """A program with the Python in which the server runs its hooks."""

    @property
    def cluster(self) -> str:
        """The cluster's name, unless the configuration gives another."""
        return self.name.partition(".")[0]

    @property
    def accounting(self) -> Path:
        return self.home / "server_priv" / "accounting"

    @property
    def hooks(self) -> Path:
        """PBS keeps each hook's script, configuration and attributes here."""
        return self.home / "server_priv" / "hooks"

    @property
    def folder(self) -> Path:
        """Everything that the hooks and the collector share is below this root-only folder."""
        return self.home / "server_priv" / "pbslife"

    @property
    def spool(self) -> Path:
        return self.folder / "spool"

    def output(self, *argv: str, stdin: str = "") -> str:
        """Run a command that must succeed."""
        reply = self.run(argv, stdin)
        if reply.returncode:
            raise PbslifeError(f"{argv[0]} failed: {reply.stderr.strip() or reply.stdout.strip()}")
        return reply.stdout


def local_server(timeout_seconds: int = ANSWER_SECONDS) -> PbsServer:
    """Find the server as PBS's own commands do: pbs.conf, overridden by the environment."""
    path = Path(os.environ.get("PBS_CONF_FILE", "/etc/pbs.conf"))
    try:
        lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    except OSError as error:
        raise PbslifeError(
            f"{path}: {error.strerror}. Run this on the PBS server's host, or set PBS_CONF_FILE."
        ) from None
    pairs = (line.partition("=") for line in lines)
    conf = {key.strip(): value.strip().strip("\"'") for key, _, value in pairs} | dict(os.environ)
    for key in ("PBS_SERVER", "PBS_HOME", "PBS_EXEC"):
        if not conf.get(key):
            raise PbslifeError(f"{path} does not set {key}. Run this on the PBS server's host.")
    installed = Path(conf["PBS_EXEC"])
    run = partial(_run, installed / "bin", timeout_seconds)
    session = partial(_worker_session, installed / "lib" / "libpbs.so.0", timeout_seconds)
    home, python = Path(conf["PBS_HOME"]), installed / "bin" / "pbs_python"
    return PbsServer(name=conf["PBS_SERVER"], home=home, run=run, session=session, python=python)


def local_cluster() -> str | None:
    """The cluster that this machine's PBS commands talk to, if it has any."""
    try:
        return local_server().cluster
    except PbslifeError:
        return None


def _worker_session(library: Path, timeout_seconds: int) -> Session:
    from pbslife.server.worker import WorkerSession  # Every sbank command asks for the cluster's name alone.

    return WorkerSession(library, timeout_seconds)


def _run(folder: Path, timeout_seconds: int, argv: Sequence[str], stdin: str) -> Reply:
    try:
        return subprocess.run(
            [folder / argv[0], *argv[1:]],
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            errors="surrogateescape",
            timeout=timeout_seconds,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise PbslifeError(f"could not run {argv[0]}: {error}") from None
