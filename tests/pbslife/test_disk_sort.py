import sqlite3
from operator import itemgetter
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pbslife import disk_sort
from pbslife.disk_sort import DiskSort
from pbslife.errors import TemporaryError

NUMBERS = st.integers(-(2**63), 2**63 - 1) | st.floats(allow_nan=False) | st.booleans()
ROWS = st.lists(st.tuples(st.sampled_from([0, 1]) | NUMBERS, st.text(max_size=2), st.integers()))


@given(ROWS, st.integers(0, 2), st.booleans(), st.integers(0, 5))
def test_it_gives_what_sorted_does_each_time(rows, parts, reverse, in_memory):
    def key(row):
        return row[:parts]

    with mock.patch.object(disk_sort, "MEMORY_ROWS", in_memory):
        found = DiskSort(rows, key, reverse=reverse)
        assert list(found) == list(found) == sorted(rows, key=key, reverse=reverse)
        assert len(found) == len(rows)


def test_a_full_disk_is_explained(monkeypatch):
    def small(*given, connect=sqlite3.connect, **options):
        database = connect(*given, **options)
        database.execute("PRAGMA max_page_count = 5")
        return database

    monkeypatch.setattr(sqlite3, "connect", small)
    with pytest.raises(TemporaryError, match=r"disk is full\. Set TMPDIR"):
        DiskSort(((number, "x" * 100) for number in range(20_000)), itemgetter(slice(1)))
