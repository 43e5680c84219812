"""The file functions of a hook on a node. `shutil`, `pathlib`, `glob` and `tempfile` are built on these."""

import errno
import functools
import os
import re
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NoReturn

from fakepbs.api.hosts import kernel_files
from fakepbs.api.hosts.files import HARMLESS_DEVICES, Inode, Place, is_within, usable
from fakepbs.api.hosts.visit import Visit, caller, calling_frame, inside, table

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_BLOCK_BYTES = 4096
_IN_MEMORY = ("/dev", "/run")


def _refuse(number: int, path: object) -> NoReturn:
    raise OSError(number, os.strerror(number), path)


def find(visit: Visit, path: Any, dir_fd: int | None = None, follow: bool = True) -> Place:
    if isinstance(path, int):
        if path not in visit.descriptors:
            visit.not_modelled(f"this call on descriptor {path}, which the hook did not open by name")
        return visit.host.files.locate(visit.descriptors[path])
    if not (text := os.fsdecode(path)):
        _refuse(errno.ENOENT, path)
    folder = visit.cwd if dir_fd is None else find(visit, dir_fd).path
    return visit.host.files.resolve(os.path.join(folder, text), follow)


def _readable(visit: Visit, place: Place) -> Place:
    """The tester's own file, if the node lacks it and Python may need it."""
    is_lent = any(is_within(place.path, lent) for lent in visit.lent)
    is_used = is_lent and not os.path.lexists(place.real) and os.path.lexists(place.path)
    return Place(place.path, place.path) if is_used else place


def _not_given(visit: Visit, path: str) -> NoReturn:
    advice = f"Add it with node.file() or node.folder(), or say node.missing({path!r})."
    visit.not_provided(f"needs {path}", advice)


@contextmanager
def _as_known_to_hook(visit: Visit, path: Any, needed: str | None = None) -> Iterator[None]:
    """Errors name the hook's path. The lack of `needed` is the test's fault, unless the test has said so."""
    try:
        yield
    except OSError as error:
        if needed and error.errno == errno.ENOENT and not visit.host.files.is_known(needed):
            _not_given(visit, needed)
        _refuse(error.errno or errno.EIO, path if isinstance(path, int) else os.fspath(path))


def _may(visit: Visit, place: Place, wanted: int) -> bool:
    inode, who = visit.host.files.inode(os.stat(place.real)), visit.identity
    if who.uid == 0 or place.is_shared:
        return not wanted & os.X_OK or bool(inode.mode & 0o111) or stat.S_ISDIR(inode.mode)
    shift = 6 if inode.uid == who.uid else 3 if inode.gid in (who.gid, *who.groups) else 0
    return inode.mode >> shift & wanted == wanted


def _require(visit: Visit, place: Place, wanted: int) -> None:
    if visit.identity.uid == 0:
        return
    _require_reach(visit, place)
    if not _may(visit, place, wanted):
        _refuse(errno.EACCES, place.path)


def _require_reach(visit: Visit, place: Place) -> None:
    if visit.identity.uid != 0 and place.path != "/" and not place.is_shared:
        _require(visit, visit.host.files.locate(place.parent), os.X_OK)


def _require_space(visit: Visit, place: Place) -> None:
    files = visit.host.files
    point = files.disk_of(place.path)
    if point is None or files.disks[point].free_bytes or kernel_files.is_kernels(files, place):
        return
    if point != "/" or not (place.is_shared or any(is_within(place.path, top) for top in _IN_MEMORY)):
        os.stat(files.locate(place.parent).real)
        _refuse(errno.ENOSPC, place.path)


def _check_spelling(visit: Visit, path: Any, flags: int, dir_fd: int | None) -> None:
    """`find` drops a last slash, and a name before `..`. The kernel needs each to be a folder."""
    text = os.fsdecode(path)
    if text.endswith("/") and flags & os.O_CREAT:
        _refuse(errno.EISDIR, path)
    for match in re.finditer(r"(?<=[^/])/+(\.\.?(?=/|$)|$)", text):
        folder = _readable(visit, find(visit, text[: match.start()], dir_fd))
        with _as_known_to_hook(visit, path, folder.path):
            os.stat(folder.real + "/")


