import pytest

from pbslife.events import values as logged
from pbslife.rules import values


@pytest.mark.parametrize(
    ("text", "expected"),
    [("90", 90), ("1:30", 90), ("1:00:00", 3600), ("1:00.6", 61), ("0.4", 0), ("1:00:00:00", 86400)],
)
def test_a_duration_is_the_same_for_the_gate_and_the_history(text, expected):
    assert values.seconds(text) == logged.seconds(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"), [("5", 5), ("5b", 5), ("2KB", 2048), ("1gb", 2**30), ("+1g", 2**30), ("1mw", 2**23)]
)
def test_a_size_is_the_same_for_the_gate_and_the_history(text, expected):
    assert values.size_bytes(text) == logged.size_bytes(text) == expected


@pytest.mark.parametrize("text", ["-1", "1_0", "\u0664", "::1", "1:0:0:0:0", "1.x", "1bw", "kb", "1.5gb"])
def test_other_text_is_neither(text):
    for read in (values.seconds, values.size_bytes):
        with pytest.raises(ValueError):
            read(text)
    assert (logged.seconds(text), logged.size_bytes(text)) == (None, None)


def test_subjobs_are_counted():
    counts = [values.subjob_count(text) for text in (None, "1-10", "0-9:3", "1-9:2%2", "1-2,7")]
    assert counts == [1, 10, 4, 5, 3]
