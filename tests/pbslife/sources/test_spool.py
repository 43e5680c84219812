"""The hooks' writer and the collector's reader, together."""

import errno
import json
import os
import shutil
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pbslife.errors import PbslifeError
from pbslife.events.model import Event, hook_data, hook_position
from pbslife.hook import spool as writer
from pbslife.sources import spool as reader
from pbslife.sources.spool import DAMAGED, KEPT, LOST, SEAL_SECONDS, SpoolReader

VERSION_1 = Path(__file__).parents[2] / "data/recordings/hooked-master/lifecycle/spool.jsonl"


def record(number, **changes):
    fields = {"v": 1, "id": f"{number:020x}", "event": "modifyjob", "time": 1.8e9, "day": 20270115, "size": 7}
    return fields | {"subject": str(number), "requestor": "alice"} | changes


class Spool:
    """Stores what a reader gives, as the collector does."""

    def __init__(self, folder):
        self.folder, self.current = folder, folder / "spool" / "current.jsonl"
        self.current.parent.mkdir()
        self.cursor, self.stored, self.problems = None, {}, []
        self.now, self.step_seconds = 1_800_000_000, SEAL_SECONDS
        self.restart()

    def append(self, number, **changes):
        writer.append(str(self.folder), writer.line_of(record(number, **changes)))

    def append_bytes(self, content):
        with self.current.open("ab") as file:
            file.write(content)

    def restart(self):
        self.reader = SpoolReader(self.current.parent, "mars", self.cursor)

    def store(self, limit=1000):
        for item, self.cursor in self.reader.read(limit):  # noqa: B020
            if isinstance(item, Event):
                self.stored.setdefault(item.id, int(item.subject))
            else:
                self.problems.append(item)

    def discard(self):
        if self.cursor:
            self.now += self.step_seconds
            self.reader.discard(self.cursor, self.now)

    def collect(self):
        self.store()
        self.discard()
        return list(self.stored.values())

    def files(self):
        return [name for name in os.listdir(self.current.parent) if name != KEPT]

    def kept(self):
        return sorted((self.current.parent / KEPT).iterdir())


@pytest.fixture
def spool(tmp_path):
    return Spool(tmp_path)


def test_a_line_becomes_an_event_at_its_place_in_the_accounting_log(spool):
    spool.append(7, attributes={"Job_Name": "å"}, previous={"euser": "bob"})
    [(event, _)] = spool.reader.read(10)
    assert (event.type, event.subject, event.time) == ("pbs.job.alter.requested", "7", 1_800_000_000)
    assert (event.position, event.owner, event.requestor) == (hook_position(20270115, 7), "bob", "alice")
    assert hook_data(event).attributes == {"Job_Name": "å"}


def test_a_spool_of_version_1_still_reads(spool):
    spool.append_bytes(VERSION_1.read_bytes())
    kinds = {reading.item.type for reading in spool.reader.read(1000)}
    assert kinds >= {"pbs.job.submit.requested", "pbs.job.refused", "pbs.reservation.ended"}


def test_only_what_is_stored_is_removed(spool):
    for number in range(3):
        spool.append(number)
    spool.store(limit=2)
    spool.discard()
    spool.append(3)
    assert len(spool.files()) == 2
    assert spool.reader.backlog_bytes() == 2 * len(writer.line_of(record(0)))
    spool.restart()
    assert spool.collect() == [0, 1, 2, 3]
    assert spool.files() == []


def test_a_half_written_line_waits_for_its_end(spool):
    spool.append(0)
    line = writer.line_of(record(1))
    spool.append_bytes(line[:30])
    assert spool.collect() == [0]
    spool.append_bytes(line[30:])
    assert spool.collect() == [0, 1]
    assert spool.problems == []


def test_a_line_cut_short_by_a_full_disk_does_not_take_the_next_with_it(spool):
    write = os.write
    outcomes = iter(
        [
            lambda descriptor, line: write(descriptor, line[:30]),
            mock.Mock(side_effect=OSError(errno.ENOSPC, "full")),
        ]
    )
    with (
        mock.patch("os.write", lambda *arguments: next(outcomes)(*arguments)),
        pytest.raises(OSError, match="full"),
    ):
        spool.append(0)
    assert spool.collect() == []
    spool.append(1)
    assert spool.collect() == [1]
    assert [problem.kind for problem in spool.problems] == [DAMAGED]


