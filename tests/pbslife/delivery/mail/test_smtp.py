"""`sbank mail test` against a real mail server."""

import socket
import threading
import time
from contextlib import suppress

import pytest

from tests.support.cli import run
from tests.support.smtp import PASSWORD, smtp, text_of

__all__ = ["smtp"]


@pytest.fixture
def send(smtp, tmp_path, monkeypatch):
    monkeypatch.setenv("PBSLIFE_CONFIG", str(tmp_path / "pbslife.toml"))

    def send(address="ada@uni.example", password=None, **settings):
        if password is not None:
            (tmp_path / "password").write_text(f"{password}\n")
            settings |= {"user": "bank", "password_file": str(tmp_path / "password")}
        (tmp_path / "pbslife.toml").write_text(smtp.settings(**settings))
        reply = run("sbank", "mail", "test", address)
        assert bool(reply.returncode) == bool(reply.stderr)
        return reply.stdout + reply.stderr

    return send


def test_a_message_arrives_with_the_headers_of_automatic_mail(send, smtp):
    assert "has taken a message for ada@uni.example" in send(reply_to="help@hpc.example")
    [message] = smtp.take()
    assert (message["From"], message["Reply-To"]) == ("bank@hpc.example", "help@hpc.example")
    assert message.recipients == [message["To"]] == ["ada@uni.example"]
    assert message["Auto-Submitted"] == "auto-generated"
    assert message["Message-ID"].endswith("@hpc.example>")
    assert abs(message["Date"].datetime.timestamp() - time.time()) < 600
    assert "sbank mail test" in text_of(message)


@pytest.mark.parametrize("tls", ["starttls", "tls"])
def test_the_certificate_must_be_trusted_and_of_that_host(send, smtp, tls):
    smtp.start(tls)
    assert "certificate is not trusted" in send(tls=tls)
    assert "has taken" in send(tls=tls, ca_file=smtp.ca_file)
    smtp.start(tls, name="other.example")
    assert "certificate is not trusted: IP address mismatch" in send(tls=tls, ca_file=smtp.ca_file)
    assert len(smtp.take()) == 1


def test_nothing_is_sent_in_the_clear_if_the_server_has_no_starttls(send, smtp):
    assert "does not offer STARTTLS" in send(tls="starttls")
    assert not smtp.take()


@pytest.mark.filterwarnings("ignore:Session.login_data")
def test_a_login_works_and_no_error_shows_a_password(send, smtp):
    assert "offers no login" in send(password=PASSWORD)
    smtp.start("starttls", login=True)
    assert "refuses the sender bank@hpc.example: 530" in send(ca_file=smtp.ca_file)
    assert send(password="sesame", ca_file=smtp.ca_file).endswith("it refuses the login of bank (535)\n")
    for unusable in ("sesame\nsesame", "sesamé", ""):
        said = send(password=unusable, ca_file=smtp.ca_file)
        assert "password_file must hold the password" in said
        assert "sesam" not in said
    said = send(user="bank", password_file="sesame", ca_file=smtp.ca_file)
    assert "password_file names a file that cannot be read" in said
    assert "sesame" not in said
    assert not smtp.take()
    assert "has taken" in send(password=PASSWORD, ca_file=smtp.ca_file)
    smtp.replies["ada@uni.example"] = f"550 not for {PASSWORD}\x1b[2J"
    assert send(password=PASSWORD, ca_file=smtp.ca_file).endswith("550 not for ... [2J\n")


def test_a_server_that_is_away_or_hangs_is_named(send, smtp):
    smtp.hangs_after = 0
    assert f"127.0.0.1:{smtp.port}: no answer within 0.5 s" in send(timeout_seconds=0.5)
    smtp.stop()
    assert f"127.0.0.1:{smtp.port}: Connection refused" in send()


def test_the_time_out_stops_a_greeting_that_never_ends(send):
    def trickle():
        with suppress(OSError), listener.accept()[0] as peer:
            while True:
                peer.sendall(b"220-wait\r\n")
                time.sleep(0.05)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=trickle, daemon=True).start()
        assert "no answer within 0.5 s" in send(port=listener.getsockname()[1], timeout_seconds=0.5)


@pytest.mark.parametrize(
    "address",
    ["ada", "a@b.example\nBcc: c@d.example", "a@b.example\n", "a@b.example,c@d.example", "Ada <a@b.example>"],
)
def test_only_one_plain_address_is_taken(send, smtp, address):
    assert "is not a mail address" in send(address)
    assert not smtp.take()


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"sender": "Bank <bank@hpc.example>"}, "sender must be a mail address"),
        ({"domain": "@uni.example"}, "domain must be what follows the @"),
        ({"host": "127.0.0.1:25"}, "host must be a name or an IP address with no port"),
        ({"tls": True}, "tls must be text"),
        ({"tls": "ssl"}, "tls must be one of starttls, tls, none"),
        ({"kinds": ["statement"]}, "kinds must list some of thresholds, expiry, held, fallback, statements"),
        ({"user": "bank"}, "a login needs both user and password_file"),
    ],
)
def test_a_wrong_setting_is_named(send, settings, complaint):
    assert complaint in send(**settings)


def test_mail_is_off_until_it_is_configured():
    assert "mail is off" in run("sbank", "mail", "test", "ada@uni.example").stderr
