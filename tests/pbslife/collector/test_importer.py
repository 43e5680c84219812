import bz2
import gzip
import json
import lzma
import shutil

import pytest

from pbslife.collector import importer, read_ahead
from pbslife.history.runs import MAX_USAGE
from pbslife.sources import files, lines, records
from pbslife.store.database import Store
from tests.support import cli
from tests.support.history import Site
from tests.support.logs import (
    DATA,
    DAY,
    contents,
    ended,
    import_paths,
    line,
    queued,
    rows,
    started,
    stored_events,
)

CASES = json.loads((DATA / "accounting/expected.json").read_text())
LOG = (DATA / "recordings/lifecycle-master/accounting/20261231").read_bytes()


def totals(store):
    jobs = [row for row in rows(store, "jobs") if row.subjobs is None]
    return {"jobs": len(jobs), "cpu_seconds": sum(job.cpu_seconds for job in jobs)}


@pytest.mark.parametrize("case", CASES)
def test_faulty_logs(case, store):
    import_paths(store, DATA / "accounting" / case)
    assert totals(store) == CASES[case]


@pytest.mark.parametrize("name", ["lifecycle-master", "lifecycle-23.06", "awkward"])
def test_recordings(name, store):
    expected = json.loads((DATA / "recordings" / name / "expected.json").read_text())
    import_paths(store, DATA / "recordings" / name / "accounting")
    jobs = {row.id.partition(".")[0]: row._asdict() for row in rows(store, "jobs") if row.subjobs is None}
    assert {key: {field: job[field] for field in expected["0"]} for key, job in jobs.items()} == expected


def test_pbs_professional(shared, store):
    import_paths(store, shared / "accounting/pbspro-2025")
    assert (totals(store), len(rows(store, "runs"))) == ({"jobs": 4, "cpu_seconds": 2318}, 5)


def test_torque(shared, store):
    import_paths(store, shared / "accounting/torque-20160601.gz")
    assert totals(store)["cpu_seconds"] == 671_048_722


def test_compressed_files_in_any_order_and_again(store, tmp_path):
    parts = LOG.splitlines(keepends=True)
    packers = {"a.gz": gzip.compress, "b.bz2": bz2.compress, "c.xz": lzma.compress, "d": bytes}
    for number, (name, pack) in enumerate(packers.items()):
        (tmp_path / name).write_bytes(
            pack(b"".join(parts[(0, 13, 38, 70)[number] : (13, 38, 70, None)[number]]))
        )
    for name in ("d", "b.bz2", "c.xz", "a.gz"):
        import_paths(store, tmp_path / name)
    (tmp_path / "whole").write_bytes(LOG)
    with Store(tmp_path / "whole.db", create=True) as whole:
        count = import_paths(whole, tmp_path / "whole").new_events
        assert contents(store) == contents(whole)
    again = import_paths(store, tmp_path / "whole")
    assert (again.new_events, again.known_events) == (0, count)


def test_a_second_process_reads_the_same(tmp_path, monkeypatch):
    logs = [DATA / "accounting/one-damaged-line", DATA / "recordings/corners/accounting"]
    with Store(tmp_path / "one.db", create=True) as one, Store(tmp_path / "two.db", create=True) as two:
        report = import_paths(one, *logs)
        monkeypatch.setattr(read_ahead, "SECOND_PROCESS_BYTES", 0)
        assert import_paths(two, *logs) == report
        assert contents(two) == contents(one)


def test_an_interrupted_import_is_finished_by_the_next(store, tmp_path, mocker):
    (tmp_path / "log").write_bytes(LOG)
    mocker.patch.object(files, "BATCH_LINES", 10)
    ingest, calls = importer.ingest, iter(range(4))

    def interrupted(*arguments):
        recorded = ingest(*arguments)
        if next(calls, None) == 3:
            raise KeyboardInterrupt
        return recorded

    mocker.patch.object(importer, "ingest", interrupted)
    with pytest.raises(KeyboardInterrupt):
        import_paths(store, tmp_path / "log")
    assert import_paths(store, tmp_path / "log").known_events == 30
    assert totals(store) == {"jobs": 18, "cpu_seconds": 309}


def test_a_folder_of_days_is_one_cluster(store, tmp_path):
    (tmp_path / "logs").mkdir()
    days = [queued(0, "1.mars"), line(86400, "L", "license", "hour:0"), queued(2 * 86400, "1.peer")]
    for day, text in enumerate(days, DAY):
        (tmp_path / "logs" / str(day)).write_text(text)
    import_paths(store, tmp_path / "logs")
    assert [event.cluster for event in stored_events(store)] == ["mars"] * 3


def test_the_command_names_bad_lines_and_counts_anomalies(tmp_path):
    logs = [DATA / "accounting" / name for name in ("one-damaged-line", "end-logged-twice", "job-id-reused")]
    reply = cli.run("pbslife", "import", *logs, "--store", tmp_path / "db")
    assert reply.returncode == 0
    assert "one-damaged-line:2: damaged line: not an accounting record" in reply.stderr
    assert " ".join(reply.stdout.split()).endswith("1 damaged line 1 job id used again 1 repeated end record")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("notes", b"hello\n", "not an accounting log"),
        ("cut.gz", gzip.compress(LOG)[:-200], "ended before"),
        ("plain.gz", LOG, "Not a gzipped file"),
        ("long", queued(0, "1.mars").encode() + b"x" * 5000 + b"\n", "long:2: line past the limit"),
    ],
)
def test_a_refused_file_does_not_stop_the_others(name, content, message, tmp_path, monkeypatch):
    for module in (lines, records):
        monkeypatch.setattr(module, "MAX_LINE_BYTES", 2000)
    (tmp_path / name).write_bytes(content)
    (tmp_path / "good").write_text(ended(9, "99.mars", 0))
    reply = cli.run("pbslife", "import", tmp_path / name, tmp_path / "good", "--store", tmp_path / "db")
    assert (reply.returncode, message in reply.stderr) == (1, True), reply.stderr
    assert cli.listing("pbslife", "events", "--job", "99", "--store", tmp_path / "db")


