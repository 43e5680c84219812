"""The server's clock steps between any two of a job's records."""

from collections import defaultdict
from itertools import combinations

import pytest

from pbslife.events import types
from pbslife.history.fold import fold
from tests.support.history import Site, reserved
from tests.support.logs import DATA, T0, ended, line, queued, read, started
from tests.support.serving import asked

ID = "1.mars"
MIDNIGHT, DAY = 14 * 3600, 86400
STEPS = {
    "back within a day": (0, [-600]),
    "back over midnight": (MIDNIGHT + 60, [-600]),
    "back by days": (0, [-5 * DAY]),
    "forward by days": (0, [5 * DAY]),
    "forward by days and back again": (0, [5 * DAY, -5 * DAY]),
}


def records_of(letters, times, job):
    start, count = None, 0
    for letter, at in zip(letters, times, strict=True):
        if letter == "Q":
            yield queued(at, job)
        elif letter == "S":
            start, count = at, count + 1
            yield started(at, job, "resource_assigned.ncpus=8", created=times[0])
        elif letter in "RE":
            yield ended(at, job, start, letter, count=count, used=10 * count, created=times[0])
        else:
            yield line(at, letter, job, {"D": "requestor=alice@mars", "a": "Job_Name=new"}.get(letter, ""))


def day_files(records):
    files = defaultdict(str)
    for record in records:
        files[record[:10]] += record
    return list(files.values())


def stepped(count, first, steps):
    """The stamps of records ten seconds apart, for each way in which the steps can fall between them."""
    for places in combinations(range(1, count), len(steps)):
        shifts = dict(zip(places, steps, strict=True))
        yield [first + 10 * n + sum(by for at, by in shifts.items() if at <= n) for n in range(count)]


@pytest.mark.parametrize("steps", STEPS)
@pytest.mark.parametrize(
    ("letters", "state", "seconds"),
    [
        ("QaS", "running", [0]),
        ("QaD", "terminated", []),
        ("QSE", "finished", [10]),
        ("QSDE", "terminated", [10]),
        ("QSzr", "running", [0]),
        ("QSzrz", "suspended", [0]),
        ("QSzrE", "finished", [10]),
        ("QSC", "queued", [0]),
        ("QSR", "queued", [10]),
        ("QSRS", "running", [10, 0]),
        ("QSRD", "terminated", [10]),
        ("QSRSRSE", "finished", [10, 20, 30]),
    ],
)
def test_a_job_folds_the_same_wherever_the_clock_steps(letters, state, seconds, steps):
    for times in stepped(len(letters), *STEPS[steps]):
        events = [event for text in day_files(records_of(letters, times, ID)) for event in read(text)]
        result = fold(events)
        assert [job.state for job in result.rows.jobs] == [state], times
        assert [run.usage["ncpus"] for run in result.rows.runs] == [8 * used for used in seconds], times
        assert not result.anomalies, times
        assert fold(events[::-1]).rows == result.rows


def test_a_run_that_ends_before_it_starts_pays_its_walltime(tmp_path):
    site, start = Site(tmp_path / "store.db", tmp_path), MIDNIGHT + 60
    site.load(ended(start - 180, ID, start, used=120, created=start))
    site.load(queued(start, ID), started(start, ID, created=start))
    assert site.values("state runs cpu_seconds", "jobs") == [("finished", 1, 480)]


@pytest.mark.parametrize("step", [-600, 5 * DAY])
def test_a_run_that_released_nodes_lasts_as_long_as_mom_says(step):
    lines = (DATA / "recordings/several-nodes/accounting/20261231").read_text().splitlines(keepends=True)
    events = read("".join(text for text in lines if ";1.mars;" in text))
    end = events[-1].time
    events[-2:] = [
        event._replace(time=end + step, body=event.body.replace(f"end={end}", f"end={end + step}"))
        for event in events[-2:]
    ]
    assert [run.usage["ncpus"] for run in fold(events).rows.runs] == [12 * 55 + 4 * 5]


def test_a_day_that_was_split_or_sorted_folds_by_its_stamps():
    records = list(records_of("QSzrRSDE", range(0, 80, 10), ID))
    expected = fold(read("".join(records))).rows
    assert fold(read("".join(sorted(records, reverse=True)))).rows == expected
    for cut in range(1, len(records)):
        assert fold(read("".join(records[:cut])) + read("".join(records[cut:]))).rows == expected


@pytest.mark.parametrize("step", [-600, -5 * DAY])
def test_a_reservation_can_be_deleted_before_it_was_made(step):
    submitted, confirmed, _ = reserved("R1", 3600, 7200).splitlines(keepends=True)
    records = submitted, confirmed, line(step, "k", "R1.mars", "requestor=alice@mars")
    rows = fold(event for text in day_files(records) for event in read(text)).rows
    assert [(one.state, one.ctime) for one in rows.reservations] == [("deleted", T0)]
    assert not rows.occurrences


def test_a_move_keeps_its_job_when_a_later_start_has_an_earlier_stamp():
    records = [queued(0, ID), line(300, "M", ID, "destination=workq@venus"), queued(900, ID, created=0)]
    events = read("".join([*records, started(100, ID)]))
    assert '"user":"alice"' in fold(events).derived[events[1].id][2]


def test_between_files_the_order_is_the_one_that_the_collector_saw():
    night = MIDNIGHT + 60
    records = [
        queued(night, ID),
        line(night + 10, "a", ID, "Job_Name=new"),
        started(night - 600, ID, created=night),
    ]
    events = [read(text)[0]._replace(seq=seq, live=True) for seq, text in enumerate(records, 1)]
    events[1] = events[1]._replace(position=events[0].position + 400)
    assert fold(events).derived[events[1].id] == fold(events[:2]).derived[events[1].id]


@pytest.mark.parametrize("kind", [types.JOB_SUBMIT_REQUESTED, types.JOB_REFUSED])
def test_a_job_from_a_peer_keeps_its_order_although_its_request_has_its_id(kind):
    night = MIDNIGHT + 60
    arrival, change = read(queued(night, ID) + line(night + 10, "a", ID, "Job_Name=new"))
    request = asked(kind, ID, arrival.time, "root", {"Job_Name": "old"})
    [start] = read(started(night - 600, ID, created=night))
    happened = request._replace(position=arrival.position - 1), arrival, change, start
    events = [event._replace(seq=seq, live=True) for seq, event in enumerate(happened, 1)]
    assert fold(events).derived[change.id] == fold(events[:3]).derived[change.id]


def test_a_subjob_can_be_deleted_before_its_array_was_made():
    events = read(
        queued(600, "1[].mars", "array_indices=1-2") + line(0, "D", "1[1].mars", "requestor=alice@mars")
    )
    assert [(job.ctime, job.user, job.state) for job in fold(events).rows.jobs] == [
        (T0 + 600, "alice", "terminated")
    ]
