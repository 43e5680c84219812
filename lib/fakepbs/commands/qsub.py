"""qsub: options, `#PBS` lines and the environment that goes with a job."""

import html
import re
from pathlib import Path

from fakepbs.cluster.attributes import resource_lists
from fakepbs.cluster.jobs import submission
from fakepbs.cluster.state.model import Program
from fakepbs.commands import job_options
from fakepbs.commands.invocation import Exit, Invocation, Options
from fakepbs.rules import formats, values

USAGE = """usage: qsub [-a date_time] [-A account_string] [-c interval]
\t[-C directive_prefix] [-e path] [-f ] [-h ] [-I [-X]] [-j oe|eo] [-J X-Y[:Z]]
\t[-k keep] [-l resource_list] [-m mail_options] [-M user_list]
\t[-N jobname] [-o path] [-p priority] [-P project] [-q queue] [-r y|n]
\t[-R o|e|oe] [-S path] [-u user_list] [-W otherattributes=value...]
\t[-v variable_list] [-V ] [-z] [script | -- command [arg1 ...]]
       qsub --version"""
_LETTERS = job_options.LETTERS + "C:fhIJ:q:v:VXz"
_QUOTED = "\"[^\"]*\"|'[^']*'"
_VARIABLE = rf"""{_QUOTED}|\\,|[^,"']"""
_TO_ESCAPE = re.compile(r"""[\\"']|(?<!\\),""")
_DEFAULTS = {
    "Checkpoint": "u",
    "Hold_Types": "n",
    "Join_Path": "n",
    "Keep_Files": "n",
    "Mail_Points": "a",
    "Priority": "0",
    "Rerunable": "True",
}


def qsub(call: Invocation) -> int:
    typed = call.options(_LETTERS, USAGE)
    program, name = _program(call, typed)
    if "\r\n" in program.script:
        raise Exit(1, "qsub: script contains cr, lf")
    defaults = _directive_options(call, _words(call.server.settings.plain.get("default_qsub_arguments", "")))
    lines = _directives(program.script, typed.get("C", call.environment.get("PBS_DPREFIX", "#PBS")))
    directives = _first_resource_wins([pair for words in lines for pair in _directive_options(call, words)])
    options = Options(defaults + directives + typed.given, [])
    attributes = _DEFAULTS | {"Job_Name": name}
    for given in defaults, directives, typed.given:
        attributes |= _merged(call, given)
    if name == attributes["Job_Name"] and not formats.is_name(name):
        raise Exit(2, f"qsub: illegal -N value\n{USAGE}")
    if "I" in options:
        _make_interactive(call, attributes, options)
    if "array_indices_submitted" in attributes and attributes["Rerunable"] == "False":
        raise Exit(2, f"qsub:  cannot submit non-rerunable Array Job\n{USAGE}")
    if "%" in options.get("J") and any(
        key == "W" and "max_run_subjobs" in text for key, text in options.given
    ):
        raise Exit(2, f"qsub: multiple max_run_subjobs values found\n{USAGE}")
    attributes["Variable_List"] = _variables(call, options)
    attributes |= _command_line(call, program)
    with call.talking_to(call.server_of(attributes.get("queue", ""))):
        call.connect()
        resource_lists.check_syntax(call.server, attributes)
        job = submission.submit(call.server, attributes, program, call.user)
    if "I" in options:
        call.print(f"qsub: waiting for job {job.id} to start")
    elif "z" not in options:
        call.print(job.id)
    return 0


def _make_interactive(call: Invocation, attributes: dict[str, str], options: Options) -> None:
    if "array_indices_submitted" in attributes:
        raise Exit(2, f"qsub: interactive and array job submission cannot be used together\n{USAGE}")
    if options.get("r") == "y":
        call.print_error("qsub (Warning): Interactive jobs will be treated as not rerunnable")
    attributes["Rerunable"] = "False"


def _program(call: Invocation, options: Options) -> tuple[Program, str]:
    """What the job runs, and its default name."""
    if options.after_dashes and options.operands:
        return Program(command=options.operands), "STDIN"
    if len(options.operands) > 1:
        raise Exit(2, USAGE)
    if options.operands in ([], ["-"]):
        return Program(call.stdin), "STDIN"
    try:
        script = call.path(options.operands[0]).read_bytes().decode(errors="surrogateescape")
    except IsADirectoryError:
        raise Exit(1, "qsub: script not a file") from None
    except OSError as error:
        raise Exit(1, f"qsub: script file:: {error.strerror}") from None
    return Program(script), Path(options.operands[0]).name


def _directives(script: str, prefix: str) -> list[list[str]]:
    """The words of each directive line before the first command."""
    found = []
    for line in script.replace("\\\n", "").split("\n") if prefix else ():
        line = line.strip()
        if line.startswith(prefix):
            found.append(_words(line.removeprefix(prefix)))
        elif line and not line.startswith(("#", ":")):
            break
    return found


