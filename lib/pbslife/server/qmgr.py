"""Runs qmgr, and parses what it lists."""

import re

from pbslife.server.pbs_server import PbsServer
from pbslife.server.session import Listing

_OBJECT = re.compile(r"^\w+ (\S+)\n((?: .*\n?)*)", re.MULTILINE)


def run(server: PbsServer, directive: str, stdin: str = "") -> str:
    return server.output("qmgr", "-c", directive, stdin=stdin)


def list_objects(server: PbsServer, kind: str) -> Listing:
    """The attributes of every object of a kind, such as `hook`."""
    text = run(server, f"list {kind}").replace("\n\t", "")  # qmgr continues a long value after a tab.
    return {
        name: {key: value.strip('" ') for key, value in re.findall(r"(\S+) = (.*)", block)}
        for name, block in _OBJECT.findall(text)
    }


def server_attribute(server: PbsServer, name: str) -> str:
    """Empty if it is not set."""
    return next(iter(list_objects(server, "server").values()), {}).get(name, "")
