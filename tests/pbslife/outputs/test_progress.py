"""Long commands show a bar on a terminal, and nothing extra elsewhere."""

import os
import pty
import subprocess
from contextlib import suppress

import pytest

from tests.support.collecting import PBSLIFE
from tests.support.history import Site
from tests.support.logs import ended


@pytest.mark.parametrize(
    ("words", "task"),
    [("rebuild", "Rebuilding"), ("copy new.db", "Copying"), ("prune --before 0d --dry-run", "Pruning")],
)
def test_a_bar_is_only_for_a_terminal(tmp_path, monkeypatch, words, task):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TERM", "xterm")
    site = Site(str(tmp_path / "pbslife.db"), tmp_path).load(ended(60, "1.mars", 0))
    screen, terminal = pty.openpty()
    command, shown = [*PBSLIFE, "store", *words.split(), "--store", site.location], b""
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal, text=True) as process:
        os.close(terminal)
        with open(screen, "rb", buffering=0) as reading, suppress(OSError):
            while more := reading.read(4096):
                shown += more
        output = process.stdout.read()
    assert (process.returncode, task in shown.decode(), task in output) == (0, True, False)
    (tmp_path / "new.db").unlink(missing_ok=True)
    assert site.run("store", *words.split()).stderr == ""
