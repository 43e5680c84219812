"""How a run is matched with its job, or with what is left of that job after a prune."""

from sqlalchemy import and_, exists

from pbslife.store.tables.history import jobs, runs
from pbslife.store.tables.pruning import pruned_jobs

RUN_OF_JOB = and_(
    runs.c.job_id == jobs.c.id, runs.c.cluster == jobs.c.cluster, runs.c.job_ctime == jobs.c.ctime
)
RUN_OF_PRUNED_JOB = and_(
    pruned_jobs.c.id == runs.c.job_id,
    pruned_jobs.c.cluster == runs.c.cluster,
    pruned_jobs.c.ctime == runs.c.job_ctime,
)
IS_RUN_KEPT = exists().where(RUN_OF_PRUNED_JOB).correlate(runs)
"""Whether the run is of a pruned job. Nothing could derive such a run again, so it must never be deleted."""
