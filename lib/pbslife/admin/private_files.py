"""Keeps a folder that has one JSON file for each user, which that user alone can read.

Root writes it, perhaps below a folder that anyone can write. So the folder is opened once, is checked
to be root's alone, and is never named again.
"""

import fcntl
import json
import os
import pwd
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

from pbslife.errors import PbslifeError
from pbslife.events.model import Json

_MARK = ".pbslife"
_DRAFT = ".draft"
_BLOCK_BYTES = 4096


def write_private_files(path: Path, documents: Mapping[str, Json]) -> list[str]:
    """Write USER.json for each, and remove all others. Returns the users whom this machine does not know."""
    uids = {user: uid for user in documents if (uid := _uid(user)) is not None}
    with ExitStack() as stack:
        folder = _open_folder(path)
        stack.callback(os.close, folder)
        _claim(path, folder, stack)
        kept = {f"{user}.json" for user in uids}
        for name in os.listdir(folder):
            if name == _DRAFT or (name.endswith(".json") and name not in kept):
                os.unlink(name, dir_fd=folder)
        for user, uid in uids.items():
            _write(folder, f"{user}.json", uid, json.dumps(documents[user]))
    return sorted(documents.keys() - uids.keys())


def _uid(user: str) -> int | None:
    with suppress(KeyError, ValueError):
        entry = pwd.getpwnam(user)
        # Some directories ignore case, but to PBS and the bank, Alice is not alice.
        if entry.pw_name == user and "/" not in user:
            return entry.pw_uid
    return None


def _open_folder(path: Path) -> int:
    with suppress(FileExistsError):
        path.mkdir(0o700)
    try:
        return os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    except NotADirectoryError:
        raise PbslifeError(f"{path} is a link or a file; name a new folder") from None


def _claim(path: Path, folder: int, stack: ExitStack) -> None:
    """The mark tells this folder from any other of root's, and its lock keeps two runs apart."""
    status = os.fstat(folder)
    if status.st_uid != 0 or status.st_mode & 0o022:
        raise PbslifeError(f"others than root can write in {path}; name a new folder, which may be inside it")
    names = os.listdir(folder)
    if names and _MARK not in names:
        raise PbslifeError(f"{path} holds something else; name a new folder, which may be inside it")
    mark = os.open(_MARK, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600, dir_fd=folder)
    stack.callback(os.close, mark)
    fcntl.flock(mark, fcntl.LOCK_EX)
    os.fchmod(folder, 0o711)


def _write(folder: int, name: str, uid: int, text: str) -> None:
    """It is always a new file, since its owner may have opened the old one to others."""
    draft = os.open(_DRAFT, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o400, dir_fd=folder)
    with open(draft, "w") as file:
        # Anyone can see a file's size, which would tell how many digits a balance has.
        file.write(text + " " * (-len(text) % _BLOCK_BYTES))
        file.flush()
        os.fchown(draft, uid, -1)
    os.replace(_DRAFT, name, src_dir_fd=folder, dst_dir_fd=folder)
