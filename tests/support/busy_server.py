"""A server's files, written as fast as a test wants, and real collector processes to read them."""

import os
import signal
import subprocess
import sys

from pbslife.hook import spool
from tests.support.logs import DAY, T0, ended, queued, started

CPU_SECONDS_OF_A_JOB = 4


class BusyServer:
    """Each job is a request in the spool, and then a Q, an S and an E in the log."""

    def __init__(self, folder, name="mars", jobs_a_day=400):
        self.private = folder / name / "server_priv"
        (self.private / "accounting").mkdir(parents=True)
        self.conf = folder / name / "pbs.conf"
        self.conf.write_text(f"PBS_SERVER={name}\nPBS_HOME={folder / name}\nPBS_EXEC={folder / 'none'}\n")
        self.jobs, self._jobs_a_day = 0, jobs_a_day

    def run_job(self):
        days, second = divmod(self.jobs, self._jobs_a_day)
        at, job_id = days * 86400 + second * 2, f"{self.jobs}.mars"
        with (self.private / "accounting" / str(DAY + days)).open("ab", buffering=0) as log:
            request = {
                "v": spool.version_for("queuejob"),
                "id": f"{self.jobs:032x}",
                "event": "queuejob",
                "time": T0 + at,
            }
            request |= {"day": DAY + days, "size": log.tell(), "attributes": {"Job_Name": job_id}}
            spool.append(str(self.private / "pbslife"), spool.line_of(request))
            text = (
                queued(at, job_id) + started(at, job_id, created=at) + ended(at + 1, job_id, at, created=at)
            )
            # In two writes, so that a reader can meet half a line.
            log.write(text[:300].encode())
            log.write(text[300:].encode())
        self.jobs += 1

    def expected(self):
        kinds = ("submit.requested", "queued", "started", "ended")
        return [(f"pbs.job.{kind}", f"{number}.mars") for number in range(self.jobs) for kind in kinds]

    def collector(self, store_location, *options, **popen):
        command = [sys.executable, "-c", "from pbslife.cli.main import main; main()", "collect", *options]
        environment = os.environ | {
            "PBS_CONF_FILE": str(self.conf),
            "PBSLIFE_STORE": store_location,
            "TZ": "UTC",
        }
        return subprocess.Popen(command, env=environment, **popen)


def stop(process, number=signal.SIGTERM):
    process.send_signal(number)
    return process.wait(60)
