"""Cuts an answer into pages.

An answer is read whole in one transaction, and its later pages are cached here, compressed. So the pages
agree with each other whatever is stored meanwhile, and a slow client keeps no transaction open.
"""

import json
import secrets
import time
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from threading import Lock

from fastapi import HTTPException, Response

from pbslife.api.callers import Caller
from pbslife.errors import PbslifeError

MAX_PAGE_SIZE = 1000
CACHE_SECONDS = 300
MAX_BYTES_PER_CALLER = 128 << 20
MAX_BYTES = 512 << 20
_LEAST_BYTES = 128 << 10
"""Every answer counts as at least this large, which limits how many can be cached."""
_PAGE_OVERHEAD_BYTES = 100


@dataclass
class _CachedAnswer:
    caller: str
    pages: list[bytes]
    size: int
    read_at: float


class Pages:
    def __init__(self) -> None:
        self._cached: dict[str, _CachedAnswer] = {}
        self._lock = Lock()

    def first(self, caller: Caller, answer: Mapping[str, object], page_size: int) -> Response:
        """Each page has the shape of `answer`, with the next part of each of its lists, and `next`."""
        key = secrets.token_urlsafe(16)
        pages = _cut(answer, page_size, key)
        first, rest, size = next(pages), [], _LEAST_BYTES
        for page in pages:
            rest.append(zlib.compress(page, 1))
            size += len(rest[-1]) + _PAGE_OVERHEAD_BYTES
            if size > MAX_BYTES_PER_CALLER:
                raise PbslifeError("the answer is too large for the server; ask for a shorter period")
        if rest:
            with self._lock:
                self._make_room(caller.name, size)
                self._cached[key] = _CachedAnswer(caller.name, rest, size, time.monotonic())
        return Response(first, media_type="application/json")

    def later(self, caller: Caller, key: str, number: int) -> Response:
        with self._lock:
            self._expire()
            cached = self._cached.get(key)
            if cached is None or cached.caller != caller.name or not 1 <= number <= len(cached.pages):
                raise HTTPException(404, "that page is no longer held; ask again from the start")
            cached.read_at = time.monotonic()
        return Response(zlib.decompress(cached.pages[number - 1]), media_type="application/json")

    def _expire(self) -> None:
        oldest = time.monotonic() - CACHE_SECONDS
        self._cached = {key: cached for key, cached in self._cached.items() if cached.read_at >= oldest}

    def _make_room(self, caller: str, size: int) -> None:
        """Drop the longest unread answers of the caller, if over their limit, or of whoever has most."""
        self._expire()
        while True:
            sizes = Counter({caller: size})
            for cached in self._cached.values():
                sizes[cached.caller] += cached.size
            if sizes[caller] > MAX_BYTES_PER_CALLER:
                loser = caller
            elif sum(sizes.values()) > MAX_BYTES:
                loser = max((cached.caller for cached in self._cached.values()), key=sizes.__getitem__)
            else:
                return
            theirs = [(one.read_at, key) for key, one in self._cached.items() if one.caller == loser]
            del self._cached[min(theirs)[1]]


def _cut(answer: Mapping[str, object], page_size: int, key: str) -> Iterator[bytes]:
    lists = {name: iter(value) for name, value in answer.items() if isinstance(value, list | Iterator)}

    def take() -> dict[str, list[object]]:
        return {name: list(islice(rows, page_size)) for name, rows in lists.items()}

    number, parts = 1, take()
    while True:
        following = take()
        link = f"/v1/pages/{key}/{number}" if any(following.values()) else None
        yield json.dumps({**answer, **parts, "next": link}, separators=(",", ":")).encode()
        if link is None:
            return
        number, parts = number + 1, following
