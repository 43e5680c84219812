import socket
import ssl
from contextlib import ExitStack
from urllib.parse import quote, urlsplit

import pytest
import trustme
from jsonschema import Draft202012Validator
from openapi_spec_validator import validate

from pbslife.api import page_file, pages, server
from tests.support.bank import START, queued
from tests.support.cli import run
from tests.support.receiver import wait_for
from tests.support.serving import fill_site, serving


@pytest.fixture(scope="module")
def admin(site):
    return site.caller("admin")


def routes(site):
    """Each plain route with the description of its GET, and a query that it answers."""
    needed = {"id": "4", "account": "chem"}
    for path, item in site.server.app.openapi()["paths"].items():
        if "get" in item and path.startswith("/v1") and not path.endswith(("live", "}")):
            names = [each["name"] for each in item["get"].get("parameters", []) if each["required"]]
            yield path, item["get"], {name: needed[name] for name in names}


def test_the_description_is_valid_and_true(site, admin):
    description = admin("/openapi.json").json()
    validate(description)
    assert all(list(item) in (["get"], ["post"]) for item in description["paths"].values())
    assert description["security"] == [{"token": []}, {"munge": []}]
    for path, route, query in routes(site):
        schema = route["responses"]["200"]["content"]["application/json"]["schema"]
        reply = admin(path, params=query)
        assert reply.ok, (path, reply.text)
        Draft202012Validator(description | schema).validate(reply.json())


@pytest.mark.parametrize("text", ["", "\0", "-1", "9" * 30, str(2**62), "'%[\U0010ffff"])
def test_no_value_of_any_parameter_is_a_server_error(site, admin, text):
    for path, route, query in routes(site):
        for parameter in route.get("parameters", []):
            reply = admin(path, params=query | {parameter["name"]: text})
            assert reply.status_code in (200, 400), (path, parameter["name"])


@pytest.mark.parametrize("method", ["POST", "PUT", "PATCH", "DELETE"])
def test_nothing_can_be_written(admin, method):
    assert admin("/v1/jobs", method=method).status_code == 405


def test_requests_are_bounded(admin):
    assert admin("/v1/jobs", data=b"x").status_code == 413
    assert admin("/v1/jobs?users=" + "x" * 17_000).status_code == 414
    assert admin("/v1/jobs", headers={"X-Padding": "x" * 66_000}).status_code in (400, 431)
    assert "at most 200" in admin("/v1/jobs?" + "&users=a" * 201).text
    for size in (0, 1001):
        assert admin(f"/v1/jobs?page_size={size}").status_code == 400
        assert admin(f"/v1/events?page_size={size}").status_code == 400


def test_a_misspelt_filter_is_refused(admin):
    reply = admin("/v1/jobs?user=alice")
    assert (reply.status_code, reply.json()["detail"][:5]) == (400, "user:")


def test_a_path_cannot_forge_a_log_line(admin, caplog):
    caplog.set_level("INFO")
    admin("/" + quote("x\nroot /v1/jobs 200"))
    assert r"/x\nroot /v1/jobs 200 404" in caplog.text


def test_a_connection_that_sends_no_whole_request_is_closed(site, monkeypatch):
    monkeypatch.setattr(server, "HEAD_SECONDS", 0.1)
    with socket.create_connection(("127.0.0.1", urlsplit(site.url).port), timeout=20) as connection:
        connection.sendall(b"GET /v1/jobs HTTP/1.1\r\n")
        assert connection.recv(1) == b""


@pytest.mark.parametrize("target", [None, "/v1/jobs", "/v1/events/live"])
def test_it_stops_without_waiting_for_an_idle_client_to_end_tls(store, tmp_path, caplog, target):
    ca, context = trustme.CA(), ssl.create_default_context()
    ca.configure_trust(context)
    ca.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "server.pem")
    with ExitStack() as stack, serving(store, cert_file=str(tmp_path / "server.pem")) as api:
        plain = socket.create_connection(("127.0.0.1", urlsplit(api.url).port), timeout=20)
        client = stack.enter_context(context.wrap_socket(plain, server_hostname="127.0.0.1"))
        if target:
            head = f"GET {target} HTTP/1.1\r\nHost: mars\r\nAuthorization: Bearer {api.token('admin')}"
            client.sendall(f"{head}\r\n\r\n".encode())
            assert client.recv(12) == b"HTTP/1.1 200"
        wait_for(lambda: api.server.server_state.connections)
    assert [one.message for one in caplog.records if one.levelname == "ERROR"] == []


def test_pages_are_of_one_moment_and_for_one_caller(store):
    bank = fill_site(store)
    with serving(store) as api:
        admin = api.caller("admin")
        whole = admin("/v1/jobs?sort=-submitted_at").json()
        page = admin("/v1/jobs?sort=-submitted_at&page_size=2").json()
        assert api.caller("user", "alice")(page["next"]).status_code == 404
        bank.feed(queued("99.mars", START + 10**7))
        items = page["items"]
        while page["next"]:
            page = admin(page["next"]).json()
            assert 1 <= len(page["items"]) <= 2
            items += page["items"]
    assert len(items) > 4 and items == whole["items"]


def test_waiting_pages_are_bounded_and_expire(site, monkeypatch):
    monkeypatch.setattr(page_file, "MAX_BYTES_PER_CALLER", 2_000_000)
    monkeypatch.setattr(page_file, "MAX_BYTES", 2_400_000)
    monkeypatch.setattr(pages, "READING_AHEAD", 0)
    with serving(site.store) as api:
        greedy, modest, third = (api.caller("admin") for _ in range(3))
        kept = modest("/v1/jobs?page_size=1").json()["next"]
        links = [greedy("/v1/jobs?page_size=1").json()["next"] for _ in range(5)]
        assert [greedy(link).status_code for link in links] == [404, 404, 200, 200, 200]
        newest = third("/v1/jobs?page_size=1").json()["next"]
        assert [greedy(link).status_code for link in links] == [404, 404, 404, 200, 200]
        assert modest(kept).ok and third(newest).ok
        monkeypatch.setattr(page_file, "KEEP_SECONDS", 0)
        assert "no longer held" in modest(kept).text
        monkeypatch.setattr(page_file, "KEEP_SECONDS", 300)
        monkeypatch.setattr(page_file, "MAX_BYTES_PER_CALLER", 1)
        assert "too large" in modest(modest("/v1/jobs?page_size=1").json()["next"]).text


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "0", "pbs.example.org"])
def test_it_listens_beyond_loopback_only_with_tls(host):
    assert "needs TLS" in run("pbslife", "serve", "--host", host).stderr


def test_a_port_in_use_is_explained(site):
    reply = run("pbslife", "serve", "--port", urlsplit(site.url).port, "--store", site.store.location)
    assert "cannot listen on 127.0.0.1" in reply.stderr
