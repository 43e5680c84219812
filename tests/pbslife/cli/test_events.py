import csv

import pytest

from tests.support import cli
from tests.support.logs import DATA, import_paths, line, queued


@pytest.fixture
def events(store, store_location):
    import_paths(store, DATA / "recordings/lifecycle-master/accounting")

    def listed(*options):
        found = cli.listing("pbslife", "events", "--store", store_location, "--timezone", "UTC", *options)
        return [(event["type"].removeprefix("pbs."), event["subject"].partition(".")[0]) for event in found]

    return listed


def test_filters(events):
    assert events("--job", "7") == events("--job", "7.venus") == [("job.queued", "7"), ("job.deleted", "7")]
    assert events("--job", "7.mars") == events("--cluster", "mars") == events("--type", "%") == []
    assert {subject for _, subject in events("--job", "1")} == {"1"}
    assert events("--job", "13[]", "--type", "deleted") == [
        ("job.deleted", "13[6]"),
        ("job.deleted", "13[3]"),
    ]
    assert events("--type", "pbs.reservation.denied", "--type", "job.abort*") == [
        ("job.aborted", "1"),
        ("reservation.denied", "R16"),
    ]
    assert events("--user", "root", "--type", "deleted") == [("reservation.deleted", "R18")]
    assert events("--since", "2026-12-31T05:21:30", "--until", "2026-12-31 06:21:42+01:00") == [
        ("job.suspended", "11"),
        ("job.resumed", "11"),
    ]


def test_users_text_stays_text(tmp_path):
    (tmp_path / "log").write_text(queued(0, "1.mars", account="\x1b[2J") + line(1, "A", "1.mars", "=1+1 x"))
    cli.run("pbslife", "import", tmp_path / "log", "--store", tmp_path / "db")
    assert r"account \x1b[2J" in cli.run("pbslife", "events", "--store", tmp_path / "db").stdout
    written = cli.run("pbslife", "events", "--store", tmp_path / "db", "--format", "csv").stdout
    assert list(csv.DictReader(written.splitlines()))[1]["what"] == "'=1+1 x"


def test_an_ambiguous_date_is_refused(store, store_location):
    reply = cli.run("pbslife", "events", "--since", "01/02/2026", "--store", store_location)
    assert (reply.returncode, reply.stdout) == (1, "")
    assert "cannot read the time '01/02/2026'" in reply.stderr


def test_times_are_in_the_zone_recorded_for_the_cluster(tmp_path):
    (tmp_path / "log").write_text(queued(0, "1.mars"))
    cli.run("pbslife", "import", tmp_path / "log", "--store", tmp_path / "db", "--timezone", "Asia/Tokyo")
    reply = cli.run("pbslife", "events", "--store", tmp_path / "db", "--since", "2026-03-02T19:00")
    assert "2026-03-02 19:00:00  job.queued" in reply.stdout


def test_an_argument_that_is_not_text_is_refused(store, store_location):
    reply = cli.run("pbslife", "events", "--user", "\udcff", "--store", store_location)
    assert (reply.returncode, reply.stderr) == (
        1,
        "pbslife: user must be UTF-8 text of at most 1024 characters\n",
    )


def test_too_many_values_are_refused_in_plain_words():
    reply = cli.run("pbslife", "events", *(f"--job={number}" for number in range(1100)))
    assert "--job: 1,100 values are too many; give at most" in reply.stderr
