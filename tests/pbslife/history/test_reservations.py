import json

import pytest

from pbslife.events import types
from pbslife.history.fold import fold
from pbslife.history.occurrences import rule_starts
from tests.support.history import Site
from tests.support.logs import DATA, T0, events_of, hook, line, read

ID = "R1.mars"
SUBMITTED = line(0, "U", ID, "requestor=alice@login1")


def window(start, end, cpus=2):
    return f"start={T0 + start} end={T0 + end} nodes=(n1:ncpus={cpus})"


def confirmed(at, start=100, end=200, subject=ID, more="", cpus=2):
    return line(at, "Y", subject, f"requestor=Scheduler@mars {window(start, end, cpus)} {more}")


def began(start=100, end=200, subject=ID):
    return line(start, "B", subject, f"owner=alice@login1 name=course ctime={T0} {window(start, end)}")


def removed(at, requestor="root@mars", subject=ID):
    return line(at, "K", subject, f"requestor={requestor}")


def seen(name="course", state="RESV_STATE_CONFIRMED"):
    return {
        "Reserve_Owner": "alice@login1",
        "Reserve_Name": name,
        "reserve_state": state,
        "reserve_duration": "100",
    }


def asks(at, requestor, changes, **previous):
    return hook(at, types.RESERVATION_ALTER_REQUESTED, ID, requestor, changes, seen(**previous))


def effects(*parts):
    rows = fold(events_of(SUBMITTED, confirmed(0), *parts)).rows
    return [(row.requestor, row.took_effect) for row in rows.alterations]


@pytest.mark.parametrize(
    ("records", "state", "cpu_seconds"),
    [
        ([removed(0, "Server@mars@mars")], "denied", []),
        ([removed(1)], "deleted", []),
        ([confirmed(0), removed(50)], "deleted", []),
        ([confirmed(0), began(), removed(130)], "deleted", [60]),
        ([confirmed(0), began(), removed(200)], "ended", [200]),
        ([confirmed(0), began(), began(), removed(203)], "ended", [200]),
        ([confirmed(0), began(), confirmed(150, end=300, cpus=1), removed(300)], "ended", [250]),
    ],
)
def test_how_it_ended_and_what_it_held(records, state, cpu_seconds):
    events = events_of(SUBMITTED, *records)
    result = fold(events)
    assert [row.state for row in result.rows.reservations] == [state]
    assert result.derived[events[-1].id][0] == f"pbs.reservation.{state}"
    assert [row.usage["ncpus"] for row in result.rows.occurrences] == cpu_seconds


def test_hooks_fill_in_the_records():
    events = events_of(
        hook(0, types.RESERVATION_SUBMIT_REQUESTED, None, attributes={"Reserve_Name": "refused"}),
        hook(0, types.RESERVATION_SUBMIT_REQUESTED, None, attributes={"Reserve_Name": "course"}),
        SUBMITTED,
        hook(0, types.RESERVATION_CONFIRM_OBSERVED, ID, "Scheduler", seen() | {"Account_Name": "chem"}),
        confirmed(0),
        asks(5, "alice", {"reserve_duration": "50"}),
        confirmed(5, end=150),
    )
    derived = fold(events).derived
    submitted, first, again = (json.loads(derived[event.id][2]) for event in events if event.record)
    assert (submitted["name"], submitted["state"]) == ("course", "RESV_STATE_UNCONFIRMED")
    assert (first["owner"], first["account"], first["reconfirmed"]) == ("alice", "chem", False)
    assert (again["reconfirmed"], again["altered_by"]) == (True, "alice")
    assert again["changes"] == {"reserve_duration": {"old": 100, "new": 50, "unset": False}}


def test_only_the_request_that_was_confirmed_took_effect():
    shorter = {"reserve_duration": "50"}
    granted = confirmed(6, end=150)
    assert effects(asks(5, "alice", shorter)) == [("alice", False)]
    assert effects(asks(4, "bob", shorter), asks(5, "alice", shorter), granted) == [
        ("bob", False),
        ("alice", True),
    ]
    meanwhile = asks(5, "bob", shorter, state="RESV_STATE_BEING_ALTERED")
    assert effects(asks(4, "alice", shorter), meanwhile, granted) == [("alice", True), ("bob", False)]


def test_a_rename_is_known_to_have_worked_once_it_is_seen():
    rename = asks(5, "alice", {"Reserve_Name": "new"})
    assert effects(rename) == [("alice", None)]
    assert effects(rename, began().replace("course", "new")) == [("alice", True)]
    assert effects(rename, began()) == [("alice", False)]


def test_a_standing_reservation_has_all_its_occurrences():
    standing = "S1.mars"
    records = [
        line(0, "U", standing, "requestor=alice@login1 recurrence_rrule=FREQ=HOURLY;COUNT=3 timezone=UTC"),
        confirmed(0, subject=standing, more="count=3"),
        began(subject=standing),
        confirmed(300, 3700, 3750, standing, "count=3"),
    ]

    def windows(*more):
        rows = fold(events_of(*records, *more)).rows.occurrences
        return [(row.number, row.state, row.start - T0, row.end - T0) for row in rows]

    assert windows()[1:] == [(2, "confirmed", 3700, 3750), (3, "confirmed", 7300, 7400)]
    assert windows(removed(400, subject=standing)) == [(1, "ended", 100, 200)]
    assert windows(began(7300, 7400, standing)) == [(1, "ended", 100, 200), (3, "running", 7300, 7400)]


def test_a_rule_keeps_local_time_when_the_clocks_change():
    saturday = 1774688400  # 2026-03-28 10:00 in Oslo
    starts = rule_starts(saturday, "FREQ=DAILY;UNTIL=20260330T000000", "Europe/Oslo", 2)
    assert starts == [saturday, saturday + 23 * 3600]


def test_a_rule_that_never_matches_gives_the_first_start_alone():
    assert rule_starts(T0, "FREQ=SECONDLY;BYMONTH=2;BYMONTHDAY=30;BYHOUR=5", "UTC", 5) == [T0]


def test_a_reservation_that_loses_a_node_to_maintenance_keeps_its_confirmed_size(tmp_path):
    log = DATA / "recordings/maintenance/accounting/20261231"
    occurrences = [one for one in fold(read(log.read_bytes())).rows.occurrences if one.user == "alice"]
    assert [(one.reservation_id, one.assigned["ncpus"], one.usage["ncpus"]) for one in occurrences] == [
        ("R0.hr", 4, 4 * 10),
        ("R2.hr", 12, 12 * 20),
        ("S4.hr", 8, 8 * 20),
        ("S4.hr", 8, 8 * 20),
        ("R6.hr", 8, 8 * 30),
    ]
    events = Site(tmp_path / "store.db", tmp_path).load(log).rows("events")
    assert {node for event in events for node in event["data"].get("nodes", ())} == {"hr1", "hr2", "hr3"}


def test_garbage_that_a_hook_sees_as_the_nodes_is_passed_over():
    sighting = hook(150, types.RESERVATION_BEGIN_OBSERVED, ID, attributes=seen() | {"resv_nodes": "jn@]\x05"})
    rows = fold(events_of(SUBMITTED, confirmed(0), began(), sighting, removed(200))).rows
    assert [one.amounts["ncpus"] for one in rows.reservations] == [2]
