"""The options that qsub and qalter share, as the attributes that the client sends."""

import posixpath
import re

from fakepbs.cluster.attributes import resource_lists
from fakepbs.cluster.errors import PbsError
from fakepbs.cluster.jobs import dependencies
from fakepbs.cluster.state.model import PREFIX
from fakepbs.commands.invocation import Exit, Invocation, parse_time
from fakepbs.rules import values

_PLAIN = {
    "A": ("Account_Name", r"(?s).*"),
    "c": ("Checkpoint", r"[nsu]|[cw](=\d+)?"),
    "j": ("Join_Path", r"oe|eo|n"),
    "k": ("Keep_Files", r"n|[oed]{1,3}"),
    "m": ("Mail_Points", r"n|[abej]*[abe][abej]*"),
    "M": ("Mail_Users", r"[^\s,]+(, ?[^\s,]+)*"),
    "N": ("Job_Name", r"[\w+.-]{1,236}"),
    "P": ("project", r"(?s).*"),
    "R": ("Remove_Files", r"o|e|oe|eo"),
    "S": ("Shell_Path_List", r"/\S*"),
    "u": ("User_List", r"\S+"),
}
_W_PATTERNS = {"run_count": r"\d+", "sandbox": r"(?i)home|private|o_workdir", "umask": r"[0-7]{1,4}"}
_RESOURCE = re.compile(r"""([^\s,=]+)(?:\s*=\s*((?:"[^"]*"|'[^']*'|[^\s,])*))?""")
LETTERS = "a:e:l:o:p:r:W:" + "".join(f"{letter}:" for letter in _PLAIN)


def attributes_for(call: Invocation, letter: str, value: str, usage: str) -> dict[str, str]:
    try:
        return _attributes_for(call, letter, value)
    except ValueError:
        raise Exit(2, f"{call.name}: illegal -{letter} value\n{usage}") from None


def _attributes_for(call: Invocation, letter: str, value: str) -> dict[str, str]:
    if letter in _PLAIN and re.fullmatch(_PLAIN[letter][1], value, re.ASCII):
        return {_PLAIN[letter][0]: value}
    if letter == "a":
        return {"Execution_Time": str(parse_time(value, call.server.clock.now))}
    if letter in "eo" and value:
        return {"Error_Path" if letter == "e" else "Output_Path": _output_path(call, value)}
    if letter == "l":
        return parse_resources(value)
    if letter == "p" and -1024 <= values.parse_integer(value) <= 1023:
        return {"Priority": value}
    if letter == "r" and value in ("y", "n"):
        return {"Rerunable": str(value == "y")}
    if letter == "W":
        return _checked(call, parse_assignments(value))
    raise ValueError(value)


def _output_path(call: Invocation, text: str) -> str:
    host, _, path = text.rpartition(":")
    return f"{host or call.server.name}:{posixpath.join(call.workdir, path)}"


def parse_resources(text: str) -> dict[str, str]:
    """Outside quotes, white space ends a value as a comma does."""
    values.split_unquoted(text, ",")  # Refuses an open quote.
    if text.lstrip().startswith("="):
        raise ValueError(text)
    return {PREFIX + name: values.unquote(value) for name, value in _RESOURCE.findall(text)}


def parse_assignments(text: str) -> dict[str, str]:
    """-W's `a=1,2,b=3`: a piece without `=` goes on with the value before it."""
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
    for name, value in attributes.items():
        if name in _W_PATTERNS and not re.fullmatch(_W_PATTERNS[name], value):
            raise ValueError(value)
    if "depend" in attributes:
        depend = dependencies.parse(call.server, attributes["depend"])
        attributes["depend"] = ",".join(":".join([kind, *ids]) for kind, ids in depend.items())
    return attributes


def verify(call: Invocation, attributes: dict[str, str]) -> None:
    """The client's own checks. What they refuse reaches no hook and uses up no id."""
    try:
        resource_lists.check_syntax(call.server, attributes)
    except PbsError as error:
        raise call.refused(error) from None
