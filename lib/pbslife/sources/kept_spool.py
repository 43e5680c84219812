"""Keeps compressed copies of collected spool files for two weeks, for a restored store to read again."""

import gzip
import os
import re
import shutil
from pathlib import Path
from typing import NamedTuple

KEEP_SECONDS = 14 * 86400
DISK_SHARE = 0.1
"""The share of the otherwise free space that the copies may take. The hooks and PBS need the rest."""

_NAME = re.compile(r"(\d{12})-(\d+)-([0-9a-f]+)\.jsonl\.gz")


class KeptFile(NamedTuple):
    number: int
    kept_at: int
    identity: str
    """The identity that the file had in the spool, by which cursors name it."""
    path: Path
    size: int


class KeptSpool:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.files: list[KeptFile] = []
        """The copies, oldest first."""
        for path in sorted(folder.glob("*.gz")):
            if (name := _NAME.fullmatch(path.name)) and path.exists():
                self.files.append(KeptFile(int(name[1]), int(name[2]), name[3], path, path.stat().st_size))

    def keep(self, collected: Path, identity: str, now: int) -> None:
        """Copy a file whose events are stored, if the disk has room."""
        if any(file.identity == identity for file in self.files):
            return
        if shutil.disk_usage(collected).free < collected.stat().st_size:
            return
        number = self.files[-1].number + 1 if self.files else 1
        path, draft = self._folder / f"{number:012}-{now}-{identity}.jsonl.gz", self._folder / "draft"
        try:
            self._folder.mkdir(mode=0o700, exist_ok=True)
            draft.touch(mode=0o600)
            with collected.open("rb") as source, gzip.open(draft, "wb", compresslevel=1) as target:
                shutil.copyfileobj(source, target)
            os.replace(draft, path)
        except OSError:
            # The disk is full after all. Freeing the spool file matters more than keeping a copy.
            draft.unlink(missing_ok=True)
        else:
            self.files.append(KeptFile(number, now, identity, path, path.stat().st_size))

    def prune(self, now: int) -> None:
        """Remove the copies that are too old, and then the oldest until the rest fit into `DISK_SHARE`."""
        if not self._folder.is_dir():
            self.files = []
            return
        size = sum(file.size for file in self.files)
        allowed = DISK_SHARE * (size + shutil.disk_usage(self._folder).free)
        while self.files and (size > allowed or now - self.files[0].kept_at > KEEP_SECONDS):
            self.files[0].path.unlink(missing_ok=True)
            size -= self.files.pop(0).size
