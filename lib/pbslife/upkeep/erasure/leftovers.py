"""Searches all of a store's text for a name, so that an erasure can say what it has left."""

from collections import defaultdict

from sqlalchemy import Connection, String, or_, select

from pbslife.events.erasing import words_in
from pbslife.store.schema import metadata
from pbslife.upkeep.erasure.sweep import having


def words_with(connection: Connection, name: str) -> dict[str, list[str]]:
    """The words that have the name in them, in any case, and the tables that have each."""
    found, letters = defaultdict(list), name.lower()
    for table in metadata.sorted_tables:
        if columns := [column for column in table.c if isinstance(column.type, String)]:
            query = select(*columns).where(or_(*having(connection, columns, name)))
            words: set[str] = set()
            for rows in connection.execute(query.execution_options(yield_per=2000)).partitions():
                texts = (text for row in rows for text in row if text)
                words.update(word for word in words_in(texts) if letters in word.lower())
            for word in words:
                found[word].append(table.name)
    return found
