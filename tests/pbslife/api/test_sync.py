from uuid import uuid4

import pytest

from pbslife.api import tokens
from tests.support import cli
from tests.support.bank import Bank
from tests.support.serving import serving

FILE = "account;members;award;amount;start\nchem;alice, bob;A;1 000;2026-01-01\n"


@pytest.fixture
def portal(store):
    """Posts a request with a new token of that role."""
    Bank(store)
    with serving(store, writes=True) as api:

        def post(role=tokens.ADMIN_WRITER, user=None, **body):
            caller = api.caller(role, user, name=f"portal-{uuid4().hex}")
            return caller("/v1/sync", method="POST", json=body, headers={"Idempotency-Key": uuid4().hex})

        yield post


@pytest.fixture
def sbank(store_location, monkeypatch):
    monkeypatch.setenv("TZ", "UTC")
    monkeypatch.setenv("PBS_CONF_FILE", "/nonexistent")
    return lambda *arguments: cli.listing("sbank", *arguments, "--store", store_location)


def test_a_portal_does_what_the_command_does(portal, sbank, tmp_path):
    (path := tmp_path / "sheet.csv").write_text(FILE)
    planned = sbank("sync", path, "--dry-run")
    assert portal(csv=FILE, dry_run=True).json()["changes"] == planned
    assert sbank("project", "list") == []
    assert portal(csv=FILE, reason="round 4").json() == {
        "dry_run": False,
        "summary": "1 account created, 2 members added, 1 award deposited.",
        "changes": planned,
        "notes": [],
    }
    assert portal(csv=FILE).json()["changes"] == sbank("sync", path) == []
    [entry] = sbank("transactions")
    assert ("portal-" in entry["author"], entry["reason"]) == (True, "round 4")


def test_removing_takes_the_flags(portal):
    portal(csv=FILE + "bio;carol")
    fewer = "account,members\nchem,alice"
    assert portal(csv=fewer).json()["changes"] == []
    reply = portal(csv=fewer, remove_members=True, remove_accounts=True).json()
    assert reply["summary"] == "2 members removed, 1 account deleted."


def test_faults_come_by_row(portal, sbank):
    reply = portal(csv=FILE + "bio;;B;1,500\nart;;C;x")
    assert (reply.status_code, [fault["row"] for fault in reply.json()["faults"]]) == (400, [3, 4])
    assert portal(csv=FILE, dryrun=True).status_code == 400
    assert portal(csv="").status_code == 400
    assert sbank("project", "list") == []


def test_only_an_admins_writing_token_will_do(portal, sbank):
    assert portal(tokens.ADMIN, csv=FILE).status_code == 403
    assert portal(tokens.USER_WRITER, "alice", csv=FILE).status_code == 403
    assert sbank("project", "list") == []
