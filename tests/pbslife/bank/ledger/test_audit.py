import pytest
from sqlalchemy import select

from pbslife.bank import audit, ledger
from pbslife.bank.funds import funding_entry
from pbslife.bank.model import Purse
from pbslife.errors import PbslifeError
from pbslife.history.updates import add_events
from pbslife.rules.pricing import CPU_HOURS
from pbslife.store.tables.bank import bank_entries, bank_totals
from pbslife.store.tables.history import runs
from tests.support.bank import START, Bank, units, whole_job


@pytest.fixture
def bank(store):
    made = Bank(store)
    made.create("chem", 100)
    made.feed(*whole_job("1.mars", START, 2))
    return made


def execute(bank, statement):
    with bank.store.write() as connection:
        connection.execute(statement)


def copy_of_charge(bank, **changes):
    with bank.store.read() as connection:
        charge = connection.execute(select(bank_entries).filter_by(kind="charge")).one()._asdict()
    return bank_entries.insert().values(charge | {"id": 9} | changes)


@pytest.mark.parametrize("statement", [bank_entries.update().values(reason="x"), bank_entries.delete()])
def test_the_database_refuses_to_change_an_entry(bank, statement):
    with pytest.raises(PbslifeError, match="the ledger only appends"):
        execute(bank, statement)


def test_the_database_refuses_the_same_charge_again(bank):
    with pytest.raises(PbslifeError, match=r"(?i)unique|check"):
        execute(bank, copy_of_charge(bank))


@pytest.mark.parametrize(
    ("damage", "problem"),
    [
        (
            bank_totals.update().values(usage=units(3)),
            "entries give 2 CPU hours used and 98 available, but its totals 3 and 97",
        ),
        (runs.update().values(cpu_seconds=3600), "charged 2 CPU hours; the history gives 1 to chem"),
        (runs.update().values(account="other"), "charged 2 CPU hours; the history gives no charge"),
    ],
)
def test_damage_is_found_and_repaired(bank, damage, problem):
    execute(bank, damage)
    (finding,) = bank.findings()
    assert problem in finding.problem
    bank.do(audit.repair, bank.now)
    assert bank.findings() == []


def test_a_missing_charge_is_found_and_repaired(bank):
    with bank.store.write() as connection:
        add_events(connection, whole_job("2.mars", START, 5))
    assert bank.findings() == [("mars", "chem", "2.mars", "not charged; the history gives 5 CPU hours")]
    bank.do(audit.repair, bank.now)
    assert (bank.findings(), bank.available("chem")) == ([], 93)


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"step": 1}, "charged more than once"),
        ({"step": 1, "kind": "refund", "amount": units(3)}, "refunded 3 CPU hours of a charge of 2"),
        ({"step": 1, "kind": "reversal", "amount": 1}, "a reversal does not match its charge"),
        (
            {"step": 1, "kind": "refund", "amount": 1, "unit": "su"},
            "refund 9 is in another account or unit than its charge",
        ),
        ({"subject": "7.mars"}, "charged, but the history has nothing of that id that has ended"),
    ],
)
def test_a_false_entry_is_found(bank, changes, problem):
    execute(bank, copy_of_charge(bank, **changes))
    assert problem in [finding.problem for finding in bank.findings()]


@pytest.mark.parametrize(
    ("entries", "problem"),
    [
        ([("transfer", -5, {"deposit": 1})], "transfer 3 is of 5 CPU hours that no account got"),
        ([("transfer", 5, {})], "transfer 3 is of 5 CPU hours that no account gave"),
        ([("transfer", -5, {"deposit": 1}), ("transfer", 6, {})], "6 CPU hours that no account gave"),
        ([("transfer", -5, {"deposit": 1}), ("transfer", 5, {"unit": "su"})], "that no account got"),
        ([("transfer", -5, {"deposit": 2}), ("transfer", 5, {})], "transfer 3 names no deposit"),
        ([("amendment", 5, {"deposit": 2})], "amendment 3 names no deposit"),
        (
            [("amendment", 5, {"deposit": 1, "unit": "su"})],
            "names no deposit that the account then had in su",
        ),
        ([("carried", -5, {})], "carried 3 names no deposit"),
        ([("void", -100, {"deposit": 1}), ("expiry", 0, {"deposit": 1})], "expiry 4 names no deposit"),
        ([("amendment", -101, {"deposit": 1})], "amendment 3 leaves deposit 1 at -1"),
        ([("void", -5, {"deposit": 1})], "void 3 takes 5 from a deposit of 100"),
        ([("deposit", 5, {"award": "a"}), ("deposit", 5, {"award": "A"})], "3 and 4 are both the award 'A'"),
    ],
)
def test_false_funding_is_found(bank, entries, problem):
    made = [
        funding_entry("mars", Purse("chem", CPU_HOURS), kind, units(hours), bank.act)._replace(**more)
        for kind, hours, more in entries
    ]
    bank.do(ledger.post_funding, made)
    assert any(problem in finding.problem for finding in bank.findings())


def test_totals_in_a_unit_that_the_account_never_had_are_found_and_repaired(bank):
    row = {"cluster": "mars", "account": "chem", "unit": "su", "period": START, "user": "alice", "usage": 1}
    execute(bank, bank_totals.insert().values(row))
    assert [finding.problem for finding in bank.findings()] == ["it has totals in su, but no entries"]
    bank.do(audit.repair, bank.now)
    assert bank.findings() == []
