"""However an array's events arrive, its rows, commitments and charges are those of one fold of them all."""

import os
import random
from collections import Counter, defaultdict
from dataclasses import replace

import pytest
from sqlalchemy import func, select

from pbslife.bank.commitments import commitments
from pbslife.collector.ingest import ingest
from pbslife.config import Config
from pbslife.events import types
from pbslife.events.model import HookData
from pbslife.history import array_changes, arrays, model
from pbslife.history.fold import fold
from pbslife.history.tables import JOBS, RUNS
from pbslife.history.updates import rebuild
from pbslife.store.database import Store, batches
from pbslife.store.tables import history
from pbslife.store.tables.bank import bank_entries
from tests.support.bank import DAY, Bank
from tests.support.logs import T0, contents, events_of, hook, line, stored_events

ARRAY = "1[].mars"
SEEDS = int(os.environ.get("PBSLIFE_TEST_ARRAYS", "12"))
NOW = T0 + DAY
ALTERATIONS = [
    "Account_Name=chem",
    "Account_Name=physics",
    "Resource_List.walltime=02:00:00",
    "Resource_List.walltime=00:30:00",
    "Resource_List.select=1:ncpus=3:mem=2gb",
    "Resource_List.select=2:ncpus=1",
    "Job_Name=other",
    "Priority=3",
]


class Story:
    """Arrays with one id. It does all that PBS does to one, also at moments when PBS would not."""

    def __init__(self, rng):
        self.rng, self.at, self.parts = rng, 0, []
        self.has_own_ctimes = rng.random() < 0.3
        for _ in range(rng.choice([1, 1, 2])):
            self.submit()
            steps = [self.start] * 4 + [self.end] * 4 + [self.alter] * 2
            for step in rng.choices(
                [*steps, self.delete, self.see, self.ask, self.of_array], k=rng.randint(5, 30)
            ):
                self.at += rng.choice([0, 1, 60, 60, 600, -30])
                step(f"1[{rng.randint(1, 7)}].mars")
            if rng.random() < 0.6:
                self.of_array(None)
            self.at += rng.choice([100, 3000])

    def text(self, ctime=None):
        at = T0 + (ctime or self.ctime)
        account = self.rng.choice(["chem", "chem", "physics"])
        return (
            f'user=alice group=staff account="{account}" project=p jobname=job queue=workq ctime={at} '
            f"qtime={at} etime={at} Resource_List.mem=2gb Resource_List.ncpus=2 "
            "Resource_List.walltime=01:00:00 "
            f"Resource_List.select=1:ncpus=2{self.rng.choice([':mem=2gb'] * 4 + [''])}"
        )

    def write(self, letter, subject, text):
        self.parts.append(line(self.at, letter, subject, text))

    def submit(self):
        self.ctime, self.runs = self.at, {}
        indices = self.rng.choice(["1-6", "1-9", "1-7:2", "1-4,3-6"])
        self.write(
            "Q", ARRAY, self.rng.choice([f"{self.text()} array_indices={indices}"] * 9 + ["queue=workq"])
        )

    def start(self, subjob):
        text = self.text(self.at if self.has_own_ctimes else None)
        self.runs[subjob] = f"{text} start={T0 + self.at} exec_host=n1/0*2 exec_vnode=(n1:ncpus=2)"
        self.write("S", subjob, self.rng.choice([self.runs[subjob]] * 9 + [""]))

    def end(self, _):
        if self.runs:
            subjob, pick = self.rng.choice(sorted(self.runs)), self.rng.choice
            used = f"resources_used.walltime=00:0{pick('159')}:00 resources_used.mem={pick('123')}gb"
            cput = pick(["", "resources_used.cput=00:00:30 "])
            ending = f"end={T0 + self.at} Exit_status={pick('0017')} {cput}{used} run_count={pick('112')}"
            self.write(pick("EEER"), subjob, f"{self.runs[subjob]} {ending}")

    def alter(self, _):
        self.write("a", ARRAY, self.rng.choice(ALTERATIONS))

    def delete(self, subjob):
        self.write(self.rng.choice("DDzr"), subjob, "requestor=alice@mars")

    def see(self, subjob):
        """The watcher's word of a deleted range, of a rerun, and of an array that has gone or is back."""
        again = {
            "state": "queued",
            "changes": {"state": {"old": "finished", "new": "queued", "unset": False}},
        }
        kind, details = self.rng.choice([(types.JOB_LOST, {}), (types.JOB_CHANGED, again)])
        data = HookData(None, None, {"ctime": str(T0 + self.ctime)}, {})._replace(details=details)
        self.parts.append((self.at, kind, self.rng.choice([subjob] * 4 + [ARRAY]), data))

    def ask(self, subjob):
        seen = {"job_state": "Q", "queue": self.rng.choice(["workq", "long"]), "euser": "alice"}
        subject = self.rng.choice([ARRAY, subjob])
        self.parts.append(hook(self.at, types.JOB_ALTER_REQUESTED, subject, "alice", {"Priority": "3"}, seen))

    def of_array(self, _):
        begun = f"{self.text()} start={T0 + self.at}"
        ended = f"{begun} end={T0 + self.at} Exit_status=0 run_count=0"
        records = {
            "S": begun,
            "E": ended,
            "R": ended,
            "D": "requestor=alice@mars",
            "M": "destination=q@venus",
        }
        letter = self.rng.choice("SSEEDDRM")
        self.write(letter, ARRAY, records[letter])


