"""What an admin's pages keep from users, what they make of bad addresses, and how much they read."""

import subprocess
import sys

import pytest

from pbslife.events import types
from pbslife.operations import latest
from pbslife.store.clusters import ClusterStatus, save_cluster
from pbslife.web.pages import calendar, nodes
from tests.support.bank import HOUR, START, Bank, whole_job
from tests.support.nodes import node_event
from tests.support.people import Person
from tests.support.portal import Reader
from tests.support.receiver import store_events
from tests.support.serving import asked, reservation

FOR_ADMINS = ("/machine", "/queues", "/hooks", "/events", "/health")
FOR_ALL = ("/nodes", "/nodes/n2", "/outages", "/calendar", "/waste", "/waste?by=account")
BAD_VALUES = (
    "",
    "x",
    "-1",
    "%00",
    "9" * 30,
    "0001-01-01",
    "9999-12-31",
    "999999w",
    "0s",
    "*" * 9,
    "x" * 2000,
)


def test_a_user_sees_nodes_and_nothing_of_others(machine):
    alice = machine.centre.user("alice")
    look = Reader(alice)
    for address in FOR_ADMINS:
        assert "for the cluster's admins" in look(address, 403).text
    for command in ("queues", "nodes --now", "nodes --busy", "health", "hooks status", "webhooks list"):
        assert "only admins" in alice.refusal(f"pbslife {command}")
    for address in (*FOR_ALL, f"/calendar?date={machine.since}"):
        html = look.request(address).text
        assert [word for word in ("bob", "classified", "2.mars", "R3", "has jobs") if word in html] == []
    assert [row["Your runs"] for row in look("/nodes").table("Nodes")] == alice.rows("pbslife nodes", "runs")
    assert "bad dimm" in look("/nodes/n3").text
    assert look("/nodes/mars").link("1.mars")


def test_text_stays_text_and_no_address_is_a_fault(machine):
    look = Reader(machine.centre.admin)
    for address in ("/outages", "/nodes/n2", "/hooks", "/events", "/health"):
        page = look(address)
        assert ("<script>alert(1)" in page.text, page.main.find("script")) == (True, None)
    for address, parameters in {
        "/machine": "since",
        "/queues": "since queue",
        "/nodes": "name state sort page",
        "/nodes/n2": "since",
        "/outages": "name state",
        "/calendar": "view date",
        "/waste": "by since",
        "/events": "type user id day before",
    }.items():
        for target in (f"{address}?{name}={bad}" for name in parameters.split() for bad in BAD_VALUES):
            assert look.request(target).status_code in (200, 400), target
    for name in ("absent", "*", "n%3F", "*" * 9):
        look(f"/nodes/{name}", 404)


@pytest.fixture
def look(store, store_location):
    return Reader(Person(PBSLIFE_STORE=store_location))


def test_an_empty_store_says_what_to_do(look, store_location):
    for address in {*FOR_ADMINS, *FOR_ALL} - {"/nodes/n2"}:
        assert look(address).main.select(".empty p"), address
    assert "Start `pbslife collect`" in Person(PBSLIFE_STORE=store_location).refusal("pbslife queues")


def test_an_event_links_to_its_job_only_if_that_has_a_page(store, look):
    turned_away = asked(types.JOB_REFUSED, "2.venus", START, "root", {"Job_Name": "late"})
    Bank(store).feed(*whole_job("1.mars", START, 1), turned_away)
    page = look("/events").main
    assert "2.venus" in page.text
    assert {link["href"] for link in page.select('a[href^="/jobs/"]')} == {"/jobs/1.mars"}


def test_a_job_that_was_turned_away_has_a_link_only_on_its_own_cluster(store, look):
    with store.write() as connection:
        save_cluster(connection, ClusterStatus("venus"))
    at_home = [event._replace(cluster="venus") for event in whole_job("2.venus", START, 1)]
    Bank(store).feed(*at_home, asked(types.JOB_REFUSED, "2.venus", START, "root", {"Job_Name": "late"}))
    page = look("/events?cluster=mars").main
    assert "2.venus" in page.text
    assert not page.select('a[href^="/jobs/"]')
    assert look("/events?cluster=venus").main.select('a[href^="/jobs/2.venus"]')


def test_events_come_a_page_and_a_stretch_at_a_time(store, look, monkeypatch):
    def pages(address):
        page = look(address)
        older = page.main.find("a", rel="next")
        numbers = [int(row["id"].removeprefix("event-")) for row in page.main.select("tbody tr")]
        return [numbers, *(pages(older["href"]) if older else ())]

    store_events(store, 1, type="pbs.job.ended", at=1767225600)
    store_events(store, 119)
    monkeypatch.setattr(latest, "SEARCHED_EVENTS", 55)
    assert pages("/events") == [list(range(top, max(top - 50, 0), -1)) for top in (120, 70, 20)]
    assert pages("/events?type=ended") == [[], [], [1]]
    assert pages("/events?day=2026-01-01") == pages("/events?id=1") == [[1]]


def test_a_large_map_leads_to_smaller_ones(store, look, monkeypatch):
    monkeypatch.setattr(nodes, "MOST_CELLS", 20)
    Bank(store).feed(*(node_event(f"n{number:03}", 1767225600, down=number == 77) for number in range(130)))
    page = look("/nodes")
    assert (len(page.table("Nodes")), len(page.main.select(".node-groups li"))) == (50, 13)
    assert "n07* 10 nodes, 1 out" in page.text
    assert len(look(page.link("n07*")).main.select(".node-map a")) == 10


def test_a_busy_node_shows_its_newest_runs_and_a_full_day_leads_on(machine, monkeypatch):
    monkeypatch.setattr(nodes, "_RUNS_READ", 3)
    monkeypatch.setitem(calendar.SHOWN_IN_A_DAY, "month", 1)
    monkeypatch.setitem(calendar.SHOWN_IN_A_DAY, "day", 1)
    bank, look = machine.centre.bank, Reader(machine.centre.admin)
    for number in range(10, 14):
        bank.feed(*whole_job(f"{number}.mars", machine.start + number, 1, more="exec_host=mars/0"))
    assert [row["Outcome"] for row in look("/nodes/mars").table("Runs")] == ["running"]
    bank.feed(*reservation("R20.mars", machine.start + 15 * HOUR, "alice", "chem"))
    day = look(look(f"/calendar?date={machine.since}").link("1 more"))
    assert "R20.mars" in look(day.main.select_one(".pager [rel=next]")["href"]).text


def test_a_login_nodes_operations_and_plots_load_no_sqlalchemy():
    modules = "pbslife.api.remote_operations, pbslife.outputs.report.time_axis, pbslife.cli.queues"
    subprocess.run(
        [sys.executable, "-c", f"import sys, {modules}; assert 'sqlalchemy' not in sys.modules"], check=True
    )