def note_written(visit: Visit, place: Place) -> None:
    visit.host.written[place.path] = None
    visit.host.files.note_use(place)


def _change_folder_of(visit: Visit, place: Place) -> None:
    """Prepare to add or remove an entry."""
    files = visit.host.files
    if place.path in (*files.shared, *files.mounts, "/"):
        _refuse(errno.EBUSY, place.path)
    folder = files.locate(place.parent)
    _require(visit, folder, os.W_OK | os.X_OK)
    if folder.real != files.temporary:
        visit.watch(folder.real)


@contextmanager
def _making(visit: Visit, path: Any, place: Place, mode: int, device_number: int = 0) -> Iterator[None]:
    files, who = visit.host.files, visit.identity
    # Path.mkdir(parents=True) learns from the error that it must make the parent.
    frame = calling_frame()
    makes_parents = frame.f_code.co_name == "mkdir" and frame.f_locals.get("parents")
    with _as_known_to_hook(visit, path, None if makes_parents else place.parent):
        if os.path.lexists(place.real):
            _refuse(errno.EEXIST, path)
        kernel_files.check_making(visit, place, stat.S_ISDIR(mode))
        _change_folder_of(visit, place)
        # Or `makedirs` would make any path, however it is misspelt.
        if place.parent == "/" and not files.is_known(place.path):
            _not_given(visit, place.path)
        _require_space(visit, place)
        yield
    folder = files.inode(os.stat(files.locate(place.parent).real))
    gid = folder.gid if folder.mode & stat.S_ISGID else who.gid
    files.note_made(
        place, Inode(mode if stat.S_ISLNK(mode) else mode & ~visit.umask, who.uid, gid, device_number)
    )
    visit.unstamped[place.real] = None
    note_written(visit, place)


def _open_descriptor(
    visit: Visit, path: Any, flags: int, mode: int = 0o777, *, dir_fd: int | None = None
) -> int:
    if flags & os.O_TMPFILE == os.O_TMPFILE:
        _refuse(errno.EOPNOTSUPP, path)
    _check_spelling(visit, path, flags, dir_fd)
    place = find(visit, path, dir_fd, follow=not flags & (os.O_NOFOLLOW | os.O_EXCL))
    if flags & os.O_CREAT and not os.path.lexists(place.real):
        with _making(visit, path, place, stat.S_IFREG | mode):
            number = os.open(place.real, flags, 0o600)
    else:
        is_writing = flags & _WRITING and place.path not in HARMLESS_DEVICES
        with _as_known_to_hook(visit, path, place.path):
            place = place if is_writing else _readable(visit, place)
            _require(visit, place, os.W_OK if is_writing else os.R_OK)
            if is_writing:
                if not flags & os.O_TRUNC:  # Emptying a file makes room.
                    _require_space(visit, place)
                visit.watch(place.real)
            flags = kernel_files.flags_for_members(visit.host.files, place, flags)
            number = os.open(place.real, flags | os.O_NOFOLLOW)
        if is_writing:
            note_written(visit, place)
    visit.descriptors[number] = place.path
    return number


def open_file(visit: Visit, file: Any, *arguments: Any, opener: Any = None, **named: Any) -> Any:
    def open_descriptor(path: Any, flags: int) -> int:
        if opener is None:
            return _open_descriptor(visit, path, flags, 0o666)
        with inside(visit):
            return int(opener(path, flags))

    named["opener"] = open_descriptor
    return open(file, *arguments, **named)


