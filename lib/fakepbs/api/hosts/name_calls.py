"""The names that any hook looks up: users, groups and its own host."""

import grp
import os
import platform
import pwd
import socket
from collections.abc import Callable, Sequence
from typing import Any

from fakepbs.api.hosts.visit import Visit, table


def _users(visit: Visit) -> list[pwd.struct_passwd]:
    """A server's hook has the tester's files, so it gets the real folder that a node sees as /home/USER."""
    homes = visit.host.cluster.home / "home"
    return visit.host.accounts.passwd(lambda user: user.home if visit.is_on_node else str(homes / user.name))


def _groups(visit: Visit) -> list[grp.struct_group]:
    return visit.host.accounts.group()


def _look_up(function: str, entries: Callable[[Visit], Sequence[Any]], key: str) -> Callable[..., Any]:
    column, kind = (0, str) if key == "name" else (2, int)

    def look_up(visit: Visit, wanted: object) -> Any:
        if not isinstance(wanted, kind):
            raise TypeError(f"{function}() argument must be {kind.__name__}, not {type(wanted).__name__}")
        for entry in entries(visit):
            if entry[column] == wanted:
                return entry
        raise KeyError(f"{function}(): {key} not found: {wanted!r}")

    return look_up


def _group_list(visit: Visit, user: str, gid: int) -> list[int]:
    return [gid, *(one.gr_gid for one in _groups(visit) if user in one.gr_mem and one.gr_gid != gid)]


def _uname(visit: Visit) -> os.uname_result:
    system, _, *rest = os.uname()
    return os.uname_result((system, visit.host.name, *rest))


def _platform_uname(visit: Visit) -> platform.uname_result:
    found = platform.uname_result(*_uname(visit))
    vars(found)["processor"] = ""  # Or `platform` would run `uname -p` to learn it.
    return found


def _full_name(visit: Visit, name: str = "") -> str:
    return visit.host.name if name in ("", visit.host.name) else socket.getfqdn(name)


STAND_INS = (
    table(
        pwd,
        True,
        getpwall=_users,
        getpwnam=_look_up("getpwnam", _users, "name"),
        getpwuid=_look_up("getpwuid", _users, "uid"),
    )
    | table(
        grp,
        True,
        getgrall=_groups,
        getgrnam=_look_up("getgrnam", _groups, "name"),
        getgrgid=_look_up("getgrgid", _groups, "gid"),
    )
    | table(os, True, getgrouplist=_group_list, uname=_uname)
    | table(platform, True, uname=_platform_uname)
    | table(socket, True, gethostname=lambda visit: visit.host.name, getfqdn=_full_name)
)
