"""Creates the tables of a new store, and migrates those of an older one."""

from pathlib import Path

from sqlalchemy import Column, Connection, MetaData, String, Table, inspect, select, text

from pbslife.errors import PbslifeError
from pbslife.store.tables import (  # noqa: F401
    bank,
    enforcement,
    erasures,
    events,
    history,
    mail,
    nodes,
    pruning,
    service,
    site_hooks,
    upkeep,
)
from pbslife.store.tables.base import metadata

__all__ = ["REVISION", "create", "metadata", "migrate", "prepare", "stored_revision"]

REVISION = "0011"
"""The newest migration. Naming it here spares every command the time to import Alembic."""
VERSION_TABLE = "pbslife_version"

_version = Table(VERSION_TABLE, MetaData(), Column("version_num", String(32), primary_key=True))


def stored_revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table(VERSION_TABLE):
        return None
    return str(connection.scalar(select(_version.c.version_num)))


def prepare(connection: Connection, location: str) -> None:
    """Bring the store to this version's schema. The caller holds the write lock."""
    revision = stored_revision(connection)
    if revision is None:
        if inspect(connection).get_table_names():
            raise PbslifeError(f"{location} holds another program's tables; give pbslife a store of its own")
        create(connection)
    elif revision > REVISION:
        raise PbslifeError(f"{location} was written by a newer pbslife (schema {revision}); upgrade pbslife")
    elif revision < REVISION:
        migrate(connection)


def create(connection: Connection) -> None:
    for index in (index for table in metadata.tables.values() for index in table.indexes if index.info):
        index.dialect_kwargs[f"{connection.dialect.name}_where"] = text(index.info["where"])
    metadata.create_all(connection)
    _version.create(connection)
    connection.execute(_version.insert().values(version_num=REVISION))


def migrate(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    command.upgrade(config, "head")
