"""A queuejob hook: emits an event when someone asks for a large job, so that a webhook can announce it."""

from pbslife.hook import effective_resources, emit, guard

LARGE_CPUS = 64

with guard():
    need = effective_resources()
    if need.cpus >= LARGE_CPUS:
        emit("site.large-job.requested", {"cpus": need.cpus, "memory_bytes": need.memory_bytes})
