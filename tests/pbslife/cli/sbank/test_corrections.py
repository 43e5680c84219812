"""An admin corrects deposits and charges, by typed commands. The audit must agree after every test."""

import io
from pathlib import Path

import pytest
from sqlalchemy import select

from pbslife.bank import clusters
from pbslife.store.database import Store
from pbslife.store.tables.bank import bank_entries
from tests.pbslife.bank.ledger.test_charges import NODES
from tests.support import cli
from tests.support.bank import (
    DAY,
    HOUR,
    START,
    began,
    confirmed,
    ended,
    queued,
    record,
    started,
    units,
    whole_job,
)
from tests.support.corrections import ClockedBank, lost_run

POLICIES = Path(__file__).parents[4] / "examples" / "policies"
FEBRUARY, MARCH = START + 31 * DAY, START + 59 * DAY
GPU = {"more": "Resource_List.ngpus=2", "vnode": "(mars:ncpus=4:ngpus=2)", "cpus": 4}


@pytest.fixture
def location(store_location):
    return store_location


@pytest.fixture
def bank(sbank, location, time_machine):
    """Since 2026 began, chem has had 1,000 hours and bio 500. It is now March."""
    with Store(location, create=True) as store:
        made = ClockedBank(store, time_machine)
        made.create("chem", 1000, award="NSF 1")
        made.create("bio", 500, members=["bob"])
        made.now = MARCH
        yield made
        assert made.findings() == []


def rerun(subject="1.mars", **job):
    """A run of 2 hours that is requeued, and one of 3."""
    return [
        queued(subject, FEBRUARY, **job),
        started(subject, FEBRUARY, **job),
        ended(subject, FEBRUARY, 2, letter="R", **job),
        started(subject, FEBRUARY + DAY, ctime=FEBRUARY, **job),
        ended(subject, FEBRUARY + DAY, 3, count=2, ctime=FEBRUARY, **job),
    ]


def available(bank):
    return bank.available("chem"), bank.available("bio")


def dated_in_february(bank):
    with bank.store.read() as connection:
        query = select(bank_entries.c.amount).where(bank_entries.c.dated.between(FEBRUARY, MARCH - 1))
        return sorted(amount / units(1) for amount in connection.scalars(query))


def answering(monkeypatch, text):
    terminal = io.StringIO(text)
    terminal.isatty = lambda: True
    monkeypatch.setattr("sys.stdin", terminal)


def test_an_award_cannot_be_deposited_twice(sbank, bank):
    assert "as the award Über 7." in sbank("deposit -a chem -t 5 --award 'Über 7'")
    assert "already has the award 'Über 7'" in sbank.refusal("deposit -a chem -t 5 --award ' üBER  7'")
    assert "already has the award" in sbank.refusal("amend -a chem --award 'nsf 1' --rename 'über 7'")
    assert "from 1 to 200" in sbank.refusal("deposit -a chem -t 5 --award ' '")
    sbank("deposit -a bio -t 1 --award 'Über 7'")
    sbank("void -a chem --award 'über 7'")
    sbank("deposit -a chem -t 6 --award 'Über 7'")
    assert available(bank) == (1006, 501)


def test_an_amendment_is_made_once_and_is_on_record(sbank, bank):
    command = "amend -a chem --award 'nsf 1' -t 1200 --end 2026-06 --reason extended"
    assert sbank(command) == (
        "Deposit 1 was 1,000 CPU hours as the award NSF 1.\n"
        "It is now 1,200 CPU hours until 2026-07-01 00:00:00 as the award NSF 1."
        " chem has 1,200 CPU hours available.\n"
    )
    assert "nothing has changed" in sbank(command)
    assert sbank.rows("transactions --since 2026-03", "kind", "hours", "reason") == [
        ("amendment", 200, "extended")
    ]


@pytest.mark.parametrize("ending", ["amend --deposit 1 --end 2026-01", "project expire -a chem"])
def test_a_deposit_that_has_ended_can_be_extended(sbank, bank, ending):
    bank.feed(*rerun())
    sbank(ending)
    sbank("amend --deposit 1 -t 900")
    assert bank.balance("chem").expired
    assert "chem has 895 CPU hours available" in sbank("amend --deposit 1 --end 2026-12")


