"""Hands messages to the configured mail server, and says what its replies mean.

TLS is always verified, and never silently left out. No error quotes the password, or a reply to the login.
"""

import smtplib
import socket
import ssl
from contextlib import suppress
from datetime import UTC, datetime
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import format_datetime
from threading import Timer

from pbslife.config.tables import MailSettings
from pbslife.config.values import is_address
from pbslife.delivery.mail.outbox import Message
from pbslife.errors import PbslifeError
from pbslife.http_client import client_tls, connection_fault

_POLICY = SMTP.clone(cte_type="7bit", max_line_length=200)
# These replies are about the server or our login. If they counted against the message, one wrong setting
# would fail them all.
_NOT_ABOUT_THE_MESSAGE = {421, 530, 534, 535, 538}
_MAX_REPLY = 200


class MailServerError(PbslifeError):
    """The server takes no message for now."""

    def __init__(self, text: str, *, was_offered: bool = False) -> None:
        super().__init__(text)
        self.was_offered = was_offered
        """Whether it failed over this message, which may therefore be the cause."""


class MessageRefusedError(PbslifeError):
    """The server will not take this message, but may take others."""

    def __init__(self, text: str, *, is_final: bool) -> None:
        super().__init__(text)
        self.is_final = is_final


def password_of(settings: MailSettings) -> str:
    file = settings.password_file
    password = file.text() if file else ""
    if file and not (password and password.isascii() and password.isprintable()):
        raise file.error("must hold the password, as one line of ASCII text")
    return password


def as_email(message: Message, settings: MailSettings) -> EmailMessage:
    letter, email = message.letter, EmailMessage(_POLICY)
    email["From"], email["To"], email["Subject"] = settings.sender, message.address, letter.subject
    if settings.reply_to:
        email["Reply-To"] = settings.reply_to
    email["Date"] = format_datetime(datetime.fromtimestamp(message.written_at, UTC))
    email["Message-ID"] = f"<{message.id}.pbslife@{settings.sender.partition('@')[2]}>"
    email["Auto-Submitted"] = "auto-generated"
    email.set_content(letter.text)
    for one in letter.attachments:
        email.add_attachment(one.text, subtype=one.subtype, filename=one.name, cte="base64")
    return email


class _Session(smtplib.SMTP):
    """Connects in a step of its own, so that another thread can cut it from the greeting on."""

    def __init__(self, settings: MailSettings, tls: ssl.SSLContext | None) -> None:
        super().__init__(timeout=settings.timeout_seconds)
        self._host = settings.host  # STARTTLS checks the certificate against it.
        self._tls_at_once = tls if settings.tls == "tls" else None

    def _get_socket(self, host: str, port: int, timeout: float) -> socket.socket:
        plain = socket.create_connection((host, port), timeout)
        return self._tls_at_once.wrap_socket(plain, server_hostname=host) if self._tls_at_once else plain


class MailServer:
    """One connection, for one thread. Only `cut` may be called from another."""

    def __init__(self, settings: MailSettings) -> None:
        self._settings = settings
        self._session: _Session | None = None
        self._password = ""
        self._was_cut = False
        self.name = f"{settings.host}:{settings.port}"

    def send(self, message: Message) -> None:
        """Raises `MailServerError` or `MessageRefusedError` unless the server has taken it."""
        if not is_address(message.address):
            raise MessageRefusedError("that is not a mail address", is_final=True)
        content = as_email(message, self._settings).as_bytes()
        self._was_cut = was_offered = False
        # The socket's own time-out starts afresh with each byte, so it never stops a peer that sends slowly.
        deadline = Timer(self._settings.timeout_seconds, self.cut)
        deadline.daemon = True
        deadline.start()
        try:
            session = self._ready_session()
            was_offered = True
            self._offer(session, message.address, content)
        except MessageRefusedError:
            raise
        except (OSError, PbslifeError) as error:
            self._drop()
            raise MailServerError(f"{self.name}: {self._cause(error)}", was_offered=was_offered) from None
        finally:
            deadline.cancel()

    def _ready_session(self) -> _Session:
        """One in which the server has accepted our sender. A server may end a session after any message."""
        if self._session:
            with suppress(OSError):
                if self._session.rset()[0] == self._session.mail(self._settings.sender)[0] == 250:
                    return self._session
            self._drop()
        session = self._connect()
        code, reply = session.mail(self._settings.sender)
        if code != 250:
            raise PbslifeError(f"it refuses the sender {self._settings.sender}: {self._quoted(code, reply)}")
        return session

    def _connect(self) -> _Session:
        """It reads the password and the authorities anew, so that mending them needs no restart."""
        settings = self._settings
        if self._was_cut:
            raise TimeoutError
        self._password = password_of(settings)
        tls = None if settings.tls == "none" else client_tls(settings.ca_file)
        self._session = session = _Session(settings, tls)
        code, reply = session.connect(settings.host, settings.port)
        if code != 220:
            raise smtplib.SMTPConnectError(code, reply)
        session.ehlo_or_helo_if_needed()
        if settings.tls == "starttls":
            if not session.has_extn("starttls"):
                raise PbslifeError("it does not offer STARTTLS")
            session.starttls(context=tls)
            session.ehlo_or_helo_if_needed()
        if settings.user:
            try:
                session.login(settings.user, self._password)
            except smtplib.SMTPResponseException as error:
                raise PbslifeError(f"it refuses the login of {settings.user} ({error.smtp_code})") from None
            except smtplib.SMTPServerDisconnected:
                raise
            except (smtplib.SMTPException, ValueError):
                raise PbslifeError("it offers no login by password") from None
        return session

    def _offer(self, session: _Session, address: str, content: bytes) -> None:
        reply: bytes | str
        code, reply = session.rcpt(address)
        if code in (250, 251):
            try:
                code, reply = session.data(content)
            except smtplib.SMTPDataError as error:
                code, reply = error.smtp_code, error.smtp_error
            if code == 250:
                return
        if code in _NOT_ABOUT_THE_MESSAGE or not 400 <= code < 600:
            raise smtplib.SMTPResponseException(code, reply)
        raise MessageRefusedError(self._quoted(code, reply), is_final=code >= 500)

    def _quoted(self, code: int, reply: bytes | str) -> str:
        text = reply.decode("ascii", "replace") if isinstance(reply, bytes) else reply
        text = text.replace(self._password, "...") if self._password else text
        return f"{code} {''.join(char if char.isprintable() else ' ' for char in text[:_MAX_REPLY])}"

    def _cause(self, error: BaseException) -> str:
        if isinstance(error, PbslifeError):
            return str(error)
        if isinstance(error, smtplib.SMTPResponseException) and not self._was_cut:
            return f"it answers {self._quoted(error.smtp_code, error.smtp_error)}"
        return connection_fault(TimeoutError() if self._was_cut else error, self._settings.timeout_seconds)

    def cut(self) -> None:
        self._was_cut = True
        session = self._session
        if peer := session and session.sock:
            with suppress(OSError):
                peer.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        """Say goodbye, without waiting long for the answer."""
        if self._session and self._session.sock:
            with suppress(OSError):
                self._session.sock.settimeout(1)
                self._session.quit()
        self._drop()

    def _drop(self) -> None:
        session, self._session = self._session, None
        if session:
            session.close()
