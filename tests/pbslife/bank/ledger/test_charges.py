import json
import random

import pytest

from pbslife import disk_sort
from pbslife.bank import audit, clusters, ledger, management
from pbslife.bank.commitments import commitments
from pbslife.bank.terms import terms_from
from pbslife.history.updates import rebuild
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

T = START + DAY
NODES = {
    "nodes": [
        {
            "size": [8, 0, 0],
            "host_size": [8, 0, 0],
            "queue": "",
            "exclusive": False,
            "labels": {},
            "vnodes": ["mars"],
            "hosts": ["mars"],
        }
    ]
}


@pytest.fixture(autouse=True)
def chem(bank):
    bank.create("chem", 100)


def test_a_job_is_committed_until_it_is_charged(bank):
    job = {"cpus": 4, "walltime": 5}
    bank.feed(queued("1.mars", T, **job))
    assert bank.figures("chem") == (100, 0, 20, 80)
    bank.feed(started("1.mars", T, **job))
    assert bank.figures("chem") == (100, 0, 20, 80)
    bank.feed(ended("1.mars", T, 2, **job))
    assert bank.figures("chem") == (100, 8, 0, 92)


def test_a_job_deleted_while_queued_is_free(bank):
    bank.feed(queued("1.mars", T), record(T + 1, "D", "1.mars", "requestor=alice@mars"))
    assert bank.figures("chem") == (100, 0, 0, 100)


def test_each_run_of_a_rerun_job_is_charged_once(bank):
    bank.feed(queued("1.mars", T, walltime=5), started("1.mars", T, walltime=5))
    bank.feed(ended("1.mars", T, 2, letter="R", walltime=5))
    assert bank.figures("chem") == (100, 2, 5, 93)
    again = {"ctime": T, "walltime": 5}
    bank.feed(started("1.mars", T + 3 * HOUR, **again), ended("1.mars", T + 3 * HOUR, 4, count=2, **again))
    rebuild(bank.store)
    bank.feed(record(T + DAY, "D", "1.mars", "requestor=alice@mars"))
    assert bank.entries() == [("deposit", 100), ("charge", -2), ("charge", -4)]


def test_subjobs_are_charged_by_their_own_start_and_their_array_is_not(bank):
    bank.create("phys", 50)
    bank.feed(queued("1[].mars", T, cpus=2, more="array_indices=1-3"))
    assert bank.figures("chem") == (100, 0, 6, 94)
    bank.feed(started("1[].mars", T, cpus=2, more="array_indices=1-3"), started("1[1].mars", T, cpus=2))
    bank.feed(record(T + 1, "a", "1[].mars", "Account_Name=phys Resource_List.walltime=03:00:00"))
    assert (bank.figures("chem"), bank.figures("phys")) == ((100, 0, 2, 98), (50, 0, 12, 38))
    bank.feed(ended("1[1].mars", T, 1, cpus=2))
    for index in (2, 3):
        bank.feed(*whole_job(f"1[{index}].mars", T, 3, cpus=2, account="phys", walltime=3)[1:])
    bank.feed(ended("1[].mars", T, 3, cpus=2, account="phys"))
    assert (bank.figures("chem"), bank.figures("phys")) == ((100, 2, 0, 98), (50, 12, 0, 38))


def test_an_exclusive_job_commits_and_pays_for_its_whole_node(bank):
    bank.do(clusters.save_listed_settings, NODES)
    job = {"more": "Resource_List.place=excl"}
    bank.feed(queued("1.mars", T, **job))
    assert bank.available("chem") == 92
    bank.feed(started("1.mars", T, more="Resource_List.place=excl resource_assigned.ncpus=8"))
    assert bank.available("chem") == 92
    bank.feed(ended("1.mars", T, 0.5, **job))
    assert bank.figures("chem") == (100, 4, 0, 96)


