"""queuejob, modifyjob and movejob: no job may run for more than a day.

It judges the job as it will be after the request. So raising the walltime later is caught, and so are
unsetting it, moving to a queue with a longer default, and a shrink-to-fit job's max_walltime.
"""

import sys

import pbs

LIBRARY = pbs.pbs_conf["PBS_HOME"] + "/server_priv/pbslife/lib"
if LIBRARY not in sys.path:
    sys.path.insert(0, LIBRARY)

from pbslife.hook import effective_resources, guard

CAP_HOURS = 24

# A policy: if it fails, the request is refused.
with guard(refuse="The walltime could not be checked. Please tell the admins."):
    event = pbs.event()
    # PBS itself answers a request about a job that it does not know.
    job = getattr(event, "job_o" if event.type == pbs.MODIFYJOB else "job", None)
    # Another server passes its users' jobs on as root. Such a job already has an id.
    is_passed_on = event.type == pbs.QUEUEJOB and event.job.id
    if (event.requestor != "root" or is_passed_on) and job is not None:
        seconds = effective_resources().walltime_seconds
        if seconds is None or seconds > CAP_HOURS * 3600:
            event.reject(f"A job needs a walltime of at most {CAP_HOURS}:00:00.")
