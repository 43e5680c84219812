"""Subscribers as the configuration gives them: one table [webhooks.NAME] each."""

import re
from dataclasses import dataclass
from fnmatch import fnmatchcase

from pbslife.config import Config, Section
from pbslife.errors import PbslifeError
from pbslife.events import types
from pbslife.http_client import configured_url

MAX_BATCH_SIZE = 10_000
MAX_TIMEOUT_SECONDS = 600
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
_KEYS = (
    *("url", "secret_file", "types", "cluster", "batch_size", "timeout_seconds"),
    *("authorization_file", "ca_file", "cert_file", "key_file", "proxy"),
)


@dataclass(frozen=True, repr=False)
class Subscriber:
    name: str
    url: str
    types: tuple[str, ...]
    cluster: str | None
    batch_size: int | None
    """None to send each event on its own, and not in an array."""
    timeout_seconds: float
    proxy: str | None
    section: Section
    """For the settings that name files, which only a sender reads."""


def configured_subscribers(config: Config) -> list[Subscriber]:
    webhooks = config.file.section("webhooks")
    return [_subscriber(webhooks, name) for name in webhooks.values]


def subscriber_named(config: Config, name: str) -> Subscriber:
    for subscriber in configured_subscribers(config):
        if subscriber.name == name:
            return subscriber
    raise PbslifeError(f"{config.file.place} has no [webhooks.{name}]")


def _subscriber(webhooks: Section, name: str) -> Subscriber:
    if not isinstance(webhooks.values[name], dict):
        raise webhooks.error(name, "belongs in a subscriber's own table, such as [webhooks.portal]")
    if not _NAME.fullmatch(name):
        raise webhooks.error(repr(name), "must be a name of up to 64 letters, digits, - and _")
    section = webhooks.section(name)
    section.allow(*_KEYS)
    url = configured_url(section, "url")
    if url is None:
        raise section.error("url", "is missing")
    if section.optional("secret_file", str) is None:
        raise section.error("secret_file", "is missing; `pbslife webhooks new-secret FILE` makes one")
    batch_size = section.optional("batch_size", int)
    if batch_size is not None and not 1 <= batch_size <= MAX_BATCH_SIZE:
        raise section.error("batch_size", f"must be from 1 to {MAX_BATCH_SIZE}")
    timeout = section.get("timeout_seconds", 15.0)
    if not 0 < timeout <= MAX_TIMEOUT_SECONDS:
        raise section.error("timeout_seconds", f"must be above 0 and at most {MAX_TIMEOUT_SECONDS}")
    cluster, proxy = section.optional("cluster", str), configured_url(section, "proxy")
    return Subscriber(name, url, _types(section), cluster, batch_size, timeout, proxy, section)


def _types(section: Section) -> tuple[str, ...]:
    """A misspelt type would lose events without a sign, so each pattern must match something."""
    patterns = section.texts("types")
    if patterns == []:
        raise section.error("types", "is empty; leave it out to send every type")
    for pattern in patterns or ():
        glob = f"*.{pattern.strip('.')}.*"
        is_known = f"{pattern}.".startswith(types.SITE_PREFIX) or any(
            fnmatchcase(f".{name}.", glob) for name in types.ALL
        )
        if not is_known or not re.fullmatch(r"[\w.*-]+", pattern):
            raise section.error(
                "types", f"has {pattern!r}, which matches no event type; write pbs.job.ended or pbs.job.*"
            )
    return tuple(patterns or ())
