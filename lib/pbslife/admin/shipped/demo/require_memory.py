"""A queuejob hook of the demo's centre: a job must say how much memory it needs."""

import pbs

event = pbs.event()
if "mem=" not in str(event.job.Resource_List["select"]):
    event.reject("Say how much memory each chunk needs, as in -l select=1:ncpus=4:mem=8gb")
