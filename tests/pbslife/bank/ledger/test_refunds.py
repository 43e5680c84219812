import pytest

from pbslife.errors import PbslifeError
from tests.support.bank import DAY, START, began, ended, queued, record, started, units, whole_job


@pytest.fixture(autouse=True)
def charged(bank):
    bank.create("chem", 100)
    bank.feed(*whole_job("1.mars", START, 2, cpus=4), *whole_job("10.mars", START, 1))


def test_a_whole_refund_counts_the_cpus_and_is_paid_once(bank):
    bank.refund("1")
    with pytest.raises(PbslifeError, match="already been refunded in full"):
        bank.refund("1.mars")
    assert bank.figures("chem") == (100, 1, 0, 99)


def test_parts_never_exceed_the_charge_and_none_is_paid_twice(bank):
    bank.refund("1", 3)
    with pytest.raises(PbslifeError, match="already been paid, and 5 CPU hours are left"):
        bank.refund("1", 3)
    with pytest.raises(PbslifeError, match="cannot refund 6 CPU hours: 5 are left"):
        bank.refund("1", 6)
    bank.refund("1", 3, reason="a second node failed")
    bank.refund("1")
    assert bank.entries()[3:] == [("refund", 3), ("refund", 3), ("refund", 2)]


def test_a_refund_to_another_account_is_a_deposit_there(bank):
    bank.create("phys")
    bank.refund("1", to="phys")
    with pytest.raises(PbslifeError, match="already been refunded"):
        bank.refund("1", to="chem")
    assert (bank.figures("chem"), bank.figures("phys")) == ((100, 9, 0, 91), (8, 0, 0, 8))


def test_a_correction_does_not_free_a_refund_that_went_elsewhere(bank):
    bank.create("phys")
    bank.feed(ended("2.mars", START, 1))
    bank.refund("2", to="phys")
    bank.feed(started("2.mars", START, more="resource_assigned.ncpus=8"))
    assert bank.refund("2").amounts == {("chem", "cpu-hours"): units(7)}
    assert (bank.figures("chem"), bank.figures("phys")) == ((100, 10, 0, 90), (1, 0, 0, 1))


def test_an_array_a_subjob_and_a_reservation_can_be_refunded(bank):
    bank.feed(queued("2[].mars", START, more="array_indices=1-3"))
    for index in (1, 2, 3):
        bank.feed(*whole_job(f"2[{index}].mars", START, index)[1:])
    bank.feed(began("R3.mars", START, START, 7), record(START + DAY, "K", "R3.mars", "requestor=root@mars"))
    left = []
    for typed in ("2[2]", "2[]", "R3"):
        bank.refund(typed)
        left.append(bank.available("chem"))
    assert left == [80, 84, 91]


def test_a_job_that_was_not_charged_has_no_refund(bank):
    bank.feed(queued("2.mars", START))
    with pytest.raises(PbslifeError, match="no charge for 2"):
        bank.refund("2")
