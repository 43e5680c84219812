"""Reads a job or reservation as flat text by name, as PBS's commands spell it.

Only the attributes listed here, and Resource_List, can enter an event. Variable_List, Submit_arguments,
executable, argument_list, cookies and credentials are in no list: they hold secrets.
"""

from pbslife.rules.names import RESOURCE_PREFIX

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    import pbs

# Each attribute that is read adds to the time of every qsub, so a submission has a short list.
SUBMITTED_JOB = (
    "Job_Name",
    "queue",
    "Account_Name",
    "project",
    "accounting_id",
    "gridname",
    "User_List",
    "group_list",
    "depend",
    "array_indices_submitted",
    "max_run_subjobs",
    "Hold_Types",
    "Execution_Time",
    "create_resv_from_job",
)
ALTERED_JOB = (
    *SUBMITTED_JOB,
    "Checkpoint",
    "Error_Path",
    "Join_Path",
    "Keep_Files",
    "Mail_Points",
    "Mail_Users",
    "Output_Path",
    "Priority",
    "Remove_Files",
    "Rerunable",
    "Shell_Path_List",
    "comment",
    "eligible_time",
    "release_nodes_on_stageout",
    "run_count",
    "sandbox",
    "stagein",
    "stageout",
    "tolerate_node_failures",
    "topjob_ineligible",
    "umask",
)
JOB = (
    *ALTERED_JOB,
    "Job_Owner",
    "euser",
    "egroup",
    "job_state",
    "array_state_count",
    "reserve_ID",
    "exec_vnode",
    "ctime",
    "qtime",
    "etime",
    "stime",
)
SUBMITTED_RESERVATION = (
    "Reserve_Name",
    "Account_Name",
    "queue",
    "Authorized_Users",
    "Authorized_Groups",
    "Authorized_Hosts",
    "User_List",
    "group_list",
    "Mail_Points",
    "Mail_Users",
    "ctime",
    "reserve_state",
    "reserve_start",
    "reserve_end",
    "reserve_duration",
    "reserve_rrule",
    "reserve_timezone",
    "reserve_index",
    "reserve_count",
    "reserve_job",
    "qmove",
    "delete_idle_time",
    "resv_nodes",
)
# PBS decides these itself, whatever a pbs_rsub claims with -W.
RESERVATION = (*SUBMITTED_RESERVATION, "Reserve_Owner", "euser", "egroup")

_JOB_STATES = {
    "TRANSIT": "T",
    "QUEUED": "Q",
    "HELD": "H",
    "WAITING": "W",
    "RUNNING": "R",
    "EXITING": "E",
    "EXPIRED": "X",
    "BEGUN": "B",
    "SUSPEND": "S",
    "SUSPEND_USERACTIVE": "U",
    "MOVED": "M",
    "FINISHED": "F",
}


def flatten(source: "pbs._job | pbs._resv", names: "Iterable[str]" = JOB) -> "dict[str, str]":
    """The named attributes that are set, and all of Resource_List. One that is being unset has ""."""
    found = {}
    for name in names:
        # PBS releases differ in the attributes they have.
        value = getattr(source, name, None)
        if value is not None:
            found[name] = text_of(name, value)
    # PBS gives an empty queue when the request names none. That must not be recorded as an unset.
    if found.get("queue") == "":
        del found["queue"]
    resources = getattr(source, "Resource_List", None)  # A vnode has none.
    if resources is not None:
        found.update(resource_texts(resources, RESOURCE_PREFIX))
    return found


def resource_texts(resources: "pbs.pbs_resource", prefix: str) -> "dict[str, str]":
    resources["ncpus"]  # keys() is empty until one item has been read.
    # keys() tries every resource that the server defines, which takes a quarter of this library's time. Some
    # releases keep the resources that are set in one dictionary, and that is much quicker to read.
    found = {}
    for name in getattr(resources, "__pad_values", None) or resources.keys():
        value = None if name[0] == "_" else resources[name]
        if value is not None:
            found[prefix + name] = text_of("", value)
    return found


def text_of(name: str, value: object) -> str:
    if type(value).__name__ == "pbs_bool":
        return str(bool(value))
    if isinstance(value, int) and name in ("job_state", "reserve_state"):
        return _state_name(name, int(value))
    return str(value)


def _state_name(name: str, number: int) -> str:
    import pbs

    if name == "reserve_state":
        return pbs.REVERSE_RESV_STATE.get(number, str(number))
    letters = (letter for word, letter in _JOB_STATES.items() if getattr(pbs, "JOB_STATE_" + word) == number)
    return next(letters, str(number))
