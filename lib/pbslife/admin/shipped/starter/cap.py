"""No job may run for longer than the site's limit, however it comes by its walltime."""

import pbs
from limits import MAX_HOURS

from pbslife.hook import effective_resources

event = pbs.event()
# PBS itself answers a request about a job that it does not know.
if getattr(event, "job_o" if event.type == pbs.MODIFYJOB else "job", None) is not None:
    seconds = effective_resources().walltime_seconds
    if seconds is None or seconds > MAX_HOURS * 3600:
        event.reject(f"Ask for a walltime of at most {MAX_HOURS} hours.")
