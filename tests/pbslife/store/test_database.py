import sqlite3
import stat
import threading

import pytest
from sqlalchemy import text

from pbslife.errors import PbslifeError
from pbslife.history.updates import add_events
from pbslife.store.database import Store, StoreUnavailableError, insert_rows
from pbslife.store.errors import StoreFailedError
from pbslife.store.stream import EventFilter, events_after
from pbslife.store.tables.events import log_files
from tests.support.logs import events_of, queued


def test_a_new_store_is_its_owners_alone(tmp_path):
    with Store(tmp_path / "new" / "db", create=True):
        assert {stat.S_IMODE(path.stat().st_mode) for path in (tmp_path / "new").iterdir()} == {0o600}


def test_reading_makes_no_store(tmp_path):
    with pytest.raises(PbslifeError, match="there is no store at"):
        Store(tmp_path / "db")
    assert list(tmp_path.iterdir()) == []


def test_other_files_are_refused_and_left_alone(tmp_path):
    (tmp_path / "notes").write_text("not a database\n" * 100)
    with sqlite3.connect(tmp_path / "other.db") as other:
        other.execute("CREATE TABLE jobs (x)")
    for name, message in (("notes", "not a database"), ("other.db", "another program's")):
        before = (tmp_path / name).read_bytes()
        with pytest.raises(PbslifeError, match=message):
            Store(tmp_path / name, create=True)
        assert (tmp_path / name).read_bytes() == before


def test_a_newer_store_is_refused(store, store_location):
    with store.write() as connection:
        connection.execute(text("UPDATE pbslife_version SET version_num = '9999'"))
    with pytest.raises(PbslifeError, match="newer pbslife"):
        Store(store_location)


def test_a_database_that_is_away_gives_a_message_without_the_password(tmp_path):
    with pytest.raises(StoreUnavailableError) as raised:
        Store(f"postgresql://alice:hunter2@/db?host={tmp_path}&password=hunter2")
    assert "hunter2" not in str(raised.value)


def test_a_writer_that_began_later_cannot_commit_first(store):
    first, second = events_of(queued(0, "1.mars"), queued(0, "2.mars"))

    def write_second():
        with store.write() as connection:
            add_events(connection, [second])

    other = threading.Thread(target=write_second)
    with store.write() as connection:
        add_events(connection, [first])
        other.start()
        other.join(0.3)
        with store.read() as reader:
            assert events_after(reader, 0) == ([], 0)
    other.join()
    with store.read() as reader:
        assert [event.subject for event in events_after(reader, 0)[0]] == ["1.mars", "2.mars"]


def test_a_batch_of_any_size_stays_within_the_variables_of_an_old_sqlite(store):
    many = events_of(*(queued(0, f"{number}.mars") for number in range(1100)))
    with store.write() as connection:
        assert len(add_events(connection, many).folded.jobs) == 1100
        wanted = EventFilter(subjects=[f"{number}.mars" for number in range(200)], types=["queued"] * 200)
        assert len(events_after(connection, 0, wanted)[0]) == 200


@pytest.mark.parametrize(
    "statement", ["SELECT * FROM nothing_here", "SELEC 1", "INSERT INTO events (id) VALUES (NULL)"]
)
def test_an_error_that_cannot_pass_is_not_a_store_that_is_away(store, statement):
    with pytest.raises(StoreFailedError), store.write() as connection:
        connection.execute(text(statement))


def test_a_full_or_locked_sqlite_file_is_away(tmp_path):
    with Store(tmp_path / "db", create=True) as store:
        with pytest.raises(StoreUnavailableError, match="full"), store.write() as connection:
            connection.execute(text("PRAGMA max_page_count = 1"))
            connection.execute(text("CREATE TABLE large AS SELECT zeroblob(1000000)"))
        with store.write(), pytest.raises(StoreUnavailableError, match="locked"), store.read() as other:
            other.execute(text("PRAGMA busy_timeout = 0"))
            other.execute(text("DELETE FROM problems"))


def test_a_lost_connection_can_pass_and_a_refused_login_cannot(postgresql_url):
    with Store(postgresql_url, create=True) as store:
        with pytest.raises(StoreUnavailableError), store.read() as connection:
            connection.execute(text("SELECT pg_terminate_backend(pg_backend_pid())"))
        stranger = store.engine.url.set(username="nobody_here").render_as_string(hide_password=False)
    with pytest.raises(StoreFailedError, match="nobody_here"):
        Store(stranger)


def test_a_connection_that_is_lost_among_inserted_rows_passes_and_stores_none(postgresql_url):
    with Store(postgresql_url, create=True) as store:

        def rows(connection):
            own = connection.exec_driver_sql("SELECT pg_backend_pid()").scalar()
            with store.read() as other:
                other.exec_driver_sql(f"SELECT pg_terminate_backend({own}, 5000)")
            yield "mars", 1, 1

        with pytest.raises(StoreUnavailableError), store.write() as connection:
            insert_rows(connection, log_files.c, rows(connection))
        with store.write() as connection:
            insert_rows(connection, log_files.c, [("mars\t\\N\n", 2, 2)])
            assert connection.execute(log_files.select()).all() == [("mars\t\\N\n", 2, 2)]


def test_a_full_disk_may_be_that_of_temporary_files(tmp_path):
    with (
        Store(tmp_path / "db", create=True) as store,
        pytest.raises(StoreUnavailableError, match=r"disk is full\. .* set TMPDIR"),
        store.write() as connection,
    ):
        connection.exec_driver_sql("PRAGMA temp.max_page_count = 2")
        connection.exec_driver_sql("CREATE TEMP TABLE big AS SELECT zeroblob(100000)")