@pytest.mark.parametrize("mode", ["charge", "off"])
@pytest.mark.parametrize(
    ("mistake", "remedy"),
    [
        ("amend --deposit 1 --start 2025-01", "amend --deposit 1 --no-start"),
        ("amend --deposit 1 --start 2027-01", "amend --deposit 1 --no-start"),
        ("amend --deposit 1 --start 2026-02-01T00:15", "amend --deposit 1 --start 2026-01"),
        ("amend --deposit 1 --end 2026-01-15", "amend --deposit 1 --no-end"),
        ("amend --deposit 1 --every month", "amend --deposit 1 --once"),
        ("deposit -a chem -t 5 --start 2025-01 --award typo", "void -a chem --award typo"),
        ("deposit -a chem -t 5 --start 2025-01 --end 2025-12 --award typo", "void -a chem --award typo"),
        ("void --deposit 1", "deposit -a chem -t 1000 --start 2026-01"),
    ],
)
def test_a_mistake_is_wholly_undone(sbank, bank, mistake, remedy, mode):
    sbank("project create -a all")
    sbank("deposit -a all -t 5000 --start 2025-01")
    sbank("project modify -a chem --parent all")
    bank.feed(*whole_job("9.mars", START - 20 * DAY, 7), *rerun())
    sbank("refund job -j 1 --run 1 -t 1.9")
    sbank("refund job -j 1 --run 2")
    sbank(f"cluster set --mode {mode}")
    before = bank.balance("chem"), bank.balance("all")
    sbank(mistake)
    assert bank.findings() == []
    assert mode == "off" or (bank.balance("chem"), bank.balance("all")) != before
    sbank(remedy)
    assert (bank.balance("chem"), bank.balance("all")) == before


def test_the_charges_of_a_void_deposit_are_taken_back_and_listed(sbank, bank):
    bank.feed(*rerun())
    assert "the account has paid 5 CPU hours less. chem has 0 CPU" in sbank("void --deposit 1")
    assert "is void already" in sbank.refusal("void --deposit 1")
    assert sbank.rows("uncharged", "job") == [("1.mars",)] * 2


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("amend --deposit 1", "say what to change"),
        ("amend -a chem -t 5", "name the deposit"),
        ("amend --deposit 1 -a bio -t 5", "belongs to chem"),
        ("amend --deposit 3 -t 5", "has no deposit 3"),
        ("amend --deposit 1 --end 2025-01", "would end before it starts"),
        ("amend --deposit 1 --end 2027-01 --no-end", "not both"),
        ("void -a chem --award other", "has no award 'other'"),
        ("move -j 77 --to bio", "no job or reservation 77"),
        ("move -j 1 --to nobody", "no account 'nobody'"),
        ("move -j 1 --run 3 --to bio", "has no run 3"),
        ("refund job -j 1 -j 2 --run 1", "give one -j"),
        ("reprice", "give --period"),
        ("reprice --since 2026-03 --until 2026-02", "would end before it starts"),
        ("reprice --period 2026-02 -a nobody", "no account 'nobody'"),
        ("refund outage -n n1", "no outage in which n1 was down"),
    ],
)
def test_bad_input_changes_nothing(sbank, bank, line, message):
    bank.feed(*rerun())
    before = bank.entries()
    assert message in sbank.refusal(line)
    assert bank.entries() == before


def test_hours_that_were_transferred_end_with_their_deposit(sbank, bank):
    sbank("project create -a sub")
    sbank("amend --deposit 1 --end 2026-03")
    sbank("transfer --from chem --to bio -t 600")
    sbank("transfer --from bio --to sub -t 100")
    assert sbank("amend --deposit 1 --end 2026-12").count("ends with it") == 2
    bank.now += 100 * DAY
    assert (*available(bank), bank.available("sub")) == (400, 1000, 100)


