"""What the kernel refuses in /proc, /sys and cgroups, whose files are its own."""

import errno
import os
from pathlib import Path

from fakepbs.api.hosts.files import MEMBER_LISTS, FileTree, Place, is_within
from fakepbs.api.hosts.visit import Visit


def _top(files: FileTree, path: str) -> str | None:
    return max((top for top in files.cgroups if is_within(path, top)), key=len, default=None)


def is_cgroup_entry(files: FileTree, place: Place) -> bool:
    return _top(files, place.parent) is not None


def is_kernels(files: FileTree, place: Place) -> bool:
    return is_cgroup_entry(files, place) or any(is_within(place.parent, top) for top in ("/proc", "/sys"))


def control_files(files: FileTree, place: Place) -> dict[str, str]:
    """The files that the kernel gives this folder, if it is a cgroup."""
    top = _top(files, place.parent)
    return dict(files.cgroups[top]) if top else {}


def check_making(visit: Visit, place: Place, is_folder: bool) -> None:
    """A new cgroup is all that can be made."""
    files = visit.host.files
    if not is_kernels(files, place) or (is_folder and is_cgroup_entry(files, place)):
        return
    os.stat(files.locate(place.parent).real)
    if not files.is_missing(place.path):
        visit.not_provided(
            f"needs {place.path}",
            f"Only the kernel makes files there. Add it with node.file() or node.cgroup(), "
            f"or say node.missing({place.path!r}).",
        )
    raise OSError(errno.EACCES, os.strerror(errno.EACCES))


def _members(real: str | Path) -> list[str]:
    return Path(real).read_text().split()


def _write_members(real: str | Path, pids: list[str]) -> None:
    Path(real).write_text("".join(pid + "\n" for pid in pids))


def _move_members(files: FileTree) -> None:
    """A process that has been written into one cgroup has left the others of its file system."""
    for path, before in list(files.members_seen.items()):
        real, top = Path(files.locate(path).real), _top(files, path)
        if not top or not real.is_file():
            del files.members_seen[path]
            continue
        pids = _members(real)
        joined = {pid for pid in pids if pids.count(pid) > before.count(pid)}
        files.members_seen[path] = list(dict.fromkeys(pids))
        if not joined:
            continue
        _write_members(real, files.members_seen[path])
        for other in Path(files.locate(top).real).rglob("*"):
            if other.name in MEMBER_LISTS and other.parent != real.parent and other.is_file():
                _write_members(other, [pid for pid in _members(other) if pid not in joined])
                name = top + str(other).removeprefix(files.locate(top).real)
                if name in files.members_seen:
                    files.members_seen[name] = [pid for pid in files.members_seen[name] if pid not in joined]


def flags_for_members(files: FileTree, place: Place, flags: int) -> int:
    """A write to a cgroup's list of processes adds a line to it."""
    if os.path.basename(place.path) not in MEMBER_LISTS or not is_cgroup_entry(files, place):
        return flags
    _move_members(files)
    if not flags & (os.O_WRONLY | os.O_RDWR):
        return flags
    files.members_seen[place.path] = pids = _members(place.real)
    _write_members(place.real, pids)
    return flags & ~os.O_TRUNC | os.O_APPEND


def prepare_removal(visit: Visit, place: Place, is_rmdir: bool) -> None:
    """Only a cgroup can be removed, and only one without processes or cgroups. Its files go with it."""
    files = visit.host.files
    if not is_kernels(files, place):
        return
    if not (is_rmdir and is_cgroup_entry(files, place)):
        raise OSError(errno.EPERM, os.strerror(errno.EPERM))
    _move_members(files)
    entries, living = list(Path(place.real).iterdir()), set(map(str, visit.host.processes))
    if any(one.is_dir() or (one.name in MEMBER_LISTS and living & {*_members(one)}) for one in entries):
        raise OSError(errno.EBUSY, os.strerror(errno.EBUSY))
    for entry in entries:
        entry.unlink()
