"""The bank's settings for each cluster: its mode, and what is known of its server."""

import json
from functools import lru_cache

from sqlalchemy import Connection, bindparam, select

from pbslife.bank.model import Settings
from pbslife.events.model import Json
from pbslife.rules.server_settings import ServerSettings
from pbslife.store.database import save_row, select_fields
from pbslife.store.tables.bank import bank_clusters

_ALL = select_fields(bank_clusters, Settings).order_by(bank_clusters.c.name)
_ONE = _ALL.where(bank_clusters.c.name == bindparam("cluster"))
_LISTED = select(bank_clusters.c.server_facts).where(bank_clusters.c.name == bindparam("cluster"))


def all_settings(connection: Connection) -> list[Settings]:
    """The clusters that have a bank, whether it is on or off."""
    return [found for found in map(Settings._make, connection.execute(_ALL)) if not found.deleted]


def settings(connection: Connection, cluster: str) -> Settings:
    """A cluster with no bank has the mode `off` and revision 0."""
    row = connection.execute(_ONE, {"cluster": cluster}).first()
    return Settings._make(row) if row else Settings(name=cluster)


def save_settings(connection: Connection, wanted: Settings) -> None:
    revision = settings(connection, wanted.name).revision + 1
    save_row(connection, bank_clusters, wanted._replace(revision=revision, settings_revision=revision))


def next_revision(connection: Connection, cluster: str) -> int:
    revision = settings(connection, cluster).revision + 1
    connection.execute(bank_clusters.update().filter_by(name=cluster).values(revision=revision))
    return revision


def listed_settings(connection: Connection, cluster: str) -> Json:
    """The server's settings as the collector last read them, for `ServerSettings`. Empty if it never has."""
    listed: Json = json.loads(_listed_text(connection, cluster))
    return listed


def server_settings(connection: Connection, cluster: str) -> ServerSettings:
    return _parsed(_listed_text(connection, cluster))


def _listed_text(connection: Connection, cluster: str) -> str:
    return connection.scalar(_LISTED, {"cluster": cluster}) or "{}"


@lru_cache(maxsize=16)
def _parsed(text: str) -> ServerSettings:
    return ServerSettings(json.loads(text))


def save_listed_settings(connection: Connection, cluster: str, listed: Json) -> None:
    """Store the server's settings, unless they are unchanged or the cluster has no bank."""
    text = json.dumps(listed, sort_keys=True, separators=(",", ":"))
    changed = bank_clusters.c.name == cluster, bank_clusters.c.server_facts.is_distinct_from(text)
    if connection.execute(bank_clusters.update().where(*changed).values(server_facts=text)).rowcount:
        save_settings(connection, settings(connection, cluster))
