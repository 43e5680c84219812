"""A queuejob hook: if a job names no project, it gets its owner's usual one."""

import pbs

from pbslife.hook import guard

PROJECTS = {"alice": "fusion", "bob": "catalysis"}

# This is only a convenience, so the job is still accepted if the hook fails.
with guard():
    event = pbs.event()
    # A job from another server has root as its requestor. It already has an id, an owner and a project,
    # which is _pbs_project_default if the user named none.
    owner = str(event.job.Job_Owner).partition("@")[0] if event.job.id else event.requestor
    if str(event.job.project or "") in ("", "_pbs_project_default") and owner in PROJECTS:
        event.job.project = PROJECTS[owner]
