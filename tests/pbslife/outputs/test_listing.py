import csv
import io
import json
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pbslife.outputs import listing
from pbslife.outputs.listing import Format, write_listing


def written(rows, form):
    out = io.StringIO()
    write_listing(rows, ["name", "n"], form, out)
    return out.getvalue()


def test_a_table_aligns_numbers_right_and_wide_text_by_its_width():
    rows = [{"name": "物理", "n": 5}, {"name": "a\x1b\n", "n": -120}, {"n": None}]
    assert written(rows, Format.TABLE).splitlines() == [
        "NAME        N",
        "物理        5",
        "a\\x1b\\n  -120",
        "-           -",
    ]


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("=1", "'=1"),
        (" @a", "' @a"),
        ("\t1", "'\\t1"),
        ("a\nb", "a\\nb"),
        ('a,"b', 'a,"b'),
        ([1], "[1]"),
        (None, ""),
    ],
)
def test_one_odd_cell_among_many_stays_text_in_csv(name, cell):
    rows = [{"name": "plain", "n": -1}] * 700 + [{"name": name, "n": -1}]
    found = list(csv.reader(io.StringIO(written(rows, Format.CSV))))
    assert found == [["name", "n"], *[["plain", "-1"]] * 700, [cell, "-1"]]


def test_json_has_exactly_the_columns_in_order():
    rows = [{"name": "a", "n": 1}, {"n": 2, "name": "b", "secret": 3}, {}]
    assert [list(row.items()) for row in json.loads(written(rows, Format.JSON))] == [
        [("name", "a"), ("n", 1)],
        [("name", "b"), ("n", 2)],
        [("name", None), ("n", None)],
    ]


def test_no_rows():
    assert [written([], form) for form in Format] == ["NAME  N\n", "[]\n", "name,n\n"]


CELLS = st.one_of(
    st.text(" ,\"'=+@-[{\t\r\n\xa0a1é物", max_size=3),
    st.sampled_from([None, True, 0, -1, 1.5, [], ["a"], {"a": None}]),
)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.dictionaries(st.sampled_from(["name", "n"]), CELLS, min_size=1))
def test_the_shortcuts_change_nothing_that_is_printed(row):
    def printed():
        out = io.StringIO()
        for form in Format:
            write_listing([row], list(row), form, out)
        return out.getvalue()

    refusing = dict.fromkeys(("plain_csv_line", "is_plain_ascii", "has_just_these_keys"), lambda *_: None)
    with mock.patch.multiple(listing, **refusing):
        ordinary = printed()
    assert printed() == ordinary


def test_csv_writes_each_row_before_it_waits_for_the_next():
    out = io.StringIO()

    def followed():
        yield {"n": 1}
        assert out.getvalue() == "n\n1\n"

    write_listing(followed(), ["n"], Format.CSV, out)
