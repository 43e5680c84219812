"""The import's shortcut gives a job the rows and notes that the fold does, or else declines."""

import random
import re
from collections import Counter, defaultdict

import pytest

from pbslife.events.model import Event
from pbslife.history.fold import fold
from pbslife.history.fold_ahead import fold_ahead
from pbslife.history.ordinary_jobs import ordinary_rows
from pbslife.history.parsed_events import in_order
from pbslife.history.tables import JOBS, RUNS
from tests.support.logs import DATA, T0, line, read

VALUES = (
    *("", "0", "1", "2", "-3", "007", "9" * 15, "9" * 30, "x", "x" * 501, "a=b", "a b", "a\tdepend=1", "å"),
    *('"', "'", '"a b"', "00:00:00", "00:00:70", "1:2:3:4:5", "900000pb", "n1/0+n2/0*2+n1/1", "+", "\x02"),
    *(str(T0 + step) for step in (-86400, -1, 0, 10, 100, 200, 3 * 86400)),
)
WORDS = (
    *("depend=afterok:1", "array_indices=1-3", "resvID=R1.mars", "exec_gpus=n1/0", "user=bob", "word"),
    *(
        f"Resource_List.{name}=4"
        for name in ("ncpus", "mppwidth", "max_walltime", "ngpus", "procs", "own", "a:b")
    ),
    *(f"resources_used.{name}=9" for name in ("walltime", "cput", "mem", "gpu")),
    *("resource_assigned.ngpus=2", "resource_assigned.ncpus=1", "Resource_List.bare", "eligible_time=1"),
)


def life(runs):
    """The seconds, letter and text of each record of a job that was routed and then ran so many times."""
    who = 'user=alice group=staff account="physics" project=p jobname=job'
    asked = "Resource_List.mem=2gb Resource_List.ncpus=4 Resource_List.place=pack "
    asked += "Resource_List.select=2:ncpus=2 Resource_List.walltime=01:00:00"
    times = f"ctime={T0} qtime={T0} etime={T0 + 1}"
    records = [[0, "Q", f"{who} queue={queue} {times} {asked}"] for queue in ("route", "workq")]
    for count in range(1, runs + 1):
        start, end = count * 100, count * 100 + 70
        text = f"{who} queue=workq {times} start={T0 + start} exec_host=n1/0*2+n{count}/1*2 "
        text += f"exec_vnode=(n1:ncpus=2)+(n{count}:ncpus=2) {asked}"
        used = (
            f"resources_used.cput=00:02:00 resources_used.mem={9 - count}kb resources_used.walltime=00:01:09"
        )
        outcome = f"session=7 end={T0 + end} Exit_status=0 {used} run_count={count}"
        records.append([start, "S", f"{text} resource_assigned.mem=3gb resource_assigned.ncpus=4"])
        records.append([end, "E" if count == runs else "R", f"{text} {outcome}"])
    return records


def disturb(records, rng):
    one = rng.choice(records)
    word = rng.choice(one[2].split(" "))
    name = word.partition("=")[0]
    new = rng.choice([f" {name}={rng.choice(VALUES)}"] * 3 + ["", f" {word} {rng.choice(WORDS)}"])
    match rng.randrange(10):
        case 0:
            one[0] += rng.choice((-86400, -150, 150, 86400))
        case 1:
            one[1] = rng.choice("QSREDz")
        case 2:
            records.insert(rng.randrange(len(records)), records.pop())
        case 3:
            for later in records[records.index(one) :]:
                later[0] += 86400
        case how:
            for record in [one] if how < 6 else records:
                record[2] = re.sub(f" {re.escape(word)}(?= |$)", lambda _: new, " " + record[2]).lstrip()


def compare(events):
    """Returns how many jobs the shortcut took (True), and how many it declined."""
    jobs, taken = defaultdict(list), Counter()
    for event in events:
        if isinstance(event, Event) and event.type.startswith("pbs.job.") and "[" not in event.subject:
            jobs[event.subject].append(event)
    for own in map(in_order, jobs.values()):
        is_taken = bool(ordinary_rows(own))
        taken[is_taken] += 1
        if is_taken:
            expected, ahead = fold(own), fold_ahead(own)
            assert [JOBS.read(row) for _, row in ahead.jobs] == expected.rows.jobs, own
            assert [RUNS.read(row) for _, row in ahead.runs] == expected.rows.runs, own
            assert (ahead.derived, ahead.anomalies) == (expected.derived, expected.anomalies), own
    return taken


def events_in(records):
    first = line(0, "L", "license")  # A log in which every record is damaged would be refused.
    return read(first + "".join(line(at, letter, "1.mars", text) for at, letter, text in records))


@pytest.mark.parametrize("runs", [1, 2, 3])
def test_it_takes_a_job_that_only_ran(runs):
    records = life(runs)
    for count, (_, letter, _) in enumerate(records, 1):
        assert compare(events_in(records[:count])) == {letter != "R": 1}


@pytest.mark.parametrize("seed", range(4))
def test_it_agrees_with_the_fold_on_disturbed_records(seed):
    rng, taken = random.Random(seed), Counter()
    for _ in range(1000):
        records = life(rng.randint(1, 3))
        for _ in range(rng.randint(1, 3)):
            disturb(records, rng)
        taken += compare(events_in(records[: rng.choice((None, rng.randint(1, 7)))]))
    assert min(taken[True], taken[False]) > 100


def test_it_agrees_with_the_fold_on_what_servers_wrote():
    logs = DATA.glob("recordings/*/accounting/*")
    assert sum(compare(read(log.read_bytes()))[True] for log in logs) > 10


def test_it_takes_the_jobs_of_pbs_professional(shared):
    assert compare(read((shared / "accounting/pbspro-2025").read_bytes())) == {True: 4}
