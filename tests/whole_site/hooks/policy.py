"""queuejob: a site's own hook, which refuses one project and fails on another."""

import pbs

event = pbs.event()
if str(event.job.project) == "banned":
    event.reject("That project is closed.")
if str(event.job.project) == "unheard-of":
    raise LookupError(str(event.job.project))
