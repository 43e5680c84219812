"""Keeps the pages that wait to be fetched, compressed, in one temporary file of bounded size.

The file is a SQLite database without a name, which no other user can open, and which ends with the server.
"""

import logging
import sqlite3
import time
import zlib
from collections import Counter
from dataclasses import dataclass, field
from threading import Condition
from typing import Any

from fastapi import HTTPException, Response

from pbslife.api import guard
from pbslife.errors import PbslifeError

KEEP_SECONDS = 300
MAX_BYTES_PER_CALLER = 1 << 30
MAX_BYTES = 4 << 30
_LEAST_BYTES = 512 << 10
"""Every answer counts as at least this large, which limits how many are kept."""
_PAGE_OVERHEAD_BYTES = 500
_GONE = "that page is no longer held; ask again from the start"
_NO_ROOM = "the server has no room for this answer now"

log = logging.getLogger(__name__)


@dataclass
class _Answer:
    caller: str
    pages: int = 0
    size: int = 0
    is_whole: bool = False
    refusal: Response | None = None
    read_at: float = field(default_factory=time.monotonic)


def _new_database() -> sqlite3.Connection:
    database = sqlite3.connect("", check_same_thread=False, isolation_level=None)
    database.executescript(
        "PRAGMA auto_vacuum = FULL; PRAGMA secure_delete = OFF;"
        "CREATE TABLE pages (answer TEXT, number INTEGER, body BLOB, PRIMARY KEY (answer, number))"
    )
    return database


class PageFile:
    """Safe to share between threads."""

    def __init__(self) -> None:
        self._answers: dict[str, _Answer] = {}
        self._sizes: Counter[str] = Counter()
        """The bytes of each caller's answers."""
        self._changed = Condition()
        self._database = _new_database()

    def __del__(self) -> None:
        self._database.close()

    def begin(self, key: str, caller: str) -> None:
        with self._changed:
            self._expire()
            self._answers[key] = _Answer(caller)

    def add(self, key: str, page: bytes, is_last: bool) -> None:
        body = zlib.compress(page, 1)
        with self._changed:
            if (answer := self._answers.get(key)) is None:
                raise HTTPException(404, _GONE)
            self._make_room(key, len(body) + (_PAGE_OVERHEAD_BYTES if answer.pages else _LEAST_BYTES))
            self._execute("INSERT INTO pages VALUES (?, ?, ?)", key, answer.pages + 1, body)
            if answer.refusal:
                raise HTTPException(503, _NO_ROOM)
            answer.pages, answer.is_whole, answer.read_at = answer.pages + 1, is_last, time.monotonic()
            self._changed.notify_all()

    def break_off(self, key: str, refusal: Response) -> None:
        """Whoever asks for a page of this answer gets the refusal."""
        with self._changed:
            if answer := self._answers.get(key):
                answer.refusal, answer.read_at = refusal, time.monotonic()
                self._changed.notify_all()
                self._empty(key)

    def page(self, key: str, caller: str, number: int) -> Response:
        """Waits for the page if it is the next to be added."""
        with self._changed:
            self._expire()
            while (answer := self._answers.get(key)) and answer.caller == caller:
                if answer.refusal:
                    return answer.refusal
                if 1 <= number <= answer.pages:
                    answer.read_at = time.monotonic()
                    query = "SELECT body FROM pages WHERE answer = ? AND number = ?"
                    row = self._execute(query, key, number)
                    return answer.refusal or Response(zlib.decompress(row[0]), media_type="application/json")
                if answer.is_whole or number != answer.pages + 1:
                    break
                self._changed.wait()
        raise HTTPException(404, _GONE)

    def _execute(self, statement: str, *values: object) -> Any:
        """Return the first row. A failure breaks off every answer, and begins a new file.

        On a full disk SQLite can neither read nor delete, so only closing the file gives its room back.
        """
        try:
            return self._database.execute(statement, values).fetchone()
        except sqlite3.Error as error:
            log.error("cannot write the temporary file of pages: %s; set TMPDIR to a folder with room", error)
        self._database.close()
        self._database = _new_database()
        self._sizes.clear()
        for answer in self._answers.values():
            answer.refusal, answer.size = answer.refusal or guard.refusal(503, _NO_ROOM), 0
        self._changed.notify_all()
        return None

    def _expire(self) -> None:
        oldest = time.monotonic() - KEEP_SECONDS
        for key, answer in list(self._answers.items()):
            if answer.read_at < oldest and (answer.is_whole or answer.refusal):
                self._drop(key)

    def _make_room(self, key: str, size: int) -> None:
        """Drop the longest unread answers of the caller, if over their limit, or of whoever has most."""
        growing = self._answers[key]
        growing.size += size
        self._sizes[growing.caller] += size
        while self._sizes[growing.caller] > MAX_BYTES_PER_CALLER or self._sizes.total() > MAX_BYTES:
            is_over = self._sizes[growing.caller] > MAX_BYTES_PER_CALLER
            loser = growing.caller if is_over else self._sizes.most_common(1)[0][0]
            theirs = [
                (other == key, one.read_at, other)
                for other, one in self._answers.items()
                if one.caller == loser and one.size
            ]
            if (unread := min(theirs)[-1]) == key:
                raise PbslifeError("the answer is too large for the server; ask for a shorter period")
            self._drop(unread)

    def _drop(self, key: str) -> None:
        self._empty(key)
        del self._answers[key]
        self._changed.notify_all()

    def _empty(self, key: str) -> None:
        answer = self._answers[key]
        self._execute("DELETE FROM pages WHERE answer = ?", key)
        self._sizes -= Counter({answer.caller: answer.size})
        answer.size = 0
