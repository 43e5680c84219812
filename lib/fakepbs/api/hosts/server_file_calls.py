"""The file functions of a server's hook. Its files are the tester's, but they get the cluster's time,
and /etc/pbs.conf and PBS's commands are the cluster's."""

import abc
import builtins
import functools
import io
import os
import re
from collections.abc import Callable
from typing import Any

from fakepbs.api.hosts import file_calls
from fakepbs.api.hosts.files import changed_status
from fakepbs.api.hosts.visit import Visit, current, inside, outside, table

_RealFileIO = io.FileIO


def _of_cluster(
    visit: Visit, path: Any, dir_fd: int | None = None, follow_symlinks: bool = True, **_: object
) -> Any:
    if isinstance(path, int) or (dir_fd is not None and not os.path.isabs(path)):
        return path
    given, cluster = re.sub("^/+", "/", os.path.abspath(os.fsdecode(path))), visit.host.cluster
    for text in given, os.path.realpath(given) if follow_symlinks and os.path.islink(given) else "/":
        if text in ("/etc/pbs.conf", os.environ.get("PBS_CONF_FILE")):
            return cluster.home / "pbs.conf"
        folder, name = os.path.split(text)
        if name in cluster.commands.names and folder == visit.conf["PBS_EXEC"] + "/bin":
            return cluster.decoys / "bin" / name
    return path


def _watch(visit: Visit, path: Any) -> None:
    if not isinstance(path, int) and not (text := os.fsdecode(path)).startswith("/dev/"):
        visit.watch(os.path.abspath(text))


def _open_file(visit: Visit, file: Any, mode: str = "r", *arguments: Any, **named: Any) -> Any:
    if visit.is_on_node:
        return file_calls.open_file(visit, file, mode, *arguments, **named)
    file = _of_cluster(visit, file)
    if opener := named.get("opener"):
        named["opener"] = inside(visit)(opener)
    elif mode.strip("rbt"):
        _watch(visit, file)
    return open(file, mode, *arguments, **named)


class _FileIO(io.FileIO, metaclass=abc.ABCMeta):
    """Opens its file with `os.open`, which has a stand-in. Any real FileIO counts as one of these."""

    def __init__(self, file: Any, mode: str = "r", closefd: bool = True, opener: Any = None) -> None:
        opener = inside(current())(opener or functools.partial(os.open, mode=0o666))
        with outside():
            super().__init__(file, mode, closefd, opener)

    @classmethod
    def __subclasshook__(cls, other: type) -> bool:
        return issubclass(other, _RealFileIO) if cls is _FileIO else NotImplemented


def _open_descriptor(visit: Visit, path: Any, flags: int, *arguments: Any, **named: Any) -> int:
    path = _of_cluster(visit, path, follow_symlinks=not flags & os.O_NOFOLLOW, **named)
    if (
        flags & (os.O_WRONLY | os.O_RDWR | os.O_CREAT)
        and not flags & os.O_DIRECTORY
        and not named.get("dir_fd")
    ):
        _watch(visit, path)
    return os.open(path, flags, *arguments, **named)


def _status(visit: Visit, path: Any, **named: Any) -> os.stat_result:
    visit.stamp_files()
    return changed_status(os.stat(_of_cluster(visit, path, **named), **named))


def _mkdir(visit: Visit, path: Any, *arguments: Any, **named: Any) -> None:
    _watch(visit, path)
    os.mkdir(path, *arguments, **named)


def _after_stamping(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(visit: Visit, *arguments: Any, **named: Any) -> Any:
        visit.stamp_files()
        return function(*arguments, **named)

    return call


_SIMULATED: dict[str, Callable[..., Any]] = {
    "open": _open_descriptor,
    "stat": _status,
    "fstat": _status,
    "lstat": functools.partial(_status, follow_symlinks=False),
    "access": lambda visit, path, *rest, **named: os.access(
        _of_cluster(visit, path, **named), *rest, **named
    ),
    "mkdir": _mkdir,
    "utime": file_calls.set_times,
    **{name: _after_stamping(getattr(os, name)) for name in ("rename", "replace", "scandir")},
}


def _on_either(on_node: Any, on_server: Callable[..., Any]) -> Callable[..., Any]:
    return lambda visit, *rest, **named: (on_node if visit.is_on_node else on_server)(visit, *rest, **named)


STAND_INS = (
    table(builtins, True, open=_open_file)
    | table(io, True, open=_open_file)
    | {(io, "FileIO"): _FileIO}
    | table(os, True, **{name: _on_either(file_calls.OS[name], call) for name, call in _SIMULATED.items()})
)
"""These serve a node too, since a command in a node's hook can start a hook of the server."""
