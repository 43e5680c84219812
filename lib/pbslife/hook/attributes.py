"""Reads a job or reservation as flat text by name, as PBS's commands spell it.

Only the attributes listed here, and Resource_List, can enter an event. Variable_List, Submit_arguments,
executable, argument_list, cookies and credentials are in no list: they hold secrets.
"""

from pbslife.rules.names import RESOURCE_PREFIX

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    import pbs

AS_ASKED = "_pbslife_as_asked"
"""Under this name, the first watched hook leaves an `AsFound` in the event's object, for later hooks."""

# All that qsub and qalter can set.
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
    "block",
    "interactive",
    "release_nodes_on_stageout",
    "run_count",
    "sandbox",
    "stagein",
    "stageout",
    "tolerate_node_failures",
    "umask",
)
ALTERED_JOB = (*SUBMITTED_JOB, "comment", "eligible_time", "topjob_ineligible")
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
# What else a site's hook may have read, and so is kept when it fails.
WHOLE_JOB = (
    *JOB,
    "id",
    "server",
    "resv",
    "substate",
    "array",
    "array_id",
    "array_index",
    "array_indices_remaining",
    "schedselect",
    "exec_host",
    "exec_host2",
    "Exit_status",
    "mtime",
    "obittime",
    "jobdir",
    "session_id",
    "Submit_Host",
    "run_version",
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
WHOLE_RESERVATION = (
    *RESERVATION,
    "resvid",
    "server",
    "reserve_substate",
    "reserve_standing",
    "schedselect",
    "interactive",
    "mtime",
    "Submit_Host",
)

SECRETS = ("Variable_List", "Submit_arguments", "argument_list", "executable")
"""A watched hook's messages are searched for the values of these."""
_ALSO_FOUND = (*SECRETS, "Resource_List")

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


class AsFound:
    """A job or reservation as a hook found it. Making one is quick, and changes nothing that a hook sees."""

    def __init__(self, source: "pbs._job | pbs._resv", names: "Iterable[str]") -> None:
        self.values = values_of(source, names, _ALSO_FOUND)
        resources: pbs.pbs_resource | None = self.values.get("Resource_List")  # type: ignore[assignment]
        self._resources = {} if resources is None else _resource_values(resources)
        variables = self.values.get("Variable_List")
        if isinstance(variables, dict):
            self.values["Variable_List"] = dict(variables)

    def texts(self, names: "Iterable[str]") -> "dict[str, str]":
        return dict(texts_of(self.values, names), **_resources_as_text(self._resources, RESOURCE_PREFIX))


def flatten(source: "pbs._job | pbs._resv", names: "Iterable[str]" = JOB) -> "dict[str, str]":
    """The named attributes that are set, and all of Resource_List. One that is being unset has ""."""
    found = texts_of(values_of(source, names), names)
    resources = getattr(source, "Resource_List", None)  # A vnode has none.
    if resources is not None:
        found.update(resource_texts(resources, RESOURCE_PREFIX))
    return found


def values_of(source: object, *lists: "Iterable[str]") -> "dict[str, object]":
    """At least those of the named attributes that are set. PBS releases differ in the ones that they have.

    OpenPBS keeps an object's values in one dictionary, and that is much quicker to read than each of them.
    """
    kept = getattr(source, "__pad_values", None)
    return kept.copy() if kept else {name: getattr(source, name, None) for names in lists for name in names}


def texts_of(values: "dict[str, object]", names: "Iterable[str]") -> "dict[str, str]":
    # `filter` passes over the many names that are not there more quickly than a loop would.
    named = filter(values.__contains__, names)
    found = {name: text_of(name, values[name]) for name in named if values[name] is not None}
    # PBS gives an empty queue when the request names none. That must not be recorded as an unset.
    if found.get("queue") == "":
        del found["queue"]
    return found


def resource_texts(resources: "pbs.pbs_resource", prefix: str) -> "dict[str, str]":
    resources["ncpus"]  # A stored object's list is empty until one item has been read.
    return _resources_as_text(_resource_values(resources), prefix)


def _resource_values(resources: "pbs.pbs_resource") -> "dict[str, object]":
    # keys() tries every resource that the server defines, which takes a quarter of this library's time.
    kept = getattr(resources, "__pad_values", None)
    return kept.copy() if kept else {name: resources[name] for name in resources.keys()}  # noqa: SIM118


def _resources_as_text(values: "dict[str, object]", prefix: str) -> "dict[str, str]":
    return {
        prefix + name: text_of("", one) for name, one in values.items() if one is not None and name[0] != "_"
    }


def text_of(name: str, value: object) -> str:
    if type(value) is str:
        return value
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
