"""What all pages share: the check of forms, addresses, clusters and errors."""

import os
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from werkzeug.routing import Map, Rule
from werkzeug.test import EnvironBuilder

from pbslife.store.clusters import ClusterStatus, save_cluster
from pbslife.store.database import Store
from pbslife.web.addresses import Name
from tests.support.bank import START, queued
from tests.support.people import Person, running_centre
from tests.support.portal import Reader, words


@pytest.fixture
def site(tmp_path):
    location = str(tmp_path / "pbslife.db")
    with Store(location, create=True) as store, running_centre(store, location, tmp_path) as site:
        yield site


@pytest.mark.parametrize(
    ("headers", "token", "is_taken"),
    [
        ({"Sec-Fetch-Site": "same-origin"}, None, True),
        ({"Origin": "http://localhost"}, None, True),
        ({"Sec-Fetch-Site": "same-site", "Origin": "http://localhost"}, None, False),
        ({"Sec-Fetch-Site": "cross-site"}, None, False),
        ({"Origin": "http://localhost:8000"}, None, False),
        ({"Origin": "null"}, None, False),
        ({}, "", False),
        ({}, "guessé", False),
    ],
)
def test_only_a_form_from_the_portals_own_page_changes_anything(site, headers, token, is_taken):
    bob = Reader(site.user("bob"))
    form = bob("/accounts").main.select_one("form[method=post]")
    fields = {one["name"]: one["value"] for one in form.select("input")} | {"account": "chem"}
    fields |= {} if token is None else {"form_token": token}

    bob(form["action"], 200 if is_taken else 403, method="POST", data=fields, headers=headers)

    assert site.admin.rows("user list -u bob", "default_account") == ["chem" if is_taken else "classified"]


@given(st.text(min_size=1) | st.text("./~%2F[]?#", min_size=1))
def test_any_name_comes_back_from_its_address(name):
    routes = Map([Rule("/accounts/<name:name>", endpoint="account")], converters={"name": Name})

    address = routes.bind("localhost").build("account", {"name": name})

    assert "%2F" not in address and "/." not in address
    assert routes.bind_to_environ(EnvironBuilder(address).get_environ()).match()[1] == {"name": name}


@pytest.mark.usefixtures("venus")
def test_with_several_clusters_every_link_stays_on_its_own(site):
    site.bank.feed(queued("1.mars", START))
    admin = Reader(site.admin)

    home = admin(admin("/").link("venus"))
    jobs = admin(admin(home.link("Jobs")).link("All time"))

    assert [row["Job"] for row in jobs.table("Jobs")] == ["1.venus"]
    assert [one for one in jobs.addresses if "cluster=venus" not in one] == ["/?cluster=mars"]
    assert "There is no cluster named pluto." in admin("/jobs?cluster=pluto", 404).text


@pytest.fixture
def venus(site, tmp_path):
    (log := tmp_path / "20260302").write_text("03/02/2026 09:00:00;Q;1.venus;user=alice queue=workq\n")
    site.admin(f"pbslife import {log}")


@pytest.mark.usefixtures("venus")
def test_a_cluster_whose_bank_was_deleted_keeps_its_pages(site):
    site.admin("cluster create -c venus")
    site.admin("cluster delete -c venus")

    for look in (Reader(site.admin), Reader(site.user("alice"))):
        for address in look(look("/").link("venus")).addresses:
            look(address)
        assert [row["Job"] for row in look("/jobs?cluster=venus&since=all").table("Jobs")] == ["1.venus"]


@pytest.mark.usefixtures("venus")
def test_a_login_node_opens_on_its_own_cluster(site, tmp_path):
    (conf := tmp_path / "pbs.conf").write_text("PBS_SERVER=venus.example.org\nPBS_HOME=/h\nPBS_EXEC=/e\n")
    alice = Reader(Person(**site.user("alice").environment | {"PBS_CONF_FILE": str(conf)}))

    assert "Your jobs on venus" in alice("/").text
    assert "Your jobs and hours on mars" in alice("/?cluster=mars").text


@pytest.mark.usefixtures("venus")
@pytest.mark.parametrize(("lag", "said"), [(None, "No collector"), (600, "Nothing has come"), (0, "")])
def test_a_live_page_says_if_it_may_be_out_of_date(site, tmp_path, lag, said):
    if lag is not None:
        then = int(time.time()) - lag
        with Store(tmp_path / "pbslife.db") as store, store.write() as connection:
            save_cluster(connection, ClusterStatus("venus", seen_at=then, caught_up_at=then))

    notices = words(Reader(site.user("alice"))("/?cluster=venus").main.find(id="notices"))

    assert notices.startswith(said)
    assert ("may be out of date" in notices) == bool(said)


def test_a_server_that_is_away_gives_a_page_that_says_what_to_do(tmp_path):
    location = str(tmp_path / "pbslife.db")
    with Store(location, create=True) as store, running_centre(store, location, tmp_path) as site:
        alice = Reader(site.user("alice"))

    page = alice("/jobs?state=failed", 503)

    assert "pbslife serve" in page.text
    assert page.link("Try again") == "/jobs?state=failed"


def test_every_page_of_an_empty_store_opens(tmp_path):
    Store(tmp_path / "pbslife.db", create=True).close()
    admin = Reader(Person(PBSLIFE_STORE=str(tmp_path / "pbslife.db")))

    pages = [admin(address) for address in admin("/").addresses]

    assert len(pages) > 12
    assert [page.text for page in pages if not page.main.select(".empty, .notice")] == []


def test_a_wrong_address_leads_home(site):
    assert Reader(site.user("alice"))("/nowhere", 404).link("your home page") == "/"


def test_a_page_names_its_time_zone_though_none_is_set(tmp_path):
    Store(tmp_path / "pbslife.db", create=True).close()
    admin = Reader(Person(PBSLIFE_STORE=str(tmp_path / "pbslife.db"), TZ="Asia/Tokyo"))

    assert "Times are JST" in admin("/").html.footer.text


def test_whoever_may_only_read_the_store_is_offered_no_form(site, tmp_path, monkeypatch):
    (settings := tmp_path / "writes.toml").write_text("[serve]\nwrites = true\n")
    admin = Reader(Person(**site.admin.environment, PBSLIFE_CONFIG=str(settings)))
    assert admin("/accounts/chem/members").main.select("form[method=post]")

    # No file's mode would stop root, as whom the tests may run.
    monkeypatch.setattr("os.access", lambda _, mode: mode != os.W_OK)

    assert not admin("/accounts/chem/members").main.select("form[method=post]")
