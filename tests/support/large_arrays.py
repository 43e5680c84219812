"""The records of a large array, and a collector with the bank enforced that reads more of them."""

import contextlib
import time
from unittest import mock

from pbslife.collector.enforcement.snapshot_changes import mark_accounts
from pbslife.collector.ingest import ingest
from pbslife.collector.tasks import Throttle
from pbslife.events.fields import shortened
from pbslife.events.model import record_position
from pbslife.sources.accounting import record_event
from pbslife.store.database import batches
from tests.support.gate import GatedSite

ARRAY = "900[].mars"


class ArrayLog:
    """Every record has the stamp `now`. A subjob asks for an hour of one cpu, and takes a minute."""

    def __init__(self, now):
        self.now, self.ctime = int(now), int(now) - 60

    def line(self, letter, subject, text):
        return f"{time.strftime('%m/%d/%Y %H:%M:%S', time.localtime(self.now))};{letter};{subject};{text}\n"

    @property
    def job(self):
        return (
            'user=alice group=staff account="chem" project=_pbs_project_default jobname=sweep queue=workq '
            f"ctime={self.ctime} qtime={self.ctime} etime={self.ctime} Resource_List.ncpus=1 "
            "Resource_List.nodect=1 Resource_List.place=pack Resource_List.select=1:ncpus=1 "
            "Resource_List.walltime=01:00:00"
        )

    def run(self, index):
        subjob = ARRAY.replace("[]", f"[{index}]")
        placed = f"{self.job} start={self.ctime} exec_host=mars/0 exec_vnode=(mars:ncpus=1)"
        used = "resources_used.cput=00:00:59 resources_used.mem=9kb resources_used.walltime=00:01:00"
        yield self.line("S", subjob, placed)
        yield self.line("E", subjob, f"{placed} end={self.now} Exit_status=0 {used} run_count=1")

    def life(self, subjobs, ran):
        yield self.line("Q", ARRAY, f"{self.job} array_indices=1-{subjobs}")
        for index in range(1, ran + 1):
            yield from self.run(index)

    def altered(self, minutes):
        return self.line("a", ARRAY, f"Resource_List.walltime=00:{minutes}:00")

    def deleted(self):
        return self.line("D", ARRAY, "requestor=alice@mars")


class ArraySite(GatedSite):
    """The array is only in the log. The cluster's clock stands still, so no survey finds it missing."""

    def load(self, subjobs, ran):
        self.create("chem", 2 * subjobs)
        self.collect(after=120)
        self.log = ArrayLog(self.now())
        for lines in batches(enumerate(self.log.life(subjobs, ran)), 5000):
            with self.store.write() as connection:
                added = ingest(
                    connection, self.config, [self._earlier(*line) for line in lines], self.log.now
                )
                mark_accounts(connection, added.folded)
        self._steps()

    def _earlier(self, number, line):
        _, letter, subject, body = line.rstrip().split(";")
        position = record_position(20000101, number)
        return record_event(
            cluster="mars",
            time=self.log.now,
            letter=letter,
            subject=subject,
            body=shortened(body),
            position=position,
        )

    def read(self, record):
        """The collector stores it, and does all that follows."""
        with (self.server.accounting / time.strftime("%Y%m%d", time.localtime(self.now()))).open("a") as log:
            log.write(record)
        assert self._steps() == 1

    def _steps(self):
        with mock.patch.object(Throttle, "is_resting", False):
            return sum(len(self.live_collector.step().events) for _ in range(3))


@contextlib.contextmanager
def array_site(cluster, folder, subjobs, ran, **options):
    with ArraySite(cluster, folder, **options) as site:
        site.load(subjobs, ran)
        yield site
