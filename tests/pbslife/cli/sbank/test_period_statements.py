"""`sbank statement`, from typed commands to what is read."""

import csv
import io
import json
from datetime import UTC, datetime

import pytest
import time_machine

from pbslife.bank import limits, management
from pbslife.bank.model import Purse
from tests.support.bank import HOUR, Bank, units, whole_job

FIGURES = ("opening", "deposits", "charges", "refunds", "expired", "transfers", "corrections", "closing")
PRICED = """
[units.cpu-hours]
label = "core hours"
price = {}
currency = "EUR"
[units.gpu-hours]
label = "GPU hours"
[[tariffs]]
queues = ["gpuq"]
unit = "gpu-hours"
sum = {{ ncpus = 1 }}
[[tariffs]]
unit = "cpu-hours"
sum = {{ ncpus = 1 }}
"""


def at(text):
    return int(datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp())


class Centre:
    def __init__(self, sbank, store, clock, folder):
        self.sbank, self.clock, self.folder, self.jobs = sbank, clock, folder, 0
        self.bank = Bank(store, at("2026-10-01"))

    def on(self, day, *lines):
        self.clock.move_to(at(day))
        for line in lines:
            self.sbank(line)

    def run(self, start, hours, cpus=1, **job):
        self.jobs += 1
        self.bank.feed(*whole_job(f"{self.jobs}.mars", at(start), hours, cpus=cpus, **job))
        self.clock.move_to(at(start) + hours * HOUR + 1)

    def price(self, price, options=""):
        (self.folder / "policy.toml").write_text(PRICED.format(price))
        self.sbank(f"policy apply {self.folder / 'policy.toml'} {options}")

    def figures(self, period, account="chem"):
        [row] = self.sbank.rows(f"statement -a {account} --period {period}", *FIGURES)
        return {name: value for name, value in zip(FIGURES, row, strict=True) if value}


@pytest.fixture
def location(store_location):
    return store_location


@pytest.fixture
def centre(sbank, store, tmp_path):
    with time_machine.travel(at("2026-10-01"), tick=False) as clock:
        made = Centre(sbank, store, clock, tmp_path)
        made.on("2026-10-01", "project create -a chem", "project useradd -a chem -u alice -u bob")
        yield made


def test_a_charge_is_in_the_month_of_its_end_and_a_refund_in_the_month_it_was_made(centre, sbank):
    sbank("deposit -a chem -t 10000")
    centre.run("2026-10-31T20:00", 10, cpus=100)
    centre.run("2026-11-30T20:00", 5, cpus=10, user="bob")
    november = sbank("statement -a chem --period 2026-11")
    centre.on("2026-12-05", "refund job -j 1 -t 400", "deduct -a chem -t 7")
    assert sbank("statement -a chem -p 2026-11") == sbank("statement -p last") == november
    assert november.splitlines() == [
        "Statement of chem for November 2026",
        "Cluster: mars",
        "",
        "CPU hours",
        "  Opening balance   10,000.00",
        "+ Deposits               0.00",
        "- Charges            1,000.00",
        "+ Refunds                0.00",
        "- Expired                0.00",
        "= Closing balance    9,000.00",
        "",
        "  Used by    Charges",
        "  alice     1,000.00",
        "  Total     1,000.00",
    ]
    december = {"opening": 9000, "charges": 50, "refunds": 400, "corrections": -7, "closing": 9343}
    assert centre.figures("2026-12") == december
    assert "December 2026, up to 2026-12-05 00:00 UTC" in sbank("statement")
    whole = {"deposits": 10000, "charges": 1050, "refunds": 400, "corrections": -7, "closing": 9343}
    assert centre.figures("2026-q4") == centre.figures("2026") == whole
    assert sbank.rows("transactions --since 2026-11 --until 2026-12", "hours", "dated") == [
        (-1000, at("2026-11-01T06:00"))
    ]
    assert sbank.rows("statement --members", "user", "charges", "refunds", "billed") == [
        ("alice", 0, 400, -400),
        ("bob", 50, 0, 50),
    ]


def test_months_are_those_of_the_sites_zone(centre, sbank, tmp_path, monkeypatch):
    sbank("deposit -a chem -t 100")
    centre.run("2026-10-31T22:00", 1.5)
    centre.on("2026-12-01")
    assert centre.figures("2026-10")["charges"] == 1.5
    (tmp_path / "site.toml").write_text('timezone = "Europe/Oslo"')
    monkeypatch.setenv("PBSLIFE_CONFIG", str(tmp_path / "site.toml"))
    assert centre.figures("2026-11") == {"opening": 100, "charges": 1.5, "closing": 98.5}


