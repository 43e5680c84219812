"""In the demo, and nowhere else, a visitor chooses as whom to look."""

from urllib.parse import urlsplit

import pytest

from tests.support.browser import NARROW, WIDE, chromium, flaws, opened
from tests.support.cli import listing
from tests.support.demo_centre import Visitor, look_as
from tests.support.portal import Page, started, words


def who(reply):
    return words(Page(reply.text).html.select_one(".who"))


def test_each_persona_sees_only_what_that_reader_may(demo_centre):
    def address(**filters):
        options = [part for name, value in filters.items() for part in (f"--{name}", value)]
        return (
            "/jobs/"
            + listing("pbslife", "jobs", "--store", demo_centre.store, *options, "--limit", 1)[0]["id"]
        )

    addresses = [
        address(name="convert"),
        address(user="erin"),
        address(user="trent"),
        "/accounts/astro",
        "/machine",
    ]

    def statuses():
        return [visitor.open(one).status_code for one in addresses]

    with Visitor(demo_centre.link) as visitor:
        assert (who(visitor.open("/")), statuses()) == ("alice", [200, 404, 404, 404, 403])
        reply = visitor.look_as("pi")
        assert (who(reply), urlsplit(reply.url).path) == ("carol", "/accounts/chem")
        assert statuses() == [200, 200, 404, 404, 403]
        reply = visitor.look_as("admin")
        assert (who(reply).split()[-1], urlsplit(reply.url).path) == ("admin", "/machine")
        assert statuses() == [200] * 5


def test_the_switch_takes_no_unknown_reader_and_no_foreign_form(demo_centre):
    with Visitor(demo_centre.link) as visitor:
        assert visitor.look_as("trent").status_code == 400
        assert visitor.send_form("/look-as", persona="admin", form_token="guessed").status_code == 403
        assert who(visitor.open("/")) == "alice"
        visitor.look_as("admin")
        visitor.cookies.pop(f"pbslife-{urlsplit(demo_centre.link).port}")
        assert visitor.open("/").status_code == 403


def test_pbslife_web_has_no_switch(demo_centre):
    with started("web", "--store", demo_centre.store) as link, Visitor(link) as visitor:
        assert "Look as" not in words(visitor.first.html)
        visitor.cookies.update({"pbslife-form": "token", f"pbslife-persona-{urlsplit(link).port}": "user"})
        assert visitor.send_form("/look-as", persona="user", form_token="token").status_code == 404
        assert who(visitor.open("/")).endswith("admin")


@pytest.mark.parametrize("width", [WIDE, NARROW])
def test_the_switch_works_in_a_browser_and_by_keyboard(demo_centre, width):
    with chromium() as browser, opened(browser, demo_centre.link, width) as page:
        look_as(page, "pi")
        assert page.locator(".personas [aria-pressed=true]").inner_text() == "a PI"
        assert flaws(page) == []
        for _ in ("skip", "a user"):
            page.keyboard.press("Tab")
        with page.expect_navigation():
            page.keyboard.press("Enter")
        assert page.locator(".who").inner_text() == "alice"
