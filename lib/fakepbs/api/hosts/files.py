"""The files of an execution host.

They are real files under a folder of the cluster, so that descriptors, locks and SQLite work on them.
Paths and symbolic links are resolved here and never by the kernel, so that none leads out of that folder.
Owners, modes and device numbers are kept in a table, so that the tester need not be root.
"""

import errno
import os
import stat
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

_FOLDERS = (
    "dev dev/shm etc home mnt opt proc root run run/lock sys tmp usr usr/bin usr/sbin usr/local "
    "usr/local/bin usr/local/sbin var var/lib var/log var/spool var/tmp"
)
_OPEN_TO_ALL = ("/tmp", "/var/tmp", "/dev/shm", "/run/lock")
_LINKS = {"bin": "usr/bin", "sbin": "usr/sbin", "var/run": "../run", "var/lock": "../run/lock"}
HARMLESS_DEVICES = ("/dev/null", "/dev/zero", "/dev/random", "/dev/urandom")
MEMBER_LISTS = ("tasks", "cgroup.procs", "cgroup.threads")
"""The files that name the processes of a cgroup."""
_MOST_LINKS = 40


@dataclass(slots=True)
class Inode:
    mode: int
    """The file's type and its permissions."""
    uid: int = 0
    gid: int = 0
    device_number: int = 0


class Disk(NamedTuple):
    size_bytes: int
    free_bytes: int


class Place(NamedTuple):
    path: str
    """As the hook knows it: absolute, and without symbolic links."""
    real: str

    @property
    def is_shared(self) -> bool:
        """Whether the tester has this very file."""
        return self.path == self.real

    @property
    def parent(self) -> str:
        return os.path.dirname(self.path)


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def stamp(real: str, now: float) -> None:
    os.utime(real, (now, now), follow_symlinks=False)


def _key(found: os.stat_result) -> tuple[int, int]:
    return found.st_dev, found.st_ino


def _make(real: str, inode: Inode, content: str) -> None:
    if stat.S_ISDIR(inode.mode):
        os.mkdir(real)
    elif stat.S_ISLNK(inode.mode):
        os.symlink(content, real)
    else:
        Path(real).write_text(content)


