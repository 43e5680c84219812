"""How a test furnishes an execution host, and learns what its hooks did there."""

import operator
import os
import shlex
import stat
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from fakepbs.api.hosts.files import Disk, Inode, Place
from fakepbs.api.hosts.model import Call, FixedOutput, Host, Output, Program, Signal
from fakepbs.rules.values import parse_size

FilePath = str | os.PathLike[str]
_FILE_MODE = 0o644
_PROGRAM_MODE = 0o755


def _absolute(path: FilePath) -> str:
    if not os.path.isabs(path):
        raise ValueError(f"a path on a node begins with /, unlike {os.fspath(path)!r}")
    return os.fspath(path)


def _bytes(size: str) -> int:
    try:
        return parse_size(str(size)).in_bytes()
    except ValueError:
        raise ValueError(f"a size is written like '20gb', not {size!r}") from None


class Furniture:
    """The vnodes of one host share its furniture. An owner is `"alice"` or `"alice:physics"`."""

    def __init__(self, host: Host) -> None:
        self._host = host

    def _place(self, path: FilePath, follow: bool = True) -> Place:
        return self._host.files.resolve(_absolute(path), follow)

    def _inode(self, mode: int, owner: str, device_number: int = 0) -> Inode:
        user, _, group = owner.partition(":")
        users, groups = self._host.accounts.all(), self._host.accounts.group_ids()
        if user not in users or (group and group not in groups):
            raise ValueError(f"{self._host.name} has no {owner!r}: add a user, with its groups, with user()")
        return Inode(mode, users[user].uid, groups[group or users[user].groups[0]], device_number)

    def file(
        self, path: FilePath, content: str | bytes = "", *, mode: int | None = None, owner: str = "root"
    ) -> None:
        """Make or replace a file, and the folders above it. A script that begins with `#!` is executable."""
        if not isinstance(content, str | bytes):
            raise TypeError(f"the content of {os.fspath(path)} is a str or bytes, not {content!r}")
        data = content.encode() if isinstance(content, str) else content
        if mode is None:
            mode = _PROGRAM_MODE if data.startswith(b"#!") else _FILE_MODE
        self._host.files.put(_absolute(path), data, self._inode(stat.S_IFREG | mode, owner))

    def files(self, contents: Mapping[str, str | bytes]) -> None:
        for path, content in contents.items():
            self.file(path, content)

    def folder(self, path: FilePath, *, mode: int = 0o755, owner: str = "root") -> None:
        """Make a folder. What the test does not put in it is missing, so that a hook may look for it."""
        files = self._host.files
        place = files.make_folders(_absolute(path))
        if place.path not in files.shared:
            files.note_made(place, self._inode(stat.S_IFDIR | mode, owner))
        files.complete.add(place.path)

    def link(self, path: FilePath, target: FilePath) -> None:
        place = self._place(path, follow=False)
        self._host.files.make_folders(place.parent)
        os.symlink(target, place.real)
        self._host.files.note_made(place, Inode(stat.S_IFLNK | 0o777))

    def device(self, path: FilePath, major: int, minor: int, *, block: bool = False) -> None:
        kind = stat.S_IFBLK if block else stat.S_IFCHR
        self._host.files.put(
            _absolute(path), b"", Inode(kind | 0o666, device_number=os.makedev(major, minor))
        )

    def disk(self, path: FilePath, *, size: str, free: str | None = None) -> None:
        """Mount a file system, or change its figures: `disk("/scratch", size="1tb", free="20gb")`."""
        files = self._host.files
        disk = Disk(_bytes(size), _bytes(size if free is None else free))
        if disk.free_bytes > disk.size_bytes:
            raise ValueError(f"a disk of {size} cannot have {free} free")
        place = files.make_folders(_absolute(path))
        files.disks[place.path] = disk
        if place.path != "/":
            files.complete.add(place.path)

    def cgroup(self, path: FilePath, files: Mapping[str, str]) -> None:
        """Mount a cgroup file system. Each folder in it starts with these files, and is removed with them."""
        self.folder(path)
        self.files({f"{os.fspath(path)}/{name}": text for name, text in files.items()})
        self._host.files.cgroups[self._place(path).path] = dict(files)

    def missing(self, *names: FilePath) -> None:
        """Say that the node lacks these files, folders or programs, and remove any that it has."""
        for name in [os.fspath(one) for one in names]:
            if not name.strip("./") or ("/" in name and self._place(name, follow=False).path == "/"):
                raise ValueError(f"a node cannot lack {name!r}: name a file, a folder or a program")
            self._host.remove(name)

    def program(
        self,
        command: str,
        stdout: str | bytes | Callable[[Call], str | bytes | Output] = "",
        *,
        stderr: str = "",
        returncode: int = 0,
        seconds: float = 0,
    ) -> None:
        """Give a program's reply to the calls that begin with `command`, whose arguments may be patterns.

        The longest command that fits is used, and of equals the latest. `stdout` can be a function of the
        call, which returns the text or a whole `Reply`. `seconds` is how long the program takes.
        """

        def reply(call: Call) -> Output:
            output = stdout(call) if callable(stdout) else stdout
            if isinstance(output, str | bytes | None):
                output = FixedOutput(returncode, os.fsdecode(output or ""), stderr)
            elif not hasattr(output, "returncode"):
                raise TypeError(f"a reply is a str, bytes or a Reply, not {output!r}")
            # A wrong type must raise here, and not later, where the hook could catch it.
            return FixedOutput(
                operator.index(output.returncode), os.fsdecode(output.stdout), os.fsdecode(output.stderr)
            )

        name, *arguments = shlex.split(command) or [""]
        if not name or not seconds >= 0:
            raise ValueError(
                f"a program has a name and takes 0 seconds or more, unlike {command!r} and {seconds}"
            )
        path = name if "/" in name else f"/usr/bin/{name}"
        if not self.exists(path):
            self.file(path, mode=_PROGRAM_MODE)
        self._host.programs.append(Program(name, arguments, reply, seconds))

    def process(self, pid: int, command: str = "sleep", *, user: str = "root") -> None:
        """Start a process that hooks can signal. It has a folder in /proc until it is told to end."""
        if pid < 1 or not command.strip():
            raise ValueError(f"a process has a pid above 0 and a command, unlike {pid} and {command!r}")
        owner = self._inode(0, user)
        self._host.start_process(pid, shlex.split(command), owner.uid, owner.gid)

    def user(
        self,
        name: str,
        *,
        uid: int | None = None,
        groups: Sequence[str] = ("staff",),
        home: str | None = None,
        shell: str = "/bin/bash",
    ) -> None:
        """Add a user that only this host knows, or make one of the cluster's differ here."""
        if isinstance(groups, str) or not groups:
            raise ValueError(f"groups is a list of at least one name, not {groups!r}")
        self._host.accounts.add(name, uid, tuple(groups), home or f"/home/{name}", shell)

    def read(self, path: FilePath) -> str:
        try:
            return Path(self._place(path).real).read_text(errors="surrogateescape")
        except OSError as error:
            raise OSError(error.errno, f"{error.strerror} on {self._host.name}", os.fspath(path)) from None

    def exists(self, path: FilePath) -> bool:
        return os.path.lexists(self._place(path, follow=False).real)

    def listdir(self, path: FilePath) -> list[str]:
        return self._host.files.names_in(self._place(path))

    def stat(self, path: FilePath) -> os.stat_result:
        place = self._place(path)
        return self._host.files.status(os.stat(place.real), place.path)

    def owner(self, path: FilePath) -> str:
        """As `"alice:staff"`."""
        found, accounts = self.stat(path), self._host.accounts
        groups = {number: name for name, number in accounts.group_ids().items()}
        return f"{accounts.name_of(found.st_uid)}:{groups.get(found.st_gid, found.st_gid)}"

    def mode(self, path: FilePath) -> int:
        return stat.S_IMODE(self.stat(path).st_mode)

    @property
    def written(self) -> list[str]:
        """The paths that hooks have made, changed or removed, each in the order of its first change."""
        return list(self._host.written)

    @property
    def calls(self) -> list[Call]:
        """Each program that hooks have started, also from a shell. The shell itself is left out."""
        return list(self._host.calls)

    @property
    def ran(self) -> list[str]:
        """The command line of each of `calls`."""
        return [shlex.join(call.argv) for call in self._host.calls]

    @property
    def limits(self) -> dict[int, tuple[int, int]]:
        """The latest limits that hooks have set on any process, by their `resource.RLIMIT_*`."""
        return dict(self._host.limits)

    @property
    def signals(self) -> list[Signal]:
        """Each `(pid, signal)` that hooks have sent."""
        return list(self._host.signals)
