"""A user's main tasks, in chromium on the demo."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import NARROW, WIDE, chromium, flaws, opened
from tests.support.demo_centre import look_as


@pytest.fixture(params=[WIDE, NARROW])
def page(request, demo_centre):
    with chromium() as browser, opened(browser, demo_centre.link, request.param) as page:
        look_as(page, "user")
        yield page


def search(page, name):
    page.goto("/jobs")
    page.get_by_label("Name or id").fill(name)
    page.keyboard.press("Enter")
    page.wait_for_url("**/jobs?q=*")


def test_a_user_learns_why_jobs_wait_and_fail(page):
    page.goto("/")
    expect(page.locator("#waiting")).to_contain_text("Release it with qrls")
    expect(page.locator("#running")).to_contain_text("to go")
    assert flaws(page) == []
    page.locator("#failures li", has_text="big-basis").get_by_role("link").first.click()
    expect(page.locator("#why")).to_contain_text("Ask for more memory")
    assert flaws(page) == []


def test_a_user_finds_an_array_and_opens_a_failed_subjob(page):
    search(page, "screen-ligands")
    assert flaws(page) == []
    with page.expect_download() as download:
        page.get_by_role("link", name="Download CSV").click()
    assert ",screen-ligands,alice," in download.value.path().read_text()
    page.locator("tbody th a").first.click()
    expect(page.locator(".map a")).to_have_count(400)
    assert flaws(page) == []
    page.locator(".map a.tone-bad").first.click()
    expect(page.locator("h1")).to_contain_text("failed")


def test_a_user_opens_their_reservation(page):
    page.goto("/reservations")
    assert flaws(page) == []
    page.locator("tbody th", has_text="beamtime").get_by_role("link").click()
    expect(page.locator("#why")).to_contain_text("qsub -q R")
    assert flaws(page) == []