def test_hours_expire_in_their_own_month_and_come_back_for_a_run_that_began_in_it(centre, sbank):
    sbank("deposit -a chem -t 1000 --every month")
    centre.run("2026-10-31T20:00", 10, cpus=30)
    assert centre.figures("2026-10") == {"deposits": 1000, "expired": 1000}
    assert centre.figures("2026-11") == {"deposits": 1000, "charges": 300, "expired": -300, "closing": 1000}
    assert "Expired is negative because" in sbank("statement")


def test_a_refund_to_another_account_is_a_transfer_that_the_first_still_pays_for(centre, sbank):
    centre.on("2026-10-01", "deposit -a chem -t 100", "project create -a phys")
    centre.run("2026-10-02", 10)
    sbank("refund job -j 1 -a phys")
    chem = {"deposits": 100, "charges": 10, "refunds": 10, "transfers": -10, "closing": 90}
    assert centre.figures("2026-10") == chem
    assert centre.figures("2026-10", "phys") == {"transfers": 10, "closing": 10}
    assert sbank.rows("statement -A", "billed") == [(10,), (0,)]
    assert "phys" not in sbank("transactions -a chem")


def test_a_parent_includes_what_was_below_it_then_and_money_is_counted_once(centre, sbank):
    centre.price(0.5)
    centre.on("2026-10-01", "project create -a sub --parent chem", "project create -a phys")
    centre.on("2026-10-01", *(f"deposit -a {name} -t 100" for name in ("chem", "sub", "phys")))
    centre.run("2026-10-02", 10)
    centre.run("2026-10-03", 30, account="sub")
    centre.on("2026-11-02", "project modify -a sub --parent phys")
    assert sbank.rows("statement -A -p 2026-10", "account", "parent", "charges", "cost") == [
        ("chem", None, 40, 5),
        ("phys", None, 0, 0),
        ("sub", "chem", 30, 15),
    ]
    assert sbank.rows("statement -A -p 2026-10 --members", "account", "cost") == [("chem", 5), ("sub", 15)]
    assert "sub (sub-account)" in sbank("statement -a chem -p 2026-10")
    assert "but its cost does not" in sbank("statement -A -p 2026-10")
    assert centre.figures("2026-11") == {"opening": 60, "corrections": 30, "closing": 90}
    assert centre.figures("2026-11", "phys") == {"opening": 100, "corrections": -30, "closing": 70}


def test_a_price_is_that_of_the_runs_start_and_a_later_policy_leaves_an_invoice_alone(centre, sbank):
    centre.price(0.02)
    centre.on("2026-10-01", "deposit -a chem -t 9000", "deposit -a chem -t 50 --unit gpu-hours")
    centre.run("2026-10-02", 10, cpus=100)
    centre.on("2026-11-01")
    centre.price(0.03)
    centre.run("2026-11-02", 20, cpus=100)
    sbank("refund job -j 1")
    centre.on("2026-12-02")
    centre.price(9, "--start 2026-10")
    assert sbank.rows("statement -p 2026-10", "unit", "cost", "currency") == [
        ("cpu-hours", 20, "EUR"),
        ("gpu-hours", None, None),
    ]
    assert [
        " ".join(line.split()) for line in sbank("statement -p 2026-11 --unit 'core hours'").splitlines()
    ][-3:] == [
        "-1,000.00 core hours at 0.02 EUR -20.00 EUR",
        "2,000.00 core hours at 0.03 EUR 60.00 EUR",
        "Total 40.00 EUR",
    ]


def test_a_charge_is_taken_back_at_the_price_that_was_invoiced(centre, sbank):
    centre.price(2)
    centre.on("2026-10-01", "project create -a phys", "deposit -a chem -t 900", "deposit -a phys -t 900")
    centre.run("2026-10-02", 10)
    centre.run("2026-10-03", 100)
    centre.on("2026-11-02")
    centre.price(3, "--start 2026-10")
    centre.on("2026-11-02", "refund job -j 1", "move -j 2 --to phys")
    centre.on("2026-12-02")
    centre.price(5, "--start 2026-10")
    sbank("refund job -j 2")
    costs = [sbank.rows(f"statement -A -p 2026-{month}", "cost") for month in (10, 11, 12, "Q4")]
    assert costs == [[(220,), (0,)], [(-220,), (300,)], [(0,), (-300,)], [(0,), (0,)]]


def test_a_project_that_is_entered_late_is_billed_in_the_open_month(centre, sbank):
    sbank("deposit -a chem -t 100")
    centre.run("2026-10-02", 10, account="late")
    centre.on("2026-11-02")
    october = sbank("statement -A -p 2026-10 --format json")
    centre.on("2026-11-02", "project create -a late", "deposit -a late -t 50 --start 2026-10")
    assert sbank("statement -A -p 2026-10 --format json") == october
    assert centre.figures("2026-11", "late") == {"deposits": 50, "charges": 10, "closing": 40}


