"""What a sync has to say: its changes, its notes, or the faults that stop it."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from pbslife.errors import PbslifeError

MAX_FAULTS = 1000


class Change(NamedTuple):
    row: int | None
    """The row of the file that asks for it. None for what is removed because it is absent."""
    account: str
    change: str
    """A thing and what happens to it, such as `member added`."""
    name: str | None = None
    """The user or the award."""
    hours: float | None = None
    """What it adds to the account, in `unit`."""
    unit: str | None = None
    detail: str | None = None


class Remark(NamedTuple):
    row: int | None
    text: str

    def __str__(self) -> str:
        return self.text if self.row is None else f"row {self.row}: {self.text}"


class SheetError(PbslifeError):
    def __init__(self, faults: list[Remark]) -> None:
        self.faults = sorted(dict.fromkeys(faults), key=lambda fault: fault.row or 0)
        count = len(self.faults)
        found = "a fault" if count == 1 else f"{count:,}{' or more' * (count >= MAX_FAULTS)} faults"
        super().__init__("\n".join([f"the file has {found}, so nothing was changed", *map(str, self.faults)]))


@dataclass
class Report:
    changes: list[Change] = field(default_factory=list)
    notes: list[Remark] = field(default_factory=list)
    faults: list[Remark] = field(default_factory=list)

    def note(self, row: int, text: str) -> None:
        self.notes.append(Remark(row, text))

    def fault(self, row: int | None, text: str) -> None:
        self.faults.append(Remark(row, text))
        if len(self.faults) >= MAX_FAULTS:
            self.stop_if_faulty()

    @contextmanager
    def at(self, row: int, prefix: str = "") -> Iterator[None]:
        """Takes an error as a fault of that row, so that the other rows are still checked."""
        try:
            yield
        except SheetError:
            raise
        except PbslifeError as error:
            self.fault(row, f"{prefix}{error}")

    def stop_if_faulty(self) -> None:
        if self.faults:
            raise SheetError(self.faults)

    def summary(self) -> str:
        """Such as `2 accounts created, 1 member added.`"""
        parts = []
        for change, count in Counter(one.change for one in self.changes).items():
            thing, verb = change.rsplit(" ", 1)
            things = thing if count == 1 else thing.replace("deputy", "deputie") + "s"
            parts.append(f"{count:,} {things} {verb}")
        return ", ".join(parts) + "." if parts else "The bank already agrees with the file."


def quoted(text: str) -> str:
    return repr(text if len(text) <= 60 else text[:60] + "...")
