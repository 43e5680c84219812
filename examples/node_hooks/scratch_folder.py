"""An execjob_begin and execjob_end hook: gives a job a private folder, $SCRATCH, on each of its hosts."""

import os
import pwd
import shutil

import pbs

event = pbs.event()
job = event.job
folder = os.path.join("/scratch", job.id)

# At the beginning, a folder can be left from a run during which the host went down.
if os.path.isdir(folder):
    shutil.rmtree(folder)

if event.type == pbs.EXECJOB_BEGIN:
    try:
        user = pwd.getpwnam(str(job.euser))
        os.mkdir(folder, 0o700)
        os.chown(folder, user.pw_uid, user.pw_gid)
    except (KeyError, OSError) as error:
        event.reject(f"cannot make {folder}: {error}")
    if job.Variable_List is not None:
        job.Variable_List["SCRATCH"] = folder
