import random

import pytest

from pbslife.api.warming import kept_warm
from pbslife.bank import kept_claims, management
from pbslife.bank.balances import balances
from pbslife.collector.ingest import ingest
from pbslife.config import Config
from pbslife.history.updates import rebuild
from pbslife.store.database import Store
from pbslife.store.tables.enforcement import gate_holds
from pbslife.store.tables.history import jobs
from tests.support.bank import DAY, START, Bank, began, confirmed, ended, queued, record, started, units
from tests.support.people import Person
from tests.support.receiver import wait_for

PROJECTS = ("chem", "bio", "art", "late")


@pytest.fixture
def bank(store):
    bank = Bank(store)
    bank.create("root", 300, end=START + DAY)
    bank.deposit("root", 400, start=START + 400)
    bank.create("science", 200, parent="root")
    for name, parent in (("chem", "science"), ("bio", "science"), ("art", "root")):
        bank.create(name, 250, parent=parent)
    return bank


@pytest.fixture
def server(bank, store_location):
    """Another process's view of the same store."""
    with Store(store_location) as own:
        kept_claims.keep_claims(own)
        yield own


@pytest.fixture
def priced(monkeypatch):
    """The jobs that were priced at each reading. None is all."""
    asked, of_jobs = [], kept_claims.of_jobs
    monkeypatch.setattr(kept_claims, "of_jobs", lambda *given: asked.append(given[-1]) or of_jobs(*given))
    return asked


def read(store, now, keys):
    with store.read() as connection:
        return balances(connection, "mars", now, keys)


def committed(store, bank):
    return read(store, bank.now, ["chem"])["root", "cpu-hours"].committed / units(1)


def toggle_hold(connection, cluster, job, ctime):
    if not connection.execute(gate_holds.delete().filter_by(job_id=job)).rowcount:
        hold = {"job_id": job, "job_ctime": ctime, "state": "held", "counted": False, "reason": ""}
        connection.execute(gate_holds.insert().values(cluster=cluster, **hold))


def a_step(bank, rng, number, known):
    now = bank.now = bank.now + rng.randrange(1, 30)
    job = {"account": rng.choice(PROJECTS), "cpus": rng.randint(1, 8), "walltime": rng.randint(1, 4)}
    name, ctime, its = rng.choice(known) if known else (None, None, None)
    part = name and name.replace("[]", f"[{rng.randint(1, 3)}]")
    match rng.randrange(10) if known else 0:
        case 0 | 1:
            known.append((f"{number}.mars", now, job))
            bank.feed(queued(f"{number}.mars", now, **job))
        case 2:
            known.append((f"{number}[].mars", now, job))
            bank.feed(queued(f"{number}[].mars", now, more="array_indices=1-3", **job))
        case 3 | 4:
            bank.feed(started(part, now, ctime, **its))
        case 5:
            bank.feed(ended(part, now - 1, 1 / 3600, ctime=ctime, **its))
        case 6:
            bank.feed(record(now, "a", name, f"Account_Name={job['account']}"))
        case 7:
            bank.do(toggle_hold, name, ctime)
        case 8:
            bank.feed(record(now, "D", name, "requestor=alice@login1"))
        case 9:
            its_id = f"R{number}.mars"
            bank.feed(confirmed(its_id, now, now, 2), began(its_id, now, now, 2, account=job["account"]))


@pytest.mark.parametrize("seed", range(3))
def test_a_server_gives_what_a_full_reading_does_whatever_happens(bank, server, seed):
    rng, known = random.Random(seed), []
    changes = {
        15: lambda: bank.create("late", 50, parent="science"),
        25: lambda: bank.do(management.set_parent, "bio", "art"),
        35: lambda: bank.set_rates(cpu=2),
    }
    for number in range(1, 60):
        a_step(bank, rng, number, known)
        changes.get(number, lambda: None)()
        keys = rng.choice([None, ["root"], [rng.choice(PROJECTS)]])
        assert read(server, bank.now, keys) == read(bank.store, bank.now, keys), number


