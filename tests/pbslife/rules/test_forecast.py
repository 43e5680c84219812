"""The forecast, against the ledger's own way of paying."""

from hypothesis import given, settings
from hypothesis import strategies as st

from pbslife.bank.allocation import Funding
from pbslife.bank.model import DEPOSIT, Entry
from pbslife.rules.forecast import ANY_TIME, PRESENT, Forecast

TIMES = st.integers(PRESENT, 9)
GRANTS = st.lists(st.tuples(TIMES, st.integers(1, 9), st.integers(1, 20)), max_size=5).map(
    lambda found: [(start, start + length, amount) for start, length, amount in found]
)


def is_paid_on_time(grants, starts):
    entry = Entry("mars", "chem", DEPOSIT, 0, 0, "root", "")
    funding = Funding(
        entry._replace(id=number, start=start, end=end, amount=amount)
        for number, (start, end, amount) in enumerate(grants, 1)
    )
    spent = {time: sum(amount for start, amount in starts if start == time) for time, _ in starts}
    return all(
        funding.position({time: amount for time, amount in spent.items() if time <= now}, now).left >= 0
        for now in spent
    )


@settings(max_examples=200)
@given(GRANTS, st.lists(st.tuples(TIMES, st.integers(1, 20), st.booleans()), max_size=8))
def test_just_what_is_available_can_be_paid(grants, wishes):
    forecast, granted = Forecast(grants), []
    for start, wish, is_confirmed in wishes:
        available = forecast.available(start, PRESENT)
        assert is_paid_on_time(grants, [*granted, (start, available)])
        assert not is_paid_on_time(grants, [*granted, (start, available + 1)])
        granted.append((start, min(wish, available)))
        if start == PRESENT:
            forecast.queued += granted[-1][1]
        else:
            (forecast.book if is_confirmed else forecast.request)(granted[-1:])
        forecast = Forecast.from_text(forecast.text())


def test_booking_that_nothing_covers_is_taken_from_the_next_grant_and_not_from_todays():
    forecast = Forecast([(PRESENT, 10, 100), (20, 30, 100)])
    forecast.book([(15, 30)])
    assert [forecast.available(time, PRESENT) for time in (5, 15, 25)] == [100, -30, 70]


def test_queued_jobs_that_are_not_covered_take_nothing_from_a_later_grant():
    forecast = Forecast([(PRESENT, 10, 100), (10, 20, 100)])
    forecast.queued = 130
    assert [forecast.available(time, PRESENT) for time in (5, 15)] == [-30, 100]


def test_reservation_with_no_start_yet_counts_at_every_date():
    forecast = Forecast([(PRESENT, 10, 100), (10, 20, 100)])
    forecast.request([(ANY_TIME, 30)])
    assert [forecast.available(time, PRESENT) for time in (5, 15)] == [70, 70]
