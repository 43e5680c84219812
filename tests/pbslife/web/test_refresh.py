"""A live page in a browser, while the store changes under it."""

from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from pbslife.store.database import Store
from tests.support.bank import START, Bank, ended, queued, started
from tests.support.browser import chromium, opened
from tests.support.portal import started as portal


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def bank(tmp_path):
    with Store(tmp_path / "pbslife.db", create=True) as store:
        bank = Bank(store)
        bank.create("chem", 1000)
        bank.feed(*(queued(f"{number}.mars", START + number) for number in range(1, 46)))
        yield bank


@pytest.fixture
def running():
    """Closing it stops the portal."""
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def page(browser, bank, running):
    link = running.enter_context(portal("web", "--store", bank.store.location))
    with opened(browser, link) as page:
        page.clock.install()
        page.goto("/jobs?since=all")
        yield page


def wait_a_minute(page):
    page.clock.fast_forward(60_000)


def row(page, job):
    return page.get_by_role("row").filter(has=page.get_by_role("link", name=job, exact=True))


def test_figures_change_and_the_reader_keeps_their_place(page, bank):
    page.get_by_label("Name or id").fill("half a wo")
    page.get_by_text("More filters").click()
    link = page.get_by_role("link", name="20.mars", exact=True)
    link.focus()
    link.evaluate("link => link.scrollIntoView()")
    top = link.bounding_box()["y"]
    bank.feed(started("20.mars", START + 60, ctime=START + 20), queued("46.mars", START + 70))

    wait_a_minute(page)

    expect(row(page, "20.mars")).to_contain_text("running")
    expect(page.locator("tbody tr").first).to_contain_text("46.mars")
    expect(link).to_be_focused()
    assert link.bounding_box()["y"] == pytest.approx(top, abs=1)
    expect(page.get_by_label("Name or id")).to_have_value("half a wo")
    expect(page.get_by_role("textbox", name="Queue")).to_be_visible()


def test_rows_change_their_order_round_the_one_that_has_the_focus(page, bank):
    page.goto("/jobs?since=all&sort=-run_seconds")
    link = page.get_by_role("link", name="20.mars", exact=True)
    link.focus()
    for job, hours in (20, 2), (30, 3), (10, 1):
        made = {"ctime": START + job}
        bank.feed(started(f"{job}.mars", START + 60, **made), ended(f"{job}.mars", START + 60, hours, **made))

    wait_a_minute(page)

    expect(page.locator("tbody tr").first).to_contain_text("30.mars")
    expect(link).to_be_focused()
    shown = page.locator("tbody th").all_inner_texts()
    page.reload()
    assert shown == page.locator("tbody th").all_inner_texts()


def test_updates_can_be_paused(page, bank):
    asked = []
    page.on("request", lambda request: asked.append(request.resource_type))
    page.get_by_role("button", name="Pause updates").click()
    bank.feed(queued("46.mars", START + 70))

    wait_a_minute(page)
    page.get_by_role("button", name="Resume updates").click()

    expect(row(page, "46.mars")).to_be_visible()
    assert asked.count("fetch") == 1


def test_a_page_that_cannot_be_refreshed_says_so_and_keeps_its_rows(browser, bank, running):
    with browser.new_page() as page:
        page.clock.install()
        link = running.enter_context(portal("web", "--store", bank.store.location))
        page.goto(link.replace("/?", "/jobs?since=all&"))
        running.close()

        wait_a_minute(page)

        expect(page.get_by_role("status")).to_contain_text("stopped updating")
        expect(row(page, "45.mars")).to_be_visible()