def arrivals(seed):
    """The batches: in order, with some records late or missing, or in any order."""
    rng = random.Random(seed)
    events = events_of(*Story(rng).parts)
    kind = rng.choice(["collected", "collected", "late", "late", "shuffled"])
    if kind == "collected":
        events = [event._replace(live=True) for event in events]
    for _ in range({"collected": 0, "late": 3, "shuffled": 60}[kind]):
        events.append(events.pop(rng.randrange(len(events))))
    return list(batches(events, rng.choice([1, 1, 2, 7])))


def from_scratch(events):
    """The subjobs' rows and runs, with no store."""
    folds = fold(events).arrays.get(ARRAY, ())
    ids = {
        arrays.subjob_id(ARRAY, index) for array in folds for part in arrays.indices(array) for index in part
    }
    return fold(events, ids)


def check_rows(store):
    expected = from_scratch(stored_events(store))
    with store.read() as connection:
        jobs, runs = JOBS.all(connection, JOBS.select()), RUNS.all(connection, RUNS.select())
    assert Counter(JOBS.values(job) for job in jobs if job.array_id) == Counter(
        map(JOBS.values, expected.rows.jobs)
    )
    assert Counter(map(RUNS.values, runs)) == Counter(map(RUNS.values, expected.rows.runs))
    for event in stored_events(store):
        assert (event.type, event.owner, event.context) == expected.derived[event.id]
    families = defaultdict(list)
    for job in expected.rows.jobs:
        families[job.ctime].append(totals_of(job))
    own = [job for job in jobs if not job.array_id]
    assert {job.ctime for job in own} == {*families, *(one.ctime for one in expected.arrays.get(ARRAY, ()))}
    for row in own:
        worst_first = sorted(
            families[row.ctime], key=lambda one: (one.exit_status is None, -(one.exit_status or 0))
        )
        assert row == arrays.array_row(replace(row, subjobs_alike=None), worst_first)


def totals_of(job):
    same = {name: getattr(job, name) for name in set(arrays.SubjobTotals._fields) - {"subjobs", "alike"}}
    return arrays.SubjobTotals(subjobs=1, alike=int(bool(job.is_like_array)), **same)


def check_commitments(store):
    """Against the same with every subjob counted by itself."""
    with store.write() as connection, connection.begin_nested() as trial:
        found = commitments(connection, "mars", NOW)
        connection.execute(history.jobs.update().values(subjobs_alike=None, is_like_array=None))
        expected = commitments(connection, "mars", NOW)
        trial.rollback()
    assert sorted(repr(one._replace(starts=sorted(one.starts))) for one in found) == sorted(
        repr(one._replace(starts=sorted(one.starts))) for one in expected
    )


def bank_on(store):
    bank = Bank(store)
    for name in ("chem", "physics"):
        bank.create(name, 10_000)


def feed(store, events):
    with store.write() as connection:
        return ingest(connection, Config(), events, NOW)


def charges(store):
    key = bank_entries.c["subject", "account", "end"]
    query = select(*key, func.sum(bank_entries.c.amount)).where(key[0].is_not(None)).group_by(*key)
    with store.read() as connection:
        return {tuple(row) for row in connection.execute(query) if row[-1]}


@pytest.mark.parametrize("seed", range(SEEDS))
def test_each_batch_leaves_what_a_fold_from_scratch_gives(seed, store, tmp_path, monkeypatch):
    monkeypatch.setattr(array_changes, "SUBJOBS_AT_ONCE", 2)
    bank_on(store)
    for batch in arrivals(seed):
        feed(store, batch)
        check_rows(store)
        check_commitments(store)
    kept = contents(store)
    with Store(tmp_path / "whole.db", create=True) as whole:
        bank_on(whole)
        feed(whole, [event for batch in arrivals(seed) for event in batch])
        # An event keeps an owner that it once seemed to have, if its job turns out to have none.
        assert kept | {"events": None} == contents(whole) | {"events": None}
        assert charges(store) == charges(whole)
    with store.write() as connection:
        connection.execute(history.jobs.update().values(state=model.QUEUED, runs=9, subjobs_alike=3))
    rebuild(store, batch_size=seed % 4 + 1)
    assert contents(store) == kept
