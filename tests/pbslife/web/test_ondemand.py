"""The Open OnDemand app, as `pbslife ondemand install` leaves it, under the real Passenger."""

import os
import shutil
import subprocess
import sys
from itertools import count

import pytest
from werkzeug.test import Client

from pbslife.web.ondemand import build_ondemand_app
from tests.support import cli
from tests.support.crawling import SIDES, crawl, fill_two_sides, forms_in, parsed
from tests.support.login_node import running_login_node
from tests.support.passenger import HOST, PREFIX, running_passenger
from tests.support.portal import Page

OWN, OTHER = SIDES
_numbers = count()


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    location = tmp_path_factory.mktemp("site") / "pbslife.db"
    fill_two_sides(location)
    with running_login_node(location) as node:
        reply = node.run("root", "ondemand", "install", node.folder / "pbslife", umask=0o077)
        assert (reply.returncode, reply.stderr) == (0, "")
        yield node


def web_server(node, user=OWN.user, app="pbslife", **environment):
    folder = node.folder / f"server{next(_numbers)}"
    return running_passenger(folder, node.folder / app, user, node.environment | environment)


@pytest.fixture(scope="module")
def proxy(node):
    """OnDemand hands on a PYTHONPATH of its own."""
    (node.folder / "flask.py").write_text("raise ImportError('from PYTHONPATH')")
    with web_server(node, PYTHONPATH=str(node.folder)) as proxy:
        yield proxy


@pytest.fixture(scope="module")
def crawled(proxy):
    return crawl(proxy.get, PREFIX)


def test_all_that_the_pages_name_is_below_the_prefix_and_answers(crawled):
    replies, forms = crawled
    assert {address: reply.status_code for address, reply in replies.items() if not reply.ok} == {}
    assert all(address.startswith(PREFIX) for address in (*replies, *(form.action for form in forms)))
    kinds = {reply.headers["Content-Type"].partition(";")[0] for reply in replies.values()}
    assert kinds >= {"text/html", "text/css", "text/javascript", "image/svg+xml", "text/csv"}
    assert all("default-src 'none'" in reply.headers["Content-Security-Policy"] for reply in replies.values())


def test_it_asks_as_the_user_who_logged_in(crawled):
    replies, _ = crawled
    assert parsed(replies[PREFIX]).select_one(".who").get_text().strip() == OWN.user
    everything = "".join(reply.text for reply in replies.values())
    assert OWN.word in everything
    assert OTHER.word not in everything and OTHER.number not in everything


@pytest.mark.parametrize("last", ["5[]", "5[1]"])
def test_an_id_may_have_brackets(proxy, last):
    reply = proxy.get(f"{PREFIX}/jobs/{OWN.id(last)}".replace("[", "%5B").replace("]", "%5D"))
    assert reply.status_code == 200
    assert OWN.id(last) in Page(reply.text).text


def test_a_page_links_to_itself_whatever_its_name(proxy):
    address = f"{PREFIX}/jobs/5%5B%5D%20%C3%A9"
    assert Page(proxy.get(address + "?indices=x").text).link("open this page with no filters") == address


def test_a_redirect_stays_below_the_prefix(proxy):
    reply = proxy.get(f"{PREFIX}/jobs/{OWN.id(7, 'R')}")
    assert reply.headers["Location"].startswith(f"{PREFIX}/reservations/{OWN.id(7, 'R')}")


def test_the_csv_has_the_rows_of_the_command(proxy, node):
    ids = [line.partition(",")[0] for line in proxy.get(f"{PREFIX}/jobs.csv").text.splitlines()]
    printed = node.run(OWN.user, "jobs", "--format", "csv").stdout
    assert OWN.id(2) in ids
    assert sorted(ids) == sorted(line.partition(",")[0] for line in printed.splitlines())


def test_a_form_makes_its_change_with_a_cookie_that_keeps_to_the_app(proxy):
    address = f"{PREFIX}/accounts/{OWN.word}/members"
    reply = proxy.get(address)
    assert {"Secure", "HttpOnly", f"Path={PREFIX}"} <= set(reply.headers["Set-Cookie"].split("; "))
    form = next(one for one in forms_in(parsed(reply), address) if ("do", "add") in one.fields)
    fields = dict(form.fields) | {"users": "newcomer"}
    assert proxy.post(form.action, fields, headers={"Origin": "https://wrong.example.org"}).status_code == 403
    assert "newcomer" not in proxy.get(address).text
    assert proxy.post(form.action, fields, headers={"Origin": f"https://{HOST}"}).ok
    assert "newcomer" in proxy.get(address).text


def test_a_wrong_address_gets_the_portals_own_page(proxy):
    reply = proxy.get(f"{PREFIX}/nothing/%C3%A9%FF")
    assert reply.status_code == 404
    assert Page(reply.text).link("your home page") == f"{PREFIX}/"


