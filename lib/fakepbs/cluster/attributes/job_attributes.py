"""A job's attributes: their order, who may set and see each, and the server's spelling of them."""

import re
from collections.abc import Iterable

from fakepbs.api.contract import NotModelledError
from fakepbs.cluster.errors import Code
from fakepbs.rules import formats, values

WHEN_UNSET = {"project": "_pbs_project_default", "Hold_Types": "n", "Job_Name": "none", "Priority": "0"}

# The flags after a name. A user may set it (u), or only at submission (c); only an operator may (m); it can
# change while the job runs (r); only operators (p) or only hooks (h) see it; it is not simulated (x).
_TABLE = """
    Job_Name:ur Job_Owner resources_used job_state resv:h queue server Account_Name:u Checkpoint:ur ctime
    depend:u Error_Path:ur exec_host exec_host2:h exec_vnode exec_vnode_orig:h Execution_Time:ur
    group_list:u Hold_Types:ur interactive:c Join_Path:u Keep_Files:u Mail_Points:ur
    Mail_Users:ur mtime no_stdio_sockets:u
    Output_Path:ur Priority:ur qtime Remove_Files:u Rerunable:ur Resource_List:ur schedselect:p stime
    obittime session_id Shell_Path_List:ur sandbox:u jobdir stagein:ux stageout:ux substate User_List:u
    Variable_List:u euser:p egroup:p hashname:p hop_count:h queue_rank:p queue_type:p comment:mr etime
    reserve_ID umask:u block:cx run_count:ur accounting_id eligible_time:mr sample_starttime:h
    job_kill_delay:h Stageout_status Exit_status Submit_arguments:u executable:u argument_list:u array
    array_id array_index array_state_count array_indices_submitted:c array_indices_remaining estimated:mr
    history_timestamp project:u run_version:p topjob_ineligible:mr release_nodes_on_stageout:ur
    tolerate_node_failures:ur Submit_Host:u create_resv_from_job:ux max_run_subjobs:ur
"""
FLAGS = {name: flags for name, _, flags in (word.partition(":") for word in _TABLE.split())}
_POSITION = {name: position for position, name in enumerate(FLAGS)}
_BOOLEANS = ("Rerunable", "no_stdio_sockets", "topjob_ineligible", "release_nodes_on_stageout")
_YEAR_10000 = 253402300800
_INTEGERS = ("Priority", "Execution_Time", "run_count", "umask", "max_run_subjobs")


def position(name: str) -> int:
    return _POSITION.get(name.partition(".")[0], len(_POSITION))


def flags(name: str) -> str:
    return FLAGS.get(name.partition(".")[0], "")


def format_holds(holds: Iterable[str]) -> str:
    return "".join(sorted(set(holds) - {"n"}, key="soup".index)) or "n"


def check_settable(name: str, *, privileged: bool, submitting: bool) -> None:
    if name.partition(".")[0] not in FLAGS:
        raise Code.UNKNOWN_ATTRIBUTE.error("" if submitting else f" {name}")
    allowed = flags(name)
    if not ("u" in allowed or ("m" in allowed and privileged) or ("c" in allowed and submitting)):
        raise Code.READ_ONLY.error(f" {name}")
    if "x" in allowed:
        raise NotModelledError(f"fakepbs does not model the job attribute {name}")


def decode(name: str, text: str) -> str:
    """The server's spelling of a value. "" stands for an unset."""
    try:
        if name == "project" and not formats.is_project(text):
            raise ValueError(text)
        if not text:
            return ""
        if name in _BOOLEANS:
            return str(values.parse_boolean(text))
        if name == "Execution_Time" and not 0 <= values.parse_integer(text) < _YEAR_10000:
            raise ValueError(text)
        if name in _INTEGERS:
            return str(values.parse_integer(text))
        if name == "executable" and not text.startswith("<jsdl"):
            return f"<jsdl-hpcpa:Executable>{text}</jsdl-hpcpa:Executable>"
        if name == "Remove_Files" and not formats.is_remove_files(text):
            raise Code.BAD_VALUE.error()
        if name == "Hold_Types":
            return format_holds(text)
    except ValueError:
        raise Code.BAD_VALUE.error(f" {name}") from None
    return text


def parse_variables(text: str) -> list[str]:
    """The entries of a Variable_List, still escaped."""
    return re.findall(r"(?:[^,\\]++|\\.)+", text, re.DOTALL)


def unescape(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text, flags=re.DOTALL) if "\\" in text else text


def environment(text: str) -> dict[str, str]:
    pairs = (unescape(entry).partition("=") for entry in parse_variables(text))
    return {name: value for name, _, value in pairs}
