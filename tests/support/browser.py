"""Drives the portal in chromium. A console error, or a request to another host, fails the test."""

import shutil
from contextlib import contextmanager
from urllib.parse import urljoin

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import sync_playwright

WIDE, NARROW = 1280, 375


@contextmanager
def chromium():
    program = shutil.which("chromium")
    if program is None:
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as browser:
        yield browser


@contextmanager
def opened(browser, link, width=WIDE, **options):
    """Yield a Playwright page, in which `goto("/jobs")` works."""
    root, faults = urljoin(link, "/"), []
    with browser.new_context(base_url=root, viewport={"width": width, "height": 850}, **options) as context:
        page = context.new_page()
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("request", lambda request: request.url.startswith(root) or faults.append(request.url))
        page.goto(link)
        yield page
    assert faults == []


def flaws(page):
    """What axe finds, and whether the page is wider than its window."""
    found = [
        f"{one['id']}: {one['nodes'][0]['html'][:200]} {one['nodes'][0].get('failureSummary')}"
        for one in Axe().run(page).response["violations"]
    ]
    is_too_wide = page.evaluate("document.documentElement.scrollWidth > innerWidth")
    return found + ["the page scrolls sideways"] * is_too_wide
