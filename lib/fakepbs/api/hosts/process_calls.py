"""What a hook on a node does to processes: signals, and changes to its own."""

import atexit
import ctypes
import errno
import fcntl
import importlib
import operator
import os
import posix
import resource
import signal
import syslog
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from fakepbs.api.hosts import file_calls
from fakepbs.api.hosts.model import Signal
from fakepbs.api.hosts.visit import Identity, Visit, caller, inside, table
from fakepbs.api.stand_ins import is_standard

_ENDING = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT)


def _kill(visit: Visit, pid: int, number: int) -> None:
    host, pid, number = visit.host, operator.index(pid), operator.index(number)
    if not 0 <= number < signal.NSIG:
        raise OSError(errno.EINVAL, os.strerror(errno.EINVAL))
    if pid in (0, -1, os.getpid(), -os.getpgrp()):
        return visit.not_modelled(f"signal {number} to the hook's own process") if number else None
    if (child := visit.children.get(abs(pid))) and child.returncode is None:
        return child.send_signal(number) if number else None
    if abs(pid) not in host.processes:
        if number and not host.files.is_known(f"/proc/{abs(pid)}") and not host.has_started(abs(pid)):
            visit.not_provided(
                f"signals process {pid}",
                f"Add it with node.process(), or say node.missing('/proc/{abs(pid)}').",
            )
        raise ProcessLookupError(errno.ESRCH, os.strerror(errno.ESRCH))
    owner = host.files.inode(os.stat(host.files.locate(f"/proc/{abs(pid)}").real)).uid
    if visit.identity.uid != 0 and owner not in (visit.identity.uid, visit.real_uid):
        raise PermissionError(errno.EPERM, os.strerror(errno.EPERM))
    if number:
        host.signals.append(Signal(pid, int(number)))
    return host.end_process(abs(pid)) if number in _ENDING else None


def _parent(visit: Visit) -> int:
    request = visit.context.request
    return visit.host.parent_of_hook(
        request.host.jobs[0].id if request.host and request.host.launch else None
    )


def _session(visit: Visit, pid: int) -> int:
    if pid in (0, os.getpid()):
        return _parent(visit)
    with suppress(PermissionError):
        _kill(visit, pid, 0)
    return pid


