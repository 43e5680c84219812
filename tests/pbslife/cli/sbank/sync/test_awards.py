import time
from pathlib import Path

import pytest

from tests.support.bank import DAY, HOUR, START, whole_job

POLICY = Path(__file__).parents[5] / "examples/policies/cpu-and-gpu.toml"
HEADER = "account,award,amount,start,end"
YEAR = "2026-01-01,2026-12-31"


@pytest.fixture
def location(store_location):
    return store_location


def award(amount=1000, dates=YEAR, name="A", **more):
    cells = ("chem", name, amount, dates, *more.values())
    return f"{','.join([HEADER, *more])}\n{','.join(map(str, cells))}\n"


def old_job(sheet, account="chem"):
    """It cost 10 hours in February."""
    sheet.bank.feed(*whole_job("1.mars", START + 40 * DAY, 10, account=account))


def new_job(sheet, clock):
    """It costs 7 hours from now."""
    sheet.bank.feed(*whole_job("2.mars", int(time.time()) + HOUR, 7))
    clock(1)


def test_the_end_is_the_last_day(sheet, sbank):
    sheet(award())
    assert sbank.rows("deposits", "start", "end") == [(START, START + 365 * DAY)]


def test_a_changed_row_amends_its_award(sheet):
    sheet(award())
    assert sheet(award(1500, "2026-01-01,2027-03-31", name=" a")) == [
        "chem award amended A 500 amount 1,000 -> 1,500, end 2026-12-31 -> 2027-03-31"
    ]
    assert sheet(award("", ",none")) == ["chem award amended A 0 end 2027-03-31 -> none"]
    assert sheet.bank.available("chem") == 1500
    assert "cannot become 0" in sheet.refusal(award(0))


def test_an_account_has_a_row_for_each_award(sheet):
    sheet(award(members="alice") + f"chem,A,1000,{YEAR},bob\nchem,A,,,,carol\nchem,B,1000,{YEAR}\nchem,C,0")
    assert sheet.bank.entries() == [("deposit", 1000), ("deposit", 1000)]
    assert "row 3: row 2 has the award 'A' too" in sheet.refusal(award() + f"chem,A,5,{YEAR}")
    assert "it is new, but has no amount" in sheet.refusal(award("", name="D", was="none"))


def test_a_recurring_award(sheet, clock):
    sheet(award(100, every="Monthly"))
    new_job(sheet, clock)
    clock(30)
    assert sheet(award(100)) == []
    assert sheet.bank.available("chem") == 100
    assert sheet(award(100, every="none")) == ["chem award amended A 0 every month -> none"]
    assert sheet.bank.available("chem") == 93


def test_charges_follow_an_earlier_start_but_are_never_dropped(sheet):
    old_job(sheet)
    sheet(award(dates="2026-05-01,"))
    assert sheet.bank.available("chem") == 1000
    sheet(award())
    assert sheet.bank.available("chem") == 990
    for dates in ("2026-03-01,", "2027-01-01,2027-12-31"):
        assert "its new start leaves out 10 CPU hours that have been charged" in sheet.refusal(
            award(dates=dates)
        )


def test_an_earlier_end_says_what_other_deposits_must_pay(sheet):
    old_job(sheet)
    sheet(award())
    said = sheet.notes(award(dates=",2026-01-31") + "chem,B,500,2026-02-01,")
    assert "'A' no longer pays for the 10 CPU hours charged after its new end" in said
    assert sheet.bank.available("chem") == 490


def test_hours_that_were_transferred_stay_covered_and_follow_the_end(sheet, sbank):
    sheet(award() + "bio")
    sbank("transfer --from chem --to bio -t 400")
    assert sheet(award()) == []
    assert "row 2: award 'A': transfers have taken 100 more" in sheet.refusal(award(300))
    sheet(award(500, ",2027-01-31") + "bio,B,400")
    assert (sheet.bank.available("chem"), sheet.bank.available("bio")) == (100, 800)
    assert {end for (end,) in sbank.rows("deposits", "end")} == {START + 396 * DAY, None}


def test_the_old_banks_usage_is_not_in_this_months_statement(sheet, sbank, clock):
    sheet(award(used=300))
    new_job(sheet, clock)
    assert sbank.rows("statement -a chem --period 2026-06", "opening", "charges", "closing") == [
        (700, 7, 693)
    ]
    assert "its new start leaves out 307" in sheet.refusal(award(dates="2027-01-01,2027-12-31"))


def test_a_renamed_award_is_not_deposited_twice(sheet):
    sheet(award())
    assert sheet(award(name="B")) == ["chem award amended B 0 award A -> B"]
    assert "it may be deposit 1 (B, 1,000 CPU hours)" in sheet.refusal(award(1200, name="C"))
    assert sheet(award(1200, name="C", was="b")) == [
        "chem award amended C 200 award B -> C, amount 1,000 -> 1,200"
    ]
    sheet(award(50, name="D", was="none"))
    sheet(award(1200, "2027-01-01,2027-12-31", name="next year"))
    assert sheet.bank.available("chem") == 1250
    assert "has no deposit 'Z'" in sheet.refusal(award(name="E", was="Z"))


def test_a_deposit_made_by_hand_is_not_made_again(sheet, sbank):
    sbank("project create -a chem")
    sbank("deposit -a chem -t 1000 --start 2026-01-01 --end 2026-12-31")
    sbank("deposit -a chem -t 30")
    assert sheet(award()) == ["chem award amended A 0 award none -> A"]
    assert "it may be deposit 2 (no name, 30 CPU hours)" in sheet.refusal(award() + "chem,B,30")
    sheet(award(was="") + "chem,B,30,,,2")
    assert sheet.bank.available("chem") == 1030