@pytest.mark.parametrize(
    ("correction", "closing"),
    [
        ("amend --deposit 1 --start 2026-09", 89),
        ("deduct -a chem -t 9 --at 2026-09-20", 90),
        ("project expire -a chem --at 2026-09-20", 0),
        ("void --deposit 1; deposit -a chem -t 100 --start 2026-09", 89),
    ],
)
def test_a_correction_leaves_earlier_months_alone_in_a_new_bank_too(centre, sbank, correction, closing):
    centre.run("2026-09-02", 10)
    centre.run("2026-09-12", 1)
    centre.on("2026-10-02", "deposit -a chem -t 100 --start 2026-09-10", *correction.split("; "))
    assert centre.figures("2026-09") == {"deposits": 100, "charges": 1, "closing": 99}
    assert centre.figures("2026-10").get("closing", 0) == closing


def test_a_new_bank_has_statements_and_prices_for_the_past_that_it_loads(centre, sbank):
    centre.run("2026-08-02", 10)
    centre.on("2026-10-02", "deposit -a chem -t 100 --start 2026-08-01")
    centre.price(2, "--start 2026-01")
    assert sbank.rows("statement -p 2026-08", "deposits", "charges", "cost") == [(100, 10, 20)]


def test_corrections_and_transfers_leave_an_invoiced_month_alone(centre, sbank):
    centre.on("2026-10-01", "project create -a phys", "deposit -a chem -t 100", "deposit -a phys -t 100")
    centre.run("2026-10-02", 10)
    sbank("refund job -j 1 -t 4")
    centre.on("2026-11-02")
    october = sbank("statement -A -p 2026-10 --format json")
    centre.on(
        "2026-11-02", "move -j 1 --to phys", "amend --deposit 1 -t 150", "transfer -a chem --to phys -t 20"
    )
    assert centre.figures("2026-11") == {"opening": 94, "transfers": -20, "corrections": 56, "closing": 130}
    assert centre.figures("2026-11", "phys") == {
        "opening": 100,
        "transfers": 20,
        "corrections": -6,
        "closing": 114,
    }
    assert sbank.rows("statement -A", "billed") == [(-6,), (6,)]
    assert "Of the corrections, 50.00 belong to no member" in sbank("statement -a chem")
    assert sbank("statement -A -p 2026-10 --format json") == october


def test_a_deposit_made_in_advance_counts_from_the_start_to_which_it_is_brought_forward(centre, sbank):
    sbank("deposit -a chem -t 100 --start 2027-02-01")
    centre.on("2026-11-02", "amend --deposit 1 --start 2026-11-01")
    assert centre.figures("2026-10") == {}
    assert centre.figures("2026-11") == {"deposits": 100, "closing": 100}


def test_a_deleted_account_keeps_its_statements(centre, sbank):
    sbank("deposit -a chem -t 100")
    centre.on("2026-11-02", "project delete -a chem")
    centre.on("2026-12-02")
    assert centre.figures("2026-11") == {"opening": 100, "expired": 100}
    assert [sbank.rows(f"statement -A -p 2026-{month}", "closing") for month in (10, 11, 12)] == [
        [(100,)],
        [(0,)],
        [],
    ]


def test_the_shown_figures_add_up(centre, sbank):
    sbank("deposit -a chem -t 10")
    for day, user in enumerate(("alice", "bob", "carol"), 2):
        centre.run(f"2026-10-0{day}", 1 / 3, user=user)
    lines = [line.split() for line in sbank("statement").splitlines()]
    assert lines[-4:] == [["alice", "0.34"], ["bob", "0.33"], ["carol", "0.33"], ["Total", "1.00"]]


def test_a_title_stays_text_in_every_format(centre, sbank):
    title = "=<script>é</script>"
    sbank("deposit -a chem -t 1")
    centre.bank.do(management.set_details, {"chem": {"title": title, "cost_centre": "42"}}, centre.bank.act)
    [row] = json.loads(sbank("statement --format json"))
    assert (row["title"], row["cost_centre"]) == (title, "42")
    assert next(csv.DictReader(io.StringIO(sbank("statement --format csv"))))["title"] == "'" + title
    assert "=&lt;script&gt;&#233;&lt;/script&gt;" in sbank("statement --format html")


