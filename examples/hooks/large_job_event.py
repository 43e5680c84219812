"""A queuejob hook: emits an event when someone asks for a large job, so that a webhook can announce it."""

import sys

import pbs

LIBRARY = pbs.pbs_conf["PBS_HOME"] + "/server_priv/pbslife/lib"
if LIBRARY not in sys.path:
    sys.path.insert(0, LIBRARY)

from pbslife.hook import effective_resources, emit, guard

LARGE_CPUS = 64

with guard():
    need = effective_resources()
    if need.cpus >= LARGE_CPUS:
        emit("site.large-job.requested", {"cpus": need.cpus, "memory_bytes": need.memory_bytes})
