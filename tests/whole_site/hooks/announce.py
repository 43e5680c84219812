"""queuejob: a site's own hook, which adds an event for each submission."""

import pbs

from pbslife.hook import emit, guard

with guard():
    emit("site.job.announced", {"name": str(pbs.event().job.Job_Name)})
