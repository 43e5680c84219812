import csv
import io
import time

import pytest

from pbslife.bank.queries import LedgerQuery
from pbslife.bank.sql_bank import SqlBank
from pbslife.errors import PbslifeError
from pbslife.events import types
from tests.support.bank import DAY, HOUR, START, confirmed, queued, record, whole_job
from tests.support.serving import asked

HEADER = """\
User           Usage |        Account     Usage | Account Limit Available (CPU hrs)
---------- --------- + -------------- --------- + ------------- ---------
"""
CHEM = """\
alice *        1,000 |           CHEM     1,250 |        10,000     8,750
bob              250 |           CHEM     1,250 |        10,000     8,750
"""
PHYS = "bob                0 |           PHYS         0 |            50        50\n"


@pytest.fixture
def location(store_location):
    return store_location


@pytest.fixture(autouse=True)
def used(bank):
    bank.create("phys", 50, members=["bob"])
    bank.feed(
        *whole_job("1.mars", START, 10, cpus=100),
        *whole_job("2.mars", START + DAY - HOUR, 5, cpus=50, user="bob"),
    )


def test_the_statement_has_slurm_banks_shape_and_flags(sbank):
    assert sbank("balance statement") == HEADER + CHEM
    assert sbank("balance statement --cluster mars --account CHEM") == HEADER + CHEM
    assert sbank("balance statement -A") == HEADER + CHEM + "\n" + PHYS
    assert sbank("balance statement -a phys") == HEADER + PHYS
    assert (
        sbank("balance statement -U") == sbank("balance statement -A -U") == HEADER + CHEM.splitlines(True)[0]
    )
    assert [line.split()[:3] for line in sbank("balance statement -U -u bob").splitlines()[2:] if line] == [
        ["bob", "*", "250"],
        ["bob", "*", "0"],
    ]
    assert sbank("balance statement -b chem") == "8750\n"


def test_usage_since_a_date_splits_the_run_that_crosses_it(sbank):
    assert sbank("balance statement -s 2026-01-02").splitlines()[1:] == [
        "User           Usage |        Account     Usage",
        "---------- --------- + -------------- ---------",
        "alice *            0 |           CHEM       200",
        "bob              200 |           CHEM       200",
    ]
    assert sbank.rows("balance statement -s 2025-01-01", "user_usage_hours") == [(1000,), (250,)]


def test_what_is_committed_is_taken_from_available_and_listed(sbank, bank):
    bank.feed(
        queued("3[].mars", START, cpus=2, walltime=5, more="array_indices=1-10"),
        queued("4.mars", START, user="bob", walltime=0.5),
        queued("5.mars", START, walltime=None),
    )
    assert sbank("balance statement -U").splitlines()[2:] == [
        "alice *        1,000 |           CHEM     1,250 |        10,000     8,649",
        "",
        "Committed to live jobs and reservations, and already taken from Available:",
        "                                 CHEM       101",
    ]
    assert sbank.rows("committed", "job", "count", "hours") == [
        ("3[].mars", 10, 100),
        ("4.mars", 1, 0.5),
        ("5.mars", 1, None),
    ]
    assert sbank.rows("committed -a chem -u bob", "job") == [("4.mars",)]
    row = next(csv.DictReader(io.StringIO(sbank("balance statement --format csv"))))
    assert (row["user"], row["committed_hours"], row["available_hours"]) == ("alice", "100.5", "8649.5")


def test_whole_hours_are_rounded_against_the_account_and_add_up(sbank, bank):
    bank.feed(
        *whole_job("3.mars", START, 0.25, account="phys"),
        queued("4.mars", START, account="phys", walltime=2.5),
    )
    lines = sbank("balance statement -a phys").splitlines()
    assert (lines[2].split()[-4:], lines[-1].split()) == (["1", "|", "50", "47"], ["PHYS", "2"])


def test_the_notes_explain_a_cap_an_expiry_and_a_renewal(sbank, bank):
    bank.create("sub", 70, parent="phys", members=[], end=4102444800)
    bank.create("old", 5, start=START, end=START + 2 * DAY)
    bank.create("renewed", 5, start=START, every="month")
    bank.feed(*whole_job("3.mars", START, 1, account="renewed"))
    notes = sbank("balance statement -A").split("\n\n")[-1].splitlines()
    assert [note.partition(" 2")[0] for note in notes] == [
        "OLD has expired.",
        "RENEWED counts usage and limit from",
        "RENEWED has 5 unspent hours that expire at",
        "SUB is capped by what PHYS has available.",
        "SUB has 70 unspent hours that expire at",
    ]