def test_a_better_record_corrects_the_charge_and_keeps_the_refund(bank):
    bank.feed(ended("1.mars", T, 2))
    bank.refund("1", 0.5)
    bank.feed(started("1.mars", T, more="resource_assigned.ncpus=8"))
    assert bank.entries()[1:] == [
        ("charge", -2),
        ("refund", 0.5),
        ("reversal", 1.5),
        ("charge", -16),
        ("refund", 0.5),
    ]


@pytest.mark.parametrize("seed", range(3))
def test_the_order_of_records_does_not_change_the_balance(bank, seed):
    events = [
        *whole_job("1.mars", T, 2, cpus=3),
        queued("2.mars", T),
        started("2.mars", T),
        ended("2.mars", T, 1, letter="R"),
        started("2.mars", T + 2 * HOUR, ctime=T),
        ended("2.mars", T + 2 * HOUR, 4, count=2, ctime=T),
        confirmed("R3.mars", T, T + HOUR, 5),
        began("R3.mars", T, T + HOUR, 5),
        record(T + 3 * HOUR, "k", "R3.mars", "requestor=alice@mars"),
    ]
    random.Random(seed).shuffle(events)
    bank.now = T + DAY
    for event in events:
        bank.feed(event)
    assert bank.figures("chem") == (100, 13, 0, 87)


def test_a_reused_id_is_another_job(bank):
    bank.feed(*whole_job("1.mars", T, 2))
    bank.feed(*whole_job("1.mars", T + 90 * DAY, 3))
    bank.refund("1")
    assert bank.figures("chem") == (100, 2, 0, 98)


def test_rates_apply_by_queue_and_resource_and_leave_old_charges_alone(bank):
    bank.feed(*whole_job("1.mars", T, 1))
    bank.set_rates(cpu=2, memory=0.25)
    bank.set_rates("gpuq", gpu=10)
    chunk = "ncpus=1:ngpus=2:mem=4gb"
    job = {
        "queue": "gpuq",
        "more": f"Resource_List.select=1:{chunk} Resource_List.ngpus=2 Resource_List.mem=4gb",
    }
    bank.feed(queued("2.mars", T, **job), record(T + DAY, "D", "1.mars", "requestor=alice@mars"))
    assert bank.figures("chem") == (100, 1, 23, 76)
    bank.feed(started("2.mars", T, vnode=f"(mars:{chunk})", **job))
    assert bank.figures("chem") == (100, 1, 23, 76)
    bank.feed(ended("2.mars", T, 1, vnode=f"(mars:{chunk})", **job))
    assert bank.figures("chem") == (100, 24, 0, 76)


def test_account_names_match_in_any_case(bank):
    bank.feed(*whole_job("1.mars", T, 1, account="CHEM"), queued("2.mars", T, account="Chem"))
    assert bank.figures("chem") == (100, 1, 1, 98)


def test_the_project_can_name_the_account_from_then_on(bank):
    bank.create("phys", 50)
    bank.feed(*whole_job("1.mars", T, 1, more="project=phys"))
    bank.do(management.set_up_cluster, bank.act, account_field="project")
    bank.feed(*whole_job("2.mars", T, 2, more="project=phys"), queued("3.mars", T, more="project=phys"))
    assert (bank.figures("chem"), bank.figures("phys")) == ((100, 1, 0, 99), (50, 2, 1, 47))


def test_time_before_the_first_deposit_is_free_until_a_deposit_is_backdated(bank):
    bank.feed(*whole_job("1.mars", START - DAY, 5), *whole_job("2.mars", START - HOUR, 4, cpus=2))
    assert bank.figures("chem") == (100, 6, 0, 94)
    bank.deposit("chem", 10, start=START - 2 * DAY)
    assert bank.figures("chem") == (110, 13, 0, 97)


def test_a_bank_that_is_off_catches_up_when_it_is_turned_on(bank):
    bank.do(management.set_up_cluster, bank.act, mode="off")
    bank.feed(*whole_job("1.mars", T, 5))
    assert (bank.available("chem"), bank.findings()) == (100, [])
    bank.do(management.set_up_cluster, bank.act, mode="charge")
    assert bank.available("chem") == 95


