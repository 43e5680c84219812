"""Follows the demo's links in a browser, and has axe read each kind of page."""

import pytest

from pbslife.web.app import build_app
from pbslife.web.guard import LOOPBACK, Guard
from tests.support.browser import NARROW, WIDE, chromium, flaws, opened
from tests.support.demo_centre import look_as
from tests.support.portal import tour

ROUTES = build_app(None, Guard(LOOPBACK, None)).url_map.bind("localhost")


def endpoint_of(address):
    return ROUTES.match(address.partition("?")[0])[0]


def kind_of(address):
    """An array's page is unlike a job's."""
    return endpoint_of(address), "%5B%5D" in address


# An admin reaches all of a PI's pages. Each reader's own tasks are tested at both widths.
@pytest.mark.parametrize(
    ("persona", "width", "scheme", "among"),
    [
        ("user", WIDE, "light", {"job.job", "reservations.reservation", "account.account"}),
        ("admin", NARROW, "dark", {"nodes.node", "health.health", "account.members", "account.transfer"}),
    ],
)
def test_every_link_leads_to_a_page_with_no_flaw(demo_centre, persona, width, scheme, among):
    found = {}
    with chromium() as browser, opened(browser, demo_centre.link, width, color_scheme=scheme) as page:
        look_as(page, persona)

        def look(address):
            if address.partition("?")[0].endswith(".csv"):
                assert page.request.get(address).ok, address
                return []
            assert page.goto(address).status == 200, address
            found[address] = flaws(page)
            return page.eval_on_selector_all("a[href]", "all => all.map(link => link.getAttribute('href'))")

        tour(look, kind=kind_of)

    assert {address: some for address, some in found.items() if some} == {}
    assert among <= set(map(endpoint_of, found))
