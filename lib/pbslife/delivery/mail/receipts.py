"""Lists what each address has been told, in a file outside the store, so that a restore sends nothing again.

A line is a time, and a digest of a fact and an address.
"""

import os
import re
from pathlib import Path

from pbslife.delivery.mail.outbox import KEPT_SECONDS, Message, digest

FILE = "mail.sent"

_LINE = re.compile(r"(\d+) ([0-9a-f]{24})\n")


class Receipts:
    def __init__(self, folder: Path) -> None:
        self._path = folder / FILE
        text = self._path.read_text(errors="replace") if self._path.exists() else ""
        self._times = {receipt: int(time) for time, receipt in _LINE.findall(text)}

    def sent_at(self, message: Message) -> int | None:
        """When its address had been told all of its facts. None if one of them is new."""
        times = [self._times.get(receipt, 0) for receipt in _receipts(message)]
        return max(times) if times and all(times) else None

    def add(self, message: Message, now: int) -> None:
        """Even if the file cannot be written, this process remembers."""
        new = dict.fromkeys(_receipts(message), now)
        self._times |= new
        _write(self._path, "a", new)

    def prune(self, now: int) -> None:
        kept = {receipt: time for receipt, time in self._times.items() if time >= now - KEPT_SECONDS}
        if len(kept) < len(self._times):
            self._times = kept
            draft = self._path.with_name(f"{FILE}.new")
            _write(draft, "w", kept)
            draft.replace(self._path)


def _receipts(message: Message) -> list[str]:
    return [digest(message.cluster, message.address, fact) for fact in message.letter.facts]


def _write(path: Path, mode: str, times: dict[str, int]) -> None:
    with path.open(mode) as file:
        # The first newline ends any line that a full disk has cut short.
        file.write("\n" + "".join(f"{time} {receipt}\n" for receipt, time in times.items()))
        file.flush()
        os.fsync(file.fileno())
