"""The options that qsub and qalter share, as the attributes that the client sends."""

import posixpath
import re
from collections.abc import Callable

from fakepbs.cluster.attributes import job_attributes
from fakepbs.cluster.jobs import dependencies
from fakepbs.cluster.state import settings
from fakepbs.cluster.state.model import PREFIX
from fakepbs.commands.invocation import Exit, Invocation, parse_time
from fakepbs.rules import formats, values

_PLAIN: dict[str, tuple[str, Callable[[str], bool] | None]] = {
    "A": ("Account_Name", None),
    "c": ("Checkpoint", formats.is_checkpoint),
    "j": ("Join_Path", formats.is_join_path),
    "k": ("Keep_Files", formats.is_keep_files),
    "m": ("Mail_Points", formats.is_mail_points),
    "M": ("Mail_Users", formats.is_address_list),
    "N": ("Job_Name", formats.is_name),
    "p": ("Priority", formats.is_priority),
    "P": ("project", None),
    "R": ("Remove_Files", formats.is_remove_files),
    "S": ("Shell_Path_List", formats.is_path_list),
    "u": ("User_List", formats.is_user_list),
}
"""The options whose value is sent as it is: each one's attribute, and the client's check of it."""
_W_CHECKS: dict[str, Callable[[str], object]] = {
    "run_count": lambda text: text.isdecimal() and int(text) < 2**63,
    "sandbox": formats.is_sandbox,
    "tolerate_node_failures": re.compile("all|job_start|none").fullmatch,
    "umask": re.compile("[0-7]{1,4}").fullmatch,
}
RESOURCE = re.compile(r"""([^\s,=]+)(?:\s*=\s*((?:"[^"]*"|'[^']*'|[^\s,])*))?""")
LETTERS = "a:e:l:o:r:W:" + "".join(f"{letter}:" for letter in _PLAIN)


def attributes_for(call: Invocation, letter: str, value: str, usage: str) -> dict[str, str]:
    try:
        return _attributes_for(call, letter, value)
    except ValueError:
        raise Exit(2, f"{call.name}: illegal -{letter} value\n{usage}") from None


def _attributes_for(call: Invocation, letter: str, value: str) -> dict[str, str]:
    if letter == "N" and len(value) > formats.LONGEST_JOB_NAME:
        raise Exit(2, f"{call.name}: Job name is too long ")
    name, is_valid = _PLAIN.get(letter, ("", None))
    if name and (is_valid is None or is_valid(value)):
        return {name: value}
    if letter == "a":
        return {"Execution_Time": str(parse_time(value, call.server.clock.now))}
    if letter in "eo" and value:
        return {"Error_Path" if letter == "e" else "Output_Path": _output_path(call, value)}
    if letter == "l":
        return parse_resources(value)
    if letter == "r" and value in ("y", "n"):
        return {"Rerunable": str(value == "y")}
    if letter == "W":
        return _checked(call, parse_assignments(value))
    raise ValueError(value)


def _output_path(call: Invocation, text: str) -> str:
    host, _, path = text.rpartition(":")
    slash = "/" if not host and not path.endswith("/") and call.path(path).is_dir() else ""
    return f"{host or call.server.name}:{posixpath.join(call.workdir, path)}{slash}"


def parse_resources(text: str) -> dict[str, str]:
    """Outside quotes, white space ends a value as a comma does."""
    values.split_unquoted(text, ",")  # Refuses an open quote.
    if text.lstrip().startswith("="):
        raise ValueError(text)
    return {PREFIX + name: values.unquote(value) for name, value in RESOURCE.findall(text)}


def parse_assignments(text: str) -> dict[str, str]:
    """Parse -W's `a=1,2,b=3`. A piece without `=` continues the value before it."""
    found: dict[str, str] = {}
    name = ""
    for piece in values.split_unquoted(text, ","):
        key, equals, value = piece.partition("=")
        if equals and key.strip():
            name = key.strip()
            found[name] = values.unquote(value.strip())
        elif name:
            found[name] += f",{piece}"
        else:
            raise ValueError(text)
    return found


def _checked(call: Invocation, attributes: dict[str, str]) -> dict[str, str]:
    attributes = {
        settings.spelling(job_attributes.FLAGS, name) or name: text for name, text in attributes.items()
    }
    for name, value in attributes.items():
        if name in _W_CHECKS and not _W_CHECKS[name](value):
            raise ValueError(value)
    if "depend" in attributes:
        depend = dependencies.parse(call.server, attributes["depend"])
        attributes["depend"] = ",".join(":".join([kind, *ids]) for kind, ids in depend.items())
    return attributes