def test_the_page_has_a_sheet_for_each_account(centre, sbank):
    centre.on("2026-10-01", "project create -a phys", "deposit -a chem -t 1234", "deposit -a phys -t 5")
    sheets = sbank("statement -A --format html").split("<article>")[1:]
    assert [("<h1>chem" in one, "1,234.00" in one) for one in sheets] == [(True, True), (False, False)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-p 2026-13", "cannot read the period '2026-13'"),
        ("-p 2026-10-01", "write 2026-11, 2026-Q4"),
        ("-p 2026-11", "2026-11 has not begun"),
        ("-a nowhere", "has no account 'nowhere'"),
        ("-a chem -A", "give one of them"),
        ("-a chem --unit furlongs", "has no unit 'furlongs'"),
    ],
)
def test_bad_input(centre, sbank, options, message):
    assert message in sbank.refusal(f"statement {options}")


def notes(sbank, options=""):
    return sbank(f"balance statement {options}").split("\n\n")[-1].splitlines()


@pytest.mark.parametrize(
    ("deposits", "outlook"),
    [
        (["-t 1000"], "will run out on 2027-01-09"),
        (["-t 1000 --end 2026-12-31"], "will expire before it runs out"),
        (["-t 1000 --end 2026-12-31", "-t 55 --start 2027-01-01"], "will run out on 2027-01-06"),
        (["-t 1000 --end 2026-10-20", "-t 55"], "will run out on 2026-10-26"),
        (["-t 305 --every month"], "will run out on 2026-10-31"),
        (["-t 400 --every month"], "has enough"),
    ],
)
def test_a_balance_says_when_it_will_run_out(centre, sbank, deposits, outlook):
    centre.on("2026-10-01", *(f"deposit -a chem {one}" for one in deposits))
    centre.run("2026-10-02", 100)
    centre.on("2026-10-11")
    assert f"CHEM uses 10 hours a day, and at that pace {outlook}." in notes(sbank)


def test_the_pace_is_that_of_the_last_thirty_days_and_a_parent_can_run_out_first(centre, sbank):
    centre.on("2026-10-01", "project create -a sub --parent chem")
    centre.on("2026-10-01", "deposit -a chem -t 1000", "deposit -a sub -t 5000")
    centre.run("2026-10-02", 9, cpus=100, account="sub")
    centre.run("2026-11-20", 60, account="sub")
    centre.on("2026-12-01")
    assert sbank.rows("balance statement -a sub", "pace_hours", "runs_out_at") == [(2, at("2026-12-21"))]
    centre.run("2026-12-02", 50, account="sub")
    assert notes(sbank, "-a chem")[0].endswith("a day, and has run out.")


def test_a_balance_shows_each_unit_with_its_credit_caps_and_deposits_to_come(centre, sbank):
    centre.price(1)
    centre.on(
        "2026-10-01",
        "deposit -a chem -t 1000",
        "deposit -a chem -t 50 --unit gpu-hours",
        "deposit -a chem -t 70 --unit gpu-hours --start 2027-01-01 --every year",
        "credit -a chem -t 100",
    )
    centre.bank.do(limits.set_cap, Purse("chem", "cpu-hours"), "bob", units(30), centre.bank.act)
    centre.run("2026-10-01", 10, user="bob")
    assert [line for line in sbank("balance statement").splitlines() if line and "|" not in line] == [
        "Core hours",
        "---------- --------- + -------------- --------- + ------------- ---------",
        "CHEM has a credit limit of 100 core hours, with which it can still spend 1,090.",
        "CHEM uses 10 core hours a day, and at that pace will run out on 2027-01-08.",
        "CHEM caps bob at 30 core hours, with 20 left.",
        "GPU hours",
        "---------- --------- + -------------- --------- + ------------- ---------",
        "CHEM gets 70 GPU hours every year from 2027-01-01 00:00.",
    ]
    assert sbank.rows("balance statement -U -u bob", "user_cap_left_hours", "future_hours") == [
        (20, 0),
        (None, 70),
    ]
    assert "Available (GPU hours)" in sbank("balance statement --unit gpu-hours")


def test_tables_show_the_unit_once_there_is_a_policy(centre, sbank):
    def with_unit():
        return ["UNIT" in sbank(name).split() for name in ("transactions", "committed", "deposits")]

    assert with_unit() == [False] * 3
    centre.price(1)
    assert with_unit() == [True] * 3


def test_deposits_that_have_ended_are_listed_on_request(centre, sbank):
    centre.on("2026-10-01", "deposit -a chem -t 5 --end 2026-10", "deposit -a chem -t 7")
    centre.on("2026-11-01")
    assert sbank.rows("deposits", "hours") == [(7,)]
    assert sbank.rows("deposits --ended", "hours", "left_hours") == [(5, 0), (7, 7)]
