"""Remakes the pictures in docs/images from the demos. It needs chromium.

python -m tests.docs.make_pictures
"""

import tempfile
from pathlib import Path

from tests.docs.reader import ROOT, Shell, evening_zone
from tests.support.browser import chromium, opened
from tests.support.demo_centre import look_as
from tests.support.portal import started

IMAGES = ROOT / "docs" / "images"


def picture_report(browser, folder):
    shell = Shell(folder, TZ=evening_zone())
    shell.type("pbslife demo --dir demo")
    shell.type("pbslife report --store demo/pbslife.db")
    page = browser.new_page(viewport={"width": 1000, "height": 820})
    page.goto(Path(folder, "report.html").as_uri())
    page.screenshot(path=IMAGES / "report.png")


def picture_portal(browser, folder):
    with started("demo", "--web", "--dir", Path(folder, "centre")) as link, opened(browser, link) as page:
        look_as(page, "pi")
        page.goto("/accounts/polymers")
        page.screenshot(path=IMAGES / "portal.png")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        picture_report(browser, folder)
        picture_portal(browser, folder)
