from bisect import bisect_right
from collections import Counter
from datetime import datetime, timedelta
from itertools import takewhile
from zoneinfo import ZoneInfo

import pytest
from dateutil.rrule import rrulestr
from hypothesis import given, settings
from hypothesis import strategies as st

from pbslife.rules.recurrence import count, counts_between, wall_clock_starts

NEW_YEAR = 1798790400
"""2027-01-01 at 09:00 in Stockholm."""


@pytest.mark.parametrize(
    ("rule", "recorded"),
    [
        ("FREQ=DAILY;UNTIL=20270105", 4),
        ("FREQ=DAILY;UNTIL=20270105T090000", 5),
        ("FREQ=DAILY;UNTIL=20270105T085959", 4),
        ("FREQ=DAILY;UNTIL=20270105T083000Z", 4),
        ("FREQ=WEEKLY;BYDAY=MO,TU;UNTIL=20270113", 4),
        ("FREQ=WEEKLY;BYDAY=MO,TU;COUNT=3", 3),
        ("FREQ=DAILY;BYHOUR=3,9,12;UNTIL=20270103T100000", 7),
        ("FREQ=HOURLY;INTERVAL=5;BYDAY=SA;UNTIL=20270110T100000", 10),
        ("FREQ=HOURLY;UNTIL=20270102", 15),
    ],
)
def test_count_is_that_of_a_real_server(rule, recorded):
    assert count(rule, NEW_YEAR, "Europe/Stockholm") == recorded


def listed(name, values):
    some = st.sets(st.sampled_from(values), min_size=1, max_size=3)
    return st.just("") | some.map(lambda chosen: f";{name}=" + ",".join(map(str, sorted(chosen))))


@settings(max_examples=60)
@given(
    st.sampled_from(["HOURLY", "DAILY", "WEEKLY", "MONTHLY", "YEARLY"]),
    st.sampled_from([1, 5, 7]),
    listed("BYDAY", ["MO", "WE", "SU"]),
    listed("BYHOUR", [0, 9, 23]),
    st.integers(NEW_YEAR, NEW_YEAR + 10**8),
    st.integers(0, 400 * 86400),
    st.sampled_from(["UTC", "America/Los_Angeles", "Asia/Kolkata"]),
)
def test_count_agrees_with_dateutil(frequency, interval, days, hours, start, length, zone):
    first = datetime.fromtimestamp(start, ZoneInfo(zone)).replace(tzinfo=None)
    until = first + timedelta(seconds=length)
    days = "" if (frequency, interval) == ("DAILY", 7) or (frequency, interval) == ("HOURLY", 7) else days
    rule = f"FREQ={frequency};INTERVAL={interval}{days}{hours};UNTIL={until:%Y%m%dT%H%M%S}"
    assert count(rule, start, zone) == max(rrulestr(rule, dtstart=first).count(), 1)


@pytest.mark.parametrize(
    ("rule", "zone", "reason"),
    [
        ("FREQ=DAILY", "UTC", "COUNT or UNTIL"),
        ("FREQ=MONTHLY;BYMONTHDAY=31;UNTIL=20280101", "UTC", "it knows"),
        ("FREQ=MONTHLY;BYDAY=MON;UNTIL=20280101", "UTC", "write the days"),
        ("FREQ=WEEKLY;BYDAY=4MO;UNTIL=20280101", "UTC", "a numbered day"),
        ("FREQ=MONTHLY;BYDAY=6MO;UNTIL=20280101", "UTC", "a numbered day"),
        ("FREQ=SECONDLY;UNTIL=99990101", "UTC", "three years"),
        ("FREQ=DAILY;UNTIL=2028-01-01", "UTC", "write UNTIL"),
        ("FREQ=DAILY;UNTIL=20280101", "../../../etc/passwd", "time zone"),
    ],
)
def test_rule_that_cannot_be_counted_says_why(rule, zone, reason):
    with pytest.raises(ValueError, match=reason):
        count(rule, NEW_YEAR, zone)


@settings(max_examples=60)
@given(
    st.sampled_from(["HOURLY", "DAILY", "WEEKLY", "MONTHLY"]),
    listed("BYDAY", ["MO", "WE", "SU"]),
    listed("BYHOUR", [0, 9, 23]),
    st.integers(1, 60),
    st.integers(NEW_YEAR, NEW_YEAR + 10**8),
    st.sets(st.integers(1, 400), max_size=5),
    st.sampled_from(["UTC", "America/Los_Angeles", "Asia/Kolkata"]),
)
def test_occurrences_fall_between_the_same_midnights_as_dateutils(
    frequency, days, hours, total, start, later, zone
):
    first = datetime.fromtimestamp(start, ZoneInfo(zone))
    midnight = first.replace(hour=0, minute=0, second=0)
    dates = [int((midnight + timedelta(days=number)).timestamp()) for number in sorted(later)]
    rule = f"FREQ={frequency}{days}{hours};COUNT={total}"
    periods = Counter(bisect_right(dates, one.timestamp()) for one in rrulestr(rule, dtstart=first))
    assert counts_between(rule, start, zone, dates) == [periods[number] for number in range(len(dates) + 1)]


@settings(max_examples=60)
@given(
    st.sampled_from(["MONTHLY", "YEARLY", "MONTHLY;INTERVAL=5"]),
    listed("BYDAY", ["1MO", "+2TU", "5WE", "-1FR", "-4SU"]) | listed("BYDAY", ["MO", "SU"]),
    listed("BYMONTH", [1, 3, 12]),
    st.integers(0, 10**8),
)
def test_starts_agree_with_dateutil(frequency, days, months, later):
    first, rule = datetime(2027, 1, 1) + timedelta(seconds=later), f"FREQ={frequency}{days}{months}"
    end = first + timedelta(days=1500)
    expected = list(rrulestr(f"{rule};UNTIL={end:%Y%m%dT%H%M%S}", dtstart=first))
    assert list(takewhile(lambda start: start <= end, wall_clock_starts(rule, first))) == expected
