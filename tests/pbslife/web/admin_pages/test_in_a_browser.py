"""An admin's main tasks, on the demo."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import NARROW, WIDE, chromium, flaws, opened
from tests.support.demo_centre import look_as
from tests.support.people import Person


@pytest.fixture(params=[WIDE, NARROW])
def page(demo_centre, request):
    with chromium() as browser, opened(browser, demo_centre.link, request.param) as page:
        look_as(page, "admin")
        yield page


def follow(page, name):
    with page.expect_navigation():
        page.get_by_role("link", name=name).first.click()
    assert flaws(page) == []


def test_from_the_overview_to_a_node_and_to_a_hooks_fault(demo_centre, page):
    follow(page, "Overview")
    expect(page.get_by_role("img", name="down cpus over time")).to_have_count(1)
    follow(page, "See which, and why")
    # Which node it is depends on the hour.
    follow(page, page.locator("tbody th a").inner_text())
    expect(page.locator(".heading")).to_contain_text("Memory errors")
    page.goto("/machine")
    follow(page, "See how to reproduce it")
    command = page.locator(".command").first.inner_text()
    assert "KeyError" in Person(PBSLIFE_CONFIG=str(demo_centre.config))(command)


def test_from_an_outage_and_from_the_calendar_to_their_subjects(page):
    follow(page, "Outages")
    follow(page, re.compile(r"^\d+\.mars$"))
    follow(page, "Calendar")
    follow(page, "hpc101-lab")
    expect(page.locator("main")).to_contain_text("grace")
    follow(page, "Waste")
    follow(page, "Jobs of sybil")
    expect(page.locator("tbody tr").first).to_be_visible()


def test_new_events_come_without_moving_the_one_that_is_being_read(demo_centre):
    with chromium() as browser, opened(browser, demo_centre.link) as page:
        look_as(page, "admin")
        follow(page, "Events")
        newest, read = (page.locator("tbody tr").nth(place).get_attribute("id") for place in (0, 12))
        row = page.locator(f"#{read}")
        row.evaluate("row => row.scrollIntoView()")
        top = row.bounding_box()["y"]
        expect(page.locator("tbody tr").first).not_to_have_attribute("id", newest, timeout=60_000)
        assert row.bounding_box()["y"] == pytest.approx(top, abs=2)
