"""Collectors that keep running beside a test: in a thread, or as a real `pbslife collect` process."""

import contextlib
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from pbslife.errors import PbslifeError
from pbslife.store.database import Store
from pbslife.store.tables.service import subscriptions
from tests.support.receiver import wait_for

PBSLIFE = [sys.executable, "-c", "from pbslife.cli.main import main; main()"]


@contextlib.contextmanager
def in_thread(run):
    """Calls `run(stop)` beside the block, then sets that event and raises whatever `run` has raised."""
    stop = threading.Event()
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(run, stop)
        try:
            yield
        finally:
            stop.set()
            running.result()


class CollectedLog:
    """The process, on a PBS_HOME that holds only an accounting log."""

    def __init__(self, folder, store_location, settings):
        accounting = folder / "server_priv" / "accounting"
        accounting.mkdir(parents=True)
        self._log = accounting / time.strftime("%Y%m%d")
        self._log.touch()
        (folder / "pbs.conf").write_text(f"PBS_SERVER=mars\nPBS_HOME={folder}\nPBS_EXEC={folder}\n")
        (folder / "pbslife.toml").write_text(settings)
        self._location = store_location
        self._environment = os.environ | {
            "PBS_CONF_FILE": str(folder / "pbs.conf"),
            "PBSLIFE_CONFIG": str(folder / "pbslife.toml"),
            "PBSLIFE_STORE": store_location,
        }

    def write_jobs(self, numbers):
        """Append a Q record for each."""
        now, stamp = int(time.time()), time.strftime("%m/%d/%Y %H:%M:%S")
        text = (
            f'user=alice group=staff account="physics" project=_pbs_project_default jobname=run queue=workq '
            f"ctime={now} qtime={now} etime={now} Resource_List.mem=4gb Resource_List.ncpus=8 "
            "Resource_List.nodect=2 Resource_List.place=scatter Resource_List.select=2:ncpus=4:mem=2gb "
            "Resource_List.walltime=01:00:00 "
        )
        with self._log.open("a") as log:
            log.writelines(f"{stamp};Q;{number}.mars;{text}\n" for number in numbers)

    def start(self):
        self.process = subprocess.Popen([*PBSLIFE, "collect"], env=self._environment)

    def kill(self):
        assert self.process.poll() is None, "the collector ended by itself"
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        self.start()
        try:
            wait_for(lambda: has_subscriber(self._location), 120)
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_):
        self.kill()


def has_subscriber(location):
    try:
        with Store(location) as store, store.read() as connection:
            return connection.execute(subscriptions.select()).first() is not None
    except PbslifeError:
        time.sleep(0.1)
        return False
