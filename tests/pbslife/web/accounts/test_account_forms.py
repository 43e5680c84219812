"""Members, caps and transfers, on the store and through the API."""

import time
from concurrent.futures import ThreadPoolExecutor

from pbslife.api import client, tokens
from pbslife.errors import TemporaryError
from tests.support.bank import DAY
from tests.support.portal import Reader, words

MEMBERS, TRANSFER = "/accounts/chem/members", "/accounts/science/transfer"
ORDER = {"from": "chem", "to": "bio", "hours": "50.5", "reason": "<i>June"}


def available(site):
    return site.admin.rows("balance list --parent science", "available_hours")


def filled(page, name):
    """What the fields of that name hold."""
    fields = page.main.select(f"input[name={name}]:not([type=hidden]), select[name={name}] [selected]")
    return [field["value"] for field in fields]


def test_a_manager_adds_caps_and_removes_members_and_it_is_on_record(site, manager):
    site.admin("project useradd -a classified -u dee")
    read = Reader(manager)
    page = read.submit(read(MEMBERS), "Add", users="cy, dee", reason="new students")
    assert "cy is a member of chem." in page.text
    assert ("dee", "classified") in site.admin.rows("user list", "user", "default_account")
    page = read.submit(page, "Set the cap", users="cy", hours="1,000")
    assert "cy may use 1,000 CPU hours of chem" in page.text
    page = read.submit(page, "Lift")
    assert [tuple(row.values())[:3] for row in page.table("Caps")] == [("bob", 91, 31), ("cy", 1000, 1000)]
    assert manager.rows("balance statement -a chem", "user_cap_hours") == [None, 91, 1000, None]
    asked = read.submit(page, "Remove")
    assert "Remove alice from chem ?" in asked.text
    assert "alice" in manager.rows("project show -a chem", "members")[0]
    assert "Removed alice from chem." in read.submit(asked, "Yes, remove", reason="has left").text
    assert manager.rows("project show -a chem", "members") == [["bob", "cy", "dee"]]
    told = [row["Change"] for row in read("/accounts/chem/changes").table("Changes")]
    assert len(told) == len(manager.rows("changes -a chem"))
    assert told[:3] == ["Removed alice has left", "Lifted the cap of alice on CPU hours", 1000]


def test_a_mistake_says_why_and_keeps_what_was_typed(site, manager):
    read = Reader(manager)
    page = read.submit(read(MEMBERS), "Add", 400, users="cy <b>", reason="why")
    assert "Nothing was changed. '<b>' cannot name a user" in page.text
    assert (filled(page, "users"), filled(page, "reason")) == (["cy <b>"], ["why", ""])
    page = read.submit(page, "Set the cap", 400, users="bob", hours="lots")
    assert "not 'lots'" in page.text
    assert (filled(page, "users"), filled(page, "hours")) == (["", "bob"], ["lots"])
    assert (
        "two different accounts" in read.submit(read(TRANSFER), "Review", 400, **ORDER | {"to": "chem"}).text
    )
    assert "no account 'x'" in read.submit(read(TRANSFER), "Review", 400, **ORDER | {"to": "x"}).text
    order = ORDER | {"hours": "201"}
    page = read.submit(read.submit(read(TRANSFER + "?hours=3"), "Review", **order), "Yes, move them", 400)
    assert "chem has only 200 CPU hours available" in page.text
    assert {name: filled(page, name)[0] for name in order} == order
    assert available(site) == [200, 200]


def test_a_transfer_is_confirmed_and_made_once_by_however_many_processes(site, manager, monkeypatch):
    # Only the key may stop a repeat here.
    monkeypatch.setattr("pbslife.bank.transfers.REPEAT_SECONDS", -DAY)
    read = Reader(manager)
    form = read(TRANSFER)
    asked, asked_again = (read.submit(form, "Review", **ORDER) for _ in range(2))
    assert "Move 50.5 CPU hours from chem to bio ?" in asked.text
    assert filled(read(asked.link("Change")), "hours") == ["50.5"]
    assert available(site) == [200, 200]
    others = [Reader(manager) for _ in range(3)]
    for other in others:
        other.client.set_cookie("pbslife-form", read.client.get_cookie("pbslife-form").value)
    for name, setting in manager.environment.items():
        monkeypatch.setenv(name, setting)
    fields = {one["name"]: one["value"] for one in asked.main.select("form input")}
    with ThreadPoolExecutor() as pool:
        replies = list(pool.map(lambda other: other.client.post(TRANSFER, data=fields), others))
    assert [reply.status_code for reply in replies] == [200] * 3
    done = read.submit(asked_again, "Yes, move them")
    assert words(done.main.select_one("#outcome")).startswith("Moved 50.5 CPU hours from chem to bio.")
    assert available(site) == [250.5, 149.5]
    read.submit(read.submit(done, "Review", **ORDER), "Yes, move them")
    assert available(site) == [301, 99]
    read.submit(read.submit(form, "Review", **ORDER | {"hours": "9"}), "Yes, move them")
    assert available(site) == [310, 90]


def test_a_transfer_whose_reply_was_lost_can_be_sent_again(site, monkeypatch):
    send, methods = client.Client._send, set()

    def lose_reply(self, request, payload):
        reply = send(self, request, payload)
        methods.add(request.method)
        if "POST" in methods:
            raise TemporaryError("no answer")
        return reply

    read = Reader(site.user("pia"))
    asked = read.submit(read(TRANSFER), "Review", **ORDER)
    with monkeypatch.context() as patch:
        patch.setattr(client, "RETRY_SECONDS", (0,))
        patch.setattr(client.Client, "_send", lose_reply)
        lost = read.submit(asked, "Yes, move them", 503)
    assert "never done twice" in lost.text
    assert "Moved 50.5 CPU hours" in read.submit(lost, "Yes, move them").text
    assert available(site) == [250.5, 149.5]


def test_a_form_whose_key_may_have_been_forgotten_is_refused(site):
    read = Reader(site.user("pia"))
    asked = read.submit(read(TRANSFER), "Review", **ORDER)
    for key in (f"{int(time.time()) - 8 * DAY}-ab", ""):
        assert "too old" in read.submit(asked, "Yes, move them", 400, key=key).text
    assert available(site) == [200, 200]


def test_where_writes_are_off_pages_say_what_to_do_and_change_nothing(site):
    writer = Reader(site.user("pia"))
    asked = writer.submit(writer(TRANSFER), "Review", **ORDER)
    for person in (site.admin, site.user("pia", tokens.USER)):
        read = Reader(person)
        for address, command in ((MEMBERS, "sbank project useradd -a chem"), (TRANSFER, "sbank transfer")):
            assert command in read(address).text
            assert not read(address).main.select("form[method=post]")
        read.client.set_cookie("pbslife-form", writer.client.get_cookie("pbslife-form").value)
        read.submit(asked, "Yes, move them", 403)
    assert available(site) == [200, 200]
