"""An import in two processes stores what one would, however they happen to share the folding."""

import pytest

from pbslife.collector import read_ahead
from pbslife.history import fold_ahead
from pbslife.sources import files
from pbslife.store.database import Store
from tests.benchmarks.generated_logs import write_logs
from tests.support.logs import contents, import_paths, stored_events


@pytest.mark.parametrize("is_hurried", [False, True])
def test_any_share_of_the_folding_gives_the_same_store(store, tmp_path, monkeypatch, is_hurried):
    write_logs(tmp_path / "logs", 900)
    with Store(tmp_path / "one.db", create=True) as one:
        report = import_paths(one, tmp_path / "logs")
        packed = read_ahead._packed
        monkeypatch.setattr(read_ahead, "_packed", lambda events, _: packed(events, lambda: is_hurried))
        monkeypatch.setattr(read_ahead, "SECOND_PROCESS_BYTES", 0)
        monkeypatch.setattr(fold_ahead, "_JOBS_A_PART", 10)
        monkeypatch.setattr(files, "BATCH_LINES", 600)
        assert import_paths(store, tmp_path / "logs") == report
        assert contents(store) == contents(one)
        assert stored_events(store) == stored_events(one)
