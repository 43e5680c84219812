import json

import pytest

from pbslife.history.queries.model import JobQuery, LifeQuery, ReservationQuery, UsageQuery
from pbslife.history.queries.sql_history import SqlHistory
from pbslife.history.updates import add_events
from tests.support.history import RECORDING, reserved, with_fields
from tests.support.logs import ended, events_of, import_paths, line


@pytest.mark.parametrize(("owner", "other"), [("alice", "bob"), ("bob", "alice")])
def test_an_owner_sees_nothing_of_anyone_else(store, owner, other):
    import_paths(store, RECORDING / "accounting")
    history = SqlHistory(store, owner)
    answers = [
        list(history.jobs(JobQuery(subjobs=True))),
        list(history.reservations(ReservationQuery())),
        list(history.occurrences(ReservationQuery())),
        list(history.usage(UsageQuery())),
        [history.trace(LifeQuery(id=typed)) for typed in ("8", "13", "13[3]", "R14", "R19")],
    ]
    for answer in map(json.dumps, answers):
        assert owner in answer
        assert other not in answer
    assert list(history.jobs(JobQuery(users=(other,)))) == []


def test_a_trace_leaves_out_others_uses_of_the_id_and_of_the_reservation(store):
    life = events_of(
        reserved("R2", 10, 100),
        ended(20, "1.mars", 0),
        with_fields(ended(50, "3.mars", 10, user="bob", queue="R2"), "resvID=R2.mars"),
        line(100, "K", "R2.mars", "requestor=root@mars"),
        ended(900, "1.mars", 800, created=800, user="bob"),
    )
    with store.write() as connection:
        add_events(connection, life)
    history = SqlHistory(store, "alice")
    job, reservation = (history.trace(LifeQuery(id=typed)) for typed in ("1", "R2"))
    assert (len(job["candidates"]), len(job["events"])) == (1, 1)
    assert (reservation["members"], reservation["runs"]) == ([], [])
    assert "bob" not in json.dumps([job, reservation])
