import pytest

from pbslife.outputs import disk_map
from tests.support.history import HOUR, RECORDING, Site, with_fields
from tests.support.logs import T0, ended, line, queued, run_text, started


@pytest.fixture
def site(store_location, tmp_path):
    return Site(store_location, tmp_path)


def test_recorded_jobs_keep_their_totals_and_lose_their_names(site):
    header, records = site.load(RECORDING / "accounting").swf()
    assert [int(record[0]) for record in records] == list(range(1, 19))
    assert sum(int(record[3]) * int(record[4]) for record in records) == 309
    assert "".join(record[10] for record in records) == "150115511101051151"
    labels = ("Version", "MaxJobs", "MaxRecords", "MaxProcs", "MaxNodes", "UnixStartTime", "TimeZoneString")
    assert [header[label] for label in labels] == ["2.2", "18", "18", "8", "1", "1798694447", "UTC"]
    anonymous, named = site.text("export", "swf"), site.text("export", "swf", "--names")
    for name in ("alice", "bob", "staff", "first", "workq"):
        assert name not in anonymous
        assert name in named


def test_every_field(site):
    fields = (
        "Resource_List.walltime=02:00:00 Resource_List.mem=8mb resources_used.cput=400 resources_used.mem=4mb"
    )
    site.load(
        ended(10, "6.mars", 0, user="bob"), with_fields(ended(HOUR + 50, "7.mars", 50, created=20), fields)
    )
    assert " ".join(site.swf()[1][1]) == "2 20 30 3600 4 100 1024 4 7200 2048 1 2 1 1 1 -1 -1 -1"


def test_a_job_follows_the_last_to_end_of_those_that_it_waited_for(site):
    site.load(
        queued(0, "1[].mars", "array_indices=1-2"),
        queued(0, "2.mars"),
        queued(1, "3.mars", "depend=afterok:1[].mars@mars:2.mars@mars"),
        queued(1, "4.mars", "depend=after:2.mars,afterany:99.mars"),
        ended(20, "1[2].mars", 0),
        ended(25, "2.mars", 0),
        ended(30, "1[1].mars", 0),
        ended(50, "3.mars", 40, created=1),
        ended(50, "4.mars", 40, created=1),
        queued(60, "5.mars", "depend=afterany:2.mars"),
        ended(70, "5.mars", 60, created=60),
    )
    assert [record[16:] for record in site.swf()[1][3:]] == [["1", "0"], ["-1", "-1"], ["3", "35"]]


def test_a_job_that_released_nodes_keeps_its_area(site):
    site.load(
        started(0, "1.mars", cpus=8),
        line(100, "c", "1.mars", run_text(0, cpus=4)),
        ended(200, "1.mars", 0, cpus=4),
    )
    assert site.swf()[1][0][3:5] == ["150", "8"]


def test_a_period_has_the_ended_jobs_that_were_submitted_in_it(site):
    site.load(
        ended(2 * HOUR, "1.mars", 0),
        ended(3 * HOUR, "2.mars", 2 * HOUR, created=HOUR),
        queued(3 * HOUR, "3.mars"),
    )
    header, records = site.swf("--since", "2026-03-02T10:30", "--cpus", "64")
    assert [record[:4] for record in records] == [["1", "0", "3600", "3600"]]
    assert (header["UnixStartTime"], header["MaxProcs"]) == (str(T0 + HOUR), "64")
    assert "Left out 1 job " in site.run("export", "swf").stderr
    header, records = site.swf("--since", "2027-01")
    assert (header["MaxRecords"], records) == ("0", [])


def test_an_export_comes_back_unchanged(site, tmp_path):
    text = site.load(RECORDING / "accounting").text("export", "swf")
    site.load(text, options=("--from", "swf", "--cluster", "copy"))
    assert sorted(site.text("export", "swf", "--cluster", "copy").splitlines()) == sorted(text.splitlines())
    assert site.values("cluster cpu_seconds", "usage", "--by", "cluster") == [("copy", 309), ("venus", 309)]
    both = site.swf()[1]
    assert (len(both), {record[15] for record in both}, len({record[11] for record in both})) == (
        36,
        {"1", "2"},
        4,
    )


def test_names_and_dependencies_that_outgrow_memory_give_the_same_export(site, monkeypatch):
    for number in range(1, 7):
        job = f"{number}.mars"
        records = (
            queued(number, job, f"depend=afterok:{number - 1}.mars"),
            ended(10 + number, job, 9, created=number),
        )
        site.load(*(one.replace("jobname=job", f"jobname=step{number % 4}") for one in records))
    in_memory = site.text("export", "swf", "--names")
    monkeypatch.setattr(disk_map, "MEMORY_ENTRIES", 1)
    assert site.text("export", "swf", "--names") == in_memory
    assert [(record[13], record[16]) for record in site.swf()[1][3:]] == [("4", "3"), ("1", "4"), ("2", "5")]


def test_a_workload_out_of_order_comes_back_from_disk_as_it_was(site, tmp_path, monkeypatch):
    lines = [f"{number} {100 - number} 0 5 1 -1 -1 1 9 -1 1 1 1 1 1 -1 -1 -1" for number in range(1, 6)]
    (tmp_path / "late.swf").write_text("; UnixStartTime: 1000000\n" + "\n".join(lines) + "\n")
    monkeypatch.setattr(disk_map, "MEMORY_ENTRIES", 1)
    site.text("import", tmp_path / "late.swf", "--from", "swf")
    assert list(map(" ".join, site.swf()[1])) == lines
