"""The hosts of one cluster, and what each has."""

import os
import pickle
import shlex
import shutil
import stat
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from fakepbs.api.contract import NotModelledError
from fakepbs.api.hosts import date_program
from fakepbs.api.hosts.accounts import Accounts, ClusterUser
from fakepbs.api.hosts.files import MEMBER_LISTS, FileTree, Inode

FIRST_PROCESS_ID = 5_000_000
"""Higher than any that Linux gives, so that no real process can be mistaken for a simulated one."""
HOST_VARIABLE = "FAKEPBS_HOST"
_USUAL_HOME = "/var/spool/pbs"
_TELL_HOST = f"""case "${{0##*/}} $*" in
"hostname " | "hostname -f" | "hostname --fqdn" | "uname -n" | "uname --nodename") echo "${HOST_VARIABLE}" ;;
"hostname -s" | "hostname --short") echo "${{{HOST_VARIABLE}%%.*}}" ;;
*) PATH={os.defpath}; exec "${{0##*/}}" "$@" ;;
esac"""


class NotProvidedError(NotModelledError):
    """A hook needed a file, a program or a process that the test has not given to its node."""


class HookWouldHang(NotModelledError):
    """A hook waited for a PBS command that PBS cannot answer until the hook has ended."""


@dataclass(frozen=True, slots=True)
class Call:
    """One start of a program by a hook. `stdin` is what was piped or redirected to it."""

    argv: list[str]
    user: str
    stdin: str
    env: Mapping[str, str] = field(repr=False)
    cwd: str = field(repr=False)


class Output(Protocol):
    @property
    def returncode(self) -> int: ...
    @property
    def stdout(self) -> str: ...
    @property
    def stderr(self) -> str: ...


class FixedOutput(NamedTuple):
    returncode: int
    stdout: str
    stderr: str


@dataclass(frozen=True, slots=True)
class Program:
    """The reply to the calls whose first arguments match `arguments`. `name` is a path, or a bare name."""

    name: str
    arguments: Sequence[str]
    reply: Callable[[Call], Output]
    seconds: float


class Signal(NamedTuple):
    pid: int
    signal: int


class PbsCommands(Protocol):
    """PBS's commands, as a hook reaches them."""

    names: Collection[str]

    def run(self, call: Call, host: str, locate: Callable[[str], Path]) -> Output:
        """`locate` gives the real file for a name on the command line."""

    def run_later(self, call: Call, host: str, locate: Callable[[str], Path]) -> None:
        """Run it when the current event is over."""

    def needs_mom(self, call: Call, host: str) -> bool:
        """Whether the server asks this host's MoM before it answers."""


class Hosts:
    def __init__(
        self,
        home: Path,
        conf: Mapping[str, str],
        users: Mapping[str, ClusterUser],
        time: Callable[[], float],
        commands: PbsCommands,
    ) -> None:
        self.home = home
        self.conf = conf
        self.users = users
        self.time = time
        self.commands = commands
        self.inodes: dict[tuple[int, int], Inode] = {}
        """One table for all hosts, since they share /home and the temporary folder."""
        self.group_ids = {"root": 0}
        self.latest_faults: tuple[str, ...] = ()
        """The `faults` of the latest run of a hook."""
        self._hosts: dict[str, Host] = {}

    def named(self, name: str) -> "Host":
        if name not in self._hosts:
            self._hosts[name] = Host(name, self)
        return self._hosts[name]

    @cached_property
    def decoys(self) -> Path:
        """A PBS_EXEC whose commands only note in the file `reached` that a real process has run them.

        It also has a `date` that follows the cluster's clock. `hostname` and `uname` give its name.
        """
        folder = self.home / "exec"
        (folder / "bin").mkdir(parents=True, exist_ok=True)
        script = folder / "decoy"
        script.write_text('#!/bin/sh\necho "${0##*/}" >> "${0%/*}/../reached"\nexit 1\n')
        script.chmod(0o755)
        for name in self.commands.names:
            (folder / "bin" / name).unlink(missing_ok=True)
            os.link(script, folder / "bin" / name)
        date = shlex.join([sys.executable, "-IS", date_program.__file__, str(folder / "reached")])
        for name, text in {"date": f'exec {date} "$@"', "hostname": _TELL_HOST, "uname": _TELL_HOST}.items():
            (folder / "bin" / name).write_text(f"#!/bin/sh\n{text}\n")
            (folder / "bin" / name).chmod(0o755)
        # Without PBS_SERVER, a real PBS command gives up before it connects to anything.
        (folder / "pbs.conf").write_text(f"PBS_EXEC={folder}\nPBS_HOME={self.home}\n")
        return folder


