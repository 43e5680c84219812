"""Two collectors and one PostgreSQL of the test's own, which is restarted under them."""

import os
import shutil
import subprocess
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

import pytest

from pbslife.history.following import follow
from pbslife.history.queries.model import NewsQuery
from pbslife.history.queries.sql_history import SqlHistory
from pbslife.store.database import Store
from tests.support import cli
from tests.support.busy_server import CPU_SECONDS_OF_A_JOB, BusyServer, stop
from tests.support.receiver import wait_for


class Database:
    def __init__(self, programs, folder):
        self._programs, self._folder = programs, folder
        # PostgreSQL refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(folder, self._user)
        self.url = f"postgresql://test@/postgres?host={folder}"
        self._run("initdb", "--auth=trust", "--username=test", "--encoding=UTF8", "--no-sync")

    def _run(self, program, *arguments):
        command = [self._programs / program, "-D", self._folder / "data", *arguments]
        subprocess.run(command, check=True, user=self._user, cwd=self._folder, stdout=subprocess.DEVNULL)

    def start(self):
        self._run("pg_ctl", "start", "-o", f"-k {self._folder} -h ''", "-l", self._folder / "log")

    def crash(self):
        self._run("pg_ctl", "stop", "--mode=immediate")


@pytest.fixture
def database():
    found = [Path(path) for path in [shutil.which("initdb")] if path]
    found += Path("/usr/lib/postgresql").glob("*/bin/initdb")
    if not found:
        pytest.skip("PostgreSQL's server is not installed")
    with tempfile.TemporaryDirectory() as folder:
        database = Database(found[-1].parent, Path(folder))
        database.start()
        yield database
        database.crash()


def test_two_clusters_with_the_same_ids_through_a_database_restart(database, tmp_path):
    servers = {name: BusyServer(tmp_path, name) for name in ("red", "blue")}
    followed = []
    is_done = threading.Event()

    def read_stream(store):
        def leave_when_done():
            if is_done.is_set():
                raise InterruptedError

        with pytest.raises(InterruptedError):
            for event in follow(SqlHistory(store), NewsQuery(after=0), leave_when_done):
                followed.append(event)

    def run_jobs(red, blue):
        for number in range(red):
            servers["red"].run_job()
            if number < blue:
                servers["blue"].run_job()
            time.sleep(0.005)

    def all_were_followed():
        return len(followed) >= sum(len(server.expected()) for server in servers.values())

    with Store(database.url, create=True) as store:
        collectors = [server.collector(database.url) for server in servers.values()]
        reader = threading.Thread(target=read_stream, args=(store,))
        reader.start()
        try:
            run_jobs(10, 10)
            wait_for(all_were_followed, 120)
            run_jobs(90, 90)
            database.crash()
            run_jobs(100, 50)
            database.start()
            run_jobs(100, 100)
            wait_for(all_were_followed, 120)
        finally:
            is_done.set()
            reader.join()
            codes = [stop(collector) for collector in collectors]

    assert codes == [0, 0]
    assert [event["sequence"] for event in followed] == list(range(1, 2201))
    assert Counter(event["cluster"] for event in followed) == {"red": 1200, "blue": 1000}
    for name, count in (("red", 300), ("blue", 250)):
        jobs = cli.listing("pbslife", "jobs", "--cluster", name, "--store", database.url)
        assert [job["cpu_seconds"] for job in jobs] == [CPU_SECONDS_OF_A_JOB] * count