def test_a_row_with_no_award_name(sheet, clock):
    assert sheet("account,amount\nchem,100")[1] == "chem award deposited cpu-hours 100"
    clock(1)
    assert sheet("account,amount\nchem,150") == ["chem award amended cpu-hours 50 amount 100 -> 150"]
    assert "it may be deposit 1" in sheet.refusal("account,amount,start\nchem,70,2026-01-01")
    assert "row 3: nothing tells its award from that of row 2" in sheet.refusal(
        "account,amount\nbio,5\nbio,5"
    )


def test_a_unit_can_change_until_it_has_been_charged(sheet, sbank, clock):
    sbank(f"policy apply {POLICY}")
    sheet(award(unit="GPU hours", used=100))
    assert sheet(award()) == []
    assert sheet(award(unit="core hours"))[0] == "chem award voided A -1000 unit gpu-hours -> cpu-hours"
    assert (sheet.bank.available("chem"), sheet.bank.available("chem", "gpu-hours")) == (900, 0)
    new_job(sheet, clock)
    assert "its unit cannot change" in sheet.refusal(award(unit="gpu_hours"))


def test_what_was_amended_by_hand_stays_until_the_row_changes_that_too(sheet, sbank):
    sheet(award())
    sbank("amend -a chem --award A -t 1500 --rename Z")
    assert sheet(award()) == []
    assert "row 2: 'Z' keeps what was set by hand: amount 1,500" in sheet.notes(award())
    assert sheet(award(dates=",2027-01-31")) == ["chem award amended Z 0 end 2026-12-31 -> 2027-01-31"]
    assert sheet(award(1200, ",")) == ["chem award amended Z -300 amount 1,500 -> 1,200"]
    assert sheet(award(1000, ",")) == ["chem award amended Z -200 amount 1,200 -> 1,000"]


def test_an_award_that_was_expired_by_hand_is_revived_only_by_a_new_end(sheet, sbank, clock):
    sheet(award())
    sbank("project expire -a chem")
    clock(1)
    assert sheet(award()) == []
    sheet(award(2000))
    assert sheet.bank.available("chem") == 0
    sheet(award(2000, ",2027-01-31"))
    assert sheet.bank.available("chem") == 2000


def test_an_award_that_was_voided_by_hand_stays_void(sheet, sbank):
    sheet(award())
    sbank("void -a chem --award A")
    assert sheet(award()) == []
    assert "'A' was voided by hand" in sheet.notes(award())
    assert "it was voided by hand" in sheet.refusal(award(5))
    sheet(award(name="B"))
    assert sheet.bank.available("chem") == 1000


@pytest.mark.parametrize("is_imported_first", [True, False])
def test_used_so_far_stands_for_all_before_the_sync(sheet, clock, is_imported_first):
    if is_imported_first:
        old_job(sheet)
    sheet(award(used=300))
    if not is_imported_first:
        old_job(sheet)
    new_job(sheet, clock)
    assert sheet(award(used=300)) == []
    assert sheet.bank.figures("chem") == (1000, 307, 0, 693)
    assert sheet(award(used=280)) == ["chem usage figure carried A 20 used-so-far 300 -> 280"]
    assert sheet(award(used="")) == []
    assert sheet.bank.figures("chem") == (1000, 287, 0, 713)
    carried = sorted((row.id, row.dated) for row in sheet.stored()["bank_entries"] if row.kind == "carried")
    assert [dated for _, dated in carried] == [START, int(time.time())]


def test_zero_is_a_figure_only_for_a_new_purse(sheet):
    old_job(sheet)
    sheet.bank.feed(*whole_job("3.mars", START + 50 * DAY, 10, account="bio"))
    sheet(award(used=0) + f"bio,A,1000,{YEAR},")
    assert (sheet.bank.available("chem"), sheet.bank.available("bio")) == (1000, 990)
    assert sheet(award(used=0) + f"bio,A,1000,{YEAR},0") == []


def test_used_so_far_never_replaces_this_banks_charges(sheet):
    old_job(sheet)
    sheet(award())
    assert "row 2: used-so-far: this bank has itself charged chem 10 CPU hours" in sheet.refusal(
        award(used=300)
    )


def test_used_so_far_must_not_take_in_this_banks_charges(sheet, clock):
    sheet(award(used=300))
    new_job(sheet, clock)
    assert "which would count twice" in sheet.refusal(award(used=307))
    assert "starts after the move" in sheet.refusal(award(used=300) + "chem,B,50,2026-06-02,,20")
    assert "used-so-far has risen" in sheet.notes(award(used=350))
    assert sheet.bank.available("chem") == 643


def test_an_award_that_replaces_a_void_one_keeps_the_day_of_the_move(sheet, clock, sbank):
    sheet(award(used=300))
    new_job(sheet, clock)
    sbank("void --deposit 1")
    sheet("account,award,amount,start,used-so-far\nchem,B,1000,2026-01-01,300")
    assert sheet.bank.available("chem") == 693


def test_used_so_far_of_a_recurring_award_is_for_its_first_period(sheet):
    assert "which period" in sheet.refusal(award(every="month", used=300))
    sheet(award(dates="2026-06-01,", every="month", used=300))
    assert sheet.bank.available("chem") == 700


def test_a_parents_figure_includes_the_accounts_below_it(sheet):
    def both(parent, child):
        return award(parent="science", used=child) + f"science,S,5000,{YEAR},,{parent}"

    old_job(sheet)
    assert "row 2: the runs of chem since 2026-01-01 would count twice" in sheet.refusal(both(300, ""))
    assert "row 3: science needs a used-so-far" in sheet.refusal(both("", 300))
    sheet(both(400, 300))
    assert (sheet.bank.available("science"), sheet.bank.available("chem")) == (4600, 700)