def status(
    visit: Visit, path: Any, *, dir_fd: int | None = None, follow_symlinks: bool = True
) -> os.stat_result:
    visit.stamp_files()
    if isinstance(path, int):
        return visit.host.files.status(os.stat(path), visit.descriptors.get(path, "/"))
    place = _readable(visit, find(visit, path, dir_fd, follow_symlinks))
    # rmtree begins by asking about its folder, and goes no further if there is none.
    is_removing = caller() == "shutil" and "rmtree" in calling_frame().f_code.co_name
    with _as_known_to_hook(visit, path, place.path if is_removing else None):
        _require_reach(visit, place)
        found = os.lstat(place.real)
    is_code = place.is_shared and any(is_within(place.path, lent) for lent in visit.lent)
    return found if is_code and place.path.endswith(".py") else visit.host.files.status(found, place.path)


def _access(visit: Visit, path: Any, mode: int, *, dir_fd: int | None = None, **options: bool) -> bool:
    try:
        place = _readable(visit, find(visit, path, dir_fd))
        _require_reach(visit, place)
        return _may(visit, place, mode)
    except OSError:
        return False


def _names(visit: Visit, path: Any, is_probe: bool) -> tuple[Place, list[Any]]:
    place = _readable(visit, find(visit, path))
    with _as_known_to_hook(visit, path, None if is_probe else place.path):
        _require(visit, place, os.R_OK)
        names = visit.host.files.names_in(place)
    return place, [os.fsencode(name) for name in names] if isinstance(path, bytes) else names


@dataclass(frozen=True, slots=True)
class _Entry:
    """Stands for `os.DirEntry`."""

    name: Any
    path: Any
    _on_host: str

    def __fspath__(self) -> Any:
        return self.path

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        return os.stat(self._on_host, follow_symlinks=follow_symlinks)

    def inode(self) -> int:
        return os.lstat(self._on_host).st_ino

    def is_symlink(self) -> bool:
        return os.path.islink(self._on_host)

    def is_junction(self) -> bool:
        return False

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return os.path.isdir(self._on_host) and (follow_symlinks or not self.is_symlink())

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return os.path.isfile(self._on_host) and (follow_symlinks or not self.is_symlink())


class _Entries:
    def __init__(self, entries: list[_Entry]) -> None:
        self._rest = iter(entries)

    def __iter__(self) -> "_Entries":
        return self

    def __next__(self) -> _Entry:
        return next(self._rest)

    def close(self, *_: object) -> None:
        self._rest = iter(())

    __enter__, __exit__ = __iter__, close


def _scandir(visit: Visit, path: Any = ".") -> _Entries:
    is_glob = caller().startswith(("glob", "pathlib"))
    place, names = _names(visit, path, is_probe=is_glob)
    return _Entries(
        [
            _Entry(
                name,
                name if isinstance(path, int) else os.path.join(path, name),
                os.path.join(place.path, os.fsdecode(name)),
            )
            for name in names
        ]
    )


def _mkdir(visit: Visit, path: Any, mode: int = 0o777, *, dir_fd: int | None = None) -> None:
    files, place = visit.host.files, find(visit, path, dir_fd, follow=False)
    with _making(visit, path, place, stat.S_IFDIR | mode):
        os.mkdir(place.real)
    files.complete.add(place.path)
    files.missing.discard(place.path)
    for name, text in kernel_files.control_files(files, place).items():
        files.put(f"{place.path}/{name}", text.encode(), Inode(stat.S_IFREG | 0o644))


def _mknod(visit: Visit, path: Any, mode: int = 0o600, device: int = 0, *, dir_fd: int | None = None) -> None:
    place = find(visit, path, dir_fd, follow=False)
    with _making(visit, path, place, mode if stat.S_IFMT(mode) else mode | stat.S_IFREG, device):
        os.close(os.open(place.real, os.O_CREAT | os.O_EXCL, 0o600))


def _symlink(
    visit: Visit, src: Any, dst: Any, target_is_directory: bool = False, *, dir_fd: Any = None
) -> None:
    place = find(visit, dst, dir_fd, follow=False)
    with _making(visit, dst, place, stat.S_IFLNK | 0o777):
        os.symlink(src, place.real)


