import re

import pytest

from tests.support.history import Site
from tests.support.logs import ended, line, queued, started


@pytest.fixture
def site(store_location, tmp_path):
    return Site(store_location, tmp_path)


def lines(text):
    return [" ".join(one.split()) for one in text.splitlines()]


def test_a_large_array_is_summed_up_by_cause_and_by_range(site):
    runs = [ended(50, f"1[{index}].mars", 10, status=int(index == 1234)) for index in range(1230, 1240)]
    site.load(queued(0, "1[].mars", "array_indices=1-3000"), *runs)
    told = lines(site.text("trace", "1"))
    assert len(told) < 45
    assert "1 subjob [1234]: The job's script ended with an error: exit status 1." in told
    at = told.index("Subjobs: 2,990 queued, 9 finished, 1 failed")
    assert told[at + 1 : at + 5] == [
        "INDICES QUEUED FINISHED FAILED",
        "1-1199 1,199 - -",
        "1200-1299 90 9 1",
        "1300-3000 1,701 - -",
    ]
    assert lines(site.text("trace", "1", "--indices", "1200-1299"))[2:] == [
        "1200-1229 30 - -",
        "1230-1233 - 4 -",
        "1234 - - 1",
        "1235-1239 - 5 -",
        "1240-1299 60 - -",
    ]
    assert len(site.rows("trace", "1")) == 11
    assert "1[3000].mars" in site.text("trace", "1", "--limit", "3000")
    assert "has no subjob with an index of 4000-5000" in site.error("trace", "1", "--indices", "4000-5000")
    assert "such as 200-299" in site.error("trace", "1", "--indices", "9-1")
    assert "every event" in site.error("trace", "1", "--limit", "5", "--format", "csv")


def test_a_job_on_ten_thousand_nodes_has_no_long_line(site):
    names = [f"n{number:05}" for number in range(1, 10002) if number != 500]
    placed = "exec_vnode=" + "+".join(f"({name}:ncpus=4)" for name in names)
    placed += " exec_host=" + "+".join(f"{name}/0*4" for name in names)
    records = started(5, "1.mars"), ended(50, "1.mars", 5)
    site.load(*(re.sub(r"exec_host=\S+ exec_vnode=\S+", placed, record) for record in records))
    text = site.text("trace", "1")
    assert "10,000 hosts: n[00001-00499] n[00501-10001]" in text
    assert max(map(len, text.splitlines())) < 250
    assert site.rows("trace", "1")[0]["data"]["hosts"] == names


def test_a_limit_keeps_the_first_and_last_events_and_the_last_runs(site):
    reruns = [ended(n * 10 + 5, "1.mars", n * 10, letter="R", count=n) for n in range(1, 7)]
    site.load(queued(0, "1.mars"), *reruns, line(99, "D", "1.mars", "requestor=alice@mars"))
    told = lines(site.text("trace", "1", "--limit", "4"))
    assert [one.split()[1] for one in told if one.startswith("1.mars ")] == ["3", "4", "5", "6"]
    assert [one.split()[2] for one in told[-5:-1]] == ["queued", "requeued", "requeued", "deleted"]
    assert "This leaves out 2 earlier runs. A higher --limit shows more." in told
    assert told[-1].startswith("This leaves out 4 events from the middle.")
