"""A hook for resvsub and modifyresv: a user's reservation may take 32 cpu-hours, and may not repeat."""

import pbs

from pbslife.hook import effective_resources, guard

MAX_CPU_HOURS = 32

with guard(refuse="The reservation could not be checked. Please tell the admins."):
    event = pbs.event()
    # PBS itself refuses a pbs_ralter of a reservation that it does not know.
    is_known = event.type == pbs.RESVSUB or getattr(event, "resv_o", None) is not None
    if event.requestor != "root" and is_known:
        if event.resv.reserve_rrule or event.resv.reserve_job or event.resv.qmove:
            event.reject("Only an admin can make a standing reservation, or one from a job.")
        need = effective_resources()
        # PBS refuses a request that gives no length.
        cpu_hours = need.cpus * (need.walltime_seconds or 0) / 3600
        if cpu_hours > MAX_CPU_HOURS:
            event.reject(f"A reservation may take {MAX_CPU_HOURS} cpu-hours; this one takes {cpu_hours:g}.")
