import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pbslife.events import types
from pbslife.history.fold import fold
from pbslife.history.fold_ahead import fold_ahead
from pbslife.history.updates import add_events, rebuild
from pbslife.store.database import Store, batches
from pbslife.store.tables import history
from tests.support.logs import DATA, contents, ended, events_of, hook, line, queued, read, rows, started

ARRAY = "1[].mars"


def unordered(folded):
    return {name: sorted(map(repr, rows)) for name, rows in vars(folded).items()}


def recorded(name):
    return read((DATA / "recordings" / name / "accounting/20261231").read_bytes())


def record(store, *batches):
    for batch in batches:
        with store.write() as connection:
            add_events(connection, batch)


def states(store):
    return {row.id.partition(".")[0]: row.state for row in rows(store, "jobs")}


@pytest.mark.parametrize("name", ["lifecycle-master", "corners"])
@pytest.mark.parametrize("seed", range(2))
def test_any_order_and_any_batches_give_the_same_history(name, seed, store, tmp_path):
    events = recorded(name)
    shuffled = random.Random(seed).sample(events * 2, 2 * len(events))
    record(store, *([[event] for event in events] if seed == 0 else [shuffled[n::15] for n in range(15)]))
    with Store(tmp_path / "whole.db", create=True) as whole:
        record(whole, events)
        assert contents(store) == contents(whole)


@pytest.mark.parametrize("size", [1, 5, 40])
def test_folding_ahead_changes_nothing(size, tmp_path):
    events = recorded("lifecycle-master")
    with (
        Store(tmp_path / "plain.db", create=True) as plain,
        Store(tmp_path / "ahead.db", create=True) as ahead,
    ):
        for batch in batches(events[:20] + events, size):
            with plain.write() as one, ahead.write() as other:
                expected, found = (
                    add_events(one, batch),
                    add_events(other, batch, fold_ahead(batch)),
                )
            assert (found.events, found.anomalies) == (expected.events, expected.anomalies)
            assert unordered(found.folded) == unordered(expected.folded)
        assert contents(ahead) == contents(plain)


@settings(max_examples=50)
@given(st.lists(st.sampled_from(recorded("corners")), min_size=10, max_size=100), st.randoms())
def test_the_fold_ignores_order_and_repeats(events, rng):
    once, twice = fold(events), fold(rng.sample(events * 2, 2 * len(events)))
    assert unordered(once.rows) == unordered(twice.rows)
    assert once.derived == twice.derived


def test_a_rebuild_mends_the_history(store):
    record(store, recorded("corners"))
    before = contents(store)
    with store.write() as connection:
        connection.execute(history.runs.delete())
        connection.execute(history.jobs.update().values(state="queued", cpu_seconds=1))
        connection.execute(history.jobs.insert().values(cluster="mars", id="99.mars", ctime=1))
    rebuild(store, batch_size=4)
    assert contents(store) == before


def test_arrays_as_a_real_server_recorded_them(store):
    record(store, recorded("corners"))
    jobs = {row.id.partition(".")[0]: (row.state, row.runs, row.cpu_seconds) for row in rows(store, "jobs")}
    assert jobs["0[]"] == jobs["0[4]"] == ("terminated", 0, 0)
    # Deleting 1[4-5] left no record at all.
    assert [jobs[f"1[{index}]"] for index in ("", 1, 4)] == [
        ("terminated", 3, 64),
        ("terminated", 2, 28),
        ("terminated", 0, 0),
    ]
    # Rerunning 2[] wrote a second end record, with the same usage, for subjobs that had finished.
    assert (jobs["2[1]"], jobs["2[]"]) == (("finished", 2, 24), ("finished", 6, 72))


def test_an_array_follows_its_subjobs(store):
    life = [
        (queued(0, ARRAY, "array_indices=1-3:2"), ("queued", "queued", "queued")),
        (hook(0, types.JOB_ALTER_REQUESTED, "1[3].mars", "bob"), ("queued", "queued", "queued")),
        (started(1, "1[1].mars"), ("running", "queued", "running")),
        (ended(2, "1[1].mars", 1, status=3), ("failed", "queued", "queued")),
        (line(3, "D", "1[3].mars", "requestor=alice@mars"), ("failed", "terminated", "failed")),
        (ended(3, ARRAY, 1, count=0), ("failed", "terminated", "failed")),
    ]
    for event, (_, expected) in zip(events_of(*(part for part, _ in life)), life, strict=True):
        record(store, [event])
        assert states(store) == dict(zip(("1[1]", "1[3]", "1[]"), expected, strict=True))


def test_subjobs_that_are_still_queued_take_the_arrays_alterations(store):
    log = (
        queued(0, ARRAY, "array_indices=1-2"),
        started(1, "1[1].mars"),
        line(2, "a", ARRAY, "Account_Name=x"),
    )
    record(store, events_of(*log))
    assert [row.account for row in rows(store, "jobs")] == ["physics", "x", "x"]


def test_the_end_of_an_array_alone_makes_up_no_subjobs(store):
    record(
        store,
        events_of(ended(9, "1[2].mars", 0), ended(9, ARRAY, 0).replace("end=", "array_indices=1-2 end=")),
    )
    assert states(store) == {"1[2]": "finished", "1[]": "finished"}


def test_an_array_id_used_again_keeps_both_arrays_whole(store):
    first = (queued(0, ARRAY, "array_indices=1-2"), line(1, "D", ARRAY, "requestor=alice@mars"))
    second = (queued(500, ARRAY, "array_indices=1-2"), started(501, "1[1].mars", created=501))
    record(store, *([event] for event in events_of(*first, *second)))
    assert [row.state for row in rows(store, "jobs") if row.id == "1[1].mars"] == ["terminated", "running"]


def test_deleting_a_queued_subjob_counts_for_the_later_array_with_its_id(store):
    first = (queued(0, ARRAY, "array_indices=1-2"), ended(9, "1[1].mars", 0), ended(9, ARRAY, 0))
    second = (queued(500, ARRAY, "array_indices=1-2"), line(501, "D", "1[1].mars", "requestor=alice@mars"))
    record(store, *([event] for event in events_of(*first, *second)))
    assert [row.state for row in rows(store, "jobs") if row.id == "1[1].mars"] == ["finished", "terminated"]


def test_a_job_made_into_a_reservation_keeps_running_in_it(store):
    events = recorded("corners")
    moved = next(n for n, event in enumerate(events) if event.record == "B")
    record(store, events[:moved])
    (run,) = (row for row in rows(store, "runs") if row.job_id == "7.venus")
    assert (run.ended_at, run.reservation_id) == (None, "R8.venus")
