"""Releases the bank's holds when the hooks are removed. It needs neither the store nor a collector."""

import re
from pathlib import Path

from pbslife.collector.enforcement.hold_commands import EVIDENCE, has_hold, is_held_by_gate, release
from pbslife.collector.enforcement.hold_register import HoldMarkers
from pbslife.errors import PbslifeError
from pbslife.server.session import Session

UNINSTALLED = "uninstalled"
"""While the shared folder has a file of this name, a running collector holds no job."""
_HELD_BY = re.compile(r"Job held by (\S+)")


def banks_holds(session: Session, folder: Path) -> list[str]:
    markers = HoldMarkers(folder)
    on_hold = [job_id for job_id, job in session.jobs(["Hold_Types"]).items() if has_hold(job)]
    return [one for one in on_hold if one in markers or _is_still_held_by_gate(session, one)]


def _is_still_held_by_gate(session: Session, job_id: str) -> bool:
    """The gate's variable proves nothing alone: it stays after a release, and users can set it. So the
    comment must also show that nobody but the owner has held the job since."""
    shown = session.job(job_id, (*EVIDENCE, "Job_Owner")) or {}
    holder = _HELD_BY.match(shown.get("comment", ""))
    return is_held_by_gate(shown) and (not holder or holder[1] == shown["Job_Owner"].partition("@")[0])


def stop_holding(session: Session, folder: Path) -> list[str]:
    """Returns the jobs that were released."""
    if folder.is_dir():
        (folder / UNINSTALLED).touch()
    markers, ids = HoldMarkers(folder), banks_holds(session, folder)
    refusals = {job_id: refusal for job_id in ids if (refusal := release(session, job_id))}
    markers.keep_only(refusals)
    if refusals:
        job_id, refusal = min(refusals.items())
        raise PbslifeError(
            f"the hooks are removed, but {len(refusals):,} jobs are still on the bank's hold, "
            f"such as {job_id}: {refusal}. Run this again."
        )
    return ids
