"""Each figure on an account's pages, against its command's."""

import re
import time

from tests.support.bank import DAY, queued, whole_job
from tests.support.portal import Reader, value, words

VIEWS = ("", "/members", "/statements", "/deposits", "/ledger", "/transfer", "/changes")
FILES = ("/statements/last.html", "/statements/last.csv")


def date(moment):
    return time.strftime("%Y-%m-%d", time.gmtime(moment))


def test_the_overview_has_the_commands_figures(site, manager):
    now = int(time.time())
    site.bank.feed(queued("9.mars", now, cpus=2, walltime=3))
    page = Reader(manager)("/accounts/CHEM")
    rows = manager.rows("balance statement -a chem")
    facts = list(page.facts.values())
    assert value(page.main.select_one(".available")) == rows[0]["available_hours"] == 194
    assert facts[:2] == [rows[0]["usage_hours"], rows[0]["committed_hours"]] == [100, 6]
    assert page.facts["Balance today"] == manager.rows("balance daily -a chem", "balance_hours")[-1] == 200
    assert page.main.select(".unit p time")[0]["datetime"][:10] == date(rows[0]["runs_out_at"])
    used = {row["Member"]: row["Used"] for row in page.table("CPU hours by member")}
    assert used == {row["user"]: row["user_usage_hours"] for row in rows} == {"alice": 40, "bob": 60}
    assert [(row["Amount"], row["Left"]) for row in page.table("Deposits")] == manager.rows(
        "deposits -a chem", "hours", "left_hours"
    )
    assert [row["Job"] for row in page.table("Recent jobs")] == ["9.mars", "2.mars", "1.mars"]
    assert page.link("All jobs") == "/jobs?account=chem"


def test_the_plot_has_each_day_of_the_command_and_an_even_pace(site):
    today = int(time.time()) // DAY * DAY
    site.bank.now = today - 10 * DAY
    site.bank.create("term", 400, start=today - 10 * DAY, end=today + 30 * DAY)
    site.bank.feed(*whole_job("7.mars", today - 3 * DAY, 10, cpus=25, account="term"))
    alice = site.user("alice")
    days = alice.rows("balance daily -a term --ahead")
    assert [day["balance_hours"] for day in days[:11]] == [400] * 7 + [150] * 4
    assert [day["even_hours"] for day in days[:10] + days[11:]] == list(range(390, -1, -10))
    page = Reader(alice)("/accounts/term")
    tips = [tip.text.splitlines()[1:] for tip in page.main.select(".for-wide title")]
    assert len(tips) == len(days) - 1
    assert tips[6] == ["Balance: 150", "Even pace: 320"]
    empty = next(day["day"] for day in days if day["projected_hours"] == 0)
    assert date(alice.rows("balance statement -a term", "runs_out_at")[0]) == empty
    assert time.strftime("Runs out %-d %b", time.strptime(empty, "%Y-%m-%d")) in page.text


def test_a_parent_lists_its_sub_accounts_and_names_those_in_trouble(site, manager):
    site.admin("deduct -a chem -t 200")
    page = Reader(manager)("/accounts/science")
    listed = [(row["Account"], row["Available"]) for row in page.table("Sub-accounts")]
    assert listed == manager.rows("balance list --parent science --sort state", "account", "available_hours")
    assert listed == [("chem", 0), ("bio", 200)]
    assert "Short of hours below this account: chem" in page.text


def test_statements_are_the_commands_to_read_to_print_and_as_csv(site, manager):
    read = Reader(manager)
    month = time.strftime("%Y-%m", time.gmtime(time.time() - 4 * DAY - 4 * 3600))
    page = read.submit(read("/accounts/chem/statements"), "Show", period=month)
    command = f"statement -a chem -p {month} --format"
    assert read.request(page.link("CSV")).text == manager(f"{command} csv")
    assert read.request(page.link("CSV by member")).text == manager(f"{command} csv --members")
    printed, typed = read(page.link("Page to print")), type(page)(manager(f"{command} html"))
    assert words(page.main.select_one(".pair")) == words(typed.main.select_one(".pair"))
    assert words(printed.main.section) == words(typed.main.section)
    assert "bob 60.00" in printed.text
    assert printed.html.style is None
    sheets = [read.request(link["href"]) for link in printed.html.select("link[rel=stylesheet]")]
    assert [one.mimetype for one in sheets] == ["text/css"] * 2


