"""A real SMTP server on loopback, which keeps what it is sent and misbehaves on request."""

import asyncio
import email
import email.policy
import json
import logging
import socket
import ssl

import pytest
import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from pbslife.collector.mail import mailer
from pbslife.delivery import workers
from pbslife.delivery.mail import sender

PASSWORD = "correct-horse-battery"

# The server would log what the client says, the login included.
logging.getLogger("mail.log").setLevel(logging.CRITICAL)


class MailHost:
    def __init__(self, folder):
        self._folder, self._controller = folder, None
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self.messages = []
        self.replies = {}
        """What to answer instead of accepting an address, as a sender or as a recipient."""
        self.hangs_after = None
        """From this many messages on, it keeps each but does not answer."""

    def start(self, tls=None, name="127.0.0.1", login=False):
        self.stop()
        options = {}
        if tls:
            authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            authority.issue_cert(name).configure_cert(context)
            authority.cert_pem.write_to_path(self.ca_file)
            options = {"ssl_context": context} if tls == "tls" else {"tls_context": context}
        if login:
            options |= {"authenticator": self._check_login, "auth_required": True}
        self._controller = Controller(
            self, hostname="127.0.0.1", port=self.port, server_hostname="mx", ready_timeout=60, **options
        )
        self._controller.start()

    def stop(self):
        if self._controller:
            self._controller.stop()
        self._controller = None

    @property
    def ca_file(self):
        return str(self._folder / "mail-ca.pem")

    def settings(self, **more):
        """Statements are off unless asked for, since any test's time may cross the end of a month."""
        more = {"kinds": ["thresholds", "expiry", "held", "fallback"]} | more
        keys = {"sender": "bank@hpc.example", "domain": "uni.example", "host": "127.0.0.1", "port": self.port}
        return "[mail]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in (keys | more).items())

    def take(self):
        """The messages since the last call, by address and subject."""
        taken, self.messages = self.messages, []
        return sorted(taken, key=lambda one: (one["To"], one["Subject"]))

    def subjects(self):
        """Takes them, and leaves out the cluster's name."""
        return [(one["To"], one["Subject"].partition("] ")[2]) for one in self.take()]

    def _check_login(self, _server, _session, _envelope, _mechanism, given):
        if (given.login, given.password) == (b"bank", PASSWORD.encode()):
            return AuthResult(success=True)
        return AuthResult(success=False, handled=False, message=f"535 {given.password.decode()} is wrong")

    async def handle_MAIL(self, _server, _session, envelope, address, _options):
        if address not in self.replies:
            envelope.mail_from = address
        return self.replies.get(address, "250 OK")

    async def handle_RCPT(self, _server, _session, envelope, address, _options):
        if address not in self.replies:
            envelope.rcpt_tos.append(address)
        return self.replies.get(address, "250 OK")

    async def handle_DATA(self, _server, _session, envelope):
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        message.recipients = envelope.rcpt_tos
        self.messages.append(message)
        while self.hangs_after is not None and len(self.messages) > self.hangs_after:
            await asyncio.sleep(0.05)
        return "250 OK"


def text_of(message):
    """Its text as one line."""
    return " ".join(message.get_body(["plain"]).get_content().split())


@pytest.fixture
def smtp(tmp_path, monkeypatch):
    monkeypatch.setattr(sender, "FIRST_BACKOFF_SECONDS", 0)
    monkeypatch.setattr(workers, "STOP_SECONDS", 0.5)
    # A collector in this process then looks for news only when it starts and when it is drained.
    monkeypatch.setattr(mailer, "LOOK_SECONDS", 3600)
    host = MailHost(tmp_path)
    host.start()
    yield host
    host.stop()