@pytest.mark.parametrize("path", ["/", "/static/portal.css"])
@pytest.mark.parametrize(
    ("headers", "fault"),
    [
        ({"Host": "wrong.example.org"}, "add it to `server_aliases`"),
        ({"Host": "wrong.example.org", "X-Forwarded-Host": HOST}, "add it to `server_aliases`"),
        ({"X-Forwarded-User": OTHER.user}, "did not name the user that it runs as"),
        ({"X-Forwarded-User": None}, "did not name the user that it runs as"),
    ],
)
def test_it_refuses_what_did_not_come_through_ondemand(proxy, path, headers, fault):
    reply = proxy.get(PREFIX + path, headers=headers)
    assert (reply.status_code, fault in reply.text) == (403, True)


def test_any_of_ondemands_names_will_do_with_any_port(proxy):
    assert proxy.get(PREFIX, headers={"Host": "Other.Example.org:8443"}).status_code == 200


def test_a_passenger_that_is_not_ondemands_gets_no_answer_whatever_the_headers(node):
    with web_server(node, ONDEMAND_PORTAL=None) as proxy:
        reply = proxy.get(PREFIX)
    assert reply.status_code == 403
    assert "OnDemand's per-user web server did not start it" in reply.text


def test_bad_settings_get_a_page_until_they_are_mended(node):
    settings = node.folder / "mended.toml"
    with web_server(node, PBSLIFE_CONFIG=str(settings)) as proxy:
        for text, fault in (
            (None, "mended.toml: No such file"),
            ("[client", "mended.toml: Expected ']'"),
            ("", "mended.toml needs a [client] table"),
        ):
            if text is not None:
                settings.write_text(text)
            reply = proxy.get(PREFIX)
            assert reply.status_code == 503
            assert fault in Page(reply.text).text
        settings.write_text(node.settings.read_text())
        assert proxy.get(PREFIX).status_code == 200


def test_a_python_that_has_moved_gets_a_page(node):
    script = shutil.copytree(node.folder / "pbslife", node.folder / "moved") / "bin/python"
    script.write_text(script.read_text().replace("/venv/", "/gone/"))
    with web_server(node, app="moved") as proxy:
        reply = proxy.get(PREFIX)
    assert reply.status_code == 503
    assert "No module named 'pbslife'" in reply.text
    assert "`pbslife ondemand install` must be run again" in reply.text


@pytest.fixture
def ask(monkeypatch):
    """Asks the app in this process, for what Passenger cannot be made to do."""

    def get(uid=1, host=HOST, passenger=True):
        monkeypatch.setenv("ONDEMAND_PORTAL", "ondemand")
        monkeypatch.setattr(os, "getuid", lambda: uid)
        monkeypatch.setattr(os, "geteuid", lambda: uid)
        headers = {"Host": host, "X-Forwarded-User": "daemon" if uid else "root"}
        environ = {"passenger.hijack": None} if passenger else {}
        client = Client(build_ondemand_app())
        return client.get("/static/portal.css", headers=headers, environ_overrides=environ, buffered=True)

    return get


def test_it_answers_neither_as_root_nor_under_another_server(ask, monkeypatch):
    monkeypatch.setenv("ALLOWED_HOSTS", HOST)
    assert ask().status_code == 200
    assert "it runs as root" in ask(uid=0).text
    assert "did not start it" in ask(passenger=False).text


def test_with_no_list_of_hosts_it_answers_only_to_this_machines_names(ask, monkeypatch):
    monkeypatch.delenv("ALLOWED_HOSTS", raising=False)
    monkeypatch.setattr("socket.gethostname", lambda: "web1")
    monkeypatch.setattr("socket.getfqdn", lambda: "web1.example.org")
    assert [ask(host=host).status_code for host in ("web1", "web1.example.org", HOST)] == [200, 200, 403]


def test_installing_again_keeps_the_sites_manifest_and_mode(tmp_path):
    app = tmp_path / "pbslife"
    assert cli.run("pbslife", "ondemand", "install", app).returncode == 0
    (app / "manifest.yml").write_text("name: Ours\n")
    (app / "bin/python").write_text("old")
    app.chmod(0o750)
    assert cli.run("pbslife", "ondemand", "install", app).returncode == 0
    assert ((app / "manifest.yml").read_text(), app.stat().st_mode & 0o777) == ("name: Ours\n", 0o750)
    prefix = subprocess.check_output([app / "bin/python", "-c", "import sys; print(sys.prefix)"], text=True)
    assert prefix == sys.prefix + "\n"


def test_installing_spares_another_app_and_says_what_is_amiss(tmp_path, monkeypatch):
    (tmp_path / "passenger_wsgi.py").write_text("theirs")
    assert "holds something else" in cli.run("pbslife", "ondemand", "install", tmp_path).stderr
    assert (tmp_path / "passenger_wsgi.py").read_text() == "theirs"
    assert "on OnDemand's host" in cli.run("pbslife", "ondemand", "install", tmp_path / "sys/pbslife").stderr
    monkeypatch.setattr(sys, "executable", str(tmp_path / "python"))
    assert "users who may not enter" in cli.run("pbslife", "ondemand", "install", tmp_path / "app").stderr
