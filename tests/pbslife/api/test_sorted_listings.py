"""The listings that are summed or sorted before their first row say the same when their rows wait on disk."""

import tracemalloc
from contextlib import redirect_stdout
from unittest import mock

import pytest

from pbslife import disk_sort
from pbslife.cli.main import main
from pbslife.events import types
from pbslife.events.model import HookData, hook_event
from pbslife.events.node_news import NodeNews
from pbslife.history.queries import capacity
from pbslife.outputs import spill
from tests.support.bank import DAY, HOUR, START, Bank, began, confirmed, ended, queued, record, whole_job
from tests.support.people import Person, running_centre

FOR_ALL = [
    "pbslife usage --by day,account,user",
    "pbslife usage --by node,account --sort -efficiency",
    "pbslife usage --by account,user --sort user",
    "pbslife reservations",
    "pbslife reservations --occurrences --limit 4",
    "pbslife nodes",
    "pbslife nodes --outages",
    "committed",
]
FOR_ADMINS = ["changes", "changes --limit 4", "pbslife nodes --capacity --by day"]


def node(at, name, **news):
    data = HookData(details=NodeNews(**news).details())
    about = {"cluster": "mars", "type": types.NODE_CHANGED, "subject": name, "position": 0}
    return hook_event(**about, time=at, data=data, unique=repr((at, name)).encode())


def a_day(number):
    """A node goes down under a job. One job is in a reservation, one crosses midnight, and one waits."""
    at, host, its_id = START + number * DAY, f"n{number % 4}", f"R{number}.mars"
    job = {"user": "alice", "account": ("chem", "CHEM", "other", "Other")[number % 4]}
    killed = ended(f"{number}1.mars", at, 1, more=f"exec_host={host}/0", **job)
    used = f"exec_host=n0/0 resources_used.cput={number % 3}:00:00"
    return [
        node(at + HOUR, host, down=True),
        record(killed.time, "E", killed.subject, killed.body.replace("Exit_status=0", "Exit_status=271")),
        node(at + 2 * HOUR, host, down=False),
        confirmed(its_id, at, at + 3 * HOUR, 2),
        began(its_id, at, at + 3 * HOUR, 2),
        *whole_job(f"{number}2.mars", at + 3 * HOUR, 1, queue=f"R{number}", more=f"resvID={its_id}", **job),
        *whole_job(f"{number}3.mars", at + 20 * HOUR, 5 + number, user="bob", more=used),
        queued(f"{number}4.mars", at, user=("alice", "bob")[number % 2], walltime=1 + number % 2),
    ]


@pytest.fixture
def centre(store, store_location, tmp_path):
    with running_centre(store, store_location, tmp_path) as started:
        sizes = {"down": False, "offline": False, "cpus": 8, "gpus": 0}
        started.bank.feed(
            *(node(START, name, **sizes, host=name, mom=name) for name in ("n0", "n1", "n2", "n3"))
        )
        for number in range(1, 9):
            started.bank.feed(*a_day(number))
        yield started


@pytest.mark.parametrize("is_admin", [True, False], ids=["store", "api"])
def test_the_rows_are_the_same(centre, is_admin, monkeypatch):
    person = centre.admin if is_admin else centre.user("alice")
    lines = [
        f"{line} --format {form}" for line in FOR_ALL + FOR_ADMINS * is_admin for form in ("table", "csv")
    ]
    in_memory = {line: person(line) for line in lines}
    assert [line for line, text in in_memory.items() if text.count("\n") < 4] == []
    assert centre.admin.rows("pbslife nodes --outages", "runs_ended") == [1] * 8
    assert centre.admin.rows("pbslife reservations", "jobs") == [1] * 8
    monkeypatch.setattr(disk_sort, "MEMORY_ROWS", 2)
    monkeypatch.setattr(capacity, "_LONGEST_STRETCH", 7 * HOUR + 1)
    assert {line: person(line) for line in lines} == in_memory


@pytest.mark.parametrize("form", ["table", "json"])
def test_four_times_the_rows_of_usage_take_no_more_memory(store, store_location, form, monkeypatch, tmp_path):
    monkeypatch.setattr(disk_sort, "MEMORY_ROWS", 100)
    monkeypatch.setattr(spill, "MEMORY_BYTES", 0)
    Bank(store).feed(*(ended(f"{user}.mars", START, 100 * 24, user=f"u{user}") for user in range(80)))

    def peak(users):
        names = ",".join(f"u{user}" for user in range(users))
        line = f"pbslife usage --by day,user --sort -runs --user {names} --format {form}"
        with (
            mock.patch.dict("os.environ", Person(PBSLIFE_STORE=store_location).environment),
            mock.patch("sys.argv", line.split()),
            (tmp_path / "out").open("w") as out,
            redirect_stdout(out),
            pytest.raises(SystemExit, match="0"),
        ):
            tracemalloc.start()
            main()
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert (tmp_path / "out").read_text().count("\n") == 100 * users + 2
        return most

    peak(20)
    assert peak(80) < 1.5 * peak(20)
