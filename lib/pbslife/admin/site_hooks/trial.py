"""Puts a manifest's hooks on a cluster of fakepbs, for a site's tests and for replay."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn, Protocol

from pbslife.admin import library
from pbslife.admin.server_files import make_folders
from pbslife.admin.server_hooks import change_hooks, list_hooks
from pbslife.admin.site_hooks.changes import between
from pbslife.admin.site_hooks.manifest import Manifest
from pbslife.admin.site_hooks.package import script_for
from pbslife.admin.site_hooks.syntax import require_compilable
from pbslife.server.pbs_server import PbsServer, Reply

_RESOURCE_FORMS = {
    "long": r"-?\d+|\d+(:\d\d)+",
    "float": r"-?\d*\.\d+",
    "size": r"(?i)\d+[kmgtp]?[bw]",
    "boolean": r"(?i)true|false",
}


class AnyCluster(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def home(self) -> Path: ...
    def run(self, command: Sequence[str], user: str, *, stdin: str) -> Reply: ...


def install_on(cluster: AnyCluster, manifest: Manifest) -> None:
    """As `apply` does, but with no record of it, and with whole paths in tracebacks."""
    server = PbsServer(
        cluster.name, cluster.home, lambda argv, stdin: cluster.run(argv, "root", stdin=stdin), _no_session
    )
    require_compilable(server.python, manifest)
    folder = manifest.path.parent.resolve()
    wanted = {
        name: one.hook._replace(script=script_for(one.package.below(folder), is_wrapped=True))
        for name, one in manifest.hooks.items()
    }
    todo = between(list_hooks(server), wanted)
    make_folders(server)
    with library.installed(server.folder):
        change_hooks(server, todo.present, todo.wanted)


def _no_session() -> NoReturn:
    raise AssertionError("hooks are installed with qmgr alone")


def resource_type(text: str) -> str:
    """The likeliest type of a resource of which only this value is known."""
    return next((kind for kind, form in _RESOURCE_FORMS.items() if re.fullmatch(form, text)), "string")
