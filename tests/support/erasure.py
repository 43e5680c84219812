"""Looks for text in all that pbslife keeps, and takes the figures that an erasure must not change."""

import gzip
import os
import re
import subprocess
import uuid
from pathlib import Path

import pytest
from sqlalchemy import create_engine, make_url

from pbslife.store.database import sqlite_path


@pytest.fixture(name="postgresql_url")
def own_database():
    """A whole database, not a schema: an erasure is refused while any restore has left its copy there."""
    named = os.environ.get("PBSLIFE_TEST_POSTGRESQL")
    if not named:
        pytest.skip("PBSLIFE_TEST_POSTGRESQL names no database")
    url, name = make_url(named), f"test_{uuid.uuid4().hex}"
    engine = create_engine(url.set(drivername="postgresql+psycopg"), isolation_level="AUTOCOMMIT")
    with engine.connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
        yield url.set(drivername="postgresql", database=name).render_as_string(hide_password=False)
        connection.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")
    engine.dispose()


def store_bytes(location):
    """Every byte of a SQLite store's files, or what pg_dump gives."""
    if path := sqlite_path(location):
        # Closing a file would drop the locks that this process's own connections have on it.
        return subprocess.run(["cat", *path.parent.glob(path.name + "*")], capture_output=True).stdout
    return subprocess.run(["pg_dump", location], capture_output=True, check=True).stdout


def folder_bytes(folder):
    """The names and contents of the collector's files, but for the library's code."""
    parts = []
    for path in Path(folder).rglob("*"):
        if path.is_file() and path.suffix not in (".py", ".pyc") and path.name != "store.location":
            content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
            parts += [str(path.relative_to(folder)).encode(), content]
    return b"\n".join(parts)


def places(content, *words):
    """Each word that is there, in any case, with a little of what surrounds it."""
    found = re.finditer("|".join(words).encode(), content, re.IGNORECASE)
    return [content[max(one.start() - 80, 0) : one.end() + 40] for one in found][:5]


def pseudonym_in(reply):
    assert reply.returncode == 0, reply.stdout + reply.stderr
    return re.search(r"who is now (erased-\w+)\.", reply.stdout)[1]


def unordered(rows, name=None, pseudonym=None, without=()):
    """The rows of a listing, with the pseudonym wherever a value is the name."""
    return sorted(
        repr(
            {
                key: pseudonym if name and one == name else one
                for key, one in row.items()
                if key not in without
            }
        )
        for row in rows
    )
