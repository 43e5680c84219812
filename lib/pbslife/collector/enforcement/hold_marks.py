"""Tells the bank's holds from an operator's without the store, which may have been restored or be absent.

Each job that the collector holds has a file with the hold's state. Those that the gate holds show it in
their comment or environment, until the collector has seen them.
"""

import os
from collections.abc import Iterable
from pathlib import Path

from pbslife.collector.enforcement.held import SHORT, WAITING, Hold
from pbslife.hook.gate.snapshot import file_name
from pbslife.hook.gate.spending import HOLD_COMMENT, HOLD_VARIABLE
from pbslife.server.session import Attributes

HOLD = "o"
FOLDER = "held"
EVIDENCE = ("Hold_Types", "comment", "Variable_List")


class HoldMarks:
    def __init__(self, folder: Path) -> None:
        self._folder = folder / FOLDER

    def __contains__(self, job_id: str) -> bool:
        return (self._folder / file_name(job_id)).exists()

    def add(self, rows: Iterable[Hold]) -> None:
        self._folder.mkdir(mode=0o700, exist_ok=True)
        for row in rows:
            (self._folder / file_name(row.job_id)).write_text(row.state)

    def state(self, job_id: str) -> str:
        """If that is unknown, the job must be admitted first."""
        state = (self._folder / file_name(job_id)).read_text() if job_id in self else None
        return SHORT if state == SHORT else WAITING

    def remove(self, ids: Iterable[str]) -> None:
        for job_id in ids:
            (self._folder / file_name(job_id)).unlink(missing_ok=True)

    def keep_only(self, ids: Iterable[str]) -> None:
        if self._folder.is_dir():
            for name in set(os.listdir(self._folder)) - set(map(file_name, ids)):
                (self._folder / name).unlink(missing_ok=True)

    def is_the_banks(self, job_id: str, shown: Attributes) -> bool:
        """Whether the job has hold `o`, and it is the bank's. Only operators can write a comment."""
        return has_hold(shown) and (job_id in self or has_our_comment(shown))


def has_hold(shown: Attributes) -> bool:
    return HOLD in shown.get("Hold_Types", "")


def has_our_comment(shown: Attributes) -> bool:
    return shown.get("comment", "").startswith(HOLD_COMMENT)


def is_held_by_gate(shown: Attributes) -> bool:
    """Users can set the variable too, so this is believed only of a new job that the gate has not counted."""
    return has_hold(shown) and (
        has_our_comment(shown) or HOLD_VARIABLE + "=" in shown.get("Variable_List", "")
    )