def test_a_request_shows_what_would_be_left(sbank):
    assert sbank("balance request --cluster mars --account chem --time 750") == "8000\n"
    assert sbank("balance request -t 1000 -v").splitlines() == [
        "Current balance      =      8,750",
        "Requested hours      =      1,000",
        "Expected balance     =      7,750",
    ]
    reply = sbank.run("balance request -a phys -t 51")
    assert (reply.returncode, reply.stdout, reply.stderr) == (
        0,
        "-1\n",
        "sbank: phys has too few hours available for this\n",
    )


def test_a_request_beyond_the_members_cap_gets_a_warning(sbank):
    sbank("cap -a chem -u alice -t 1100")
    warnings = [
        sbank.run(f"balance request -a chem {rest}").stderr for rest in ("-t 100", "-t 101 -u bob", "-t 101")
    ]
    assert warnings == ["", "", "sbank: alice's cap in chem leaves 100, too little for this\n"]


def test_transactions_say_who_when_and_why(sbank):
    sbank("refund job -j 2 -t 50 --reason '=node\x1b[2J failed'")
    assert sbank.rows("transactions -a chem", "kind", "hours", "job") == [
        ("deposit", 10000, None),
        ("charge", -1000, "1.mars"),
        ("charge", -250, "2.mars"),
        ("refund", 50, "2.mars"),
    ]
    assert sbank.rows("transactions -j 1", "time", "author", "reason") == [
        (START + DAY + 4 * HOUR, "pbslife", "run of 100 cpus for 10:00:00")
    ]
    assert sbank.rows("transactions -n 2", "id") == sbank.rows("transactions -u bob", "id") == [(4,), (5,)]
    assert sbank.rows("transactions --until 2026-01-02", "id") == [(1,), (2,), (3,)]
    assert sbank("transactions --since 1h").endswith("refund of 50 CPU hours: =node\\x1b[2J failed\n")


def test_a_member_sees_only_their_accounts_and_their_own_jobs(bank):
    bank.feed(
        queued("3.mars", START, user="bob"),
        queued("5.mars", START, user="bob", cpus=3),
        queued("4.mars", START, account="phys", user="bob"),
    )
    alices, everything = SqlBank(bank.store, member="alice"), LedgerQuery()
    for ask in (alices.statement, alices.accounts, alices.deposits, alices.commitments, alices.transactions):
        assert {row["account"] for row in ask(everything)} == {"chem"}
        assert {row["account"] for row in ask(LedgerQuery(user=("bob",)))} <= {"chem"}
        for name in ("phys", "nothing"):
            with pytest.raises(PbslifeError, match=f"alice is a member of no account '{name}' on mars"):
                ask(LedgerQuery(account=(name,)))
    assert [row["user"] for row in alices.users(everything)] == ["alice"]
    assert [row["job"] for row in alices.transactions(everything)] == [None, "1.mars"]
    assert [(row["job"], row["state"], row["hours"]) for row in alices.commitments(everything)] == [
        (None, "-", 4)
    ]
    assert list(alices.transactions(LedgerQuery(job=("2",)))) == []
    assert list(SqlBank(bank.store, member="nobody").transactions(everything)) == []


def test_what_a_reservation_commits_of_a_later_deposit_is_told(sbank, bank):
    later = int(time.time()) + 100 * DAY
    bank.create("geo", 100, start=later)
    seen = asked(
        types.RESERVATION_CONFIRM_OBSERVED, "R9.mars", START + 1, "Scheduler", {"Account_Name": "geo"}
    )
    booked = record(START, "U", "R9.mars", "requestor=alice@mars")
    bank.feed(booked, seen, confirmed("R9.mars", START + 2, later + DAY, 15, cpus=4))
    assert "GEO has 60 hours of deposits that have not begun committed" in sbank("balance statement -a geo")
    assert sbank.rows("balance statement -a geo", "committed_hours", "committed_later_hours") == [(0, 60)]
