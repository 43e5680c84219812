import time

from tests.support.bank import DAY, queued, whole_job
from tests.support.portal import Reader, value, words


def names(page):
    return [words(link) for link in page.main.select("tbody th a")]


def test_a_user_gets_a_card_for_each_of_their_accounts(site):
    bob = site.user("bob")
    cards = Reader(bob)("/accounts").main.select(".balance")
    shown = [(words(card.h2), value(card.select_one(".available"))) for card in cards]
    assert (
        shown
        == bob.rows("balance list", "account", "available_hours")
        == [("chem", 200), ("classified", 770)]
    )
    assert "Your own cap leaves you 31 of 91" in words(cards[0])
    assert "not in any account yet" in Reader(site.user("nobody"))("/accounts").text


def test_an_admin_finds_those_in_trouble_first_and_can_search_sort_and_page(site):
    now = site.bank.now = int(time.time())
    for number in range(55):
        site.bank.create(f"p{number:02}", 100 + number, members=[], start=now - 9 * DAY)
    site.bank.feed(
        *whole_job("11.mars", now - 5 * DAY, 10, cpus=20, account="p07"),
        *whole_job("12.mars", now - 5 * DAY, 10, cpus=12, account="p40"),
        queued("13.mars", now, cpus=1, walltime=109, account="p09"),
    )
    site.admin("project modify -a p33 --title 'Über <Quarks>'")
    read = Reader(site.admin)
    first = read("/accounts")
    assert names(first) + names(read(first.link("Next"))) == site.admin.rows(
        "balance list --sort state", "account"
    )
    troubled = read(first.link("In trouble (3)"))
    assert [(row["Account"], row["State"]) for row in troubled.table("Accounts")] == [
        ("p07", "used up"),
        ("p09", "none available"),
        ("p40", "running low"),
    ]
    assert site.admin.rows("balance list --trouble", "account") == names(troubled)
    richest = read(first.link("Available")).table("Accounts")
    assert [(row["Available"], row["Limit"]) for row in richest] == site.admin.rows(
        "balance list --sort -available_hours -n 50", "available_hours", "limit_hours"
    )
    assert richest[0]["Account"] == "science"
    assert [row["Account"] for row in read.submit(first, "Show", q="üBER").table("Accounts")] == [
        "p33 Über <Quarks>"
    ]
    assert names(read.submit(first, "Show", member="bob")) == ["chem", "classified"]
    assert "No account matches" in read.submit(first, "Show", q="%").text


def test_a_user_chooses_their_default_account(site):
    bob = site.user("bob")
    read = Reader(bob)
    page = read.submit(read("/accounts"), "Make it my default", account="chem")
    assert "The default account of bob is chem." in page.text
    assert site.admin.rows("user list", "user", "default_account") == [("alice", "chem"), ("bob", "chem")]
