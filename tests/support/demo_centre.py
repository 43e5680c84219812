"""The centre of `pbslife demo --web`, which is started once for all the tests that look at it.

It goes on in real time, and tests change it. So none may count on a figure that another could move.
Leave the account batteries empty, so that the bank goes on holding the job anode.
"""

import os
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urljoin

import pytest
import requests

from tests.support.portal import Page, started

PERSONAS = {"user": "a user", "pi": "a PI", "admin": "the admin"}


class Centre(NamedTuple):
    link: str
    folder: Path

    @property
    def store(self):
        return self.folder / "pbslife.db"

    @property
    def config(self):
        """With this in PBSLIFE_CONFIG, a command has the portal's settings and store."""
        return self.folder / "demo-pbs-home" / "pbslife.toml"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """With xdist's `--dist loadgroup`, one worker gets them all."""
    for item in items:
        if "demo_centre" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("centre"))


@pytest.fixture(scope="session")
def demo_centre(tmp_path_factory):
    folder = tmp_path_factory.mktemp("centre")
    with started("demo", "--web", "--dir", folder, env=os.environ | {"PBSLIFE_CONFIG": os.devnull}) as link:
        yield Centre(link, folder)


def look_as(page, persona):
    """Press the switch for "user", "pi" or "admin" in a Playwright page, and wait for the next page."""
    with page.expect_navigation():
        page.get_by_role("group", name="Look as").get_by_role("button", name=PERSONAS[persona]).click()


class Visitor(requests.Session):
    """Opens a portal's link without a browser."""

    def __init__(self, link):
        super().__init__()
        self.trust_env, self._link = False, link
        self.first = Page(self.open(link).text)

    def open(self, address):
        return self.get(urljoin(self._link, address), timeout=60)

    def send_form(self, address, **fields):
        if "form_token" not in fields:
            fields["form_token"] = self.first.html.select_one("[name=form_token]")["value"]
        return self.post(urljoin(self._link, address), fields, timeout=60)

    def look_as(self, persona):
        return self.send_form("/look-as", persona=persona)
