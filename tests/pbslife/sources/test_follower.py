"""The follower, read through the merger as the collector reads it."""

import time
from datetime import UTC
from itertools import count, repeat

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pbslife.events.model import hook_data
from pbslife.hook import spool
from pbslife.sources import log_file
from pbslife.sources.follower import LogFollower
from pbslife.sources.merge import Merger
from pbslife.sources.spool import SpoolReader
from tests.support.logs import DAY, T0, line, queued


class Logs:
    """Writes as a server does, and keeps its positions as a collector does."""

    def __init__(self, folder):
        self.folder, self.clock = folder, count()
        self.day, self.bytes_read, self.spool_cursor = DAY, {}, None
        self.restart()

    def restart(self):
        reader = SpoolReader(self.folder / "spool", "mars", self.spool_cursor)
        follower = LogFollower(self.folder, "mars", UTC, self.bytes_read, self.day)
        self.merger = Merger(reader, self.spool_cursor, follower)

    def append(self, text, day=DAY):
        with (self.folder / str(day)).open("a") as file:
            file.write(text)

    def write(self, name, at, hooked=False):
        """A Q record at `at` seconds after T0, in that day's file."""
        day = DAY + (T0 + at) // 86400 - T0 // 86400
        self.append("", day)
        if hooked:
            request = {"v": 1, "id": name.encode().hex(), "event": "queuejob", "time": T0 + at, "day": day}
            request |= {"size": (self.folder / str(day)).stat().st_size, "attributes": {"Job_Name": name}}
            spool.append(str(self.folder), spool.line_of(request))
        self.append(queued(at, name), day)
        return [f"hook {name}", name][not hooked :]

    def take(self, limit):
        self.batch = batch = self.merger.take(limit, next(self.clock))
        self.day, self.spool_cursor = int(batch.log_cursor.split(":")[0]), batch.spool_cursor
        self.bytes_read |= batch.bytes_read
        names = [one.subject or "hook " + hook_data(one).attributes["Job_Name"] for one in batch.events]
        return [problem.kind for problem in batch.problems] + names

    def seen(self, limit=100):
        found = self.take(limit)
        while not self.batch.is_caught_up:
            found += self.take(limit)
        return found


@pytest.fixture
def logs(tmp_path):
    return Logs(tmp_path)


MIDNIGHT = 86400 - T0 % 86400


def test_a_half_written_line_waits_for_its_end_though_there_is_a_later_file(logs):
    logs.append("", DAY + 9)
    record = queued(0, "1.mars")
    logs.append(record[:100])
    assert logs.seen() == []
    logs.append(record[100:])
    assert logs.seen() == ["1.mars"]


def test_the_old_day_is_finished_before_the_new_one(logs):
    logs.append(queued(0, "1.mars"))
    assert logs.seen() == ["1.mars"]
    logs.append(queued(1, "2.mars") + "03/02")
    logs.append(queued(86400 * 3, "3.mars"), DAY + 3)
    assert logs.seen(limit=1) == ["2.mars", "damaged line", "3.mars"]


def test_resuming_after_any_item_gives_exactly_the_rest(logs):
    logs.append(line(0, "z", "1.mars") * 3 + queued(0, "2.mars", account="a\nb") + "junk\n")
    logs.append(queued(86400, "3.mars"), DAY + 1)
    found, ids = [], set()
    for _ in range(7):
        found += logs.take(1)
        ids |= {event.id for event in logs.batch.events}
        logs.restart()
    assert found == [*["1.mars"] * 3, "2.mars", "damaged line", "3.mars"]
    assert len(ids) == 5


def test_an_open_quote_holds_up_later_records_only_for_a_while(logs):
    logs.append(queued(0, "1.mars").partition("sics")[0] + "\n" + queued(1, "2.mars"))
    logs.clock = repeat(int(time.time()))
    assert logs.seen() == []
    found = [item for _ in range(log_file.OPEN_RECORD_LOOKS + 2) for item in logs.seen()]
    assert found == ["damaged line", "2.mars"]


def test_an_open_quote_in_a_quiet_file_holds_up_nothing(logs):
    logs.append(queued(0, "1.mars").partition("sics")[0] + "\n" + queued(1, "2.mars"))
    logs.clock = repeat(int(time.time()) + 60)
    assert logs.seen() == ["damaged line", "2.mars"]


def test_a_file_that_has_gone_is_reported_once(logs):
    logs.append(queued(86400, "2.mars"), DAY + 1)
    assert logs.seen() == [log_file.MISSING, "2.mars"]
    assert logs.seen() == []


def test_a_file_that_was_cut_is_reported_and_read_again(logs):
    logs.append(queued(0, "1.mars") * 2)
    logs.seen()
    (logs.folder / str(DAY)).write_text(queued(1, "2.mars"))
    assert logs.seen() == [log_file.REPLACED, "2.mars"]


def test_a_clock_that_returns_to_a_day_whose_file_was_compressed(logs):
    logs.append(queued(0, "1.mars") * 2)
    logs.write("2.mars", 86400)
    logs.seen()
    (logs.folder / str(DAY)).unlink()
    assert logs.seen() == []
    logs.write("3.mars", 5)
    assert logs.seen() == ["3.mars"]


@pytest.mark.parametrize(
    "times",
    [
        pytest.param([0, 10, 9 * 86400, 9 * 86400 + 10, 40, 50, 86400, 86410], id="ahead for a while"),
        pytest.param([MIDNIGHT + at for at in (-60, -10, 10, 60, -50, -20, 5, 70)], id="back over midnight"),
    ],
)
@pytest.mark.parametrize("is_live", [True, False])
def test_a_clock_that_steps_changes_nothing_of_the_order(logs, times, is_live):
    written, found = [], []
    for number, at in enumerate(times):
        written += logs.write(f"{number}.mars", at, hooked=is_live or not number % 2)
        found += logs.seen() if is_live else []
    assert found + logs.seen() == written


STEPS = st.tuples(
    st.integers(0, 4 * 86400), st.booleans(), st.sampled_from(["", "", "take", "restart"]), st.integers(1, 5)
)


@given(st.lists(STEPS, max_size=15))
def test_whatever_the_clock_does_each_record_comes_once_and_after_its_hook(tmp_path_factory, steps):
    logs = Logs(tmp_path_factory.mktemp("steps"))
    logs.append("")
    written, found = [], []
    for number, (at, hooked, action, limit) in enumerate(steps):
        written += logs.write(f"{number}.mars", at, hooked)
        if action == "take":
            found += logs.take(limit)
        elif action == "restart":
            logs.restart()
    found += logs.seen()
    assert sorted(found) == sorted(written)
    hooks = [name for name in written if name.startswith("hook ")]
    assert [name for name in found if name.startswith("hook ")] == hooks
    assert all(found.index(hook) < found.index(hook.removeprefix("hook ")) for hook in hooks)
