"""Predicts whether PBS will let a user act for another. PBS checks that only after the hooks have run.

A wrong "no" is safe for the bank: the gate then refuses or holds the request if it would add to the cost.
"""

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    import pbs

    from pbslife.rules.server_settings import Texts

_HOSTS_EQUIV = "/etc/hosts.equiv"
_MOST_BYTES = 1 << 16


def is_manager(server: "Texts", user: str, host: str) -> bool:
    """Whether the server's settings make the user a manager or an operator."""
    return any(_allows(server.get(name, ""), user, host.lower()) for name in ("managers", "operators"))


def _allows(access_list: str, user: str, host: str) -> bool:
    """The first entry that matches decides. One that begins with `-` denies."""
    for entry in map(str.strip, access_list.split(",")):
        name, _, hosts = entry.lstrip("+-").partition("@")
        hosts = hosts.lower() or "*"
        if name == user and (host.endswith(hosts[1:]) if hosts[0] == "*" else host == hosts):
            return entry[0] != "-"
    return False


def is_closed_to(queue: "pbs._queue", user: str) -> bool:
    """Whether the queue is sure to turn the user's job away. Lists of groups and hosts are left to PBS."""
    names = {entry.strip("+ ").partition("@")[0] for entry in str(queue.acl_users).split(",")}
    is_unlisted = queue.acl_user_enable and names.isdisjoint((user, "", "*"))
    return bool(not queue.enabled or queue.from_route_only or is_unlisted)


def trusts(user: str, other: str) -> bool:
    """Whether the user's .rhosts, or hosts.equiv, lets `other` act as the user from any host.

    PBS looks up the same user and reads the same files for this request, so this adds no new way to stall.
    """
    import pwd

    try:
        own = pwd.getpwnam(user).pw_dir + "/.rhosts"
    except KeyError:
        return False
    lines = (line.split() for path in (_HOSTS_EQUIV, own) for line in _read(path).splitlines())
    return any(words[1:2] in ([other], ["+"]) and words[0][0] not in "-#" for words in lines)


def _read(path: str) -> str:
    """A user controls this file, so it may be a pipe, a link or huge. None of those may stall the server."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
        try:
            return os.read(descriptor, _MOST_BYTES).decode(errors="replace")
        finally:
            os.close(descriptor)
    except OSError:
        return ""
