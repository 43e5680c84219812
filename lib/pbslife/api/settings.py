"""The [serve] table of the configuration, and what the server and its client agree on."""

import ssl
from dataclasses import dataclass
from ipaddress import ip_address

from pbslife.config import Config
from pbslife.errors import PbslifeError
from pbslife.http_client import load_certificate

DEFAULT_PORT = 8742
NO_BANK_STATUS = 409
"""Tells a client that the store has no cluster yet, so that estimates can use the default rates."""


@dataclass(frozen=True)
class ServeSettings:
    host: str = "127.0.0.1"
    port: int = DEFAULT_PORT
    cert_file: str | None = None
    key_file: str | None = None
    admins: frozenset[str] = frozenset({"root"})
    admin_groups: frozenset[str] = frozenset()
    munge_socket: str | None = None


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


def serve_settings(config: Config, host: str | None = None, port: int | None = None) -> ServeSettings:
    """Arguments win over the file."""
    section = config.file.section("serve")
    section.allow("host", "port", "cert_file", "key_file", "admins", "admin_groups", "munge_socket")
    admins = section.texts("admins")
    settings = ServeSettings(
        host=section.get("host", ServeSettings.host) if host is None else host,
        port=section.get("port", DEFAULT_PORT) if port is None else port,
        cert_file=section.optional("cert_file", str),
        key_file=section.optional("key_file", str),
        admins=ServeSettings.admins if admins is None else frozenset(admins),
        admin_groups=frozenset(section.texts("admin_groups") or ()),
        munge_socket=section.optional("munge_socket", str),
    )
    if not 0 <= settings.port <= 65535:
        raise section.error("port", "must be from 0 to 65535")
    if settings.cert_file:
        load_certificate(
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), section, settings.cert_file, settings.key_file
        )
    elif settings.key_file:
        raise section.error("key_file", "needs cert_file")
    elif not is_loopback(settings.host):
        raise PbslifeError(
            f"{settings.host!r} is beyond loopback, which needs TLS: set cert_file and key_file under [serve]"
        )
    return settings
