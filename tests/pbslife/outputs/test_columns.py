from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from pbslife.outputs.columns import columns_from, history_columns, size_text
from pbslife.outputs.listing import Format


@pytest.mark.parametrize("name", ["Europe/Oslo", "Asia/Kathmandu", "Australia/Lord_Howe"])
def test_times_agree_with_datetime_through_a_year(name):
    zone = ZoneInfo(name)
    (column,) = history_columns(["ended_at"], zone)
    short, long = column.spellings[Format.TABLE], column.spellings[Format.CSV]
    for moment in range(1767225600, 1798761600, 3541):
        text = datetime.fromtimestamp(moment, zone).isoformat(" ")
        assert (short(moment), long(moment)) == (text[:19], text)


def test_fields_in_seconds_and_bytes_have_readable_columns():
    keys = ["id", "memory_bytes", "gpu_seconds", "run_seconds", "wait_seconds"]
    assert columns_from(keys) == [*keys, "wait", "elapsed", "gpu_hours", "memory"]


def test_sizes():
    assert [size_text(size) for size in (0, 1023, 1536, 2**30, 2**50)] == [
        "0b",
        "1023b",
        "1.5kb",
        "1gb",
        "1024tb",
    ]