def _directive_options(call: Invocation, words: list[str]) -> list[tuple[str, str]]:
    """A directive has only options: PBS takes not even a comment after them."""
    complaint = f"qsub: directive error: {' '.join(words)} "
    try:
        options = call.options(_LETTERS, complaint, words)
    except Exit as failure:
        raise Exit(1, failure.text) from None
    if options.operands:
        raise Exit(1, complaint)
    return options.given


def _words(text: str) -> list[str]:
    try:
        return values.shell_words(text)
    except ValueError:
        raise Exit(1, "qsub: unmatched quote in a directive") from None


def _first_resource_wins(given: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """Add the script's resources again in reverse, because in a script the first value of each counts."""
    found = [one[0] for letter, text in given if letter == "l" for one in job_options.RESOURCE.finditer(text)]
    return given + [("l", text) for text in reversed(found)]


def _merged(call: Invocation, given: list[tuple[str, str]]) -> dict[str, str]:
    """A later option replaces an earlier one, but dependencies add up."""
    attributes: dict[str, str] = {}
    for letter, value in given:
        found = _attributes_for(call, letter, value)
        if "depend" in found and "depend" in attributes:
            found["depend"] = f"{attributes['depend']},{found['depend']}"
        attributes |= found
    return attributes


def _attributes_for(call: Invocation, letter: str, value: str) -> dict[str, str]:
    match letter:
        case "h":
            return {"Hold_Types": "u"}
        case "q":
            return {"queue": value}
        case "I":
            return {"interactive": "1"}
        case "J":
            return _array(value)
        case "X":
            raise call.unmodelled("-X")
        case "C" | "f" | "v" | "V" | "z":
            return {}
    return job_options.attributes_for(call, letter, value, USAGE)


def _array(text: str) -> dict[str, str]:
    indices, percent, most = text.partition("%")
    if not formats.is_range(indices) or (percent and not most.isdecimal()):
        raise Exit(2, f"qsub: illegal -J value\n{USAGE}")
    return {"array_indices_submitted": indices} | ({"max_run_subjobs": most} if most else {})


def _escaped(value: str) -> str:
    """Escape a variable's value. Like qsub, wrongly take a comma after a backslash as already escaped."""
    return _TO_ESCAPE.sub(lambda found: "\\" + found[0], value)


def _listed_variables(call: Invocation, text: str) -> list[str]:
    """The items of -v without their quotes. Raises ValueError for an open quote or an empty name."""
    values.split_unquoted(text, ",")  # Refuses an open quote.
    items = [
        re.sub(r"""(["'])(.*?)\1""", r"\2", item.strip(), flags=re.DOTALL)
        for item in re.findall(f"(?:{_VARIABLE})+", text)
    ]
    if any(
        item[:1] in ("", "=") or item.count("'") % 2 or item.count('"') % 2 for item in items
    ) or re.search(",,", re.sub(_QUOTED, "x", text)):
        raise ValueError(text)
    if re.search(r"""\\["']""", text):
        raise call.unmodelled("-v with a quote after a backslash, which PBS garbles")
    return [
        re.sub("[\"']", r"\\", item) for item in items
    ]  # Of a quote inside quotes, only its escape is left.


def _variables(call: Invocation, options: Options) -> str:
    environment = call.environment
    passed = {"PBS_O_HOME": environment.get("HOME", "/")}
    passed |= {
        f"PBS_O_{name}": environment[name]
        for name in ("LANG", "LOGNAME", "PATH", "MAIL", "SHELL")
        if name in environment
    }
    passed |= {"PBS_O_INTERACTIVE_AUTH_METHOD": "resvport", "PBS_O_INTERACTIVE_ENCRYPT_METHOD": ""}
    passed |= {"PBS_O_TZ": environment["TZ"]} if "TZ" in environment else {}
    passed |= {"PBS_O_WORKDIR": call.workdir, "PBS_O_SYSTEM": "Linux"}
    try:
        for item in _listed_variables(call, options.get("v")) if "v" in options else ():
            name, equals, value = item.partition("=")
            passed[name] = value.replace("\\,", ",") if equals else environment[name]
    except (KeyError, ValueError):
        raise Exit(1, "qsub: cannot send environment with the job") from None
    if "V" in options:
        passed |= {name: value for name, value in environment.items() if name not in passed}
    return ",".join(f"{name}={_escaped(value)}" for name, value in passed.items())


def _as_xml(words: list[str]) -> str:
    return "".join(
        f"<jsdl-hpcpa:Argument>{html.escape(word).replace('&#x27;', '&apos;')}</jsdl-hpcpa:Argument>"
        for word in words
    )


def _command_line(call: Invocation, program: Program) -> dict[str, str]:
    found = {"Submit_arguments": _as_xml(call.arguments), "argument_list": _as_xml(list(program.command[1:]))}
    if program.command:
        found["executable"] = f"<jsdl-hpcpa:Executable>{program.command[0]}</jsdl-hpcpa:Executable>"
    return {name: value for name, value in found.items() if value}
