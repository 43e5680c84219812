"""Whether a node has the program that a launch hook has named."""

import os
import stat

from fakepbs.api.hosts.model import Host
from fakepbs.api.hosts.visit import outside


def is_runnable(host: Host, progname: str) -> bool | None:
    """None if the test has not said. MoM does not search PATH, and a job starts in a home folder."""
    if "/" not in progname:
        return False
    path = os.path.normpath(progname)
    if any(program.name in (path, os.path.basename(path)) for program in host.programs):
        return True
    if not os.path.isabs(path):
        return None
    with outside():
        place = host.files.resolve(path)
        if os.path.exists(place.real):
            mode = host.files.inode(os.stat(place.real)).mode
            return stat.S_ISREG(mode) and bool(mode & 0o111)
        return False if host.files.is_known(place.path) else None
