"""Reads the server's jobs and reservations in bulk, at little cost to the server.

Every job is listed, with three attributes. Only those that have changed since they were last compared are
read in full, a few thousand to a request, so that users' commands get their turn in between.
"""

from collections.abc import Mapping
from typing import NamedTuple

from pbslife.server.session import Listing, Session
from pbslife.store.database import batches

JOBS_PER_REQUEST = 5000
OF_WAITING = ("Hold_Types", "comment", "estimated", "Execution_Time", "etime", "queue_type")
JOB_ATTRIBUTES = (
    *OF_WAITING,
    "job_state",
    "substate",
    "ctime",
    "mtime",
    "stime",
    "run_count",
    "queue",
    "Job_Name",
    "Job_Owner",
    "euser",
    "egroup",
    "Account_Name",
    "project",
    "Resource_List",
    "schedselect",
    "resources_used",
    "exec_host",
    "exec_vnode",
    "array_indices_submitted",
    "array_indices_remaining",
)
_SETTLING_SECONDS = 3
_LONGEST_SURVEY_SECONDS = 60
"""A change that seems later than this was made before the clock was set back."""


class Survey(NamedTuple):
    """The server's whole answer. If a request fails there is no survey, since jobs would seem to be gone."""

    time: int
    """Just before the server was asked."""
    states: dict[str, str]
    """PBS's letter for every unfinished job and array, and for every subjob that is on nodes."""
    holds: dict[str, str]
    """Their Hold_Types."""
    jobs: Listing
    """All attributes of the jobs that had changed."""
    reservations: Listing

    def is_settled(self, attributes: Mapping[str, str]) -> bool:
        """False for what changed a moment ago: it may be half done, or change again in the same second."""
        return not -_LONGEST_SURVEY_SECONDS < self.time - int(attributes["mtime"]) < _SETTLING_SECONDS


def version_of(job: Mapping[str, str]) -> str:
    """Differs after any change. PBS renews `mtime` for a new comment, but not for every hold or release."""
    return f"{job['mtime']} {job.get('Hold_Types', '')}"


def take_survey(session: Session, now: int, compared: Mapping[str, str]) -> Survey:
    """`compared` has the `version_of` each job as it was last compared."""
    listed = session.jobs(("job_state", "mtime", "Hold_Types"))
    states = {job_id: job["job_state"] for job_id, job in listed.items()}
    holds = {job_id: job.get("Hold_Types", "") for job_id, job in listed.items()}
    by_age = sorted(
        (int(job["mtime"]), compared.get(job_id) != version_of(job)) for job_id, job in listed.items()
    )
    changed: Listing = {}
    read_until = -1
    for block in batches(by_age, JOBS_PER_REQUEST):
        if times := [time for time, is_new in block if is_new and time > read_until]:
            read_until = times[-1]
            # The last request has no end, so it shows an array and its newly started subjobs at one moment.
            is_last = block[-1][0] == by_age[-1][0]
            changed |= session.jobs(JOB_ATTRIBUTES, times[0], None if is_last else read_until)
    states |= {job_id: job["job_state"] for job_id, job in changed.items()}
    holds |= {job_id: job.get("Hold_Types", "") for job_id, job in changed.items()}
    changed = {job_id: job for job_id, job in changed.items() if compared.get(job_id) != version_of(job)}
    return Survey(now, states, holds, changed, session.status("reservation"))