class FileTree:
    def __init__(
        self, home: Path, name: str, inodes: dict[tuple[int, int], Inode], time: Callable[[], float]
    ) -> None:
        self.home = os.path.realpath(home)
        self.root = os.path.join(self.home, f"root-of-{name}")
        self.temporary = os.path.realpath(tempfile.gettempdir())
        self.shared = (self.temporary, self.home, *HARMLESS_DEVICES)
        self.mounts: dict[str, str] = {"/home": os.path.join(self.home, "home")}
        """For a path on the host, the real folder that is seen there."""
        self.disks: dict[str, Disk] = {}
        self.cgroups: dict[str, Mapping[str, str]] = {}
        """For each cgroup file system, the files that a new folder has."""
        self.members_seen: dict[str, list[str]] = {}
        """For each list of a cgroup's processes that a hook has opened to write, what it last held."""
        self.complete: set[str] = set()
        """The folders whose whole content is known: what is not in them does not exist."""
        self.missing: set[str] = set()
        self.touched_in_temporary: set[str] = set()
        self.inodes = inodes
        self.time = time
        self._promised: dict[str, tuple[Inode, str]] = {}
        self._lay_out(str(home))

    def _lay_out(self, home: str) -> None:
        os.makedirs(self.root, exist_ok=True)
        for folder in _FOLDERS.split():
            self.promise(
                f"/{folder}", Inode(stat.S_IFDIR | (0o1777 if f"/{folder}" in _OPEN_TO_ALL else 0o755))
            )
        for link, target in _LINKS.items():
            self.promise(f"/{link}", Inode(stat.S_IFLNK | 0o777), target)
        for folder in (tempfile.gettempdir(), home):
            self.promise(real := os.path.realpath(folder))
            if real != folder:
                self.mount(folder, real)

    def promise(self, path: str, inode: Inode | None = None, content: str = "") -> None:
        """Add a folder, or what `inode` says, when it is first looked at, unless it exists by then.

        Making and removing all that a host has would take most of a test's time.
        """
        if path != "/" and not self.is_missing(path):
            self._promised.setdefault(path, (inode or Inode(stat.S_IFDIR | 0o755), content))
            if (parent := os.path.dirname(path)) not in self._promised:
                self.promise(parent)

    def mount(self, point: str, real_folder: str) -> None:
        self.mounts[point] = real_folder
        self.promise(point)

    def locate(self, path: str) -> Place:
        """Where a path that has no symbolic links really is."""
        place = Place(path, self._real(path))
        if path in self._promised:
            inode, content = self._promised.pop(path)
            folder = self.locate(place.parent)
            if not os.path.lexists(place.real) and os.path.isdir(folder.real):
                _make(place.real, inode, content)
                self.note_made(place, inode)
            elif inode.uid and os.path.isdir(place.real):
                self.inodes.setdefault(_key(os.lstat(place.real)), inode)
        return place

    def _real(self, path: str) -> str:
        if any(is_within(path, folder) for folder in self.shared):
            return path
        for point, folder in self.mounts.items():
            if is_within(path, point):
                return folder + path[len(point) :]
        return self.root + path

    def resolve(self, path: str, follow: bool = True) -> Place:
        """`path` is absolute. With `follow` false, a link at its end is meant, and not the link's target."""
        parts, done, links = [part for part in reversed(path.split("/")) if part], "/", 0
        while parts:
            step = os.path.normpath(os.path.join(done, parts.pop()))
            real = self.locate(step).real
            if (parts or follow) and os.path.islink(real):
                if (links := links + 1) > _MOST_LINKS:
                    raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), path)
                target = os.readlink(real)
                parts += [part for part in reversed(target.split("/")) if part]
                step = "/" if target.startswith("/") else done
            done = step
        return self.locate(done)

    def forget(self, path: str) -> None:
        """Note that a path is gone, with all that was promised under it."""
        self.missing.add(path)
        self._promised = {one: what for one, what in self._promised.items() if not is_within(one, path)}

    def is_shared(self, path: str) -> bool:
        """Whether the kernel, given this very path, finds a file that the host shares with the tester."""
        return os.path.isabs(path) and any(is_within(os.path.realpath(path), one) for one in self.shared)

    def is_missing(self, path: str) -> bool:
        return any(is_within(path, absent) for absent in self.missing)

    def is_known(self, path: str) -> bool:
        """Whether the test or a hook has settled that this absent file does not exist."""
        if self.is_missing(path):
            return True
        place = self.locate(path)
        while not os.path.lexists(place.real):
            place = self.locate(place.parent)
        is_private = is_within(place.real, self.root)
        return not is_private or place.path in self.complete or not os.path.isdir(place.real)

    def note_use(self, place: Place) -> None:
        if is_within(place.path, self.temporary) and not is_within(place.path, self.home):
            self.touched_in_temporary.add(place.path[len(self.temporary) + 1 :].partition("/")[0])

    def names_in(self, place: Place) -> list[str]:
        """A hook that clears out the temporary folder must not find the tester's other files there."""
        names = set(os.listdir(place.real))
        for path in [*self._promised, *self.mounts, *self.shared]:
            if os.path.dirname(path) == place.path and os.path.lexists(self.locate(path).real):
                names.add(os.path.basename(path))
        return [
            name
            for name in sorted(names)
            if place.real != self.temporary or name in self.touched_in_temporary
        ]

    def describe(self, real: str, inode: Inode) -> None:
        self.inodes[_key(os.lstat(real))] = inode

    def inode(self, found: os.stat_result) -> Inode:
        """What has no entry belongs to root, whoever the tester is."""
        return self.inodes.get(_key(found)) or Inode(found.st_mode, device_number=found.st_rdev)

    def disk_of(self, path: str) -> str | None:
        return max((point for point in self.disks if is_within(path, point)), key=len, default=None)

    def status(self, found: os.stat_result, path: str) -> os.stat_result:
        """A real file's status, as the host shows it."""
        inode, point = self.inode(found), self.disk_of(path)
        device = 1 if point is None else 2 + list(self.disks).index(point)
        return changed_status(
            found,
            st_mode=inode.mode,
            st_uid=inode.uid,
            st_gid=inode.gid,
            st_rdev=inode.device_number,
            st_dev=device,
        )

    def make_folders(self, path: str) -> Place:
        place = self.resolve(path)
        if not os.path.isdir(place.real):
            self.make_folders(place.parent)
            os.mkdir(place.real)
            self.note_made(place, Inode(stat.S_IFDIR | 0o755))
        return place

    def put(self, path: str, content: bytes, inode: Inode) -> Place:
        """Make or replace a file, with the folders above it."""
        place = self.resolve(path)
        self.make_folders(place.parent)
        Path(place.real).write_bytes(content)
        self.note_made(place, inode)
        return place

    def note_made(self, place: Place, inode: Inode) -> None:
        self.describe(place.real, inode)
        self.note_use(place)
        stamp(place.real, self.time())
        if place.is_shared and not stat.S_ISLNK(inode.mode):
            os.chmod(place.real, usable(inode.mode))


def usable(mode: int) -> int:
    """The real permissions for a file of this mode: the tester can always use it, and it is never setuid."""
    return mode & 0o777 | (0o700 if stat.S_ISDIR(mode) else 0o600)


def changed_status(found: os.stat_result, **changes: int) -> os.stat_result:
    """No call can set a file's real ctime, so the mtime stands in for it."""
    fields = {name: getattr(found, name) for name in dir(found) if name.startswith("st_")} | changes
    fields |= {"st_ctime": found.st_mtime, "st_ctime_ns": found.st_mtime_ns}
    first = [fields.pop("st_" + name) for name in ("mode", "ino", "dev", "nlink", "uid", "gid", "size")]
    seconds = [int(fields[name]) for name in ("st_atime", "st_mtime", "st_ctime")]
    return os.stat_result((*first, *seconds), fields)