def test_a_deposit_cannot_be_taken_from_under_a_transfer(sbank, bank):
    sbank("transfer --from chem --to bio -t 600")
    for line in ("void", "amend -t 599", "amend --end 2026-02", "amend --start 2026-04"):
        assert "Give those back to chem" in sbank.refusal(f"{line} --deposit 1")
    for line in ("void", "amend -t 700", "amend --every month"):
        assert "only its dates can change" in sbank.refusal(f"{line} --deposit 4")
    sbank("amend --deposit 1 -t 600")
    sbank("transfer --from bio --to chem -t 600")
    sbank("void --deposit 1")
    assert available(bank) == (0, 500)


def test_usage_from_another_bank_goes_with_its_award(sbank, bank, tmp_path):
    sheet = tmp_path / "awards.csv"
    sheet.write_text("account,award,amount,start,used-so-far\ngeo,Gold,80,2026-01-01,30\n")
    sbank(f"sync {sheet}")
    for line, figures in (
        ("amend --start 2027-01", (0, 0, 0, 0)),
        ("amend --start 2026-02 -t 20", (20, 30, 0, -10)),
        ("void", (0, 0, 0, 0)),
    ):
        sbank(f"{line} -a geo --award gold")
        assert bank.figures("geo") == figures


def test_one_run_is_refunded_and_not_the_rerun(sbank, bank):
    bank.feed(*rerun())
    assert sbank("refund job -j 1 --run 1") == (
        "Refunded 2 CPU hours for run 1 of 1. chem has 997 CPU hours available.\n"
    )
    assert "already been refunded" in sbank.refusal("refund job -j 1 --run 1")
    assert "3 are left" in sbank.refusal("refund job -j 1 --run 2 -t 4")


def test_a_move_keeps_the_refund_and_outlasts_all_upkeep(sbank, bank):
    bank.feed(*rerun())
    sbank("refund job -j 1 -t 1")
    assert sbank("move -j 1 --to bio --reason 'wrong -A'") == (
        "Moved 2 charges of 1 to bio.\n"
        "Gave back 4 CPU hours. chem has 1,000 CPU hours available.\n"
        "Charged 4 CPU hours. bio has 496 CPU hours available.\n"
    )
    entries = bank.entries()
    assert "already pays" in sbank("move -j 1 --to bio")
    bank.feed(*rerun())
    assert cli.run("pbslife", "store", "rebuild").returncode == 0
    sbank("audit --repair")
    assert bank.entries() == entries
    reasons = sbank.rows("transactions -a bio --since 2026-03", "reason")
    assert str(reasons).count("wrong -A") == 2
    assert "chem" not in str(reasons)
    sbank("move -j 1 --run 2 --to chem")
    assert available(bank) == (997, 499)


def test_a_lost_run_stays_moved_and_refunded_when_its_record_comes(sbank, bank):
    bank.feed(*lost_run("1.mars", FEBRUARY, hours=2, walltime=4))
    sbank("move -j 1 --to bio")
    sbank("refund job -j 1 -t 0.5")
    assert bank.available("bio") == 498.5
    bank.feed(ended("1.mars", FEBRUARY, 3))
    assert available(bank) == (1000, 497.5)
    assert dated_in_february(bank) == [-2]


def test_arrays_reservations_and_uncharged_jobs_can_be_moved(sbank, bank):
    bank.feed(
        queued("2[].mars", FEBRUARY, more="array_indices=1-3"),
        *(ended(f"2[{index}].mars", FEBRUARY, index) for index in (1, 2)),
        confirmed("R3.mars", FEBRUARY, FEBRUARY + HOUR, 10),
        began("R3.mars", FEBRUARY, FEBRUARY + HOUR, 10),
        record(FEBRUARY + 11 * HOUR, "F", "R3.mars"),
        *whole_job("4.mars", FEBRUARY, 20, account="chme"),
    )
    assert "is an array" in sbank.refusal("move -j 2 --run 1 --to bio")
    assert "2[] has not ended" in sbank("move -j '2[]' -j R3 -j 4 --to bio")
    assert (bank.figures("chem")[1], bank.figures("bio")[1]) == (0, 33)
    assert "Refunded 10 CPU hours" in sbank("refund job -j R3 --run 1")


@pytest.mark.parametrize("start", [None, "2026-03", "2026-02-01T01:00"])
def test_a_move_cannot_make_a_charge_vanish(sbank, bank, start):
    bank.feed(*rerun())
    sbank("project create -a late")
    if start:
        sbank(f"deposit -a late -t 9 --start {start}")
    assert "late has no deposit in cpu-hours from 2026-02-01 00:00:00" in sbank.refusal("move -j 1 --to late")
    assert bank.available("chem") == 995