@pytest.mark.parametrize(
    "line",
    [
        b"\x00\xff secret",
        b"[]",
        b"[" * 100_000,
        b"x" * (3 * writer.MAX_LINE_BYTES),
        *[
            json.dumps(record(9, **changes)).encode()
            for changes in (
                {"v": "1"},
                {"id": 5},
                {"event": "runjob"},
                {"time": float("nan")},
                {"time": 1e30},
                {"day": 1},
                {"size": -1},
                {"subject": "a\0"},
                {"attributes": {"a": 1}},
                {"previous": {"euser": "\ud800"}},
                {"details": [1]},
            )
        ],
    ],
    ids=range(15),
)
def test_a_damaged_line_is_reported_with_its_place_and_skipped(spool, line):
    spool.append(0)
    spool.append_bytes(line + b"\n")
    spool.append(1)
    assert spool.collect() == [0, 1]
    [problem] = spool.problems
    assert problem.kind == DAMAGED
    assert problem.place.startswith(f"{spool.current}:2 ")
    assert "secret" not in problem.message


def test_a_newer_format_stops_the_reader_and_loses_nothing(spool):
    spool.append(0, v=3)
    with pytest.raises(PbslifeError, match="spool format 3 is newer"):
        spool.collect()
    assert spool.files() == ["current.jsonl"]


def test_losses_are_reported_once_with_their_number(spool):
    for _ in range(3):
        writer.count_loss(str(spool.folder), "disk full")
    spool.collect()
    spool.restart()
    writer.count_loss(str(spool.folder), "disk full")
    spool.collect()
    spool.collect()
    assert [(problem.kind, problem.lost_events) for problem in spool.problems] == [(LOST, 3), (LOST, 1)]


def test_a_new_file_is_not_taken_for_the_one_that_it_replaced(spool):
    spool.append(0)
    spool.store()
    spool.current.unlink()
    spool.append(1)
    spool.append(2)
    assert spool.collect() == [0, 1, 2]


def test_a_busy_spool_is_sealed_by_size_and_not_at_each_commit(spool, monkeypatch):
    monkeypatch.setattr(reader, "SEAL_BYTES", 50 * len(writer.line_of(record(100))))
    spool.step_seconds = 1
    for number in range(100, 201):
        spool.append(number)
        spool.collect()
    assert len(spool.kept()) == 3
    assert spool.files() == []


def test_any_earlier_cursor_gives_exactly_what_followed_it(spool):
    cursors = [None]
    for number in range(9):
        spool.step_seconds = 0 if number % 3 else SEAL_SECONDS
        spool.append(number)
        spool.collect()
        cursors.append(spool.cursor)
    for count, spool.cursor in enumerate(cursors):
        spool.stored = {}
        spool.restart()
        for _ in range(9):
            spool.store(limit=2)
            spool.discard()
        assert list(spool.stored.values()) == list(range(count, 9))
    assert spool.problems == []


def test_stored_files_are_kept_for_two_weeks(spool):
    for number in range(20):
        spool.append(number)
        spool.collect()
    spool.cursor, spool.stored, spool.step_seconds = None, {}, 0
    spool.restart()
    assert spool.collect() == list(range(5, 20))


def test_stored_files_give_way_when_the_disk_runs_short(spool, mocker):
    for number in range(10):
        spool.append(number)
        spool.collect()
    newest = spool.kept()[-2:]
    size = sum(path.stat().st_size for path in spool.kept())
    mocker.patch("shutil.disk_usage", return_value=mock.Mock(free=int(1.5 * size)))
    spool.discard()
    assert spool.kept() == newest


def test_the_spools_folder_may_be_removed_meanwhile(spool):
    spool.append(0)
    spool.collect()
    shutil.rmtree(spool.current.parent)
    assert spool.collect() == [0]
    spool.append(1)
    assert spool.collect() == [0, 1]


def test_a_damaged_copy_is_reported_and_the_rest_is_read(spool):
    for number in range(2):
        spool.append(number)
        spool.collect()
    spool.kept()[0].write_bytes(b"junk")
    spool.cursor, spool.stored = None, {}
    spool.restart()
    assert spool.collect() == [1]
    assert [problem.kind for problem in spool.problems] == [DAMAGED]


COLLECTOR_STEPS = st.lists(st.sampled_from(["store", "store_one", "discard", "restart"]), max_size=4)


@settings(max_examples=150)
@given(st.lists(st.tuples(COLLECTOR_STEPS, COLLECTOR_STEPS, COLLECTOR_STEPS), max_size=6))
def test_nothing_is_lost_wherever_the_collector_acts_during_an_append(tmp_path_factory, appends):
    spool = Spool(tmp_path_factory.mktemp("race"))
    write = os.write

    def act(steps):
        while steps:
            step = steps.pop()
            spool.store(limit=1) if step == "store_one" else getattr(spool, step)()

    for number, (before_open, before_write, after_write) in enumerate(appends):

        def racing_write(descriptor, line, before=list(before_write), after=list(after_write)):  # noqa: B006
            act(before)
            written = write(descriptor, line)
            act(after)
            return written

        act(list(before_open))
        with mock.patch("os.write", racing_write):
            spool.append(number)
    assert spool.collect() == list(range(len(appends)))
    assert spool.problems == []
    assert spool.files() == []
