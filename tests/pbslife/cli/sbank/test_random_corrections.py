"""After any mix of corrections, late records and rebuilds, the audit agrees."""

import os
import random
from collections import Counter
from pathlib import Path

import pytest

from pbslife.bank.ledger import ENTRIES
from pbslife.bank.model import Entry
from pbslife.store.database import Store
from tests.support import cli
from tests.support.bank import DAY, HOUR, START, began, confirmed, ended, record, started
from tests.support.corrections import ClockedBank, lost_run

POLICY = Path(__file__).parents[4] / "examples" / "policies" / "cpu-and-gpu.toml"
ACCOUNTS = ("top", "chem", "bio")
JOBS = 8


def records(chance):
    found = []
    for number in range(JOBS):
        subject, start = f"{number}.mars", START + chance.randrange(55) * DAY
        job = {"account": chance.choice(ACCOUNTS), "walltime": 9, "cpus": chance.randint(1, 4)}
        if number % 4 == 0:
            found += [*lost_run(subject, start, 2, **job), ended(subject, start, 3, **job)]
            continue
        if number % 2:
            job |= {"more": "Resource_List.ngpus=1", "vnode": f"(mars:ncpus={job['cpus']}:ngpus=1)"}
        found += [started(subject, start, **job), ended(subject, start, 2, letter="R", **job)]
        found += [ended(subject, start + DAY, 5, count=2, ctime=start, **job)]
    booked = START + 20 * DAY
    found += [confirmed("R9.mars", START, booked, 5), began("R9.mars", START, booked, 5)]
    return [*found, record(booked + 3 * HOUR, "k", "R9.mars", "requestor=alice@mars")]


def command(chance, deposits):
    account, other = chance.sample(ACCOUNTS, 2)
    job = f"-j {chance.choice([*range(JOBS), 'R9'])} {chance.choice(['', '', '--run 1', '--run 2'])}"
    day = f"2026-0{chance.randint(1, 5)}-{chance.randint(10, 28)}"
    unit, hours = chance.choice(["", "--unit gpu-hours"]), chance.randint(1, 99)
    deposit = f"--deposit {chance.choice(deposits)}"
    change = chance.choice([f"--start {day}", f"--end {day}", "--no-end", f"-t {hours}", "--every month"])
    return chance.choice(
        [
            f"deposit -a {account} -t {hours} {unit} --start {day}",
            f"deposit -a {account} -t {hours} {unit} --start 2026-01",
            f"amend {deposit} {change}",
            f"amend {deposit} --start {day}",
            f"void {deposit}",
            f"project expire -a {account}",
            f"transfer --from {account} --to {other} -t 3 {unit}",
            f"move {job} --to {account}",
            f"move {job} --to {other}",
            f"refund job {job}",
            f"refund job {job} -t 1 {chance.choice(['', f'-a {other}'])}",
            f"rate set --cpu {chance.choice([0, 0.5, 3])}",
            f"policy apply {POLICY} --start 2026-01",
            "reprice --since 2026-01 --yes",
            f"reprice --period 2026-02 -a {account} --yes",
        ]
    )


def entries(bank):
    with bank.store.read() as connection:
        return sorted(map(Entry._make, connection.execute(ENTRIES)), key=lambda entry: entry.id)


@pytest.mark.parametrize("seed", range(int(os.environ.get("PBSLIFE_TEST_CORRECTION_SEEDS", 3))))
def test_the_audit_agrees_and_a_restore_can_be_made_good(
    sbank, store_location, seed, time_machine, monkeypatch, tmp_path
):
    monkeypatch.setenv("PBSLIFE_STORE", store_location)
    monkeypatch.setenv("HOME", str(tmp_path))
    chance = random.Random(seed)
    late = records(chance)
    chance.shuffle(late)
    all_records = list(late)
    with Store(store_location, create=True) as store:
        bank = ClockedBank(store, time_machine)
        for name in ACCOUNTS:
            bank.create(name, 500, parent="top" if name == "chem" else None)
        bank.now = START + 60 * DAY
        done = Counter()
        for turn in range(50):
            if turn == 10:
                assert cli.run("pbslife", "store", "copy", tmp_path / "backup.db").returncode == 0
            bank.now += chance.choice([1, HOUR, 2 * DAY])
            bank.feed(*(late.pop() for _ in range(min(len(late), chance.randrange(4)))))
            before = entries(bank)
            line = command(chance, [one.id for one in before if not one.subject and one.amount > 0])
            print(line)
            reply = sbank.run(line)
            assert reply.returncode == 0 or (reply.returncode, entries(bank)) == (1, before)
            done[line.split()[0]] += entries(bank) != before
            if line.startswith(("rate", "policy")):
                # What was free for want of a deposit in its unit may now be due.
                sbank("audit --repair")
            posted = entries(bank)
            if chance.random() < 0.2:
                assert cli.run("pbslife", "store", "rebuild").returncode == 0
                sbank("audit --repair")
            if line.startswith(("amend", "void", "move", "reprice", "refund")):
                sbank.run(line)
            assert (bank.findings(), entries(bank)) == ([], posted)
        assert len(+done) >= 3

        bank.feed(*late)
        before = sbank("balance statement -A --format json")
        said = cli.run("pbslife", "store", "restore", tmp_path / "backup.db").stdout
        for line in said.splitlines():
            if line.startswith("  sbank "):
                sbank(line.removeprefix("  sbank "))
        bank.feed(*all_records)
        assert (bank.findings(), sbank("balance statement -A --format json")) == ([], before)