def _readlink(visit: Visit, path: Any, *, dir_fd: int | None = None) -> Any:
    place = find(visit, path, dir_fd, follow=False)
    with _as_known_to_hook(visit, path, place.path):
        _require_reach(visit, place)
        target = os.readlink(place.real)
    return os.fsencode(target) if isinstance(path, bytes) else target


def _remove(visit: Visit, path: Any, *, dir_fd: int | None = None, is_folder: bool = False) -> None:
    files, place = visit.host.files, find(visit, path, dir_fd, follow=False)
    with _as_known_to_hook(visit, path, place.path):
        found = os.lstat(place.real)
        _change_folder_of(visit, place)
        kernel_files.prepare_removal(visit, place, is_folder)
        (os.rmdir if is_folder else os.remove)(place.real)
    if is_folder or found.st_nlink == 1:
        files.inodes.pop((found.st_dev, found.st_ino), None)
    files.forget(place.path)
    note_written(visit, place)


def _between(act: Callable[[str, str], None]) -> Callable[..., None]:
    def call(
        visit: Visit, src: Any, dst: Any, *, src_dir_fd: Any = None, dst_dir_fd: Any = None, **_: bool
    ) -> None:
        files = visit.host.files
        old, new = find(visit, src, src_dir_fd, follow=False), find(visit, dst, dst_dir_fd, follow=False)
        visit.stamp_files()
        with _as_known_to_hook(visit, src, new.parent if os.path.lexists(old.real) else old.path):
            if files.disk_of(old.path) != files.disk_of(new.path):
                _refuse(errno.EXDEV, src)
            if kernel_files.is_kernels(files, old) or kernel_files.is_kernels(files, new):
                os.lstat(old.real)
                _refuse(errno.EPERM if old.parent == new.parent else errno.EXDEV, src)
            _change_folder_of(visit, old)
            _change_folder_of(visit, new)
            act(old.real, new.real)
        files.complete |= {
            new.path + path[len(old.path) :] for path in files.complete if is_within(path, old.path)
        }
        if not os.path.lexists(old.real):
            files.forget(old.path)
            note_written(visit, old)
        note_written(visit, new)

    return call


@contextmanager
def _changing(visit: Visit, path: Any, dir_fd: int | None, follow: bool) -> Iterator[tuple[Place, Inode]]:
    """Change what only a file's owner may."""
    files, place = visit.host.files, find(visit, path, dir_fd, follow)
    with _as_known_to_hook(visit, path, place.path):
        _require_reach(visit, place)
        inode = files.inode(os.lstat(place.real))
        if place.path in files.shared or (visit.identity.uid not in (0, inode.uid) and not place.is_shared):
            _refuse(errno.EPERM, path)
        yield place, inode
    files.describe(place.real, inode)
    note_written(visit, place)


def _chmod(visit: Visit, path: Any, mode: int, *, dir_fd: Any = None, follow_symlinks: bool = True) -> None:
    with _changing(visit, path, dir_fd, follow_symlinks) as (place, inode):
        if not stat.S_ISLNK(inode.mode):
            inode.mode = stat.S_IFMT(inode.mode) | stat.S_IMODE(mode)
            os.chmod(place.real, usable(inode.mode))


def _chown(
    visit: Visit, path: Any, uid: int, gid: int, *, dir_fd: Any = None, follow_symlinks: bool = True
) -> None:
    if not isinstance(uid, int) or not isinstance(gid, int):
        raise TypeError(f"uid and gid should be integers, not {uid!r} and {gid!r}")
    who = visit.identity
    with _changing(visit, path, dir_fd, follow_symlinks) as (_, inode):
        if who.uid != 0 and (uid not in (-1, who.uid) or gid not in (-1, who.gid, *who.groups)):
            _refuse(errno.EPERM, path)
        inode.uid, inode.gid = inode.uid if uid == -1 else uid, inode.gid if gid == -1 else gid


