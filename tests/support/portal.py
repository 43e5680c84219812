"""Reads the portal as one of `tests.support.people` would, without a browser."""

import os
import re
import subprocess
import sys
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from unittest import mock
from urllib.parse import parse_qs, urldefrag, urljoin, urlsplit

from bs4 import BeautifulSoup

from pbslife.config import load_config
from pbslife.web.app import build_app
from pbslife.web.backends import opener
from pbslife.web.guard import LOOPBACK, Guard


def words(element):
    return " ".join(element.get_text(" ").split())


def value(element):
    """The exact figure that an element shows, or else its words."""
    return float(data["value"]) if (data := element.find("data")) else words(element)


class Page:
    def __init__(self, html):
        self.html = BeautifulSoup(html, "html.parser")
        self.main = self.html.main or self.html
        self.text = words(self.main)

    def table(self, label):
        """Its rows, each from heading to `value`."""
        table = self.main.find("table", attrs={"aria-label": label})
        assert table, f"no table {label!r} in: {self.text}"
        headings = [words(cell) for cell in table.thead.tr.find_all(["th", "td"])]
        rows = (row.find_all(["th", "td"]) for row in table.select("tbody tr"))
        return [dict(zip(headings, map(value, cells), strict=False)) for cells in rows]

    @property
    def tiles(self):
        return {
            words(tile.find("span", recursive=False)): value(tile.b) for tile in self.main.select(".tile")
        }

    @property
    def facts(self):
        return {words(term): value(term.find_next_sibling("dd")) for term in self.main.select(".facts dt")}

    def link(self, text):
        found = [link["href"] for link in self.html.select("a[href]") if words(link) == text]
        assert found, f"no link {text!r} in: {self.text}"
        return found[0]

    @property
    def addresses(self):
        return [link["href"] for link in self.html.select("a[href]") if not link["href"].startswith("#")]


class Reader:
    """The portal that `pbslife web` would give that person."""

    def __init__(self, person):
        self._environment = person.environment
        with mock.patch.dict(os.environ, self._environment):
            app = build_app(opener(load_config()), Guard(LOOPBACK, "secret"))
        app.testing = True
        self.client = app.test_client()
        self.client.get("/?token=secret")

    def request(self, address, **options):
        with mock.patch.dict(os.environ, self._environment):
            return self.client.open(address, follow_redirects=True, buffered=True, **options)

    def __call__(self, address, status=200, **options):
        reply = self.request(address, **options)
        assert reply.status_code == status, reply.text
        return Page(reply.text)

    def submit(self, page, button, status=200, **typed):
        """Fill in the form that has this button, and press it."""
        form = next(one for one in page.main.select("form button") if words(one) == button).find_parent(
            "form"
        )
        fields = {one["name"]: one.get("value", "") for one in form.select("input[name]")}
        for menu in form.select("select"):
            fields[menu["name"]] = (menu.find("option", selected=True) or menu.option)["value"]
        assert set(typed) <= set(fields), fields
        if form.get("method") == "post":
            return self(form["action"], status, method="POST", data=fields | typed)
        return self(form["action"], status, query_string=fields | typed)


@contextmanager
def started(*arguments, **options):
    """Type a `pbslife` command that prints a portal's link, and yield that link."""
    command = [Path(sys.executable).with_name("pbslife"), *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            links = (
                found[0] for line in process.stdout if (found := re.search(r"http://\S+token=\S+", line))
            )
            link = next(links, None)
            assert link, f"{command} printed no link"
            yield link
        finally:
            process.terminate()
            process.communicate(timeout=60)


def kind_of(address):
    """Addresses of one kind differ only in the thing that they name, and in their parameters' values."""
    parts = urlsplit(address)
    steps = parts.path.split("/")
    return "/".join([*steps[:2], *("*" for _ in steps[2:3]), *steps[3:]]), frozenset(parse_qs(parts.query))


def tour(look, each=1, kind=kind_of):
    """Follow links from the home page, to a few addresses of each kind. `look` gives an address's links."""
    waiting, seen, kinds = ["/"], {"/"}, Counter()
    for here in waiting:
        for address in look(here):
            address = urldefrag(urljoin(here, address)).url
            if address.startswith("/") and address not in seen and kinds[kind(address)] < each:
                kinds[kind(address)] += 1
                seen.add(address)
                waiting.append(address)
    return waiting
