import gzip

import pytest

from pbslife.errors import PbslifeError
from pbslife.events.model import Problem
from pbslife.sources.swf import read_swf
from tests.support.history import Site, swf_parts

SWF = ("--from", "swf")
TRACE = """\
; Version: 2.2
; Installation: Example Centre
;   a comment in no form at all
; MaxJobs: 99
; UnixStartTime: 1772445600
; TimeZone: 0
; TimeZoneString: Asia/Tokyo
1 0 10 100 4 50.25 1024 4 200 2048 1 7 3 9 2 1 -1 -1
5 30.5 -1 99.6 2 -1 -1 -1 -1 -1 0 8 3 -1 -1 -1 1 12
4 20 15 -1 -1 -1 -1 8 60 -1 5 7 3 -1 2 1 -1 -1
6 40 0 30 4 -1 -1 2 20 -1 5 -1 -1 -1 -1 -1 -1 -1
7 50 5 30 2 -1 -1 2 60 -1 1 7 3 -1 2 1 -1 -1
7 50 5 10 2 -1 -1 2 60 -1 2 7 3 -1 2 1 -1 -1
7 -1 100 20 2 -1 -1 2 60 -1 3 7 3 -1 2 1 -1 -1
8 60 0 10 -1 -1 -1 -1 -1 -1 -1 7 3 -1 2 1 -1 -1
8 60 0 10 1 -1 -1 -1 -1 -1 1 7 3 -1 2 1 -1 -1
9 70 0 -1 -1 -1 -1 1 -1 -1 0 7 3 -1 2 1 -1 -1
"""


@pytest.fixture
def site(store_location, tmp_path):
    return Site(store_location, tmp_path)


def read(data):
    return list(read_swf(data.splitlines(keepends=True), "a.swf", None))


def test_jobs_enter_the_history(site):
    site.load(TRACE, options=SWF)
    assert site.values("id user state runs cpu_seconds", "jobs") == [
        ("1.log", "user7", "finished", 1, 400),
        ("4.log", "user7", "terminated", 0, 0),
        ("5.log", "user8", "failed", 1, 200),
        ("6.log", None, "terminated", 1, 120),
        ("7.log", "user7", "finished", 2, 60),
        ("8.log", "user7", "finished", 1, 0),
        ("8.log.2", "user7", "finished", 1, 10),
        ("9.log", "user7", "failed", 0, 0),
    ]
    assert "2026-03-02 19:00:00" in site.text("jobs", "1")


def test_in_and_out_changes_no_field(site):
    site.load(TRACE, options=SWF).load(TRACE, options=SWF)
    header, records = site.swf()
    assert records == swf_parts(TRACE)[1]
    labels = ("Installation", "MaxJobs", "MaxRecords", "Preemption", "UnixStartTime")
    assert [header[label] for label in labels] == ["Example Centre", "8", "10", "Double", "1772445600"]


def test_a_period_of_a_trace_is_numbered_from_its_own_start(site):
    header, records = site.load(TRACE, options=SWF).swf("--since", "2026-03-02T19:00:45")
    assert header["UnixStartTime"] == "1772445650"
    assert [" ".join(record[:2]) for record in records] == ["1 0", "1 0", "1 -1", "2 10", "3 10", "4 20"]
    assert [record[2:] for record in records] == [record[2:] for record in swf_parts(TRACE)[1][4:]]


def test_a_trace_with_no_header(site):
    site.load(TRACE.splitlines()[7], options=SWF)
    assert site.values("submitted_at cpu_seconds", "jobs") == [(946684800, 400)]


@pytest.mark.parametrize(
    "saved",
    [
        TRACE.replace("\n", "\r\n"),
        TRACE.replace("\n", "\r"),
        "\ufeff" + TRACE,
        TRACE.replace("\n", " \n\n") + "; end",
    ],
    ids=["crlf", "cr", "bom", "blank lines"],
)
def test_a_file_as_people_save_it_gives_the_same_events(saved):
    def events(text):
        return [item for item in read(text.encode()) if not isinstance(item, Problem)]

    assert events(saved) == events(TRACE)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ("10 80 0 5 1", "expected 18 fields separated by spaces, found 17"),
        ("10 80 0 nan 1 1", "field 4 is not a number such as 12, 0.5 or -1"),
        ("10 1772445600000 0 5 1 1", "a time is over a century; SWF counts in seconds"),
    ],
)
def test_a_bad_line_is_reported_and_the_rest_is_read(fields, message):
    items = read((fields + " -1" * 12 + "\n" + TRACE).encode())
    assert items[0] == Problem("bad line", "a.swf:1", message)
    assert items[-1].subject == "9.a"


@pytest.mark.parametrize(
    "data", [b"03/02/2026 11:00:00;E;1.mars;user=a\n", TRACE.encode("utf-16"), b"a,b\n1,2\n", b""]
)
def test_a_file_of_another_kind_is_refused(data):
    with pytest.raises(PbslifeError, match=r"not an SWF workload|not UTF-8|empty"):
        read(data)


def test_the_archives_file_comes_back_unchanged(shared, tmp_path):
    path = shared / "swf" / "KTH-SP2-1996-2.swf.gz"
    site = Site(str(tmp_path / "pbslife.db"), tmp_path).load(path, options=SWF)
    assert site.swf()[1] == swf_parts(gzip.decompress(path.read_bytes()).decode())[1]