def test_the_ledger_pages_through_every_entry(site, manager):
    start = int(time.time()) - DAY
    site.bank.feed(
        *(one for n in range(60) for one in whole_job(f"{100 + n}.mars", start + n, (n + 1) / 100))
    )
    read = Reader(manager)
    first = read("/accounts/chem/ledger")
    rows = first.table("Ledger") + read(first.link("Earlier")).table("Ledger")
    assert [row["Amount"] for row in rows] == manager.rows("transactions -a chem", "hours")[::-1]
    assert [row["What"] for row in read.submit(first, "Show", user="bob").table("Ledger")] == [
        "Charge for 2.mars"
    ]
    ids = manager.rows("transactions -a chem", "id")
    assert manager.rows(f"transactions -a chem --before {ids[5]} -n 2", "id") == ids[3:5]


def test_a_member_sees_sums_and_only_their_own_jobs_and_cap(site):
    read = Reader(site.user("alice"))
    pages = {view: read(f"/accounts/chem{view}") for view in VIEWS[:5]}
    assert "Your own cap leaves you 30 of 70" in pages[""].text
    assert [row["Cap"] for row in pages["/members"].table("Caps")] == [70]
    for page in pages.values():
        assert "2.mars" not in page.text
        assert not page.main.select("form[method=post]")
        assert not {"/accounts/science", "/accounts/chem/transfer"} & set(page.addresses)
    for view in VIEWS[5:]:
        read(f"/accounts/chem{view}", 403)


def test_a_foreign_account_is_like_one_that_does_not_exist(site):
    alice = site.user("alice")
    read = Reader(alice)
    for view in VIEWS + FILES:
        assert read(f"/accounts/classified{view}", 404).html == read(f"/accounts/absent{view}", 404).html
    foreign, absent = (alice.refusal(f"balance daily -a {name}") for name in ("classified", "absent"))
    assert foreign.replace("classified", "absent") == absent
    assert alice.rows("balance list --search class") == alice.rows("balance list --parent classified") == []


