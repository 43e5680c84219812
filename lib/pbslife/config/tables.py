"""One frozen record for each table of the configuration file, and the rules for its settings.

The dataclasses have no repr, since a URL may hold a secret, and no eq, which would slow each command's start.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from fnmatch import fnmatchcase
from ipaddress import ip_address
from typing import Annotated, NamedTuple
from urllib.parse import urlsplit

from pbslife.config.values import NamedFile, Value, is_address
from pbslife.errors import PbslifeError
from pbslife.events import types
from pbslife.hook.hooked_events import ALL_EVENTS, DEFAULT_EVENTS

OptionalText = Annotated[str | None, Value.text]
OptionalFile = Annotated[NamedFile | None, Value.file]


def chosen_events(names: Iterable[str]) -> tuple[str, ...]:
    """Check the names of PBS events as an admin types them. `all` stands for the default ones."""
    chosen = {name.strip().lower() for name in names} - {""}
    if "all" in chosen:
        chosen = chosen - {"all"} | set(DEFAULT_EVENTS)
    unknown = sorted(chosen.difference(ALL_EVENTS))
    if unknown or not chosen:
        fault = f"pbslife has no hook for {unknown[0]!r}" if unknown else "no event is named"
        raise PbslifeError(f"{fault}; choose from all, {', '.join(ALL_EVENTS)}")
    return tuple(event for event in ALL_EVENTS if event in chosen)


def _hooked_events(value: Value) -> tuple[str, ...]:
    names = value.texts()
    try:
        return chosen_events(names)
    except PbslifeError as error:
        raise value.error(f"is wrong: {error}") from None


class HookSettings(NamedTuple):
    events: Annotated[tuple[str, ...] | None, _hooked_events] = None
    alarm_seconds: Annotated[int, lambda value: value.whole_number(1, 600)] = 10
    refuse_unsafe_text: Annotated[bool, Value.switch] = True


def _percentages(value: Value) -> tuple[int, ...]:
    if not isinstance(value.raw, list) or not all(type(one) is int and 0 < one < 100 for one in value.raw):
        raise value.error("must be a list of percentages from 1 to 99, such as [75, 90]")
    return tuple(value.raw)


class BankSettings(NamedTuple):
    thresholds: Annotated[tuple[int, ...], _percentages] = (75, 90)
    expiry_warning_days: Annotated[int, lambda value: value.whole_number(0)] = 14


def _resource_name(value: Value) -> str:
    if not re.fullmatch(r"[A-Za-z][\w-]*", value.text(), re.ASCII):
        raise value.error('must be the name of a resource in resources_used, such as "energy"')
    return value.text()


class EfficiencySettings(NamedTuple):
    """The names under which a site's hooks report a run's use in `resources_used`."""

    gpu_percent: Annotated[str | None, _resource_name] = None
    energy_kwh: Annotated[str | None, _resource_name] = None


def _type_patterns(value: Value) -> tuple[str, ...]:
    """A misspelt type would lose events without a sign, so each pattern must match something."""
    if not value.texts():
        raise value.error("is empty; leave it out to send every type")
    for pattern in value.texts():
        glob = f"*.{pattern.strip('.')}.*"
        is_known = f"{pattern}.".startswith(types.SITE_PREFIX) or any(
            fnmatchcase(f".{name}.", glob) for name in types.ALL
        )
        if not is_known or not re.fullmatch(r"[\w.*-]+", pattern):
            raise value.error(
                f"has {pattern!r}, which matches no event type; write pbs.job.ended or pbs.job.*"
            )
    return value.texts()


def _timeout(value: Value) -> float:
    if type(value.raw) not in (int, float) or not 0 < value.raw <= 600:
        raise value.error("must be above 0 and at most 600, as a number without quotes")
    return float(value.raw)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Subscriber:
    name: str
    url: Annotated[str, Value.url]
    secret_file: Annotated[NamedFile, Value.file]
    types: Annotated[tuple[str, ...], _type_patterns] = ()
    cluster: OptionalText = None
    batch_size: Annotated[int | None, lambda value: value.whole_number(1, 10_000)] = None
    """None to send each event on its own, and not in an array."""
    timeout_seconds: Annotated[float, _timeout] = 15.0
    authorization_file: OptionalFile = None
    ca_file: OptionalFile = None
    cert_file: OptionalFile = None
    key_file: OptionalFile = None
    proxy: Annotated[str | None, Value.url] = None

    def __post_init__(self) -> None:
        if not self.url:
            raise ValueError("url is missing")
        if not self.secret_file:
            raise ValueError("secret_file is missing; `pbslife webhooks new-secret FILE` makes one")
        if self.key_file and not self.cert_file and self.url.startswith("https:"):
            raise ValueError("key_file needs cert_file")


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ServeSettings:
    host: Annotated[str, Value.text] = "127.0.0.1"
    port: Annotated[int, lambda value: value.whole_number(0, 65535)] = 8742
    cert_file: OptionalFile = None
    key_file: OptionalFile = None
    admins: Annotated[tuple[str, ...], Value.texts] = ("root",)
    admin_groups: Annotated[tuple[str, ...], Value.texts] = ()
    munge_socket: OptionalText = None
    writes: Annotated[bool, Value.switch] = False

    def __post_init__(self) -> None:
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        if not (self.cert_file or _is_loopback(self.host)):
            raise ValueError(f"host {self.host!r} is beyond loopback, so [serve] needs TLS: set cert_file")


def _user(value: Value) -> int | str:
    user = value.raw
    if isinstance(user, str) or (type(user) is int and 0 <= user < 2**32 - 1):
        return user
    raise value.error("must be a uid, or a user's name in quotes")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ClientSettings:
    url: Annotated[str, Value.url] = ""
    ca_file: OptionalFile = None
    token_file: OptionalFile = None
    server_user: Annotated[int | str | None, _user] = None
    munge_socket: OptionalText = None

    def __post_init__(self) -> None:
        parts = urlsplit(self.url)
        if not self.url:
            raise ValueError("url is missing")
        if parts.path not in ("", "/") or parts.query or parts.fragment or "@" in parts.netloc:
            raise ValueError("url must have only a host and port, such as https://pbs.example.org:8742")
        if parts.scheme == "http" and not _is_loopback(parts.hostname or ""):
            raise ValueError("url must begin with https:// unless the server is on this machine")


class MailKind(StrEnum):
    THRESHOLDS = "thresholds"
    EXPIRY = "expiry"
    HELD = "held"
    FALLBACK = "fallback"
    STATEMENTS = "statements"


def _mail_kinds(value: Value) -> tuple[str, ...]:
    if not value.texts() or not set(value.texts()) <= set(MailKind):
        raise value.error(f"must list some of {', '.join(MailKind)}")
    return value.texts()


def _domain(value: Value) -> str:
    if not is_address(f"user@{value.text()}"):
        raise value.error('must be what follows the @ in users\' addresses, such as "example.org"')
    return value.text()


def _mail_host(value: Value) -> str:
    with suppress(ValueError):
        return str(ip_address(value.text()))
    if not re.fullmatch(r"[\w-]{1,63}(\.[\w-]{1,63})*\.?", value.text(), re.ASCII):
        raise value.error('must be a name or an IP address with no port, such as "smtp.example.org"')
    return value.text()


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class MailSettings:
    sender: Annotated[str, Value.address] = ""
    domain: Annotated[str, _domain] = ""
    reply_to: Annotated[str | None, Value.address] = None
    kinds: Annotated[tuple[str, ...], _mail_kinds] = tuple(MailKind)
    host: Annotated[str, _mail_host] = "localhost"
    port: Annotated[int, lambda value: value.whole_number(1, 65535)] = 0
    tls: Annotated[str, lambda value: value.choice("starttls", "tls", "none")] = ""
    ca_file: OptionalFile = None
    user: OptionalText = None
    password_file: OptionalFile = None
    timeout_seconds: Annotated[float, _timeout] = 60.0

    def __post_init__(self) -> None:
        is_local = _is_loopback(self.host)
        usual_tls = "tls" if self.port == 465 else "none" if is_local and not self.ca_file else "starttls"
        object.__setattr__(self, "tls", self.tls or usual_tls)
        object.__setattr__(self, "port", self.port or (465 if self.tls == "tls" else 25))
        if not self.sender:
            raise ValueError("sender is missing: the address from which mail comes")
        if not self.domain:
            raise ValueError("domain is missing: a manager's mail goes to USER@DOMAIN")
        if bool(self.user) != bool(self.password_file):
            raise ValueError("a login needs both user and password_file")
        if self.user and not (self.user.isascii() and self.user.isprintable()):
            raise ValueError("user must be one line of ASCII text")
        if self.tls == "none" and (self.ca_file or (self.user and not is_local)):
            raise ValueError(f'{"ca_file" if self.ca_file else "a login"} needs TLS, but tls is "none"')
