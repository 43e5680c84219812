"""The folder in which a demo keeps its store and its simulated server."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fakepbs import Cluster
from fakepbs.ifl import Connection
from pbslife.errors import PbslifeError
from pbslife.server.pbs_server import PbsServer

CLUSTER = "mars"
STORE = "pbslife.db"
HOME = "demo-pbs-home"


@contextmanager
def new_cluster(folder: Path, start: int) -> Iterator[tuple[Cluster, PbsServer]]:
    """Replace what an earlier demo has left in `folder`, unless that demo is still running."""
    folder.mkdir(parents=True, exist_ok=True)
    with _alone(folder):
        _clear(folder)
        with Cluster(CLUSTER, start=start, home=folder / HOME) as cluster:
            yield (
                cluster,
                PbsServer(
                    CLUSTER,
                    cluster.home,
                    lambda argv, stdin: cluster.run(argv, "root", stdin=stdin),
                    lambda: Connection(cluster),
                ),
            )


@contextmanager
def _alone(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise PbslifeError(
                f"another demo is running in {folder}; stop it, or name another --dir"
            ) from None
        except OSError:
            pass  # NFS cannot lock a folder.
        yield
    finally:
        os.close(descriptor)


def _clear(folder: Path) -> None:
    if (folder / HOME).is_dir():
        shutil.rmtree(folder / HOME)
        for suffix in ("", "-wal", "-shm"):
            (folder / f"{STORE}{suffix}").unlink(missing_ok=True)
    elif (folder / STORE).exists():
        raise PbslifeError(f"{folder / STORE} is not from a demo, and is left alone; name another --dir")
    (folder / HOME).mkdir()