def _utime(
    visit: Visit, path: Any, times: Any = None, *, dir_fd: Any = None, follow_symlinks: bool = True, **ns: Any
) -> None:
    # Path.touch learns from the error that it must make the file.
    if caller().startswith("pathlib") and not os.path.exists(find(visit, path).real):
        _refuse(errno.ENOENT, path)
    with _changing(visit, path, dir_fd, follow_symlinks) as (place, _):
        set_times(visit, place.real, times, follow_symlinks=False, **ns)


def set_times(visit: Visit, path: Any, times: Any = None, **named: Any) -> None:
    """`os.utime` on a real file."""
    visit.stamp_files()
    os.utime(path, times or (None if "ns" in named else (visit.context.time(),) * 2), **named)
    if not isinstance(path, int):
        visit.unstamped.pop(os.path.realpath(os.fsdecode(path)), None)


def _truncate(visit: Visit, path: Any, length: int) -> None:
    number = (
        os.dup(path)
        if isinstance(path, int)
        else _open_descriptor(visit, path, os.O_WRONLY | (0 if length else os.O_TRUNC))
    )
    try:
        os.ftruncate(number, length)
    finally:
        os.close(number)


def _chdir(visit: Visit, path: Any) -> None:
    place = _readable(visit, find(visit, path))
    with _as_known_to_hook(visit, path, place.path):
        if not stat.S_ISDIR(os.stat(place.real).st_mode):
            _refuse(errno.ENOTDIR, path)
        _require(visit, place, os.X_OK)
    visit.cwd = place.path


def _umask(visit: Visit, mask: int) -> int:
    before, visit.umask = visit.umask, mask & 0o777
    return before


def _statvfs(visit: Visit, path: Any) -> os.statvfs_result:
    files, place = visit.host.files, find(visit, path)
    with _as_known_to_hook(visit, path, place.path):
        _require_reach(visit, place)
        os.stat(place.real)
    point = files.disk_of(place.path)
    if point is None:
        visit.not_provided(f"needs the disk of {place.path}", "Add it with node.disk().")
    blocks, free = (amount // _BLOCK_BYTES for amount in files.disks[point])
    return os.statvfs_result((_BLOCK_BYTES, _BLOCK_BYTES, blocks, free, free, blocks, free, free, 0, 255))


def _no_attributes(visit: Visit, path: Any = None, *_: object, **__: object) -> NoReturn:
    _refuse(errno.ENOTSUP, path)


_rename = _between(os.replace)
OS: dict[str, Callable[..., Any]] = {
    "open": _open_descriptor,
    "stat": status,
    "fstat": status,
    "lstat": functools.partial(status, follow_symlinks=False),
    "access": _access,
    "listdir": lambda visit, path=".": _names(visit, path, is_probe=False)[1],
    "scandir": _scandir,
    "mkdir": _mkdir,
    "mknod": _mknod,
    "mkfifo": lambda visit, path, mode=0o666, **named: _mknod(visit, path, stat.S_IFIFO | mode, **named),
    "symlink": _symlink,
    "readlink": _readlink,
    "remove": _remove,
    "unlink": _remove,
    "rmdir": functools.partial(_remove, is_folder=True),
    "rename": _rename,
    "replace": _rename,
    "link": _between(functools.partial(os.link, follow_symlinks=False)),
    "chmod": _chmod,
    "fchmod": _chmod,
    "chown": _chown,
    "fchown": _chown,
    "lchown": functools.partial(_chown, follow_symlinks=False),
    "utime": _utime,
    "truncate": _truncate,
    "chdir": _chdir,
    "fchdir": _chdir,
    "getcwd": lambda visit: visit.cwd,
    "getcwdb": lambda visit: os.fsencode(visit.cwd),
    "umask": _umask,
    "statvfs": _statvfs,
    "fstatvfs": _statvfs,
    "getxattr": _no_attributes,
    "listxattr": _no_attributes,
    "setxattr": _no_attributes,
    "removexattr": _no_attributes,
}
STAND_INS = table(os, False, **OS)