def test_only_jobs_with_new_events_are_priced_again(bank, server, priced):
    bank.feed(queued("1.mars", START, account="art"))
    assert committed(server, bank) == committed(server, bank) == 1
    bank.feed(queued("2.mars", START, cpus=4))
    assert committed(server, bank) == 5
    assert priced == [None, {"2.mars"}]


def test_each_batch_of_a_rebuild_that_touches_live_jobs_is_noticed(bank, server, priced):
    bank.feed(queued("1.mars", START, cpus=4), *(ended(f"{number}.mars", START, 1) for number in (2, 3)))
    with bank.store.write() as connection:
        connection.execute(jobs.delete().filter_by(id="1.mars"))
        connection.execute(jobs.update().filter_by(id="3.mars").values(state="queued", ended_at=None))
    seen = [committed(server, bank)]
    rebuild(bank.store, 1, lambda *_: seen.append(committed(server, bank)))
    assert seen == [1, 5, 5, 4]
    assert priced == [None] * 3


def test_a_transaction_sees_its_own_moment_after_another_has_seen_a_later_one(bank, server):
    bank.feed(queued("1.mars", START))
    with server.read() as earlier:
        before = balances(earlier, "mars", bank.now, ["chem"])
        bank.feed(queued("2.mars", START, cpus=4))
        assert committed(server, bank) == 5
        assert balances(earlier, "mars", bank.now, ["chem"]) == before


def test_what_is_rolled_back_is_not_remembered(bank, server, priced):
    bank.feed(queued("1.mars", START))
    with pytest.raises(InterruptedError), server.write() as connection:
        ingest(connection, Config(), [queued("2.mars", START, cpus=4)], START)
        assert balances(connection, "mars", START, ["chem"])["root", "cpu-hours"].committed == units(5)
        raise InterruptedError
    assert priced == []
    assert committed(server, bank) == 1


def test_a_job_that_ended_and_was_pruned_between_two_readings_commits_nothing(
    bank, server, store_location, tmp_path
):
    bank.feed(started("1.mars", START, cpus=4), queued("2.mars", START + 1))
    bank.now = START + DAY // 2
    assert committed(server, bank) == 5
    bank.feed(ended("1.mars", START, 1, cpus=4), queued("3.mars", START + DAY // 4))
    pruning = f"pbslife store prune --before 2026-01-01T03:00 --archive {tmp_path}/old.gz"
    assert "1 job" in Person(PBSLIFE_STORE=store_location)(pruning)
    assert committed(server, bank) == committed(bank.store, bank) == 2


@pytest.mark.parametrize(
    ("lost", "then", "science"),
    [
        (lambda bank: bank.set_rates(cpu=2), lambda bank: bank.set_rates(cpu=3), 3),
        (lambda bank: bank.do(management.set_parent, "bio", "art"), lambda bank: bank.deposit("art", 1), 1),
    ],
    ids=["rate", "move"],
)
def test_a_restore_is_noticed_though_the_revision_comes_round_again(
    bank, server, store_location, tmp_path, lost, then, science
):
    admin = Person(PBSLIFE_STORE=store_location)
    bank.feed(queued("1.mars", START, account="bio"))
    admin(f"pbslife store copy {tmp_path}/backup.db")
    lost(bank)
    committed(server, bank)
    admin(f"pbslife store restore {tmp_path}/backup.db")
    then(bank)
    assert read(server, bank.now, ["science"])["science", "cpu-hours"].committed == units(science)


def test_a_server_prices_the_live_jobs_before_it_is_asked(bank, server, priced, monkeypatch):
    with bank.store.write() as connection:
        management.add_member(connection, "mars", "chem", "zoe")
    bank.feed(queued("1.mars", START, account="chem"))
    monkeypatch.setattr(kept_claims, "MOST_SECONDS", 1)
    with kept_warm(server, Config()):
        assert priced[0] is None
        wait_for(lambda: priced.count(None) > 1)
