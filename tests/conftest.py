import os
import signal
import sqlite3
import uuid
from pathlib import Path

import pytest
import sqlalchemy
from hypothesis import HealthCheck, settings

from pbslife.store.database import Store
from tests.support.site import hook_faults, site  # noqa: F401

pytest_plugins = ["pytester", "tests.support.demo_centre"]

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# A shell's background job ignores Ctrl-C, and so would the commands to which the tests send it.
signal.signal(signal.SIGINT, signal.default_int_handler)


@sqlalchemy.event.listens_for(sqlalchemy.Engine, "connect")
def allow_only_what_sqlite_3_26_does(connection, _):
    if isinstance(connection, sqlite3.Connection):
        connection.setlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER, 999)


@pytest.fixture(autouse=True)
def no_site_configuration(monkeypatch, tmp_path_factory):
    default_folder = tmp_path_factory.getbasetemp() / "var-lib-pbslife"
    monkeypatch.setattr("pbslife.config.DEFAULT_STORE", str(default_folder / "pbslife.db"))
    monkeypatch.setenv("PBSLIFE_CONFIG", os.devnull)
    monkeypatch.delenv("PBSLIFE_STORE", raising=False)


@pytest.fixture(scope="session")
def shared():
    """The folder of public data, which is not part of the project."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the public data in ../shared is absent")
    return folder


@pytest.fixture
def postgresql_url(monkeypatch, tmp_path):
    """An empty schema in the database that PBSLIFE_TEST_POSTGRESQL names."""
    monkeypatch.setenv("HOME", str(tmp_path))  # With no folder of its own, a store leaves its files there.
    named = os.environ.get("PBSLIFE_TEST_POSTGRESQL")
    if not named:
        pytest.skip("PBSLIFE_TEST_POSTGRESQL names no database")
    url = sqlalchemy.make_url(named).set(drivername="postgresql+psycopg")
    engine = sqlalchemy.create_engine(url, isolation_level="AUTOCOMMIT", poolclass=sqlalchemy.NullPool)
    name = f"test_{uuid.uuid4().hex}"
    with engine.connect() as connection:
        connection.exec_driver_sql(f"CREATE SCHEMA {name}")
    yield url.update_query_dict({"options": f"-csearch_path={name}"}).render_as_string(hide_password=False)
    with engine.connect() as connection:
        connection.exec_driver_sql(f"DROP SCHEMA {name} CASCADE")


@pytest.fixture(params=["sqlite", "postgresql"])
def store_location(request, tmp_path):
    """Where to make a store, once for each engine."""
    if request.param == "sqlite":
        return str(tmp_path / "pbslife.db")
    return request.getfixturevalue("postgresql_url")


@pytest.fixture
def store(store_location):
    """An empty store, once for each engine."""
    with Store(store_location, create=True) as opened:
        yield opened
