"""Writes pbslife's own files on the server, so that a hook never finds half of one."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pbslife.hook import layout
from pbslife.hook.spool import losses_text
from pbslife.server.pbs_server import PbsServer


def make_folders(server: PbsServer) -> None:
    for folder in (server.folder, server.spool):
        folder.mkdir(mode=0o700, exist_ok=True)
        folder.chmod(0o700)
    counter = server.folder / layout.LOSSES
    if not content_of(counter):
        counter.touch(mode=0o600)
        counter.write_bytes(losses_text(0, ""))


@contextmanager
def replaced(path: Path, content: bytes) -> Iterator[None]:
    """Write the file, and put the previous one back if the block fails."""
    previous = content_of(path)
    write_whole(path, content)
    try:
        yield
    except BaseException:
        write_whole(path, previous)
        raise


def content_of(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


def write_whole(path: Path, content: bytes | None) -> None:
    """None removes the file."""
    if content is None:
        path.unlink(missing_ok=True)
        return
    new = path.with_suffix(".new")
    new.touch(mode=0o600)
    new.write_bytes(content)
    new.replace(path)
