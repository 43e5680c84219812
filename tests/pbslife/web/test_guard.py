"""Who gets an answer from a typed `pbslife web`."""

import os
import signal
import socket
import subprocess
import sys
from pathlib import Path
from urllib.parse import urljoin, urlsplit

import pytest
import requests

from pbslife.store.database import Store
from tests.support import cli
from tests.support.portal import started
from tests.support.serving import fill_site


@pytest.fixture(scope="module")
def location(tmp_path_factory):
    path = tmp_path_factory.mktemp("guard") / "pbslife.db"
    with Store(path, create=True) as store:
        fill_site(store)
    return path


@pytest.fixture(scope="module")
def link(location):
    with started("web", "--store", location, env=os.environ | {"PBSLIFE_CONFIG": os.devnull}) as link:
        yield link


@pytest.fixture
def browser():
    with requests.Session() as session:
        session.trust_env = False
        yield session


@pytest.mark.parametrize("method", ["GET", "HEAD", "POST", "OPTIONS", "PUT"])
@pytest.mark.parametrize(
    "address",
    ["/", "/jobs/1.mars", "/static/portal.css", "/static/report.css", "/none", "/?token=", "/?token=é"],
)
def test_nothing_is_answered_without_the_secret(link, browser, method, address):
    browser.cookies.set(f"pbslife-{urlsplit(link).port}", "guess")

    reply = browser.request(method, urljoin(link, address))

    assert reply.status_code == 403
    assert "mars" not in reply.text
    assert not reply.cookies


def test_the_link_leaves_a_cookie_and_takes_the_secret_out_of_the_address(link, browser):
    reply = browser.get(link.replace("/?", "/jobs?state=failed&"))

    assert (reply.status_code, reply.url) == (200, urljoin(link, "/jobs?state=failed"))
    assert "HttpOnly" in reply.history[0].headers["Set-Cookie"]
    assert link.partition("token=")[2] not in reply.text
    assert browser.get(urljoin(link, "/static/portal.css")).status_code == 200


def test_it_listens_on_loopback_alone(link):
    port = f"{urlsplit(link).port:04X}"
    rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]

    assert [row[1] for row in rows if row[1].endswith(port) and row[3] == "0A"] == [f"0100007F:{port}"]


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:9000", 303),
        ("127.0.0.1:9000", 303),
        ("rebound.example", 403),
        ("localhost.example:80", 403),
    ],
)
def test_it_answers_only_to_the_names_of_loopback(link, browser, host, status):
    assert browser.get(link, headers={"Host": host}, allow_redirects=False).status_code == status


@pytest.mark.parametrize("address", ["/", "/none", "/jobs?since=never"])
def test_every_page_has_a_strict_content_policy_and_is_not_cached(link, browser, address):
    browser.get(link)

    headers = browser.get(urljoin(link, address)).headers

    sources = {word for rule in headers["Content-Security-Policy"].split(";") for word in rule.split()[1:]}
    assert sources == {"'none'", "'self'"}
    assert headers["Cache-Control"] == "no-store"


def test_two_portals_have_two_secrets_and_share_a_browser(link, location, browser):
    with started("web", "--store", location) as other:
        swapped = other.partition("?")[0] + "?" + link.partition("?")[2]
        browser.get(link)
        assert browser.get(swapped).status_code == 403
        browser.get(other)
        assert [browser.get(urljoin(one, "/")).status_code for one in (link, other)] == [200, 200]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_it_stops_quietly(location, stop):
    command = [Path(sys.executable).with_name("pbslife"), "web", "--store", location]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        assert any("Ctrl-C" in line for line in process.stdout)
        process.send_signal(stop)
        assert (process.communicate(timeout=60)[1], process.returncode) == ("", 0)


def test_a_port_that_is_taken_is_named(location):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        reply = cli.run("pbslife", "web", "--store", location, "--port", port)

    assert (reply.returncode, reply.stdout) == (1, "")
    assert f"cannot listen on port {port}" in reply.stderr


def test_with_no_store_it_says_so_and_prints_no_link(tmp_path):
    reply = cli.run("pbslife", "web", "--store", tmp_path / "absent.db")

    assert (reply.returncode, reply.stdout) == (1, "")
    assert "absent.db" in reply.stderr


def test_an_unknown_cluster_is_refused_at_the_start(location):
    reply = cli.run("pbslife", "web", "--store", location, "--cluster", "venus")

    assert (reply.returncode, reply.stdout) == (1, "")
    assert "unknown cluster 'venus'; choose from mars" in reply.stderr
