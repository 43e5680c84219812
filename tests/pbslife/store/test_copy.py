from pathlib import Path

import pytest
from sqlalchemy import select

from pbslife.store.database import Store
from pbslife.store.schema import metadata
from tests.support import cli


def everything(location):
    with Store(location) as store, store.read() as connection:
        # A copy has a stamp of its own.
        return {
            name: set(connection.execute(select(*columns)))
            for name, table in metadata.tables.items()
            if (columns := [column for column in table.c if column.name != "stamp"])
        }


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    assert cli.run("pbslife", "demo", "--dir", folder).returncode == 0
    return folder / "pbslife.db"


def test_a_copy_is_whole_and_can_be_written(source, store_location):
    assert cli.run("pbslife", "store", "copy", store_location, "--store", source).returncode == 0
    copied = everything(store_location)
    assert copied == everything(source)
    assert copied["events"]
    assert copied["bank_entries"]
    assert cli.run("sbank", "deposit", "-a", "physics", "-t", "1", "--store", store_location).returncode == 0
    assert cli.run("sbank", "audit", "--store", store_location).returncode == 0


def test_a_copy_never_mixes_two_stores(source, store_location):
    cli.run("pbslife", "store", "copy", store_location, "--store", source)
    assert "is not empty" in cli.run("pbslife", "store", "copy", store_location, "--store", source).stderr


def test_an_interrupted_copy_leaves_nothing_that_passes_for_a_store(source, store_location, mocker):
    mocker.patch("pbslife.store.copy.renew_stamp", side_effect=OSError(28, "No space left on device"))
    assert cli.run("pbslife", "store", "copy", store_location, "--store", source).returncode
    assert not Path(store_location).exists()
    assert cli.run("pbslife", "jobs", "--store", store_location).returncode
