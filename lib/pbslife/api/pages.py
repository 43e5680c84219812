"""Cuts an answer into pages.

An answer is read to its end in one transaction, whether or not its caller keeps up, and its later pages wait
on disk. So the pages agree with each other whatever is stored meanwhile, and a slow caller keeps no
transaction open.
"""

import json
import logging
import secrets
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing
from itertools import count, islice
from threading import Semaphore, Thread

from fastapi import HTTPException, Response
from sqlalchemy.exc import SQLAlchemyError

from pbslife.api.callers import Caller
from pbslife.api.guard import error_reply, refusal
from pbslife.api.page_file import PageFile
from pbslife.errors import PbslifeError

MAX_PAGE_SIZE = 1000
READING_AHEAD = 3
"""How many answers may still be read after their first page has gone out. Each has a thread and a connection
to the store. The first page of any other goes out when the last has been read."""

log = logging.getLogger(__name__)


class Pages:
    def __init__(self) -> None:
        self._file = PageFile()
        self._threads = Semaphore(READING_AHEAD)

    def first(self, caller: Caller, answer: Mapping[str, object], page_size: int) -> Response:
        """Each page has the shape of `answer`, with the next part of each of its lists, and `next`."""
        key = secrets.token_urlsafe(16)
        pages = _cut(answer, page_size, key)
        first, is_last = next(pages)
        if not is_last:
            self._file.begin(key, caller.name)
            if self._threads.acquire(blocking=False):
                Thread(target=self._keep_ahead, args=(key, pages), daemon=True).start()
            else:
                self._keep(key, pages)
        return Response(first, media_type="application/json")

    def later(self, caller: Caller, key: str, number: int) -> Response:
        return self._file.page(key, caller.name, number)

    def _keep(self, key: str, pages: Generator[tuple[bytes, bool], None, None]) -> None:
        try:
            with closing(pages):
                for page, is_last in pages:
                    self._file.add(key, page, is_last)
        except Exception as error:
            self._file.break_off(key, _refusal_for(error))

    def _keep_ahead(self, key: str, pages: Generator[tuple[bytes, bool], None, None]) -> None:
        try:
            self._keep(key, pages)
        finally:
            self._threads.release()


def _refusal_for(error: Exception) -> Response:
    if isinstance(error, PbslifeError | SQLAlchemyError):
        return error_reply(error)
    if isinstance(error, HTTPException):
        return refusal(error.status_code, error.detail)
    log.error("an answer broke off", exc_info=error)
    return refusal(500, "the answer broke off; the server's log says why")


def _cut(answer: Mapping[str, object], page_size: int, key: str) -> Generator[tuple[bytes, bool], None, None]:
    """Each page, and whether it is the last."""
    lists = {name: iter(value) for name, value in answer.items() if isinstance(value, list | Iterator)}

    parts: dict[str, list[object]] = {name: [] for name in lists}
    try:
        for number in count(1):
            # One row more than fits shows whether there is a next page, and begins it.
            for name, part in parts.items():
                part += islice(lists[name], page_size + 1 - len(part))
            following = {name: [part.pop()] if len(part) > page_size else [] for name, part in parts.items()}
            link = f"/v1/pages/{key}/{number}" if any(following.values()) else None
            yield json.dumps({**answer, **parts, "next": link}, separators=(",", ":")).encode(), link is None
            if link is None:
                return
            parts = following
    finally:
        for rows in lists.values():
            if isinstance(rows, Generator):
                rows.close()
