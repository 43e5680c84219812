"""Follows the events of a store, or of `pbslife serve`."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace

from pbslife.errors import TemporaryError
from pbslife.history.queries.model import History, NewsQuery, TimelineRow


def follow(
    history: History, query: NewsQuery, on_idle: Callable[[], object], pause_seconds: float = 0.1
) -> Iterator[TimelineRow]:
    """Goes on for ever. Once it has had an answer, it waits for a store or a server that is away."""
    news = history.news(query)
    while True:
        yield from news["items"]
        if not news["items"]:
            on_idle()
            time.sleep(pause_seconds)
        try:
            news = history.news(replace(query, after=news["after"]))
        except TemporaryError:
            news["items"] = []
