from collections import Counter
from datetime import datetime
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from pbslife.history.queries.model import UsageQuery
from pbslife.history.queries.periods import Calendar
from pbslife.history.queries.sql_history import SqlHistory
from pbslife.history.updates import add_events
from tests.support.history import with_fields
from tests.support.logs import T0, ended, events_of

DAY = 86400
ADDITIVE = ("cpu_seconds", "gpu_seconds", "node_seconds", "runs", "jobs")


@pytest.mark.parametrize(
    ("zone", "day", "hours"),
    [
        ("Europe/Stockholm", "2026-10-25", 25),
        ("America/Sao_Paulo", "2018-11-04", 23),  # It had no midnight.
        ("America/Havana", "2025-11-02", 25),  # It had two.
        ("America/St_Johns", "2010-11-07", 25),  # Clocks went back into the day before.
    ],
)
def test_days_tile_time_where_clocks_change(zone, day, hours):
    noon = int(datetime.fromisoformat(f"{day}T12:00").replace(tzinfo=ZoneInfo(zone)).timestamp())
    calendar = Calendar("day", ZoneInfo(zone), None, None)
    days = list(calendar.periods(noon - DAY, noon + DAY))
    assert [(end - start) / 3600 for start, end in days] == [24, hours, 24]
    assert all(one.end == other.start for one, other in pairwise(days))
    for moment in range(noon - DAY, noon + DAY, 600):
        period = Calendar("day", ZoneInfo(zone), None, None).period_at(moment)
        assert period in days
        assert period.start <= moment < period.end


def test_no_way_of_cutting_time_changes_a_total(store):
    midnight = 14 * 3600
    spans = [(0, 0), (0, midnight), (midnight, midnight), (midnight, midnight + DAY), (7, 70 * DAY + 1)]
    spans += [(midnight - 1, midnight + 2 * DAY + more) for more in (-1, 0, 1)]
    spans += [(n * 104_729, n * 104_729 + n**4) for n in range(1, 40)]
    records = [
        with_fields(
            ended(end, f"{n}.mars", start, cpus=n**5 + 1, used=(end - start) * 6 // 7),
            "Resource_List.ngpus=3",
        )
        for n, (start, end) in enumerate(spans)
    ]
    with store.write() as connection:
        add_events(connection, events_of(*records))
    history = SqlHistory(store)

    def totals(**query):
        rows = list(history.usage(UsageQuery(**query)))
        return Counter({key: sum(row[key] for row in rows) for key in ADDITIVE})

    whole = totals()
    assert whole["cpu_seconds"] == sum(
        (n**5 + 1) * ((end - start) * 6 // 7) for n, (start, end) in enumerate(spans)
    )
    assert whole["runs"] == len(spans)

    @settings(max_examples=20)
    @given(
        cut=st.integers(-1, 80 * DAY) | st.sampled_from([edge for span in spans[:5] for edge in span]),
        unit=st.sampled_from(["user", "day", "month"]),
        zone=st.sampled_from(["UTC", "Europe/Oslo", "Asia/Kathmandu"]),
    )
    @example(cut=midnight, unit="user", zone="UTC")
    def check(cut, unit, zone):
        query = {"by": (unit,), "timezone": zone}
        assert totals(until=T0 + cut, **query) + totals(since=T0 + cut, **query) == whole

    check()
