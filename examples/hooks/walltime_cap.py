"""A hook for queuejob, modifyjob and movejob: no job may run for more than a day.

It checks the job as it will be after the request. So a user cannot get round it by raising the walltime
later, by unsetting it, by moving to a queue with a longer default, or with max_walltime.
"""

import pbs

from pbslife.hook import effective_resources, guard

CAP_HOURS = 24

# This is a rule that must hold, so the request is refused if the hook fails.
with guard(refuse="The walltime could not be checked. Please tell the admins."):
    event = pbs.event()
    # PBS itself answers a request about a job that it does not know.
    job = getattr(event, "job_o" if event.type == pbs.MODIFYJOB else "job", None)
    # A job from another server has root as its requestor, but is not root's. It already has an id.
    is_passed_on = event.type == pbs.QUEUEJOB and event.job.id
    if (event.requestor != "root" or is_passed_on) and job is not None:
        seconds = effective_resources().walltime_seconds
        if seconds is None or seconds > CAP_HOURS * 3600:
            event.reject(f"A job needs a walltime of at most {CAP_HOURS}:00:00.")