def test_what_no_account_pays_for_is_listed(bank):
    bank.create("empty")
    for number, account in enumerate([None, "typo", "empty", "chem"]):
        bank.feed(*whole_job(f"{number}.mars", T, 1, account=account))
    bank.feed(
        began("R9.mars", T, T + HOUR, 1, account=None),
        record(T + 2 * HOUR, "K", "R9.mars", "requestor=root@mars"),
    )
    assert [
        (one.usage.subject, one.why)
        for one in bank.do(lambda *given: list(audit.uncharged(*given)), bank.now)
    ] == [
        ("0.mars", "it names no account"),
        ("1.mars", "the bank has no such account"),
        ("2.mars", "it was before the account's first deposit"),
        ("R9.mars", "it names no account"),
    ]


def test_a_reservation_pays_for_its_window_and_its_jobs_do_not(bank):
    bank.feed(confirmed("R1.mars", T, T + HOUR, 3, cpus=4), began("R1.mars", T, T + HOUR, 3, cpus=4))
    inside = {"queue": "R1", "more": "resvID=R1.mars"}
    bank.feed(*whole_job("2.mars", T + HOUR, 1, **inside), queued("3.mars", T + HOUR, **inside))
    assert bank.figures("chem") == (100, 0, 12, 88)
    bank.feed(record(T + 4 * HOUR, "K", "R1.mars", "requestor=root@mars"))
    assert bank.figures("chem") == (100, 12, 0, 88)


def test_a_standing_reservation_pays_for_each_occurrence_up_to_its_deletion(bank):
    bank.feed(
        record(T, "U", "S1.mars", "requestor=alice@mars recurrence_rrule=FREQ=DAILY;COUNT=4 timezone=UTC"),
        confirmed("S1.mars", T, T + HOUR, 2, more="count=4"),
        began("S1.mars", T, T + HOUR, 2),
    )
    assert bank.figures("chem") == (100, 0, 8, 92)
    bank.now = T + 4 * HOUR
    assert (bank.figures("chem"), bank.findings()) == ((100, 0, 8, 92), [])
    bank.feed()
    assert bank.figures("chem") == (100, 2, 6, 92)
    bank.feed(
        began("S1.mars", T, T + DAY + HOUR, 2),
        record(T + DAY + 2 * HOUR, "k", "S1.mars", "requestor=alice@mars"),
    )
    assert bank.entries()[1:] == [("charge", -2), ("charge", -1)]
    assert bank.figures("chem") == (100, 3, 0, 97)


def test_a_reservation_deleted_before_it_begins_is_free(bank):
    bank.feed(confirmed("R1.mars", T, T + HOUR, 3, more="account=chem"))
    assert bank.figures("chem") == (100, 0, 3, 97)
    bank.feed(record(T + 1, "k", "R1.mars", "requestor=alice@mars"))
    assert bank.figures("chem") == (100, 0, 0, 100)


def test_an_exclusive_reservation_pays_for_its_nodes_as_they_were_then(bank):
    bank.do(clusters.save_listed_settings, NODES)
    bank.feed(began("R1.mars", T, T + HOUR, 2, more="Resource_List.place=excl"))
    assert bank.figures("chem") == (100, 0, 16, 84)
    bank.feed(record(T + 3 * HOUR, "K", "R1.mars", "requestor=root@mars"))
    bank.do(clusters.save_listed_settings, {})
    assert bank.figures("chem") == (100, 16, 0, 84)


def test_the_first_releases_terms_are_read_by_name():
    terms = terms_from('["project",1,2,3,8,0,64,4,1,0]')
    assert terms.account_field == "project"
    assert terms.weights == (("ncpus", 1, 1), ("ngpus", 2, 1), ("mem", 3, 1024))
    assert terms.whole_nodes == ({"ncpus": 8, "mem": 64}, {"ncpus": 4, "ngpus": 1})


