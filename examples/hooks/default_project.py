"""queuejob: gives a job that names no project its owner's usual one."""

import sys

import pbs

LIBRARY = pbs.pbs_conf["PBS_HOME"] + "/server_priv/pbslife/lib"
if LIBRARY not in sys.path:
    sys.path.insert(0, LIBRARY)

from pbslife.hook import guard

PROJECTS = {"alice": "fusion", "bob": "catalysis"}

# A convenience: if it fails, the job is still accepted.
with guard():
    event = pbs.event()
    # Another server passes its users' jobs on as root. Such a job has an id, an owner and PBS's own default.
    owner = str(event.job.Job_Owner).partition("@")[0] if event.job.id else event.requestor
    if str(event.job.project or "") in ("", "_pbs_project_default") and owner in PROJECTS:
        event.job.project = PROJECTS[owner]
