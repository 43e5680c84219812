"""MoM's file for each job, mom_priv/jobs/ID.JB, from which hooks learn a job's state with `printjob -a`."""

from pathlib import Path

from fakepbs.api.contract import OnHost
from fakepbs.api.hosts.visit import Visit

_RULE = "-" * 51
_STATES = "TQHWRE"
_SAVED = {"execjob_epilogue": {"job_state": "R", "substate": "42"}}
"""Where MoM has not yet saved what the hook is shown."""
_AFTER_THE_JOB = ("execjob_epilogue", "execjob_abort", "execjob_end")


def bring_up_to_date(visit: Visit, node: OnHost) -> None:
    """The real file is binary. This one holds the first lines that `printjob` shows of it."""
    event, folder = visit.context.request.event, Path(node.pbs_conf["PBS_HOME"], "mom_priv", "jobs")
    if event == "exechost_periodic":
        for file in folder.glob("*.JB"):
            file.unlink()
    for job in node.jobs if event != "execjob_begin" else ():
        shown = _SAVED.get(event, job.attributes)
        state, substate = _STATES.find(shown.get("job_state", "R")), int(shown.get("substate", 0))
        (file := folder / f"{job.id}.JB").write_text(
            f"{_RULE}\njobid:\t{job.id}\n{_RULE}\nstate:\t\t{state:#x}\n"
            f"substate:\t{substate:#x} ({substate})\n"
        )
        if event in _AFTER_THE_JOB:
            visit.host.end_processes_of(job.id)
        if event == "execjob_end":
            visit.at_end.callback(file.unlink, missing_ok=True)
