"""Installs the Open OnDemand app of deploy/ondemand/."""

import shlex
import sys
from pathlib import Path

from pbslife.admin.server_hooks import SHIPPED
from pbslife.errors import PbslifeError

_USUAL_PYTHON = "/opt/pbslife/bin/python"


def install_app(folder: Path) -> None:
    """The app gets the Python that runs this. A manifest that is there already is the site's, and stays."""
    if not folder.parent.is_dir():
        raise PbslifeError(
            f"there is no folder {folder.parent}. Run this on OnDemand's host, or name the app's folder."
        )
    entry = folder / "passenger_wsgi.py"
    is_ours = entry.is_file() and b"pbslife" in entry.read_bytes()
    if folder.exists() and not is_ours and any(folder.iterdir()):
        raise PbslifeError(f"{folder} holds something else; name a new folder for the app")
    # An admin hides an app from some users by its folder's mode, so only a new folder's is set.
    for one in (folder, folder / "bin"):
        if not one.exists():
            one.mkdir()
            one.chmod(0o755)
    _copy(folder, "passenger_wsgi.py", 0o644)
    _copy(folder, "bin/python", 0o755)
    if not (folder / "manifest.yml").exists():
        _copy(folder, "manifest.yml", 0o644)


def closed_to_users() -> Path | None:
    """A folder that keeps ordinary users from this Python or from pbslife, if there is one."""
    needed = (Path(sys.executable), Path(sys.executable).resolve(), Path(__file__).resolve())
    folders = (folder for path in needed for folder in reversed(path.parents))
    return next((folder for folder in folders if not folder.stat().st_mode & 0o001), None)


def _copy(folder: Path, name: str, mode: int) -> None:
    text = (SHIPPED / "deploy/ondemand" / name).read_text()
    (folder / name).write_text(text.replace(_USUAL_PYTHON, shlex.quote(sys.executable)))
    (folder / name).chmod(mode)
