"""The PBS server of this machine, and running its commands as any user."""

import os
import pwd
import re
import socket
import subprocess
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from fakepbs.commands.invocation import Reply

_COMMAND_TIMEOUT_SECONDS = 300
_SENDING_SECONDS = 20


class WrongHost(Exception):
    """This machine is not the server that was named, so nothing may be done to it."""


@dataclass(frozen=True)
class Host:
    name: str
    conf_file: Path
    home: Path
    prefix: Path

    def run(
        self,
        words: Sequence[str | os.PathLike[str]],
        user: str = "root",
        stdin: str = "",
        env: Mapping[str, str] | None = None,
        cwd: str | os.PathLike[str] | None = None,
    ) -> Reply:
        """Run without a shell, in the user's home, with none of the caller's variables.

        One of those, such as PBS_SERVER, could send the command to another server.
        """
        account = pwd.getpwnam(user)
        environment = {
            "HOME": account.pw_dir,
            "LOGNAME": user,
            "LANG": "C.UTF-8",
            "PATH": f"{self.prefix}/bin:{self.prefix}/sbin:/usr/bin:/bin",
            "PBS_CONF_FILE": str(self.conf_file),
            "PBS_TZID": "UTC",
            **(env or {}),
        }
        done = subprocess.run(
            words,
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            errors="surrogateescape",
            env=environment,
            cwd=cwd or account.pw_dir,
            user=account.pw_uid,
            group=account.pw_gid,
            extra_groups=os.getgrouplist(user, account.pw_gid),
            timeout=_COMMAND_TIMEOUT_SECONDS,
            start_new_session=True,  # pbs_attach gives its whole session to a job, which MoM later kills.
        )
        return Reply(done.returncode, done.stdout, done.stderr)

    def stop_server(self) -> None:
        process_id = (self.home / "server_priv" / "server.lock").read_text().strip()
        if (reply := self.run(["qterm", "-t", "quick"])).returncode:
            raise RuntimeError(reply.stderr.strip())
        # The server stops its database first, so wait until the process has exited.
        while self.run(["ps", "-o", "state=", "-p", process_id]).stdout.strip() not in ("", "Z"):
            time.sleep(0.1)

    def start_server(self) -> None:
        """Start the server unless it answers, and wait until it does and its MoMs have found it."""
        deadline = time.monotonic() + _COMMAND_TIMEOUT_SECONDS
        was_down = False
        while self.run(["qstat", "-B"]).returncode:
            was_down = True
            if time.monotonic() > deadline:
                raise RuntimeError(f"the PBS server does not start; see {self.home}/server_logs")
            # Without the redirections, the daemons would keep our pipes open for ever.
            self.run(["sh", "-c", "pbs_server >/dev/null 2>&1 </dev/null"])
            time.sleep(0.5)
        deadline = time.monotonic() + _SENDING_SECONDS
        while was_down and time.monotonic() < deadline:
            if not re.search("state = .*(unknown|down|initializing)", self.run(["pbsnodes", "-a"]).stdout):
                return
            time.sleep(0.2)

    def wait_for_mom_hooks(self) -> None:
        """The server sends hooks to the MoMs a moment later. Wait until this machine's MoM is up to date."""
        ours, theirs = self.home / "server_priv" / "hooks", self.home / "mom_priv" / "hooks"
        if not (theirs.parent / "mom.lock").exists():
            return
        deadline, has_waited = time.monotonic() + _SENDING_SECONDS, False
        while _mom_hook_files(ours) != _mom_hook_files(theirs) and time.monotonic() < deadline:
            has_waited = True
            time.sleep(0.1)
        time.sleep(0.5 if has_waited else 0)  # The other MoMs get their copies at about the same time.

    def delete_hook(self, name: str) -> None:
        """A MoM keeps a hook that is deleted while it runs, for minutes. So let its runs end first."""
        if re.search(r"event = .*exec(job|host)_", self.qmgr(f"list hook {name}")):
            self.qmgr(f"set hook {name} enabled=false")
            self.wait_for_mom_hooks()
            time.sleep(1)
        self.qmgr(f"delete hook {name}")
        deadline = time.monotonic() + _SENDING_SECONDS
        while (self.home / "server_priv/hooks" / f"{name}.HK").exists() and time.monotonic() < deadline:
            time.sleep(0.1)
        self.wait_for_mom_hooks()

    def qmgr(self, directive: str) -> str:
        reply = self.run(["qmgr", "-c", directive])
        if reply.returncode:
            raise RuntimeError(f"qmgr -c '{directive}': {reply.stderr.strip()}")
        return reply.stdout


def _mom_hook_files(folder: Path) -> dict[str, bytes] | None:
    """The files of the enabled hooks that have an event of the execution host, or None while they change."""
    try:
        return {
            file.name: file.read_bytes()
            for settings in folder.glob("*.HK")
            if re.search(r"^event=.*exec(job|host)_", text := settings.read_text(), re.MULTILINE)
            and "enabled=false" not in text
            for file in (settings, settings.with_suffix(".PY"), settings.with_suffix(".CF"))
            if file.exists()
        }
    except FileNotFoundError:
        return None


def local_server(name: str) -> Host:
    """Return this machine's PBS server, if it has that name and can be used. Reads only local files."""
    conf_file = Path(os.environ.get("PBS_CONF_FILE", "/etc/pbs.conf")).absolute()
    try:
        lines = conf_file.read_text(encoding="utf-8-sig").splitlines()
    except OSError as error:
        raise WrongHost(f"this machine has no PBS: cannot read {conf_file} ({error.strerror})") from None
    conf = {key.strip(): value.strip() for key, _, value in (line.partition("=") for line in lines)}
    server = conf.get("PBS_SERVER")
    if not server or not conf.get("PBS_HOME") or not conf.get("PBS_EXEC"):
        raise WrongHost(f"this machine has no PBS: {conf_file} lacks PBS_SERVER, PBS_HOME or PBS_EXEC")
    if server != name:
        raise WrongHost(f"the PBS server of this machine is '{server}'; tests run only on the one named")
    if server.split(".")[0] != socket.gethostname().split(".")[0]:
        raise WrongHost(f"'{server}' is another machine; run the tests on the server itself")
    if os.geteuid() != 0:
        raise WrongHost("installing hooks and acting as other users needs root")
    return Host(name, conf_file, Path(conf["PBS_HOME"]), Path(conf["PBS_EXEC"]))
