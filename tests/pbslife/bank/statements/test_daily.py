"""Daily balances against statements and balances, in the random years of `test_chain`."""

import pytest

from pbslife.bank.amounts import amount_of
from pbslife.bank.queries import DailyQuery, StatementQuery
from tests.pbslife.bank.statements.test_chain import EDGES, MONTHS, NAMES, Centre, by_purse
from tests.support.bank import DAY


def days(centre, **query):
    return [row for name in NAMES for row in centre.reader.daily_balances(DailyQuery(account=name, **query))]


@pytest.mark.parametrize("seed", range(6))
def test_days_end_as_the_balance_and_months_as_their_statements(store, tmp_path, seed):
    centre = Centre(store, seed, tmp_path)
    for end in EDGES[1:]:
        centre.live_until(end)
        last = by_purse(days(centre))
        for purse, row in by_purse(centre.reader.statement(StatementQuery())).items():
            left = amount_of(row["limit_hours"]) - amount_of(row["usage_hours"])
            assert amount_of(last[purse]["balance_hours"] if purse in last else 0) == left
    centre.now = EDGES[-1] + 5 * DAY
    whole = days(centre, since=0)
    for month, end in zip(MONTHS, EDGES[1:], strict=True):
        closing = {purse: row["closing"] for purse, row in by_purse(centre.statements(month)).items()}
        found = {
            (one["account"], one["unit"]): one["balance_hours"] for one in whole if one["time"] == end - 1
        }
        assert any(closing.values()) or month != MONTHS[0]
        assert {k: v for k, v in found.items() if v} == {k: v for k, v in closing.items() if v}
    later = EDGES[3] + 9 * DAY + 5000
    assert days(centre, since=later) == [row for row in whole if row["time"] >= later]


@pytest.mark.parametrize("seed", range(3))
def test_the_projection_reaches_nothing_on_the_day_that_the_balance_gives(store, tmp_path, seed):
    centre, checked = Centre(store, seed, tmp_path), 0
    for end in EDGES[1:]:
        centre.live_until(end)
        ahead = [row for row in days(centre, ahead=True) if row["projected_hours"] is not None]
        for purse, row in by_purse(centre.reader.statement(StatementQuery())).items():
            day = row["runs_out_at"]
            if day is None or row["parent"] or day > centre.now + 1000 * DAY:
                continue
            own = [one for one in ahead if (one["account"], one["unit"]) == purse]
            # A deposit can come later on that same day.
            if not any(day <= one["start"] < day + DAY for one in row["future_deposits"]):
                assert next(one for one in own if one["time"] >= day)["projected_hours"] == 0
            assert all(one["projected_hours"] > 0 for one in own if one["time"] < day and one["even_hours"])
            checked += 1
    assert checked
