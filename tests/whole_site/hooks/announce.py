"""queuejob: a site's own hook, which adds an event for each submission."""

import sys

import pbs

sys.path.insert(0, pbs.pbs_conf["PBS_HOME"] + "/server_priv/pbslife/lib")
try:
    from pbslife.hook import emit, guard
finally:
    del sys.path[0]

with guard():
    emit("site.job.announced", {"name": str(pbs.event().job.Job_Name)})
