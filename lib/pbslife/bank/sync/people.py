"""Works out, and makes, the changes to accounts, their tree, their members and their managers."""

from collections.abc import Collection, Iterator, Mapping
from graphlib import CycleError, TopologicalSorter

from sqlalchemy import Connection

from pbslife.bank import accounts, management
from pbslife.bank.commitments import committed
from pbslife.bank.managers import managers, set_managers
from pbslife.bank.membership import change_members
from pbslife.bank.model import Account, Act
from pbslife.bank.sync.report import Change, Report
from pbslife.bank.sync.sheet import Listed

_DETAILS = {"title": "title", "cost centre": "cost_centre", "addresses": "addresses"}


class AccountTree:
    """The cluster's accounts as they are, and as the file would have them."""

    def __init__(
        self, connection: Connection, cluster: str, listed: Mapping[str, Listed], act: Act, report: Report
    ) -> None:
        self._connection, self._cluster, self._act, self._report = connection, cluster, act, report
        self._listed = listed
        self.after = accounts.accounts(connection, cluster, deleted=True)
        self._live = {key: one for key, one in self.after.items() if not one.deleted}
        for key, one in listed.items():
            self.after[key] = self._live.get(key) or Account(cluster, key, one.name)
            if key.endswith(".") and key not in self._live:
                report.fault(one.row, f"the new account {one.name!r} ends with a full stop; take that away")
        for key, one in listed.items():
            if "parent" in one.values:
                self._place(key, one.values["parent"])
        self._break_cycles()

    def _place(self, key: str, name: str | None) -> None:
        parent = name and accounts.account_key(name)
        if parent and (parent not in self.after or self.after[parent].deleted):
            self._report.fault(
                self._listed[key].row, f"the parent {name} is in neither the file nor the bank"
            )
        else:
            self.after[key] = self.after[key]._replace(parent=parent)

    def _break_cycles(self) -> None:
        while True:
            try:
                graph = {key: [one.parent] if one.parent else [] for key, one in self.after.items()}
                self._parents_first = list(TopologicalSorter(graph).static_order())
                return
            except CycleError as error:
                key = next(key for key in error.args[1] if key in self._listed)
                self._report.fault(self._listed[key].row, f"{self.after[key].name} would be its own ancestor")
                self.after[key] = self.after[key]._replace(parent=None)

    def absent(self) -> list[Account]:
        """Those that are neither in the file nor above one that is, each before its parent."""
        kept = {above for key in self._listed for above in accounts.lineage(self.after, key)}
        found = [
            self._live[key] for key in reversed(self._parents_first) if key in self._live and key not in kept
        ]
        keys = [one.key for one in found]
        busy = committed(self._connection, self._cluster, self._act.time, keys) if keys else []
        for name in sorted({self.after[one.account].name for one in busy}):
            self._report.fault(
                None,
                f"{name} is absent, but has live jobs or reservations; list it until they end,"
                f" or run `sbank project delete -a {name} --force`",
            )
        return found

    def build(self) -> None:
        """Create and move the listed accounts, and set their details."""
        connection, cluster, act = self._connection, self._cluster, self._act
        new = [self.after[key] for key in self._listed if key not in self._live]
        management.create_accounts(connection, cluster, {one.name: one.parent for one in new}, act)
        for one in new:
            self._tell(one.key, "account created", one.parent and f"parent {self._name(one.parent)}")
        # From the top down, no account is ever under one that is still to leave it.
        for key in self._parents_first:
            if key in self._live and (old := self._live[key].parent) != (parent := self.after[key].parent):
                management.set_parent(connection, cluster, key, parent, act=act)
                self._tell(key, "account moved", f"parent {self._name(old)} -> {self._name(parent)}")
        wanted = {
            key: {name: one.values[column] for column, name in _DETAILS.items() if column in one.values}
            for key, one in self._listed.items()
        }
        for key in management.set_details(connection, cluster, wanted, act):
            for column, name in _DETAILS.items():
                old = getattr(self.after[key], name)
                if (text := wanted[key].get(name, old)) != old:
                    self._tell(key, "detail set", f"{column} {old + ' -> ' if old else ''}{text or 'none'}")

    def delete(self, absent: list[Account]) -> None:
        members = accounts.members(self._connection, self._cluster, [one.key for one in absent])
        leaving = [(key, user) for key, users in members.items() for user in users]
        change_members(self._connection, self._cluster, self._act, remove=leaving)
        for one in absent:
            management.delete_account(self._connection, self._cluster, one.name, self._act, force=True)
            self._report.changes.append(Change(None, one.name, "account deleted"))
            self._report.changes += (
                Change(None, one.name, "member removed", user) for user in members.get(one.key, ())
            )

    def _name(self, key: str | None) -> str:
        return self.after[key].name if key else "none"

    def _tell(self, key: str, change: str, detail: str | None) -> None:
        listed = self._listed[key]
        self._report.changes.append(Change(listed.row, listed.name, change, detail=detail))


def sync_members(
    connection: Connection, cluster: str, listed: Mapping[str, Listed], act: Act, *, remove: bool
) -> list[Change]:
    had = accounts.members(connection, cluster, listed)
    joining, leaving, told = [], [], []
    for key, one in listed.items():
        old = dict.fromkeys(had.get(key, ()))
        for user in (user for user in one.members if user not in old):
            joining.append((key, user))
            told.append(Change(one.members[user], one.name, "member added", user))
        for user in (user for user in old if remove and user not in one.members):
            leaving.append((key, user))
            told.append(Change(one.row, one.name, "member removed", user))
    change_members(connection, cluster, act, add=joining, remove=leaving)
    return told


def sync_managers(
    connection: Connection, cluster: str, listed: Mapping[str, Listed], act: Act, *, remove: bool
) -> list[Change]:
    had = managers(connection, cluster, listed)
    wanted: dict[str, dict[str, bool]] = {}
    told: list[Change] = []
    for key, one in listed.items():
        old = had.get(key, {})
        pis = [one.values["pi"]] if "pi" in one.values else [user for user, is_pi in old.items() if is_pi]
        kept = [] if remove else [user for user, is_pi in old.items() if not is_pi]
        wanted[key] = dict.fromkeys([*kept, *one.deputies], False) | {user: True for user in pis if user}
        told += _role_changes(one, old.items() - wanted[key].items(), "removed")
        told += _role_changes(one, wanted[key].items() - old.items(), "added")
    set_managers(connection, cluster, wanted, act)
    return told


def _role_changes(listed: Listed, roles: Collection[tuple[str, bool]], verb: str) -> Iterator[Change]:
    for user, is_pi in sorted(roles, key=lambda role: (not role[1], role[0])):
        yield Change(listed.row, listed.name, f"{'PI' if is_pi else 'deputy'} {verb}", user)