def _limit(visit: Visit, pid: int, kind: int, limits: Any = None) -> tuple[int, int]:
    before = visit.host.limits.get(kind, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
    if limits is not None:
        soft, hard = limits
        visit.host.limits[kind] = soft, hard
    return before


def _at_exit(visit: Visit, function: Callable[..., object], /, *arguments: Any, **named: Any) -> object:
    """A node's hook has a process of its own. What the standard library registers is for the test's."""
    if is_standard(caller()):
        return atexit.register(function, *arguments, **named)
    visit.at_end.callback(inside(visit)(function), *arguments, **named)
    return function


def _set_handler(visit: Visit, number: int, handler: Any) -> Any:
    before = signal.signal(number, handler)
    visit.at_end.callback(signal.signal, number, before)
    return before


def _set_ids(visit: Visit, uid: int = -1, euid: int = -1, gid: int = -1, egid: int = -1) -> None:
    who = visit.identity
    is_own = {uid, euid} <= {-1, who.uid, visit.real_uid} and {gid, egid} <= {-1, who.gid, visit.real_gid}
    if who.uid != 0 and not is_own:
        raise PermissionError(errno.EPERM, os.strerror(errno.EPERM))
    visit.real_uid, visit.real_gid = visit.real_uid if uid < 0 else uid, visit.real_gid if gid < 0 else gid
    visit.identity = who._replace(uid=who.uid if euid < 0 else euid, gid=who.gid if egid < 0 else egid)


def _set_groups(visit: Visit, groups: Any) -> None:
    if visit.identity.uid != 0:
        raise PermissionError(errno.EPERM, os.strerror(errno.EPERM))
    visit.identity = visit.identity._replace(groups=tuple(groups))


def _syslog(visit: Visit, *arguments: Any) -> None:
    with file_calls.open_file(visit, "/var/log/syslog", "a") as file:
        file.write(f"{time.strftime('%b %e %T')} {visit.host.name} pbs_python: {arguments[-1]}\n")


def _load_average(visit: Visit) -> tuple[float, ...]:
    with file_calls.open_file(visit, "/proc/loadavg") as file:
        return tuple(map(float, file.read().split()[:3]))


def _cpu_count(visit: Visit) -> int | None:
    if caller().startswith(("concurrent", "multiprocessing.pool")):
        return os.cpu_count()
    with file_calls.open_file(visit, "/proc/cpuinfo") as file:
        return sum(line.startswith("processor") for line in file)


def _affinity(visit: Visit, pid: int) -> set[int]:
    return os.sched_getaffinity(0) if is_standard(caller()) else set(range(_cpu_count(visit) or 0))


def _refused(owner: Any, names: str) -> dict[tuple[Any, str], object]:
    def refuse(name: str, visit: Visit, *_: object, **__: object) -> None:
        visit.not_modelled(f"{owner.__name__}.{name} on a node: replace that call with a mock")

    return table(owner, False, **{name: partial(refuse, name) for name in names.split()})


def _refused_if_built(module: str, names: str) -> dict[tuple[Any, str], object]:
    try:
        return _refused(importlib.import_module(module), names)
    except ImportError:
        return {}


STAND_INS = (
    table(
        os,
        kill=_kill,
        killpg=lambda visit, group, number: _kill(visit, -group, number),
        getppid=_parent,
        getsid=_session,
        getpgid=_session,
        setsid=lambda visit: None,
        setpgrp=lambda visit: None,
        getloadavg=_load_average,
        cpu_count=_cpu_count,
        sched_getaffinity=_affinity,
        getuid=lambda visit: visit.real_uid,
        getgid=lambda visit: visit.real_gid,
        geteuid=lambda visit: visit.identity.uid,
        getegid=lambda visit: visit.identity.gid,
        getgroups=lambda visit: list(visit.identity.groups),
        setuid=lambda visit, uid: _set_ids(visit, uid=uid, euid=uid),
        setgid=lambda visit, gid: _set_ids(visit, gid=gid, egid=gid),
        seteuid=lambda visit, uid: _set_ids(visit, euid=uid),
        setegid=lambda visit, gid: _set_ids(visit, egid=gid),
        setreuid=lambda visit, uid, euid: _set_ids(visit, uid=uid, euid=euid),
        setregid=lambda visit, gid, egid: _set_ids(visit, gid=gid, egid=egid),
        setgroups=_set_groups,
        initgroups=lambda visit, user, gid: _set_groups(visit, {gid, *Identity.of(visit.host, user).groups}),
    )
    | table(atexit, register=_at_exit)
    | table(signal, signal=_set_handler)
    | table(
        resource,
        prlimit=_limit,
        setrlimit=lambda visit, kind, limits: _limit(visit, 0, kind, limits),
        getrlimit=lambda visit, kind: _limit(visit, 0, kind),
    )
    | table(syslog, syslog=_syslog)
    | _refused(
        os,
        "abort chroot forkpty nice pidfd_open sched_setaffinity sched_setparam sched_setscheduler "
        "setns setpgid setpriority setresgid setresuid unshare",
    )
    | _refused(signal, "raise_signal pthread_kill pidfd_send_signal")
    | _refused(fcntl, "ioctl")
    | _refused(time, "clock_settime clock_settime_ns")
    | _refused(ctypes.CDLL, "__getitem__")
    | _refused_if_built("_posixsubprocess", "fork_exec")
    | _refused_if_built("subprocess", "_fork_exec")
    | _refused_if_built("_posixshmem", "shm_open shm_unlink")
    | _refused_if_built("_tkinter", "create")
    | _refused_if_built("readline", "read_history_file write_history_file append_history_file read_init_file")
)
# `os` has its functions from `posix`. Python raises no audit event for these, so the backstop misses them.
STAND_INS |= {
    (posix, name): stand_in
    for (owner, name), stand_in in (file_calls.STAND_INS | STAND_INS).items()
    if owner is os and name.startswith(("mkfifo", "mknod", "chroot", "set", "sched_set", "nice", "unshare"))
}