class Host:
    def __init__(self, name: str, cluster: Hosts) -> None:
        self.name = name
        self.cluster = cluster
        self.accounts = Accounts(cluster.users, cluster.group_ids)
        self.programs: list[Program] = []
        self.processes: set[int] = set()
        self.calls: list[Call] = []
        self.signals: list[Signal] = []
        self.written: dict[str, None] = {}
        self.limits: dict[int, tuple[int, int]] = {}
        self._parents: dict[str | None, int] = {}
        self._last_process_id = FIRST_PROCESS_ID

    @cached_property
    def files(self) -> FileTree:
        cluster = self.cluster
        files = FileTree(cluster.home, self.name, cluster.inodes, cluster.time)
        self._promise_homes(files)
        return files

    def install(self, conf: Mapping[str, str], tools: Collection[str]) -> None:
        """Add the standard tools, PBS's commands, pbs.conf, and PBS_HOME in its usual place."""
        files = self.files
        if _USUAL_HOME in files.mounts:
            return
        commands = [f"{conf['PBS_EXEC']}/bin/{name}" for name in self.cluster.commands.names]
        for path in (*(f"/usr/bin/{name}" for name in tools), *commands):
            files.promise(path, Inode(stat.S_IFREG | 0o755))
        text = "".join(f"{name}={value}\n" for name, value in conf.items())
        files.promise("/etc/pbs.conf", Inode(stat.S_IFREG | 0o644), text)
        given, home = files.root + _USUAL_HOME, os.path.realpath(conf["PBS_HOME"])
        files.mount(_USUAL_HOME, home)
        if os.path.isdir(given):
            shutil.copytree(given, home, symlinks=True, copy_function=os.replace, dirs_exist_ok=True)

    def make_homes(self) -> None:
        """For the users that have been added since."""
        self._promise_homes(self.files)

    def _promise_homes(self, files: FileTree) -> None:
        for user in self.accounts.passwd(lambda user: user.home):
            if user.pw_dir not in files.complete:
                files.promise(user.pw_dir, Inode(stat.S_IFDIR | 0o755, user.pw_uid, user.pw_gid))
                files.complete.add(user.pw_dir)

    def new_process_id(self) -> int:
        self._last_process_id += 1
        return self._last_process_id

    def has_started(self, pid: int) -> bool:
        return FIRST_PROCESS_ID < pid <= self._last_process_id

    def start_process(self, pid: int, argv: list[str], uid: int = 0, gid: int = 0) -> None:
        """It leads a session of its own."""
        name, folder = os.path.basename(argv[0]), f"/proc/{pid}"
        ids = "Uid:" + f"\t{uid}" * 4 + "\nGid:" + f"\t{gid}" * 4
        contents = {
            "cmdline": "".join(word + "\0" for word in argv),
            "comm": name + "\n",
            "stat": f"{pid} ({name}) S 1 {pid} {pid}" + " 0" * 46 + "\n",
            "status": f"Name:\t{name}\nState:\tS (sleeping)\nPid:\t{pid}\nPPid:\t1\n{ids}\n",
        }
        for file, text in contents.items():
            self.files.put(f"{folder}/{file}", text.encode(), Inode(stat.S_IFREG | 0o444, uid, gid))
        self.files.make_folders(f"{folder}/task/{pid}")
        self.files.describe(self.files.locate(folder).real, Inode(stat.S_IFDIR | 0o555, uid, gid))
        self.processes.add(pid)

    def parent_of_hook(self, job_id: str | None) -> int:
        """MoM, or for a launch hook the process that goes on to be the job."""
        if job_id not in self._parents:
            self._parents[job_id] = pid = self.new_process_id()
            self.start_process(pid, ["pbs_mom"])
        return self._parents[job_id]

    def end_processes_of(self, job_id: str) -> None:
        if pid := self._parents.pop(job_id, None):
            self.end_process(pid)

    def end_process(self, pid: int) -> None:
        """It leaves /proc, and every cgroup."""
        self.processes.discard(pid)
        self.remove(f"/proc/{pid}")
        for top in self.files.cgroups:
            for file in Path(self.files.locate(top).real).rglob("*"):
                if file.name in MEMBER_LISTS and not file.is_symlink():
                    file.write_text(
                        "".join(f"{one}\n" for one in file.read_text().split() if one != str(pid))
                    )

    def remove(self, name: str) -> None:
        """Take away a file, a folder, or a program that is known by a bare name."""
        self.programs = [program for program in self.programs if program.name != name]
        place = self.files.resolve(name if "/" in name else f"/usr/bin/{name}", follow=False)
        self.files.missing.add(name)
        self.files.forget(place.path)
        if place.is_shared and os.path.lexists(place.real):
            raise ValueError(f"{name} is the tester's own file, so fakepbs does not remove it")
        if os.path.isdir(place.real) and not os.path.islink(place.real):
            shutil.rmtree(place.real)
        else:
            Path(place.real).unlink(missing_ok=True)

    def _records(self) -> tuple[Any, ...]:
        files = self.files
        of_files = files.inodes, files.complete, files.missing, files.touched_in_temporary, files.members_seen
        return self.processes, self.calls, self.signals, self.written, self.limits, *of_files

    def state(self) -> bytes:
        """All that a hook can change and that is not in a file."""
        return pickle.dumps(self._records())

    def restore(self, state: bytes) -> None:
        for own, saved in zip(self._records(), pickle.loads(state), strict=True):
            own.clear()
            (own.extend if isinstance(own, list) else own.update)(saved)
