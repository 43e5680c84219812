import pytest

from pbslife.errors import PbslifeError
from pbslife.history.queries.model import JobQuery
from pbslife.history.queries.sql_history import SqlHistory
from pbslife.history.updates import add_events
from tests.support.logs import ended, events_of

NAMES = {1: "Relax_A", 2: "relaxed", 12: "100%", 21: "a*b", 30: "run12", 31: "c:/x\\y"}


@pytest.fixture
def ids(store):
    records = (
        ended(100 + number, f"{number}.Mars", 50, created=number).replace("jobname=job", f"jobname={name}")
        for number, name in NAMES.items()
    )
    with store.write() as connection:
        add_events(connection, events_of(*records))
    history = SqlHistory(store)
    return lambda **query: [int(row["id"].partition(".")[0]) for row in history.jobs(JobQuery(**query))]


def test_a_search_finds_text_within_a_name_or_at_the_start_of_an_id(ids):
    assert ids(search="ELAX") == [1, 2]
    assert ids(search="12") == [12, 30]
    assert ids(search="1.mars") == [1]
    assert ids(search="mars") == []
    assert ids(search="") == list(NAMES)


def test_a_search_is_not_a_pattern(ids):
    found = {text: ids(search=text) for text in ("_", "%", "*", "?", "/", "\\")}
    assert found == {"_": [1], "%": [12], "*": [21], "?": [], "/": [31], "\\": [31]}


def test_an_offset_skips_sorted_rows(ids):
    assert ids(offset=4) == [30, 31]
    assert ids(sort=("-submitted_at",), offset=2, limit=2) == [21, 12]
    assert ids(offset=6) == []
    with pytest.raises(PbslifeError, match="the offset cannot be negative"):
        ids(offset=-1)
