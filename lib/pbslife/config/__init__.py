"""The configuration file, which every command parses whole, into frozen records. All of it is optional."""

import os
import re
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, tzinfo
from pathlib import Path
from typing import Annotated
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pbslife.config.tables import (
    BankSettings,
    ClientSettings,
    EfficiencySettings,
    HookSettings,
    MailSettings,
    ServeSettings,
    Subscriber,
)
from pbslife.config.values import Value
from pbslife.errors import PbslifeError

DEFAULT_PATH = "/etc/pbslife/pbslife.toml"
DEFAULT_STORE = "/var/lib/pbslife/pbslife.db"


def zone_named(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise PbslifeError(f"unknown time zone {name!r}; use a name such as Europe/Stockholm") from None


def _zone_name(value: Value) -> str | None:
    name = value.text()
    try:
        return zone_named(name).key if name else None
    except PbslifeError as error:
        raise value.error(f"is an {error}") from None


def _subscribers(webhooks: Value) -> dict[str, Subscriber]:
    subscribers = {}
    for name, value in webhooks.entries().items():
        if not isinstance(value.raw, dict):
            raise value.error("belongs in a subscriber's own table, such as [webhooks.portal]")
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", name):
            raise value.error("must be a name of up to 64 letters, digits, - and _")
        subscribers[name] = value.table(Subscriber, name=name, url=None, secret_file=None)
    return subscribers


def _table(record: type) -> Callable[[Value], object]:
    return lambda value: value.table(record)


def _optional_table(record: type) -> Callable[[Value], object]:
    return lambda value: value.table(record) if value.entries() else None


@dataclass(frozen=True, kw_only=True)
class Config:
    """The settings of one command: the file's, overridden by its options."""

    store: Annotated[str | None, Value.text] = None
    cluster: Annotated[str | None, Value.text] = None
    timezone: Annotated[str | None, _zone_name] = None
    hooks: Annotated[HookSettings, _table(HookSettings)] = field(default_factory=HookSettings)
    bank: Annotated[BankSettings, _table(BankSettings)] = field(default_factory=BankSettings)
    efficiency: Annotated[EfficiencySettings, _table(EfficiencySettings)] = field(
        default_factory=EfficiencySettings
    )
    webhooks: Annotated[Mapping[str, Subscriber], _subscribers] = field(default_factory=dict)
    serve: Annotated[ServeSettings, _table(ServeSettings)] = field(default_factory=ServeSettings)
    client: Annotated[ClientSettings | None, _optional_table(ClientSettings)] = None
    mail: Annotated[MailSettings | None, _optional_table(MailSettings)] = None
    path: str = DEFAULT_PATH
    store_in_file: str | None = None
    mistakes: Mapping[str, str] = field(default_factory=dict)
    """A message for each top-level key or table that is wrong, and so has its default here."""

    def require(self, *keys: str) -> None:
        """Raise the mistakes under these top-level keys."""
        if messages := [self.mistakes[key] for key in keys if key in self.mistakes]:
            raise PbslifeError("\n".join(messages))

    def asks_server(self, *, writes: bool = False) -> bool:
        """True if there is a [client] table and no store is named.

        One file may serve both root and users. Whoever may not use its SQLite store then asks the server.
        """
        if self.client is None or self.store is None:
            return self.client is not None
        return (
            self.store == self.store_in_file
            and "://" not in self.store
            and not os.access(self.store, os.W_OK if writes else os.R_OK)
        )

    @property
    def store_location(self) -> str:
        if self.store is None and (self.client or "client" in self.mistakes):
            raise PbslifeError(
                "this command is for admins: it needs the store itself, and this machine only asks"
                " `pbslife serve`. An admin runs it on the server's host, or names a store with --store."
            )
        return self.store or DEFAULT_STORE

    @property
    def zone(self) -> tzinfo:
        """The site's time zone: the configured one, else this machine's."""
        from dateutil import tz

        return zone_named(self.timezone) if self.timezone else tz.gettz() or UTC


def load_config(
    *, store: str | None = None, cluster: str | None = None, timezone: str | None = None, strict: bool = True
) -> Config:
    """Read PBSLIFE_CONFIG, else the default file if there is one. Arguments win over the file.

    A mistake anywhere in the file raises. With `strict` off, the caller must look at `mistakes` instead.
    """
    named = os.environ.get("PBSLIFE_CONFIG")
    config = _read(named or DEFAULT_PATH) if named or os.path.exists(DEFAULT_PATH) else Config()
    if strict:
        config.require(*config.mistakes)
    return replace(
        config,
        store=store or os.environ.get("PBSLIFE_STORE") or config.store,
        cluster=cluster or config.cluster,
        timezone=timezone or config.timezone,
    )


def parse_config(document: Mapping[str, object], path: str = DEFAULT_PATH) -> Config:
    settings, mistakes = {}, {}
    for key, value in Value(document, path).entries().items():
        try:
            settings[key] = value.setting_of(Config)
        except PbslifeError as error:
            mistakes[key] = str(error)
    return Config(**settings, path=path, store_in_file=settings.get("store"), mistakes=mistakes)


def _read(path: str) -> Config:
    try:
        return parse_config(tomllib.loads(Path(path).read_text(encoding="utf-8-sig")), path)
    except OSError as error:
        cause = error.strerror
    except UnicodeDecodeError:
        cause = "not UTF-8 text; save it as UTF-8"
    except tomllib.TOMLDecodeError as error:
        cause = str(error)
    return Config(path=path, mistakes={"file": f"{path}: {cause}"})
