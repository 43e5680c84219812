"""Turns PTL's dictionaries of attributes into the arguments of PBS's commands."""

from collections.abc import Iterable, Mapping

from fakepbs.ptl.conditions import Attrib, as_mapping
from fakepbs.ptl.constants import DECR, INCR
from fakepbs.ptl.errors import PbsManagerError
from fakepbs.ptl.unmodelled import not_modelled

Names = str | Iterable[str] | None

api_to_cli = {
    "Account_Name": "A",
    "Additional_Attributes": "W",
    "Authorized_Groups": "G",
    "Authorized_Users": "U",
    "Checkpoint": "c",
    "Error_Path": "e",
    "Execution_Time": "a",
    "Hold_Types": "h",
    "Job_Name": "N",
    "Join_Path": "j",
    "Keep_Files": "k",
    "Mail_Points": "m",
    "Mail_Users": "M",
    "Output_Path": "o",
    "Priority": "p",
    "Remove_Files": "R",
    "Rerunable": "r",
    "Resource_List": "l",
    "Shell_Path_List": "S",
    "User_List": "u",
    "Variable_List": "v",
    "array": "J",
    "array_indices_submitted": "J",
    "destination": "q",
    "interactive": "I",
    "job_state": "s",
    "project": "P",
    "queue": "q",
    "reserve_duration": "D",
    "reserve_end": "E",
    "reserve_rrule": "r",
    "reserve_start": "R",
}
"""Each attribute's option. A test may add its own."""
api_to_cli |= {
    name: f"W {name}="
    for name in (
        *("block", "comment", "delete_idle_time", "depend", "group_list", "qmove", "run_count"),
        *("sandbox", "stagein", "stageout", "tolerate_node_failures", "umask"),
    )
}


def names_of(names: Names) -> list[str]:
    return names.split(",") if isinstance(names, str) else list(names or ())


def command_options(attributes: Mapping[str, object]) -> list[str]:
    """The options of qsub, qalter, pbs_rsub or pbs_ralter. For None, an option has no value."""
    arguments: list[str] = []
    for name, value in attributes.items():
        if isinstance(value, tuple):
            not_modelled(f"an operator with {name} in a request")
        values = [] if value is None else [",".join(value) if isinstance(value, list) else str(value)]
        if name in api_to_cli:
            letter, _, prefix = api_to_cli[name].partition(" ")
            arguments += ["-" + letter, *([prefix + "".join(values)] if prefix else values)]
        elif name.startswith("Resource_List."):
            arguments += ["-l", "=".join([name.partition(".")[2], *values])]
        elif name.startswith("-"):
            arguments += [name, *values]
        else:
            not_modelled(f"the attribute {name} in a request (PTL knows no option for it)")
    return arguments


def qmgr_operands(attrib: Attrib) -> str:
    """`a=1,b+="x,y"` for a dictionary, and `a,b` for names alone."""
    if not isinstance(attrib, Mapping):
        return ",".join(as_mapping(attrib))
    return ",".join(text for name, value in attrib.items() for text in _assignments(name, value))


def _assignments(name: str, value: object) -> list[str]:
    sign = "="
    if isinstance(value, tuple):
        if value[0] not in (INCR, DECR):
            raise PbsManagerError(False, 1, f"Invalid operation: {value[0]}")
        sign, value = "+=" if value[0] == INCR else "-=", value[1]
    if not isinstance(value, list):
        return [name + sign + _quoted(str(value))]
    if any(_quoted(item) != item for item in value):
        # Items that need quotes cannot share one value.
        return [name + ("+=" if sign == "=" else sign) + _quoted(item) for item in value]
    return [name + sign + _quoted(",".join(value))]


def _quoted(text: str) -> str:
    already_quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "\"'"
    if already_quoted or not set(text) & set(", \n\"'"):
        return text
    return f"'{text}'" if '"' in text else f'"{text}"'
