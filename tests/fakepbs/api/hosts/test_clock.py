"""Whatever tells a hook the time follows the cluster's clock, on the server and on a node."""

import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from fakepbs import NotModelledError
from tests.support.hook_files import write_hook

START = 1_000_000_000  # 2001-09-09 01:46:40 UTC, as in conftest.py
LIBRARY = """
import dataclasses, functools
from datetime import date, datetime
from time import time

class Kept: now = time
class Moment(datetime): pass
def default(now=time): return now()
def keyword(*, now=time): return now()
table, bound, enclosed = {"now": time}, functools.partial(time), (lambda now: lambda: now())(time)

@dataclasses.dataclass
class Record:
    seconds: float = dataclasses.field(default_factory=time)
    moment: datetime = dataclasses.field(default_factory=datetime.now)
"""


@pytest.fixture(params=["periodic", "exechost_periodic"])
def elapsed(request, cluster, hook):
    """Evaluates a time in a hook, and gives it as seconds after the hook's start."""

    def run(body):
        return float(hook(body, request.param)) - cluster.hook_runs()[-1].time

    return run


@pytest.mark.parametrize(
    "expression",
    [
        "time()",
        "datetime.now().timestamp()",
        "Moment.now().timestamp()",
        "Kept.now()",
        "default()",
        "keyword()",
        "table['now']()",
        "bound()",
        "enclosed()",
        "Record().seconds",
        "Record().moment.timestamp()",
    ],
)
def test_a_library_that_was_imported_first(elapsed, tmp_path, monkeypatch, expression):
    (tmp_path / "site_early.py").write_text(LIBRARY)
    monkeypatch.syspath_prepend(tmp_path)
    library = __import__("site_early")
    try:
        assert elapsed(f"import site_early\ntime.sleep(7)\nsite_early.{expression}") == 7
    finally:
        del sys.modules["site_early"]
    assert library.Record().seconds > START + 10**8


@pytest.mark.parametrize(
    "expression", ["time.mktime(time.strptime(time.ctime()))", "time.clock_gettime(time.CLOCK_REALTIME)"]
)
def test_the_rarer_functions(elapsed, expression):
    assert elapsed(expression) == 0


def test_a_hooks_threads_share_its_clock_and_their_sleeps_overlap(elapsed):
    body = """
        from concurrent.futures import ThreadPoolExecutor
        import threading
        time.sleep(7)
        together = threading.Barrier(3)
        def work(_):
            together.wait()
            time.sleep(0.25)
            return time.time()
        with ThreadPoolExecutor(3) as pool:
            seen = list(pool.map(work, range(3)))
        max(seen)
    """
    assert elapsed(body) == 7.25


def test_the_tests_own_threads_keep_real_time(hook, monkeypatch):
    asked, seen = threading.Event(), []
    thread = threading.Thread(target=lambda: asked.wait() and seen.append(time.time()))
    thread.start()
    monkeypatch.setattr(sys, "ask", lambda: (asked.set(), thread.join()), raising=False)
    hook("sys.ask()", "periodic")
    assert seen[0] > START + 10**8


def test_the_tests_own_threads_keep_real_time_while_hooks_start_and_end(cluster, tmp_path):
    def readings():
        earliest = time.time()
        while not done.is_set():
            earliest = min(earliest, time.time())
        return earliest

    cluster.install_hook(write_hook(tmp_path, "pass"), event="periodic", freq=1)
    done, interval = threading.Event(), sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    with ThreadPoolExecutor() as pool:
        earliest = pool.submit(readings)
        try:
            cluster.advance(300)
        finally:
            done.set()
            sys.setswitchinterval(interval)
    assert earliest.result() > START + 10**8


@pytest.mark.parametrize(
    ("query", "seconds"),
    [
        ("SELECT strftime('%s', 'now')", 7),
        ("SELECT strftime('%s')", 7),
        ("SELECT strftime('%s', datetime('NOW', '+1 minute'))", 67),
        ("SELECT round((julianday() - 2440587.5) * 86400)", 7),
        ("SELECT strftime('%s', CURRENT_DATE || ' ' || CURRENT_TIME)", 7),
        ("SELECT strftime('%s', made) FROM log", 7),
    ],
)
def test_sqlite(elapsed, query, seconds):
    body = f"""
        import sqlite3
        database = sqlite3.connect(":memory:")
        database.execute("CREATE TABLE log (made DEFAULT CURRENT_TIMESTAMP)")
        database.execute("CREATE INDEX days ON log (date(made))")
        time.sleep(7)
        database.execute("INSERT INTO log DEFAULT VALUES")
        database.execute({query!r}).fetchone()[0]
    """
    assert elapsed(body) == seconds


@pytest.mark.parametrize(
    ("command", "seconds"),
    [
        (["date", "+%s"], 0),
        (["/bin/date", "-u", "+%s"], 0),
        ("echo $(date +%s)", 0),
        ("/usr/bin/date -d yesterday +%s", -86400),
        ("date --date='+2 hours' +%s", 7200),
        ("date -d '1 week ago' +%s", -7 * 86400),
        ('date -d "$(date -Iseconds)" +%s', 0),
    ],
)
def test_date(elapsed, command, seconds):
    assert elapsed(f"subprocess.check_output({command!r}, shell={isinstance(command, str)})") == seconds


@pytest.mark.parametrize("command", ["date -d friday", "/bin/date -d noon"])
def test_a_date_that_would_count_from_the_real_time_is_an_error(elapsed, command):
    with pytest.raises(NotModelledError, match=r"date.*node\.program"):
        elapsed(f"os.system({command!r})")


@pytest.mark.parametrize("command", ["touch {}", "echo x >> {}"])
def test_a_file_that_a_program_writes(elapsed, machine, command):
    path = machine.with_name("temporary") / "made"
    for _ in "new", "old":
        assert elapsed(f"os.system({command.format(path)!r})\nos.path.getmtime({str(path)!r})") == 0


def test_a_time_that_a_program_gives_to_a_file_stays(hook, machine):
    path = machine.with_name("temporary") / "made"
    hook(f"os.system('touch -d @5 {path}')", "periodic")
    assert path.stat().st_mtime == 5