def test_a_first_day_with_no_jobs_joins_the_cluster_of_the_rest(store, tmp_path):
    folder = tmp_path / "accounting"
    folder.mkdir()
    (folder / "20260301").write_text(line(-86400, "L", "license", "floating license hour:0"))
    (folder / "20260302").write_text(queued(0, "1.mars"))
    assert [import_paths(store, folder).new_events for _ in range(2)] == [2, 0]
    assert {event.cluster for event in stored_events(store)} == {"mars"}


def test_impossible_sizes_stop_nothing(store, tmp_path):
    log = "".join(ended(3600, f"1[{index}].mars", 0, cpus=10**17) for index in (1, 2))
    log += ended(60, "2.mars", 0).replace("0*4 exec_vnode=(n1:ncpus=4)", "0-999999999999999999," * 20 + "1")
    (tmp_path / "log").write_text(log)
    import_paths(store, tmp_path / "log")
    assert totals(store) == {"jobs": 3, "cpu_seconds": 3 * MAX_USAGE}


def test_what_a_later_file_explains_is_no_anomaly(store, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "BATCH_LINES", 1)
    (tmp_path / "a").write_text(started(0, "1.mars") + started(90, "1.mars", host="n2"))
    (tmp_path / "b").write_text(ended(60, "1.mars", 0, "R"))
    assert import_paths(store, tmp_path / "a", tmp_path / "b").anomalies == {}


def test_a_torque_array_is_described_by_its_subjobs(store, tmp_path):
    log = "".join(line(0, "Q", f"1[{index}].mars", "queue=batch") for index in ("", 1, 2))
    (tmp_path / "log").write_text(log + ended(60, "1[2].mars", 0))
    import_paths(store, tmp_path / "log")
    (array,) = [job for job in rows(store, "jobs") if job.subjobs]
    assert (array.user, array.account, array.subjobs, array.cpu_seconds) == ("alice", "physics", 2, 240)


@pytest.fixture
def history(tmp_path):
    return Site(tmp_path / "store.db", tmp_path)


@pytest.mark.parametrize("order", [1, -1])
def test_a_day_of_a_peers_jobs_is_stored_once(history, order):
    logs = DATA / "reported/day-imported-again-doubles/logs"
    for path in (logs, logs / "20240305")[::order]:
        history.load(path)
    assert "3 already stored" in history.imported
    assert history.values("cluster cpu_seconds", "jobs") == [("alpha", 4 * 3600)] * 2


def test_a_copy_of_a_day_goes_to_the_cluster_that_has_it(history, tmp_path):
    logs = DATA / "reported/day-imported-again-doubles/logs"
    (tmp_path / "copy.gz").write_bytes(gzip.compress((logs / "20240305").read_bytes()))
    assert "0 new events" in history.load(logs).load(tmp_path / "copy.gz").imported


def test_a_renamed_server_stays_one_cluster(history, tmp_path):
    logs = shutil.copytree(DATA / "reported/day-imported-again-doubles/logs", tmp_path / "logs")
    history.load(logs)
    (logs / "20260302").write_text("".join(queued(0, f"{number}.beta") for number in range(60, 70)))
    assert set(history.load(logs / "20260302").values("cluster", "jobs")) == {("alpha",)}


def test_a_folder_that_begins_with_a_peers_job_is_named_after_its_own_server(history):
    folder = DATA / "reported/folder-named-after-peer"
    said = history.text("import", folder / "alpha", folder / "beta")
    assert f"Cluster alpha: {folder}/alpha\nCluster beta: {folder}/beta\nNo anomalies." in said
    assert sorted(history.values("cluster id state", "jobs")) == [
        ("alpha", "10.alpha", "finished"),
        ("alpha", "9.alpha", "moved"),
        *(("beta", job, "finished") for job in ("1.beta", "2.beta", "3.beta", "9.alpha")),
    ]


def test_a_walltime_that_was_set_back_is_listed_with_its_job(history):
    reply = history.run("import", DATA / "reported/zero-used-walltime/log")
    assert reply.stderr == "1.alpha: used walltime of 0\n"
    assert history.values("cpu_seconds", "jobs") == [(40 * 3600,)]


@pytest.mark.parametrize(("options", "shown"), [((), 3), (("--all-anomalies",), 20)])
def test_a_few_anomalies_of_a_kind_are_shown_and_all_are_counted(history, tmp_path, options, shown):
    jobs = (f"{number} 0 5 60 4 -1 -1 2 90 -1 1 1 1 1 1 1 -1 -1\n" for number in range(1, 21))
    (tmp_path / "trace.swf").write_text("".join(jobs))
    reply = history.run("import", "--from", "swf", tmp_path / "trace.swf", *options)
    assert reply.stderr.count("more processors than requested") == shown
    assert "20  more processors than requested" in reply.stdout
