"""The lock that lets one collector at a time read a server's spool. It is freed when its process ends."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pbslife.errors import PbslifeError

_FILE = "collector.lock"


@contextmanager
def collector_lock(folder: Path, refusal: str) -> Iterator[None]:
    with (folder / _FILE).open("a") as lock:
        # doctor takes the lock for an instant, to see whether it is free.
        for _ in range(5):
            with suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            time.sleep(0.02)
        else:
            raise PbslifeError(refusal)
        yield


def is_collector_running(folder: Path) -> bool:
    try:
        with suppress(FileNotFoundError), (folder / _FILE).open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    return False
