"""The users and groups of a host: the cluster's, and its own."""

import grp
import pwd
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

_FIRST_ID = 1000
_FIRST_LOCAL_USER_ID = 2000


class ClusterUser(Protocol):
    @property
    def groups(self) -> tuple[str, ...]: ...
    @property
    def home(self) -> str: ...


@dataclass(frozen=True, slots=True)
class Account:
    name: str
    uid: int
    groups: tuple[str, ...]
    """The first is the primary one."""
    home: str
    shell: str = "/bin/bash"


class Accounts:
    def __init__(self, cluster_users: Mapping[str, ClusterUser], group_ids: dict[str, int]) -> None:
        self._cluster_users = cluster_users
        self._group_ids = group_ids
        self._own: dict[str, Account] = {}

    def all(self) -> dict[str, Account]:
        shared = {
            name: Account(name, 0 if name == "root" else _FIRST_ID + index, user.groups, user.home)
            for index, (name, user) in enumerate(self._cluster_users.items())
        }
        return shared | self._own

    def add(self, name: str, uid: int | None, groups: tuple[str, ...], home: str, shell: str) -> None:
        if uid is None:
            known = self.all().get(name)
            uid = known.uid if known else _FIRST_LOCAL_USER_ID + len(self._own)
        self._own[name] = Account(name, uid, groups, home, shell)

    def name_of(self, uid: int) -> str:
        return next((one.name for one in self.all().values() if one.uid == uid), str(uid))

    def group_ids(self) -> dict[str, int]:
        """A group keeps its number for good, and has the same on all hosts."""
        numbers = self._group_ids
        names = [group for account in self.all().values() for group in account.groups]
        return {name: numbers.setdefault(name, _FIRST_ID + len(numbers)) for name in names}

    def passwd(self, home_of: Callable[[Account], str]) -> list[pwd.struct_passwd]:
        numbers = self.group_ids()
        return [
            pwd.struct_passwd((one.name, "x", one.uid, numbers[one.groups[0]], "", home_of(one), one.shell))
            for one in self.all().values()
        ]

    def group(self) -> list[grp.struct_group]:
        """As in /etc/group, a group does not list the users whose primary group it is."""
        accounts = self.all().values()
        return [
            grp.struct_group((name, "x", number, [one.name for one in accounts if name in one.groups[1:]]))
            for name, number in self.group_ids().items()
        ]
