"""No transfer creates hours, or makes them last longer."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from pbslife.bank import funds, transfers
from pbslife.bank.balances import read_books
from pbslife.bank.desk import Transfer
from pbslife.bank.managers import set_managers
from pbslife.bank.model import Purse
from pbslife.bank.sql_desk import SqlDesk
from pbslife.errors import PbslifeError
from pbslife.events import types
from tests.support.bank import DAY, HOUR, START, Bank, confirmed, queued, record, units, whole_job
from tests.support.serving import asked


@pytest.fixture
def bank(store):
    made = Bank(store)
    made.create("top", 10**6)
    for name in ("a", "b"):
        made.create(name, parent="top")
    made.do(set_managers, {"top": {"pia": True}}, made.act)
    yield made
    assert made.findings() == []


def move(bank, source, target, hours, caller="pia", reason=""):
    desk = SqlDesk(bank.store, caller, caller or "root", clock=lambda: bank.now)
    return desk.carry_out(Transfer(account=source, to=target, hours=hours, reason=reason))


def refusal(*arguments, **options):
    with pytest.raises(PbslifeError) as caught:
        move(*arguments, **options)
    return str(caught.value)


def test_a_manager_moves_hours_and_typing_it_twice_moves_them_once(centre, admin, pia):
    assert pia("transfer --from chem --to bio -t 50.5") == (
        "Moved 50.5 CPU hours from chem to bio.\n"
        "chem has 249.5 CPU hours available.\n"
        "bio has 250.5 CPU hours available.\n"
    )
    for person in (pia, admin):
        assert "give another reason" in person.refusal("transfer --from CHEM --to bio -t 50.50")
    pia("transfer --from chem --to bio -t 50.5 -r again")
    available = sorted(set(admin.rows("balance statement -A", "account", "available_hours")))
    assert available == [("bio", 301), ("chem", 199), ("classified", 777), ("science", 1000)]
    assert pia.rows("transactions -a bio", "kind", "hours", "reason")[1:] == [
        ("transfer", 50.5, "transfer from another account"),
        ("transfer", 50.5, "transfer from another account: again"),
    ]
    assert pia.rows("changes --limit 1", "details") == [{"to": "bio", "unit": "cpu-hours", "hours": 50.5}]
    admin("audit")


def test_the_same_transfer_can_be_made_the_next_day(bank):
    bank.deposit("a", 10)
    move(bank, "a", "b", 1)
    bank.now += DAY
    move(bank, "a", "b", 1)
    assert bank.available("b") == 2


@pytest.mark.parametrize(("source", "target"), [("chem", "science"), ("science", "chem"), ("chem", "leaf")])
def test_a_manager_moves_only_below_one_account_of_theirs(admin, pia, source, target):
    admin("project create -a other --pi pia")
    admin("project create -a leaf -p other")
    line = f"transfer --from {source} --to {target} -t 1"
    assert "only between sub-accounts of one account" in pia.refusal(line)
    admin(line)


def test_managing_two_sub_accounts_is_not_managing_their_parent(centre, admin):
    for name in ("chem", "bio"):
        admin(f"project modify -a {name} --pi sam")
    assert "only between sub-accounts" in centre.user("sam").refusal("transfer --from chem --to bio -t 1")


@pytest.mark.parametrize("hours", [0, -1, 1e-12, float("nan"), float("inf"), 1e11])
def test_the_amount_must_be_positive_and_real(bank, hours):
    bank.deposit("a", 10), bank.deposit("b", 10)
    assert "the time" in refusal(bank, "a", "b", hours)
    assert "two different accounts" in refusal(bank, "a", "A", 1)


def test_each_part_keeps_its_end_also_on_the_way_back(bank):
    bank.deposit("a", 10, end=START + DAY), bank.deposit("a", 10, end=START + 2 * DAY), bank.deposit("a", 10)
    move(bank, "a", "b", 25)
    move(bank, "b", "a", 4)
    figures = []
    for bank.now in (START + DAY - 1, START + DAY, START + 2 * DAY):
        figures.append((bank.available("a"), bank.available("b")))
    assert figures == [(9, 21), (5, 15), (5, 5)]


def test_a_recurring_deposit_gives_only_its_present_period(bank):
    bank.deposit("a", 10, every="month")
    bank.deposit("a", 99, start=START + 90 * DAY)
    assert "a has only 10 CPU hours" in refusal(bank, "a", "b", 11)
    move(bank, "a", "b", 10)
    bank.now = START + 31 * DAY
    assert (bank.available("a"), bank.available("b")) == (10, 0)


def test_expired_hours_cannot_move_even_in_the_second_of_their_end(bank):
    bank.deposit("a", 10, end=START + DAY), bank.deposit("b", 10)
    bank.now += DAY
    bank.do(funds.expire_account, "b", bank.act)
    assert "only 0 CPU hours" in refusal(bank, "a", "b", 1)
    assert "only 0 CPU hours" in refusal(bank, "b", "a", 1)


def test_committed_hours_stay(bank):
    bank.deposit("a", 10)
    bank.feed(
        queued("1.mars", START, account="a", cpus=3), *whole_job("2.mars", START, 1, account="a", cpus=2)[:2]
    )
    assert "only 5 CPU hours" in refusal(bank, "a", "b", 5.01)
    move(bank, "a", "b", 5)


def test_hours_that_a_later_reservation_relies_on_stay(bank):
    bank.deposit("a", 10, end=START + DAY), bank.deposit("a", 10)
    request = asked(types.RESERVATION_SUBMIT_REQUESTED, None, START - 1, "alice", {"Account_Name": "a"})
    bank.feed(request, record(START, "U", "R1.mars", "requestor=alice@login1"))
    bank.feed(confirmed("R1.mars", START + 1, START + 5 * DAY, 8))
    assert "only 12 CPU hours" in refusal(bank, "a", "b", 13)
    move(bank, "a", "b", 12)
    bank.now = START + 2 * DAY
    assert (bank.figures("a")[2:], bank.available("b")) == ((8, 0), 2)


def test_a_debt_is_paid_by_what_arrives_and_cannot_be_left_behind(bank):
    bank.deposit("a", 1), bank.deposit("b", 10)
    bank.feed(*whole_job("1.mars", START, 4, account="a"))
    move(bank, "b", "a", 5)
    assert "only 2 CPU hours" in refusal(bank, "a", "b", 5)


def test_a_refund_does_not_bring_moved_hours_back(bank):
    bank.deposit("a", 10)
    bank.feed(*whole_job("1.mars", START, 4, account="a"))
    move(bank, "a", "b", 6)
    bank.refund("1")
    assert (bank.available("a"), bank.available("b")) == (4, 6)


def test_hours_leave_a_parent_only_if_it_has_them(bank):
    bank.deposit("a", 5)
    for name in ("a1", "a2"):
        bank.create(name, 100, parent="a")
    assert "a has only 5 CPU hours" in refusal(bank, "a1", "b", 6)
    assert move(bank, "a1", "a2", 50)["lines"][-1] == "a2 has 5 CPU hours available, which is what a has."


def test_credit_neither_moves_nor_grows_and_units_stay_apart(centre, admin, pia, tmp_path):
    policy = tmp_path / "policy.toml"
    units_text = '[units.cpu-hours]\nwhen_empty = { credit = "10%" }\n[units.gpu-hours]\n'
    policy.write_text(units_text + '[[tariffs]]\nname = "all"\nunit = "cpu-hours"\nsum = { ncpus = 1 }\n')
    admin(f"policy apply {policy}")
    admin("deposit -a chem -t 7 --unit gpu-hours")
    assert "only 300" in pia.refusal("transfer --from chem --to bio -t 301")
    assert "only 7" in pia.refusal("transfer --from chem --to bio -t 8 --unit gpu-hours")
    for turn in range(3):
        pia(f"transfer --from chem --to bio -t 300 -r {turn}")
        pia(f"transfer --from bio --to chem -t 300 -r {turn}")
    assert "which is what science has" in pia("transfer --from chem --to bio -t 7 --unit gpu-hours")
    rows = pia.rows("balance statement -a chem -a bio", "account", "unit", "limit_hours", "credit_hours")
    assert sorted({row for row in rows if row[2]}) == [
        ("bio", "cpu-hours", 200, 20),
        ("bio", "gpu-hours", 7, 0),
        ("chem", "cpu-hours", 300, 30),
    ]


def test_a_deleted_account_gets_nothing(admin, pia):
    admin("project delete -a bio")
    for person in (admin, pia):
        assert "no account 'bio'" in person.refusal("transfer --from chem --to bio -t 1")


def test_racing_transfers_take_no_more_than_there_is(bank):
    bank.deposit("a", 10)

    def attempt(number):
        try:
            return bool(move(bank, "a", "b", 3, reason=str(number)))
        except PbslifeError:
            return False

    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(attempt, range(8))) == 3
    assert (bank.available("a"), bank.available("b")) == (1, 9)


def test_a_manager_cannot_pile_up_transfers(bank, monkeypatch):
    monkeypatch.setattr(transfers, "MAX_RECEIVED", 2)
    bank.deposit("a", 10)
    move(bank, "a", "b", 1), move(bank, "a", "b", 2)
    assert "too many transfers" in refusal(bank, "a", "b", 3)
    move(bank, "a", "b", 3, caller=None)


def holdings(bank, names):
    """What the accounts hold together, less their debts, and what of it lasts beyond each day to come."""
    with bank.store.read() as connection:
        books = read_books(connection, "mars", bank.now)
    purses = [Purse(name, "cpu-hours") for name in names]
    grants = [grant for purse in purses for grant in books.grants_left(purse, bank.now)]
    lasting = [sum(one.left for one in grants if one.end[0] > bank.now + day * DAY) for day in range(45)]
    balances = [books.own_balance(purse, bank.now) for purse in purses]
    return sum(one.own_available for one in balances), lasting, balances


@pytest.mark.parametrize("seed", range(4))
def test_no_series_of_transfers_creates_hours_or_prolongs_them(bank, seed):
    dice, names, moved = random.Random(seed), ["a", "b", "c"], 0
    bank.create("c", parent="top")
    for step in range(70):
        name, roll = dice.choice(names), dice.random()
        if roll < 0.2:
            end = dice.choice([None, bank.now + dice.randint(1, 40) * DAY])
            bank.deposit(name, dice.randint(1, 40), end=end, every=dice.choice([None, None, "month"]))
        elif roll < 0.35:
            hours = dice.randint(1, 12)
            events = whole_job(f"{step}.mars", bank.now, hours, account=name, walltime=hours)
            bank.feed(*events[: dice.randint(1, 3)])
        elif roll < 0.45:
            bank.now += dice.choice([1, HOUR, 9 * DAY])
        else:
            target, hours = dice.choice([one for one in names if one != name]), dice.randint(1, 20)
            bank.now += 1  # Within one second, what arrives may also pay for what the account has just spent.
            total, lasting, balances = holdings(bank, names)
            top = bank.figures("top")[:2]
            if units(hours) > balances[names.index(name)].own_available:
                assert "cannot move" in refusal(bank, name, target, hours, reason=str(step))
                continue
            move(bank, name, target, hours, reason=str(step))
            moved += 1
            total_after, lasting_after, _ = holdings(bank, names)
            assert total_after == total
            assert all(after <= before for after, before in zip(lasting_after, lasting, strict=True))
            assert bank.figures("top")[:2] == top
    assert moved > 3
