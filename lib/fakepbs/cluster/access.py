"""Who may do what: privileges, access lists, and the user and group that a job runs as."""

from collections.abc import Mapping
from fnmatch import fnmatchcase

from fakepbs.cluster.errors import Code
from fakepbs.cluster.state.server import Server
from fakepbs.cluster.state.settings import Settings
from fakepbs.rules import values


def _listed(server: Server, entries: list[str], name: str) -> bool:
    """Whether the list admits the user. A minus denies, and an entry for a given host comes first."""
    for entry in sorted(entries, key=lambda entry: "*" in (entry.partition("@")[2] or "*")):
        who, _, host = entry.lstrip("+-").partition("@")
        if who == name and fnmatchcase(server.client_host, host or "*"):
            return not entry.startswith("-")
    return "+" in entries


def admits(server: Server, settings: Settings, acl: str, *names: str) -> bool:
    """Whether the access list, such as "acl_user", is switched off or admits one of these names."""
    if not settings.is_on(f"{acl}_enable"):
        return True
    return any(_listed(server, settings.as_list(f"{acl}s"), name) for name in names)


def admits_host(server: Server, settings: Settings, host: str, acl: str = "acl_host") -> bool:
    """An entry of acl_hosts can begin with `*`. With no entries, only the server's own host is let in."""
    if not settings.is_on(f"{acl}_enable"):
        return True
    entries = settings.as_list(f"{acl}s") or [server.name]
    found = [entry for entry in entries if fnmatchcase(host.lower(), entry.lstrip("+-").lower() or "*")]
    return bool(found) and not min(found, key=lambda entry: "*" in entry or entry == "+").startswith("-")


def require_admitted(server: Server, user: str) -> None:
    """The server's acl_users applies to every request, except those of root on its own host."""
    if (
        not admits(server, server.settings, "acl_user", user)
        and server.at_host(user) != f"root@{server.name}"
    ):
        raise Code.UNAUTHORIZED.error()
    if server.client_host != server.name and not admits_host(server, server.settings, server.client_host):
        raise Code.BAD_HOST.error()


def is_manager(server: Server, user: str) -> bool:
    is_local_root = user == "root" and server.client_host == server.name
    return is_local_root or _listed(server, server.settings.as_list("managers"), user)


def is_operator(server: Server, user: str) -> bool:
    """Managers are operators too."""
    return is_manager(server, user) or _listed(server, server.settings.as_list("operators"), user)


def require_operator(server: Server, user: str) -> None:
    if not is_operator(server, user):
        raise Code.UNAUTHORIZED.error()


def require_owner(server: Server, user: str, owner: str) -> None:
    """Raise unless the user owns the job or is an operator. Without flatuid, .rhosts counts too."""
    if user != owner and (server.settings.is_on("flatuid") or not _trusts(server, owner, user)):
        require_operator(server, user)


def require_reservation_owner(server: Server, user: str, owner: str) -> None:
    if user != owner:
        require_operator(server, user)


def _trusts(server: Server, user: str, guest: str) -> bool:
    file = server.home_folder(user) / ".rhosts"
    lines = file.read_text(encoding="utf-8").splitlines() if file.exists() else []
    return any(
        line.split() in ([host, name] for host in (server.client_host, "+") for name in (guest, "+"))
        for line in lines
    )


def require_hold_rights(server: Server, user: str, holds: set[str]) -> None:
    if (holds & {"s", "p"} and not is_manager(server, user)) or (
        "o" in holds and not is_operator(server, user)
    ):
        raise Code.UNAUTHORIZED.error()


def execution_identity(server: Server, owner: str, attributes: Mapping[str, str]) -> dict[str, str]:
    """A job's euser and egroup. To run as another user needs that user's .rhosts, even with flatuid."""
    name = _name_here(server, attributes.get("User_List") or owner)
    user = server.users.get(name)
    if user is None or (name != owner and not _trusts(server, name, owner)):
        raise Code.BAD_USER.error()
    if name == "root" and not _listed(server, server.settings.as_list("acl_roots"), owner):
        raise Code.BAD_USER.error()
    group = _first_name(attributes.get("group_list", "")) or user.groups[0]
    if group not in user.groups:
        raise Code.BAD_GROUP.error()
    return {"euser": name, "egroup": group}


def _name_here(server: Server, text: str) -> str:
    """From a list such as `a@host,b`, pick the name for this host, or else the one with no host."""
    names = {
        host.lower(): name for name, _, host in (entry.partition("@") for entry in values.split_list(text))
    }
    return names.get(server.name.lower(), names.get("", ""))


def _first_name(text: str) -> str:
    return "".join(values.split_list(text)[:1]).partition("@")[0]
