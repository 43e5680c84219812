"""Reads the cluster's log files and searches them, as PTL's `log_match` does."""

import difflib
import re
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from fakepbs.ptl.unmodelled import PartlyModelled

Match = tuple[int, str]
"""A line's position among the lines searched, and the line."""


def read_lines(folder: Path) -> list[str]:
    days = sorted(folder.glob("[0-9]*"))
    return [line for day in days for line in day.read_text("utf-8", "backslashreplace").splitlines()]


class PBSLogUtils(PartlyModelled):
    @staticmethod
    def convert_date_time(dt: str | None = None, fmt: str | None = None) -> float | None:
        """The epoch time of a log line's stamp, or None if it is no stamp."""
        if dt is None:
            return None
        fmt = fmt or "%m/%d/%Y %H:%M:%S" + (".%f" if "." in dt else "")
        try:
            moment = datetime.strptime(dt, fmt).timestamp()
        except ValueError:
            return None
        return moment if "%f" in fmt else int(moment)


@dataclass(frozen=True)
class Search:
    text: str
    regexp: bool
    starttime: float | None
    endtime: float | None

    def __str__(self) -> str:
        bounds = (("from", self.starttime), ("until", self.endtime))
        period = "".join(f" {word} {datetime.fromtimestamp(moment)}" for word, moment in bounds if moment)
        return f'{"the pattern " if self.regexp else ""}"{self.text}"{period}'

    def matches(self, lines: list[str]) -> list[Match]:
        return [(at, line) for at, line in enumerate(lines) if self._has_text(line) and self._in_period(line)]

    def nearest(self, lines: list[str], count: int = 5) -> list[str]:
        """The lines most like the text, in the log's order."""
        words = re.findall(r"\w+", self.text)

        def likeness(at: int) -> tuple[int, int]:
            matcher = difflib.SequenceMatcher(None, words, re.findall(r"\w+", lines[at]), autojunk=False)
            shared = (words[block.a : block.a + block.size] for block in matcher.get_matching_blocks())
            return sum(len(word) for run in shared for word in run), at

        return [lines[at] for at in sorted(sorted(range(len(lines)), key=likeness)[-count:])]

    def _has_text(self, line: str) -> bool:
        return re.search(self.text, line) is not None if self.regexp else self.text in line

    def _in_period(self, line: str) -> bool:
        if self.starttime is None and self.endtime is None:
            return True
        moment = PBSLogUtils.convert_date_time(line.partition(";")[0])
        return moment is not None and (self.starttime or moment) <= moment <= (self.endtime or moment)
