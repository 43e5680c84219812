"""An erasure in a store that every part of pbslife has filled."""

import re
from unittest import mock

import pytest

from pbslife.upkeep.erasure import erasing
from tests.support import erasure
from tests.support.erasure import folder_bytes, places, pseudonym_in, store_bytes, unordered
from tests.whole_site.site import whole_site
from tests.whole_site.test_seeds import chosen_seeds, live_through

postgresql_url = erasure.own_database


def figures(site, name=None, pseudonym=None):
    assert site.listing("sbank audit") == []
    lines = "pbslife usage --by user", "pbslife runs", "pbslife jobs --subjobs", "sbank transactions"
    found = {line: unordered(site.listing(line), name, pseudonym, ["name", "reason"]) for line in lines}
    for account in site.books.open_accounts():
        for unit in site.books.all_units():
            found[account, unit] = site.admin(f"sbank balance statement -b {account} --unit {unit}")
    return found | {"events": [(one["id"], one["sequence"]) for one in site.listing("pbslife events")]}


@pytest.mark.parametrize("seed", chosen_seeds()[:1])
def test_the_name_is_in_no_byte_and_no_total_changes(seed, tmp_path, store_location, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    with whole_site(seed, tmp_path, store_location) as site:
        live_through(site)
        site.wait(600)
        remove_what_restores_left(site)
        assert places(store_bytes(store_location), "alice")
        before = figures(site, "alice", "erased-ababababab")
        with (
            mock.patch.object(erasing, "COLLECTOR_WAIT_SECONDS", 0),
            mock.patch("secrets.token_hex", lambda size: "ab" * size),
        ):
            pseudonym_in(site.command("pbslife store erase --user alice --yes"))
        assert places(store_bytes(store_location), "alice") == []
        site.collect()
        assert places(folder_bytes(site.host.server.folder), "alice") == []
        assert figures(site) == before
        site.admin("pbslife store rebuild")
        site.admin(f"pbslife import {site.host.server.accounting}")
        assert figures(site) == before
        assert places(store_bytes(store_location), "alice") == []
        assert site.complaints() == []


def remove_what_restores_left(site):
    for path in [*site.folder.glob("pbslife-replaced-*"), *site.host.server.folder.glob("*.steps")]:
        path.unlink()
    refusal = site.command("pbslife store erase --user alice --dry-run").stderr
    with site.host.store.write() as connection:
        for schema in re.findall(r"the schema (\w+)", refusal):
            connection.exec_driver_sql(f"DROP SCHEMA {schema} CASCADE")