def test_a_charge_that_has_the_size_of_its_first_nodes_alone_keeps_it_when_it_is_corrected(bank):
    both = {**NODES["nodes"][0], "vnodes": ["mars", "n2"], "hosts": ["mars", "n2"]}
    bank.do(clusters.save_listed_settings, {"nodes": [both]})
    begin = began("R1.mars", T, T + HOUR, 2, more="Resource_List.place=excl").body
    bank.feed(record(T + HOUR, "B", "R1.mars", begin.replace("ncpus=1)", "ncpus=1)+(n2:ncpus=1)")))
    bank.feed(record(T + 3 * HOUR, "K", "R1.mars", "requestor=root@mars"))
    (charge,) = bank.do(ledger.entries_about, ["R1.mars"])
    named = {"account_field": "account", "weights": [["ncpus", 10000, 1]], "whole_nodes": [{"ncpus": 16}]}
    assert json.loads(charge.terms) == named
    by_rates = {"account_field": "account", "rates": {"cpu": 10000}, "whole_nodes": [{"ncpus": 16}]}
    assert terms_from(json.dumps(by_rates)) == terms_from(charge.terms)
    assert terms_from('["account",10000,0,0,16,0,0]') == terms_from(charge.terms)
    assert bank.figures("chem") == (100, 32, 0, 68)
    bank.do(clusters.save_listed_settings, {"nodes": [both | {"size": [4, 0, 0]}]})
    bank.feed(confirmed("R1.mars", T + 2 * HOUR, T + HOUR, 2))
    assert bank.figures("chem") == (100, 16 + 4, 0, 80)
    bank.do(clusters.save_listed_settings, {})
    assert bank.do(audit.audit, T + DAY).findings == []


@pytest.mark.parametrize("job_hours", [2, 5])
def test_a_job_turned_into_a_reservation_pays_once(bank, job_hours):
    made = T + HOUR
    bank.feed(queued("1.mars", T, walltime=5), started("1.mars", T, walltime=5))
    bank.feed(
        confirmed("R2.mars", made, T, 5),
        record(made, "Q", "1.mars", queued("1.mars", T, walltime=5, queue="R2").body),
        record(made, "B", "R2.mars", began("R2.mars", made, T, 5, account=None).body),
    )
    assert bank.figures("chem") == (100, 0, 5, 95)
    ends = [
        ended("1.mars", T, job_hours, walltime=5, queue="R2", more="resvID=R2.mars"),
        record(T + 5 * HOUR, "K", "R2.mars", "requestor=root@mars"),
    ]
    for event in ends if job_hours < 5 else reversed(ends):
        bank.feed(event)
    assert bank.figures("chem") == (100, 5, 0, 95)


@pytest.mark.parametrize(("submitted", "hours"), [(T - 1, 5), (T + 1, 0)])
def test_a_reservation_cut_to_fit_an_older_job_is_that_jobs(bank, submitted, hours):
    inside = {"ctime": submitted, "walltime": 5, "queue": "R2", "more": "resvID=R2.mars"}
    bank.feed(
        began("R2.mars", T, T + HOUR, 5, account=None),
        ended("1.mars", T + HOUR, 2, **inside),
        record(T + 6 * HOUR, "K", "R2.mars", "requestor=root@mars"),
    )
    assert bank.figures("chem") == (100, hours, 0, 100 - hours)


def test_the_commitments_that_holds_and_caps_go_by_need_no_temporary_file(bank, monkeypatch):
    bank.feed(*(queued(f"{number}.mars", START, cpus=number) for number in (1, 2, 3)))
    monkeypatch.setattr(disk_sort, "MEMORY_ROWS", 1)
    monkeypatch.setattr(disk_sort.DiskSort, "_move_to_disk", lambda _: pytest.fail("it used the disk"))
    with bank.store.read() as connection:
        found = commitments(connection, "mars", bank.now)
    assert [(one.subject, one.amount) for one in found] == [(f"{n}.mars", units(n)) for n in (1, 2, 3)]