def test_repricing_shows_the_differences_and_asks(sbank, bank, monkeypatch):
    bank.feed(*rerun(), *whole_job("2.mars", START, 4), *whole_job("3.mars", FEBRUARY, 8, queue="long"))
    sbank("move -j 1 --run 2 --to bio")
    sbank("rate set --cpu 2")
    command = "reprice --period 2026-02 -q workq"
    rows = sbank.rows(command, "account", "charges", "old_hours", "new_hours", "difference_hours")
    assert rows == [("bio", 1, 3, 6, 3), ("chem", 1, 2, 4, 2)]
    assert "add --yes" in sbank(command)
    assert "dry run" in sbank(f"{command} --dry-run --yes")
    answering(monkeypatch, "n\ny\n")
    assert "Nothing has changed" in sbank(command)
    assert available(bank) == (986, 497)
    assert "Priced 2 charges again.\nbio has 494 CPU hours available.\nchem has 984" in sbank(command)
    assert "nothing has changed" in sbank(command)
    sbank("reprice --since 2026-01 -a bio --yes")
    assert available(bank) == (984, 494)
    assert dated_in_february(bank) == [-8, -3, -2]


def test_refunds_outlast_repricing_down_and_up(sbank, bank):
    bank.feed(*rerun())
    sbank("refund job -j 1 --run 1")
    sbank("refund job -j 1 --run 2 -t 2")
    for rate, usage in ((0.5, 0), (0, 0), (10, 28), (1, 1)):
        sbank(f"rate set --cpu {rate}")
        sbank("reprice --period 2026-02 --yes")
        assert bank.figures("chem")[1] == usage


def test_repricing_keeps_the_size_of_whole_nodes(sbank, bank):
    bank.do(clusters.save_listed_settings, NODES)
    bank.feed(began("R1.mars", START, FEBRUARY, 2, more="Resource_List.place=excl"))
    bank.feed(record(FEBRUARY + 2 * HOUR, "K", "R1.mars", "requestor=root@mars"))
    bank.do(clusters.save_listed_settings, {})
    sbank("rate set --cpu 2")
    assert sbank.rows("reprice --period 2026-Q1 --yes", "old_hours", "new_hours") == [(16, 32)]


def test_repricing_into_another_unit_loses_no_charge_and_keeps_the_share_refunded(sbank, bank):
    bank.feed(ended("1.mars", FEBRUARY, 10, **GPU))
    sbank("refund job -j 1 -t 10")
    sbank(f"policy apply {POLICIES / 'cpu-and-gpu.toml'} --start 2026-01")
    command = "reprice --period 2026-02 --yes"
    assert "chem has no deposit in gpu-hours from 2026-02-01" in sbank.refusal(command)
    sbank("deposit -a chem -t 100 --unit gpu-hours --start 2026-01")
    assert sbank.rows(command, "unit", "old_hours", "new_hours") == [
        ("cpu-hours", 30, 0),
        ("gpu-hours", 0, 15),
    ]
    assert (bank.available("chem"), bank.available("chem", "gpu-hours")) == (1000, 85)


def test_repricing_lets_others_write_between_its_batches_and_can_be_resumed(sbank, bank, mocker):
    bank.feed(*(ended(f"{number}.mars", FEBRUARY, 0.25) for number in range(1000, 2000)))
    sbank("rate set --cpu 2")
    write, calls = Store.write, []

    def interrupted(store):
        if store is not bank.store and len(bank.entries()) > 2000:
            calls.append(store)
            if len(calls) == 1:
                raise KeyboardInterrupt
            if len(calls) == 3:  # The rest has been planned, and is about to be posted.
                bank.refund("1999")
        return write(store)

    mocker.patch.object(Store, "write", interrupted)
    assert sbank.run("reprice --period 2026-02 --yes").returncode
    assert bank.available("chem") == 525
    assert "Priced 100 charges again" in sbank("reprice --period 2026-02 --yes")
    assert bank.available("chem") == 500.5
