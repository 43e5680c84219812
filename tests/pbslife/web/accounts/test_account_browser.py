"""A PI's main tasks, in chromium on the demo."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import NARROW, WIDE, chromium, flaws, opened
from tests.support.demo_centre import look_as


@pytest.fixture(params=[WIDE, NARROW])
def page(request, demo_centre):
    with chromium() as browser, opened(browser, demo_centre.link, request.param) as page:
        look_as(page, "pi")
        yield page


def open_tab(page, name):
    page.get_by_role("navigation", name="This account").get_by_role("link", name=name).click()


def test_a_pi_finds_an_account_that_runs_low_and_moves_hours_to_it(page):
    page.goto("/accounts")
    assert flaws(page) == []
    page.get_by_role("main").get_by_role("link", name="polymers").click()
    expect(page.get_by_role("img", name="The balance of core hours over time")).to_contain_text("Runs out")
    assert flaws(page) == []
    page.get_by_role("link", name="Move hours here").click()
    page.get_by_role("combobox", name="From").select_option("catalysis")
    page.get_by_label("Amount").fill("2")
    page.get_by_label("Reason").fill(reason := f"at a width of {page.viewport_size['width']}")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Move 2 core hours from catalysis to polymers?")).to_be_visible()
    assert flaws(page) == []
    page.get_by_role("button", name="Yes, move them").dblclick()
    expect(page.locator("#outcome")).to_contain_text("Moved 2 core hours from catalysis to polymers.")
    page.reload()
    expect(page.locator("#outcome")).to_contain_text("Moved 2 core hours")
    open_tab(page, "Ledger")
    expect(page.get_by_text(reason)).to_have_count(1)
    assert flaws(page) == []


def test_a_pi_adds_and_removes_a_member_and_prints_a_statement(page):
    page.goto("/accounts/catalysis/members")
    page.get_by_label("Login names").fill("newcomer")
    page.keyboard.press("Enter")
    expect(page.locator("#outcome")).to_contain_text("newcomer is a member of catalysis.")
    assert flaws(page) == []
    page.get_by_role("button", name="Remove newcomer").click()
    page.get_by_role("button", name="Yes, remove").click()
    expect(page.locator("#outcome")).to_contain_text("Removed newcomer")
    open_tab(page, "Statements")
    expect(page.get_by_text("Closing balance").first).to_be_visible()
    assert flaws(page) == []
    page.get_by_role("link", name="Page to print").click()
    expect(page.locator(".total > th").first).to_have_css("font-weight", "700")
