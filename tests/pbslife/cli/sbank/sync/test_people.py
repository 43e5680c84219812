import csv
import io

import pytest

from pbslife.bank.managers import managers
from tests.support.bank import queued

FILE = """account,parent,title,addresses,pi,deputies,members,award,amount
chem,science,Catalysis,a@example.org,alice,bob,alice bob,A,100
science,,,,dean,,,S,1000
physics,science,,,dave,,dave bob,P,200
"""


@pytest.fixture
def location(store_location):
    return store_location


def members(sbank):
    return dict(sbank.rows("project list -v", "account", "members"))


def test_a_dry_run_lists_what_the_real_one_does_and_writes_nothing(sheet, sbank):
    before = sheet.stored()
    planned = sheet(FILE, "--dry-run")
    said = sbank(sheet.line(FILE, "--dry-run")).splitlines()
    assert sheet.stored() == before
    assert said[0].split() == ["ROW", "ACCOUNT", "CHANGE", "NAME", "HOURS", "UNIT", "DETAIL"]
    assert said[-2:] == [
        "3 accounts created, 2 details set, 3 PIs added, 1 deputy added, 4 members added,"
        " 3 awards deposited.",
        "This was a dry run, so nothing has changed.",
    ]
    assert len(list(csv.DictReader(io.StringIO(sbank(sheet.line(FILE, "--dry-run --format csv")))))) == 16
    assert sheet(FILE) == planned
    assert members(sbank) == {"chem": ["alice", "bob"], "physics": ["bob", "dave"], "science": []}
    assert sbank(sheet.line(FILE)) == "The bank already agrees with the file.\n"


def test_every_change_is_on_record_with_its_author(sheet, monkeypatch):
    monkeypatch.setattr("pbslife.logins.login_name", lambda: "grace")
    before = sheet.stored()["bank_changes"]
    sheet(FILE, "--reason 'round 4'")
    stored = sheet.stored()
    made = stored["bank_changes"] - before
    assert {row.action for row in made} == {"created", "details", "manager", "member-added", "default"}
    assert {row.author for row in made} == {"grace"}
    assert {(row.author, row.reason) for row in stored["bank_entries"]} == {("grace", "round 4")}


def test_an_absent_column_or_an_empty_cell_loses_nothing(sheet):
    sheet(FILE)
    assert sheet("account\nchem") == []
    assert sheet(FILE.splitlines()[0] + "\nchem,,,,,,,A,") == []
    assert sheet("account,pi\nchem,\nphysics,", "--remove-accounts") == []


def test_none_clears_and_a_value_replaces(sheet):
    sheet(FILE)
    assert sheet("account,parent,title,addresses,pi\nchem,none,None,b@example.org,bob") == [
        "chem account moved parent science -> none",
        "chem detail set title Catalysis -> none",
        "chem detail set addresses a@example.org -> b@example.org",
        "chem PI removed alice",
        "chem deputy removed bob",
        "chem PI added bob",
    ]
    with sheet.bank.store.read() as connection:
        assert managers(connection, "mars", ["chem"]) == {"chem": {"bob": True}}


def test_members_are_removed_only_on_request(sheet, sbank):
    sheet(FILE)
    assert sheet("account,members\nchem,alice\nchem,carol") == ["chem member added carol"]
    assert sheet("account,members\nchem,alice\nchem,carol", "--remove-members") == ["chem member removed bob"]
    assert sheet("account,deputies\nchem,", "--remove-members") == ["chem deputy removed bob"]
    assert members(sbank) == {"chem": ["alice", "carol"], "physics": ["bob", "dave"], "science": []}
    assert "no column members" in sheet.refusal("account\nchem", "--remove-members")


def test_default_accounts_stay(sheet, sbank):
    sheet("account,members\nzoo,bob\nbio,bob")
    sheet("account,members\nart,bob\nbio,bob\nzoo,bob", "--remove-members")
    assert sbank("user account -u bob").split() == ["zoo"]


def test_an_absent_account_goes_on_request_and_comes_back_whole(sheet, sbank, clock):
    sheet(FILE)
    assert sheet("account\nchem", "--remove-accounts") == [
        "physics account deleted",
        "physics member removed bob",
        "physics member removed dave",
        "physics award ended P deposit 3 of 200 CPU hours",
    ]
    assert list(members(sbank)) == ["chem", "science"]
    clock(1)
    sheet(FILE)
    assert sbank("balance statement -b physics") == "200\n"


def test_an_account_with_live_jobs_is_not_removed(sheet):
    sheet(FILE)
    sheet.bank.feed(queued("1.mars", sheet.bank.now, account="physics"))
    assert "physics is absent, but has live jobs" in sheet.refusal("account\nchem", "--remove-accounts")


def test_a_tree_can_be_turned_over_but_not_into_a_ring(sheet, sbank):
    sheet(FILE)
    assert "would be its own ancestor" in sheet.refusal("account,parent\nscience,chem")
    sheet("account,parent\nscience,new\nnew,chem\nchem,none")
    parents = dict(sbank.rows("project list -v", "account", "parent"))
    assert parents == {"chem": None, "new": "chem", "physics": "science", "science": "new"}
