import os

import pytest

from pbslife.hook.gate import tally


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "bank" / "tally").mkdir(parents=True)
    return str(tmp_path)


def add(counter, amount, *accounts, at_least=1):
    counter.catch_up()
    counter.append(
        at_least,
        amount,
        f"{amount}\t0\t20270101\t0\tsubmit\talice\t",
        user="alice",
        accounts=accounts,
        unit="su",
        pass_number=None,
        starts=None,
    )
    counter.catch_up()


def test_sums_survive_a_restart_and_cover_ancestors(folder, monkeypatch):
    monkeypatch.setattr(tally, "FILE_BYTES", 1)
    counter = tally.Tally(folder)
    for amount, account in ((1, "chem"), (10, "bio"), (100, "chem")):
        add(counter, amount, account, "science")
    restarted = tally.Tally(folder)
    restarted.catch_up()
    for one in (counter, restarted):
        assert [one.since("chem", "su", serial) for serial in range(4)] == [101, 100, 100, 0]
        assert one.since("science", "su", 1) == 110


@pytest.mark.parametrize("file_bytes", [1, 100, 1000])
def test_servers_that_take_over_from_each_other_see_each_others_requests(folder, monkeypatch, file_bytes):
    monkeypatch.setattr(tally, "FILE_BYTES", file_bytes)
    primary, secondary = tally.Tally(folder), tally.Tally(folder)
    for number, counter in enumerate([primary, primary, secondary, secondary, secondary, primary] * 2, 1):
        add(counter, 1, "chem")
        assert counter.since("chem", "su", 0) == number


def test_serials_rise_when_the_clock_goes_back(folder):
    counter = tally.Tally(folder)
    add(counter, 1, "chem", at_least=1000)
    add(counter, 10, "chem", at_least=5)
    assert counter.since("chem", "su", 1000) == 10


@pytest.mark.parametrize("damage", [b"7\t50", b"\0" * 20 + b"\n", b"1\t5\t5\t0\t0\t0\tsubmit\ta\t\tchem\n"])
def test_damaged_line_loses_no_other(folder, damage):
    counter = tally.Tally(folder)
    add(counter, 1, "chem")
    with open(os.path.join(tally.folder_of(folder), *tally.file_names(folder)), "ab") as file:
        file.write(damage)
    add(counter, 10, "chem")
    assert counter.since("chem", "su", 0) == 11


def test_tally_is_bounded(folder, monkeypatch):
    monkeypatch.setattr(tally, "FILE_BYTES", 1)
    monkeypatch.setattr(tally, "MAX_FILES", 3)
    counter = tally.Tally(folder)
    with pytest.raises(tally.UnavailableError, match="stopped for too long"):
        for _ in range(4):
            add(counter, 1, "chem")
