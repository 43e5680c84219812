from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pbslife.errors import PbslifeError
from pbslife.events import types
from pbslife.events.cloudevent import cloudevent
from pbslife.events.model import Event, Problem
from pbslife.events.summary import summary
from pbslife.history.fold import fold
from tests.support.logs import DATA, T0, ended, line, queued, read, started

JOB = queued(0, "1.mars") + started(5, "1.mars") + ended(65, "1.mars", 5)


def places(items):
    return [item.place if isinstance(item, Problem) else item.record for item in items]


@pytest.mark.parametrize("letter", "QSsRCTEDAMuceazrPp")
def test_every_job_record_has_a_type(letter):
    assert read(line(0, letter, "1.mars", "Exit_status=0"))[0].type.startswith(types.JOB_PREFIX)


@pytest.mark.parametrize("letter", "UYBFKkA")
def test_every_reservation_record_has_a_type(letter):
    assert read(line(0, letter, "R1.mars"))[0].type.startswith(types.RESERVATION_PREFIX)


def test_an_unknown_record_is_kept():
    (event,) = read(line(0, "X", "1.mars", "new=thing; more"))
    assert cloudevent(event)["data"] == {"cluster": "mars", "record": "X", "text": "new=thing; more"}


@pytest.mark.parametrize(
    "saved",
    [
        JOB.replace("\n", "\r\n"),
        "\ufeff" + JOB,
        JOB.rstrip(),
        JOB.replace("\n", "\n\n"),
        JOB.replace(" \n", "\n"),
    ],
)
def test_a_log_gives_the_same_events_however_it_was_saved(saved):
    assert [event.id for event in read(saved)] == [event.id for event in read(JOB)]


@pytest.mark.parametrize("kept", [10, 30, 90, 200, -3])
def test_a_record_cut_short_is_reported_and_takes_no_other_with_it(kept):
    cut = ended(65, "1.mars", 5)[:kept]
    assert places(read(queued(0, "1.mars") + cut)) == ["Q", "log:2"]
    assert places(read(queued(0, "1.mars") + cut + queued(70, "2.mars"))) == ["Q", "log:2", "Q"]


def test_an_open_quote_that_never_closes_takes_no_other_record_with_it():
    cut = queued(0, "9.mars").partition("sics")[0] + "\n"
    assert places(read(cut + JOB)) == ["log:1", "Q", "S", "E"]


@pytest.mark.parametrize("ending", ["\n", ""])
def test_a_record_inside_an_account_is_no_record(ending):
    forged = ended(0, "777.mars", -60, user="bob").rstrip() + ending
    events = read(
        queued(0, "1.mars", account=f"x\n{forged}") + line(1, "a", "1.mars", f'project="\n{forged}"')
    )
    assert [(event.record, event.subject) for event in events] == [("Q", "1.mars"), ("a", "1.mars")]


def test_an_environment_that_a_hook_changed_is_withheld():
    log = line(0, "a", "1.mars", "Variable_List=TOKEN=hunter2 x,KEY=a\nhunter2") + JOB
    assert "hunter2" not in repr(read(log))


def test_equal_lines_in_one_second_are_separate_events():
    events = read((line(0, "z", "1.mars") + line(0, "r", "1.mars")) * 2)
    assert len({event.id for event in events}) == 4


@pytest.mark.parametrize("zone", ["UTC", "America/Denver", "Asia/Kolkata"])
def test_times_are_right_in_the_repeated_hour_whatever_zone_is_assumed(zone):
    start, end = (DATA / "accounting" / "clocks-go-back").read_text().splitlines(keepends=True)
    log = f"11/01/2026 01:20:00;D;1.mars;\n{start}"
    log += f"11/01/2026 01:50:00;z;7.mars;\n11/01/2026 01:05:00;r;7.mars;\n{end}"
    assert [event.time - 1793518200 for event in read(log, ZoneInfo(zone))] == [-600, 0, 1200, 2100, 2400]


def test_a_log_with_no_epoch_times_is_read_in_the_given_zone():
    assert read(line(0, "D", "1.mars"), ZoneInfo("Europe/Oslo"))[0].time == T0 - 3600


def test_an_array_past_the_limit_is_refused():
    (problem,) = read(queued(0, "1[].mars", "array_indices=1-999999999999"))
    assert problem.message == "999,999,999,999 subjobs; the limit is 1,000,000"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("; Version: 2.2\n1 0 5 60 4\n", "--from swf"),
        ("03/02/2026 10:00:00;0008;Server@mars;Job;1.mars;Job Queued\n", "a daemon's log"),
    ],
)
def test_a_file_of_another_kind_is_refused(text, message):
    with pytest.raises(PbslifeError, match=message):
        read(text)


RECORDED = (DATA / "recordings/corners/accounting/20261231").read_bytes()
junk = st.sampled_from([b"", b"\n", b"\0", b'"', b" ", b";", b"=", b"9" * 17, b"\xff", b"-", b"[]", b":"])


@given(
    st.lists(st.tuples(st.integers(0, len(RECORDED)), st.integers(0, 40), junk), min_size=30, max_size=200)
)
def test_no_damage_stops_the_reader_or_the_fold(damage):
    log = bytearray(RECORDED)
    for start, length, replacement in damage:
        log[start : start + length] = replacement
    events = [item for item in read(bytes(log)) if isinstance(item, Event)]
    result = fold(events)
    assert all(run.usage["ncpus"] >= 0 for run in result.rows.runs)
    for event in events:
        kind, _, context = result.derived.get(event.id, (event.type, None, None))
        assert "\0" not in summary(event._replace(type=kind, context=context))


@pytest.mark.parametrize(
    ("record", "stop"),
    [
        (queued(0, "1.mars"), "ctime=17724"),
        (started(5, "1.mars"), "qtime=177"),
        (started(5, "1.mars"), "exec_host=n"),
        (ended(65, "1.mars", 5, "R"), "start=17724"),
        (ended(65, "1.mars", 5), "end=17724"),
        (ended(65, "1.mars", 5), "Exit_sta"),
    ],
)
def test_a_line_that_stops_in_a_misleading_place_is_damaged(record, stop):
    assert places(read(record[: record.index(stop) + len(stop)] + "\n" + JOB)) == ["log:1", "Q", "S", "E"]


def test_a_job_that_asked_for_nothing_is_whole():
    log = line(0, "S", "1.mars", f"user=alice ctime={T0} start={T0} exec_host=n1/0 ")
    log += line(9, "R", "1.mars", f"user=alice ctime={T0} start={T0} exec_host=n1/0 end={T0 + 9}")
    assert places(read(log)) == ["S", "R"]


@pytest.mark.parametrize(
    "ending",
    [
        "Exit_status=0 resources_used.walltime=00:01:00 resources_used.mem=8kb resources_used.energy_used=0",
        "Exit_status=0 resources_used.walltime=00:01:00 run_count=1 eligible_time=00:00:05",
        "Exit_status=-3",
    ],
)
def test_the_last_record_needs_no_newline(ending):
    record = line(65, "E", "1.mars", f"user=alice ctime={T0} session=0 end={T0 + 65} {ending}")
    assert places(read(record.rstrip())) == ["E"]


def test_thousands_of_records_in_one_line():
    log = JOB + queued(70, "2.mars")[:40] * 3000 + queued(80, "3.mars")
    assert places(read(log)) == ["Q", "S", "E", *["log:4"] * 3000, "Q"]


def test_lines_may_end_with_a_carriage_return_alone():
    assert read(JOB.replace("\n", "\r")) == read(JOB)
