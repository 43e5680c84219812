"""Finds the queues, resources, nodes and settings of the site on which a manifest is to be tried."""

import re
import warnings
from pathlib import Path

from fakepbs import NoEffectWarning, NotModelledError, Site
from pbslife.errors import PbslifeError
from pbslife.server import qmgr
from pbslife.server.pbs_server import PbsServer

_HOOKS = re.compile(r"^create hook ", re.MULTILINE)


def saved_site(folder: Path) -> Site:
    """From the output of `print server` and `pbsnodes -av`. The hooks that a site has now are left out."""
    paths = sorted(filter(Path.is_file, folder.glob("[!.]*"))) if folder.is_dir() else [folder]
    texts = [(str(path), path.read_text("utf-8-sig", "surrogateescape")) for path in paths]
    return _site([(name, text) for name, text in texts if not _HOOKS.search(text)])


def live_site(server: PbsServer) -> Site:
    texts = [("print server", qmgr.run(server, "print server"))]
    nodes = server.run(["pbsnodes", "-av"], "")  # It fails if there are none.
    return _site(texts + [("pbsnodes -av", nodes.stdout)] * (nodes.returncode == 0))


def _site(texts: list[tuple[str, str]]) -> Site:
    try:
        # Nothing is scheduled in a replay.
        with warnings.catch_warnings(action="ignore", category=NoEffectWarning):
            return Site(texts)
    except (ValueError, NotModelledError) as error:
        cause = str(error).partition(". To go on")[0]
        raise PbslifeError(
            f"{cause}\nSave the site's configuration in a folder, without that line, and name it with --site."
        ) from None