def test_daily_balances_do_not_tell_a_member_when_in_a_day_another_ran(site):
    day = (int(time.time()) // DAY - 2) * DAY
    for number, (name, hour, hours) in enumerate([("early", 1, 6), ("late", 17, 2)]):
        site.bank.now = day - DAY
        site.bank.create(name, 100, members=["alice", "bob"])
        job = {"account": name, "user": "bob", "cpus": 6 // hours}
        site.bank.feed(*whole_job(f"2{number}.mars", day + hour * 3600, hours, **job))
    ask = site.api.caller("user", "alice")
    for since in (day - 1, day, day + 8 * 3600, day + 20 * 3600):
        early, late = (
            [(row["day"], row["balance_hours"]) for row in ask(path).json()["items"]]
            for path in (f"/v1/daily-balances?account={name}&since={since}" for name in ("early", "late"))
        )
        assert early == late
        assert early[-1][1] == 94


def test_an_account_that_only_jobs_have_named_shows_their_use(site):
    site.bank.feed(*whole_job("8.mars", int(time.time()) - DAY, 2, cpus=3, account="<b>odd/one"))
    for person in (site.admin, site.user("alice")):
        read = Reader(person)
        page = read("/accounts/~3Cb~3Eodd~2Fone")
        assert words(page.main.h1) == "<b>odd/one"
        assert [(row["User"], row["CPU hours"]) for row in page.table("Use by user")] == [("alice", 6)]
        assert [row["Job"] for row in page.table("Recent jobs")] == ["8.mars"]
    Reader(site.user("bob"))("/accounts/~3Cb~3Eodd~2Fone", 404)


def test_a_site_with_no_bank_lists_accounts_by_their_use(site):
    site.admin("cluster delete -c mars")
    read = Reader(site.admin)
    page = read("/accounts")
    listed = [(row["Account"], row["CPU hours"]) for row in page.table("Accounts")]
    assert listed == site.admin.rows("pbslife usage --by account --since 30d", "account", "cpu_hours")
    assert listed == [("chem", 100), ("classified", 7)]
    assert len(read(page.link("chem")).table("Recent jobs")) == 2


def test_accounts_in_every_state_have_every_view(site):
    now = site.bank.now = int(time.time())
    site.bank.create("empty", members=[])
    site.bank.create("later", 5, start=now + 9 * DAY)
    site.bank.create("monthly", 5, start=now - 400 * DAY, every="month")
    site.bank.create("over", 5, start=now - 90 * DAY, end=now - 9 * DAY)
    site.bank.create("owing", 5, start=now - 9 * DAY)
    site.bank.feed(*whole_job("8.mars", now - 5 * DAY, 50, account="owing"))
    read = Reader(site.admin)
    states = {
        "empty": "no hours",
        "later": "no hours",
        "monthly": "enough",
        "over": "expired",
        "owing": "used up",
    }
    for name, state in states.items():
        assert words(read(f"/accounts/{name}").main.select_one(".unit .badge")) == state
        for view in (*VIEWS[1:], "?span=year"):
            read(f"/accounts/{name}{view}")


def test_a_bad_address_says_what_is_wrong(site):
    read = Reader(site.user("pia"))
    for address, told in {
        "?sort=size": "Unknown order 'size'",
        "?show=x": "Unknown list 'x'",
        "?page=0": "page must be a number",
        "/chem?span=x": "Unknown span 'x'",
        "/chem/ledger?before=-1": "number of an entry",
        "/chem/ledger?since=soon": "soon",
        "/chem/statements?period=2199": "has not begun",
        "/chem/statements/x.csv": "Cannot read the period",
        "/~00": "UTF-8 text",
    }.items():
        assert told in read(f"/accounts{address}", 400).text


def test_hours_last_through_the_day_that_the_admin_named(site, manager):
    site.admin("project create -a term --parent science")
    site.admin("deposit -a term -t 50 --end 2098-02-28")
    site.admin("deposit -a term -t 50 --end 2099-03-01T12:30")
    read = Reader(manager)
    page = read("/accounts/term")
    assert "50 expire unless they are used by 28 Feb 2098" in page.text
    assert [row["Last day"] for row in page.table("Deposits")] == ["28 Feb 2098", "1 Mar 2099, 12:30"]
    assert read("/accounts?q=term").table("Accounts")[0]["Last day"] == "28 Feb 2098"


def test_the_outlooks_sentences_stand_apart(site):
    site.admin("deduct -a science -t 893")
    site.admin("credit -a chem -t 5")
    site.admin("deposit -a chem -t 9 --start 2098-01-01")
    outlook = Reader(site.admin)("/accounts/chem").main.select(".unit > p")[1]
    assert re.findall(r"\.(\s*)(?:It|With) ", outlook.text) == ["\n"] * 3


def test_a_deleted_account_keeps_its_statements_for_those_who_manage_it(site, manager):
    site.admin("project delete -a chem")
    read = Reader(manager)
    page = read(read("/jobs/2").link("chem"))
    assert "has been deleted" in page.text and "Expired 200.00" in page.text
    assert read.request(page.link("CSV")).text == manager("statement -a chem --format csv")
    assert "Expired 200.00" in read(page.link("Page to print")).text
    former = Reader(site.user("alice"))
    assert "deleted" not in former("/accounts/chem").text
    for address in ("/statements", *FILES):
        assert former(f"/accounts/chem{address}", 404).text == former(f"/accounts/none{address}", 404).text
