import json
import ssl
import time
from contextlib import closing
from email.utils import formatdate

import pytest
import trustme
from standardwebhooks import Webhook, WebhookVerificationError

from pbslife.delivery.webhooks.endpoint import Encoded, Endpoint, ReplyKind
from pbslife.delivery.webhooks.signing import write_new_secret
from pbslife.errors import PbslifeError
from tests.support.receiver import SECRET, Receiver, webhook_config


@pytest.fixture
def post(tmp_path):
    def post(url, **keys):
        subscriber = webhook_config(tmp_path, portal={"url": url, **keys}).webhooks["portal"]
        endpoint = Endpoint(subscriber)
        with closing(endpoint.client):
            return endpoint.post([Encoded.of({"id": "e1"})])

    return post


@pytest.mark.parametrize(
    ("verdict", "statuses"),
    [
        (ReplyKind.ACCEPTED, [200, 201, 202, 204]),
        (ReplyKind.REFUSED, [400, 409, 413, 422]),
        (ReplyKind.FAILED, [401, 403, 404, 405, 408, 410, 415, 429, 500, 502, 503, 504]),
    ],
)
def test_only_a_complaint_about_the_event_is_a_refusal(post, receiver, verdict, statuses):
    receiver.script(*statuses)
    assert [post(receiver.url).verdict for _ in statuses] == [verdict] * len(statuses)


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
def test_no_redirect_is_followed(post, receiver, status):
    receiver.script((status, {"Location": receiver.url + "/elsewhere"}))
    assert post(receiver.url)[:2] == (ReplyKind.FAILED, f"HTTP {status}: redirects are not followed")
    assert len(receiver.posts) == 1


@pytest.mark.parametrize(
    ("header", "seconds"), [("120", 120), (" 7 ", 7), ("soon", 0), ("-5", 0), ("\xb2", 0), ("9" * 500, 86400)]
)
def test_retry_after_in_seconds(post, receiver, header, seconds):
    receiver.script((429, {"Retry-After": header}))
    assert post(receiver.url).wait_seconds == seconds


def test_retry_after_as_a_date_makes_even_a_refusal_temporary(post, receiver):
    receiver.script((413, {"Retry-After": formatdate(time.time() + 600, usegmt=True)}))
    outcome = post(receiver.url)
    assert outcome.verdict is ReplyKind.FAILED
    assert outcome.wait_seconds == pytest.approx(600, abs=30)


@pytest.mark.parametrize(
    ("start", "verdict"),
    [
        (b"HTTP/1.1 ", ReplyKind.FAILED),
        (b"HTTP/1.1 200 OK\r\nContent-Length: 9000\r\n\r\n", ReplyKind.ACCEPTED),
        (b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n", ReplyKind.ACCEPTED),
    ],
)
def test_a_trickling_reply_is_cut_off(post, receiver, start, verdict):
    finished = []

    def trickle(out):
        out.write(start)
        for _ in range(400):
            out.write(b" ")
            time.sleep(0.05)
        finished.append(True)

    receiver.script(trickle)
    assert post(receiver.url, timeout_seconds=0.5).verdict is verdict
    assert not finished


def test_failures_are_named_without_the_path(post, receiver):
    receiver.script(lambda out: receiver.closing.wait(), lambda out: out.write(b"/hooks/T0PS3CRET\r\n"))
    assert post(receiver.url, timeout_seconds=0.2).reason == "no answer within 0.2 s"
    assert post(receiver.url).reason == "the connection broke (BadStatusLine)"
    receiver.stop()
    assert post(receiver.url).reason == "Connection refused"


def test_each_secret_in_the_file_signs(post, receiver, tmp_path):
    write_new_secret(new := tmp_path / "new")
    both = tmp_path / "both"
    both.write_bytes(f"\ufeff{SECRET} \r\n\r\n{new.read_text().rstrip().rstrip('=')}".encode())
    post(receiver.url, secret_file=str(both))
    [sent] = receiver.posts
    for secret in (SECRET, new.read_text().strip()):
        assert Webhook(secret).verify(sent.body, sent.headers) == {"id": "e1"}
    with pytest.raises(WebhookVerificationError):
        Webhook(SECRET).verify(json.dumps({"id": "e2"}), sent.headers)


def test_only_a_configured_proxy_and_authorization_are_used(post, receiver, tmp_path, monkeypatch):
    (tmp_path / "token").write_text("Splunk 1234\n")
    with Receiver() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        post(receiver.url, authorization_file=str(tmp_path / "token"))
        assert receiver.posts[0].headers["Authorization"] == "Splunk 1234"
        assert not proxy.posts
        post(receiver.url, proxy=proxy.url)
        assert [sent.path for sent in proxy.posts] == [receiver.url]


@pytest.fixture
def site_ca(tmp_path):
    ca = trustme.CA()
    ca.cert_pem.write_to_path(tmp_path / "ca.pem")
    ca.issue_cert("collector").private_key_and_cert_chain_pem.write_to_path(tmp_path / "client.pem")
    return ca


def server_tls(ca, name="127.0.0.1"):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    ca.issue_cert(name).configure_cert(context)
    return context


def test_tls_is_verified(post, site_ca, tmp_path):
    ca_file = str(tmp_path / "ca.pem")
    with Receiver(server_tls(site_ca)) as right, Receiver(server_tls(site_ca, "other.example")) as wrong:
        assert "certificate is not trusted" in post(right.url).reason
        assert "mismatch" in post(wrong.url, ca_file=ca_file).reason
        assert not right.posts and not wrong.posts
        assert post(right.url, ca_file=ca_file).verdict is ReplyKind.ACCEPTED


def test_a_client_certificate_is_presented(post, site_ca, tmp_path):
    context = server_tls(site_ca)
    site_ca.configure_trust(context)
    context.verify_mode = ssl.CERT_REQUIRED
    keys = {"ca_file": str(tmp_path / "ca.pem")}
    with Receiver(context) as receiver:
        assert post(receiver.url, **keys).verdict is ReplyKind.FAILED
        assert (
            post(receiver.url, **keys, cert_file=str(tmp_path / "client.pem")).verdict is ReplyKind.ACCEPTED
        )


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"url": "ftp://127.0.0.1/T0PS3CRET"}, "url must be an address"),
        ({"url": "127.0.0.1/T0PS3CRET"}, "url must be an address"),
        ({"url": "http://127.0.0.1:x/T0PS3CRET"}, "url must be an address"),
        ({"secret": "whsec_T0PS3CRET"}, "secret is not a setting"),
        ({"secret_file": "whsec_T0PS3CRET"}, "secret_file names a file that cannot be read"),
        ({"secret_file": __file__}, "secret_file must hold whsec_"),
        ({"secret_file": "/dev/null"}, "secret_file must hold whsec_"),
        ({"authorization_file": __file__}, "authorization_file must hold one line"),
        ({"types": ["pbs.job.endde"]}, "matches no event type"),
        ({"types": []}, "types is empty"),
        ({"types": "ended"}, "must be a list"),
        ({"batch_size": 0}, "batch_size must be from 1"),
        ({"timeout_seconds": float("nan")}, "timeout_seconds must be above 0"),
        ({"ca_file": __file__}, "gives no PEM certificate"),
        ({"cert_file": __file__}, "must be a PEM certificate"),
    ],
)
def test_a_wrong_setting_is_named_and_no_secret_quoted(post, receiver, keys, message):
    with pytest.raises(PbslifeError, match=message) as error:
        post(**{"url": receiver.url.replace("http:", "https:"), **keys})
    assert "T0PS3CRET" not in str(error.value)
