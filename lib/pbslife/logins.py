"""Who runs this process."""

import os
import pwd

from pbslife.outputs.listing import printable


def login_name() -> str:
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return str(os.getuid())


def local_author() -> str:
    """Under sudo, it is the user who ran sudo."""
    name = login_name()
    return printable(os.environ.get("SUDO_USER") or name if name == "root" else name)
