"""What qsub and the server refuse in a job's options, whatever the site's settings are.

The rules were found by submitting scripts to OpenPBS; tests/data/qsub-answers.jsonl has its answers.
"""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from pbslife.rules.values import chunk_parts, seconds


class Form(NamedTuple):
    pattern: str
    advice: str

    def fits(self, text: str) -> bool:
        return bool(re.fullmatch(self.pattern, text, re.ASCII))


_ANY = Form(".*", "")
_NUMBER = Form(r"\+?\d{1,18}", "write a whole number")
_SIZE = Form(r"(?i)\+?\d+[kmgtp]?[bw]?", "write a whole number and a unit, such as 1500mb")
_TIME = Form(r"(\d{1,18}(:\d{1,18})?(:\d{0,18})?(\.\d*)?)?", "write HH:MM:SS, with no days")
_PLACEMENT = r"(free|pack|v?scatter|excl|exclhost|shared|group=[\w-]+)"
_PAIR = r"""[A-Za-z][\w-]*=(?:"[^"]*"|'[^']*'|[^:+=\s"'])+"""
_CHUNK = rf"(0*[1-9]\d*|{_PAIR})(:{_PAIR})*"
_NODE_PART = r"((ppn|cpp|ncpus)=\d+|[A-Za-z][\w.-]*)"
_NODES = rf"(0*[1-9]\d{{0,17}}|{_NODE_PART})(:{_NODE_PART})*"

_IN_CHUNKS = {
    **dict.fromkeys(("ncpus", "ngpus", "mpiprocs", "ompthreads", "naccelerators"), _NUMBER),
    **dict.fromkeys(("mem", "vmem", "hbmem", "accelerator_memory"), _SIZE),
    **dict.fromkeys(("host", "vnode", "arch", "vntype", "aoe", "eoe"), _ANY),
    **dict.fromkeys(("accelerator", "accelerator_model", "accelerator_group"), _ANY),
}
_JOB_WIDE = {
    **dict.fromkeys(("walltime", "min_walltime", "max_walltime", "cput", "pcput"), _TIME),
    **dict.fromkeys(("pmem", "pvmem", "file"), _SIZE),
    **dict.fromkeys(("nice", "software", "site", "preempt_targets", "resc", "hpm", "ssinodes"), _ANY),
    **dict.fromkeys(("pstate", "pgov", "pcap_node", "pcap_accelerator"), _ANY),
    "select": Form(rf"{_CHUNK}(\+{_CHUNK})*", "write chunks such as 2:ncpus=4:mem=8gb, joined by +"),
    "nodes": Form(rf"{_NODES}(\+{_NODES})*(#[\w=:#]+)?", "write 2:ppn=4, or use -l select=2:ncpus=4:ngpus=1"),
    "place": Form(
        rf"(?i)(?!.*(free|pack|scatter).*:(free|pack|v?scatter))(?!.*(excl|shared).*:(excl|shared))"
        rf"{_PLACEMENT}(:{_PLACEMENT})*",
        "write one of free, pack, scatter and vscatter, one of excl, exclhost and shared, or group=RESOURCE",
    ),
}
_NOT_FOR_USERS = ("nodect", "nchunk", "soft_walltime")
KNOWN_RESOURCES = frozenset((*_IN_CHUNKS, *_JOB_WIDE, *_NOT_FOR_USERS))
"""PBS's own, and ngpus, which every site with gpus defines."""

_FILES = Form(r"[^@,]+@[^:,]+:[^,]+(,[^@,]+@[^:,]+:[^,]+)*", "write FILE@HOST:FILE")
_BOOLEAN = Form("(?i)true|false|[tfyn01]", "write true or false")
_NAMES = Form(r"[^@,]+(@[^@,]+)?(,[^@,]+(@[^@,]+)?)*", "write NAME or NAME@HOST, joined by commas")
_ONE_NAME_FOR_ANY_HOST = Form(
    r"([^@,]+@[^@,]+,)*[^@,]+(@[^@,]+)?(,[^@,]+@[^@,]+)*",
    "write one NAME, and any others as NAME@HOST, joined by commas",
)
_OPTIONS = {
    "-N": Form(r"[\w+.-]{1,230}", "use up to 230 ASCII letters, digits and _+.-"),
    "-j": Form("oe|eo|n", "write oe, eo or n"),
    "-m": Form("n|j*[abe][abej]*", "write n, or any of the letters a, b and e"),
    "-r": Form("[yn]", "write y or n"),
    "-k": Form("n|d?[oe][oed]*", "write n, or o, e or both, with or without d"),
    "-R": Form("o|e|oe|eo", "write o, e or oe"),
    "-p": Form(r"[+-]?0*(\d{1,3}|10[01]\d|102[0-3])|-1024", "write a number from -1024 to 1023"),
    "-c": Form(r"[ns]|[cw](=\d+)?", "write n, s, c, c=MINUTES, w or w=MINUTES"),
    "-a": Form(r"(\d\d){0,4}([01]\d|2[0-3])[0-5]\d(\.[0-6]\d)?", "write [[[[CC]YY]MM]DD]hhmm[.SS]"),
    "-S": Form("/.*", "give the shell's whole path"),
    "depend": Form(r"((after|before)(ok|notok|any)?|on|runone):[^:,].*", "write afterok:JOB, say"),
    "block": Form("(?i)true|false", "write true or false"),
    "umask": Form("[0-7]{1,4}", "write an octal number, such as 022"),
    "stagein": _FILES,
    "stageout": _FILES,
    "-M": _NAMES,
    "-u": _ONE_NAME_FOR_ANY_HOST,
    "group_list": _ONE_NAME_FOR_ANY_HOST,
    "sandbox": Form("(?i)home|o_workdir|private", "write HOME or PRIVATE"),
    "release_nodes_on_stageout": _BOOLEAN,
    "create_resv_from_job": _BOOLEAN,
    "run_count": _NUMBER,
    "max_run_subjobs": _NUMBER,
    "tolerate_node_failures": Form("all|job_start|none", "write all, job_start or none"),
}
KNOWN_ATTRIBUTES = frozenset(
    (
        *(name for name in _OPTIONS if not name.startswith("-")),
        *("Checkpoint", "Error_Path", "Execution_Time", "Hold_Types", "Job_Name", "Join_Path", "Keep_Files"),
        *("Mail_Points", "Mail_Users", "Output_Path", "Priority", "Remove_Files", "Rerunable"),
        *("Shell_Path_List", "User_List", "Variable_List", "no_stdio_sockets"),
    )
)
"""The attributes that a user may set with -W."""
_RANGE = re.compile(r"(\d{1,18})-(\d{1,18})(:0*[1-9]\d{0,17})?(%\d+)?", re.ASCII)


def chunks_of(select: str) -> list[list[tuple[str, str]]]:
    """The resources of each chunk, with their values."""
    return [[(name.lower(), text) for name, text in pairs] for _, pairs in chunk_parts(select)]


def request_faults(asked: Mapping[str, str], indices: str | None) -> Iterator[str]:
    """Why PBS refuses these resources or indices. Take only the first fault: later checks may raise."""
    for name, text in asked.items():
        form = _IN_CHUNKS.get(name) or _JOB_WIDE.get(name, _ANY)
        if not form.fits(text):
            yield f"cannot read -l {name}={text[:100]}; {form.advice}"
        if name in _NOT_FOR_USERS:
            yield f"a user may not set -l {name}; take it out"
        if not re.fullmatch(r"[a-z][\w-]*", name, re.ASCII):
            yield f"{name[:40]!r} cannot name a resource; write -l NAME=VALUE,NAME=VALUE"
        if "select" in asked and (name in _IN_CHUNKS or name == "nodes"):
            yield f"-l {name} cannot be used with -l select; ask for it in the chunks"
    if "place" in asked and "select" not in asked:
        yield "-l place needs -l select; ask for the cpus with that"
    for chunk in chunks_of(asked.get("select", "")):
        yield from _chunk_faults(chunk)
    yield from _conflicts(asked)
    if indices is not None:
        found = _RANGE.fullmatch(indices)
        if not found or int(found[1]) >= int(found[2]):
            yield f"cannot read -J {indices[:100]}; write one range, FIRST-LAST[:STEP], with FIRST below LAST"


def _conflicts(asked: Mapping[str, str]) -> Iterator[str]:
    if asked.get("max_walltime"):
        if not asked.get("min_walltime"):
            yield "-l max_walltime needs -l min_walltime; for a fixed limit, use -l walltime"
        elif seconds(asked["min_walltime"]) > seconds(asked["max_walltime"]):
            yield "-l min_walltime is longer than -l max_walltime"
    if "nodes" in asked and "ncpus" in asked:
        specs = re.findall(r"(?:^|\+)([^:+#]+)", asked["nodes"])
        count = sum(int(spec) if spec.isdigit() else 1 for spec in specs)
        if int(asked["ncpus"]) % count:
            yield f"-l ncpus={asked['ncpus']} cannot be shared evenly among {count} nodes; use -l select"


def _chunk_faults(chunk: list[tuple[str, str]]) -> Iterator[str]:
    names = [name for name, _ in chunk]
    for name, text in chunk:
        if name in _JOB_WIDE:
            yield f"{name} cannot be in a chunk of -l select; give it as -l {name}=..."
        if names.count(name) > 1:
            yield f"a chunk of -l select has {name} twice"
        if not (form := _IN_CHUNKS.get(name, _ANY)).fits(text):
            yield f"cannot read {name}={text[:100]} in -l select; {form.advice}"


def option_faults(options: Mapping[str, str]) -> Iterator[str]:
    """Why PBS refuses options that do not affect the price. Those of -W are keyed by attribute name."""
    for name, text in options.items():
        typed = f"{name} {text[:40]}" if name.startswith("-") else f"-W {name[:40]}={text[:40]}"
        if not (form := _OPTIONS.get(name, _ANY)).fits(text):
            yield f"has `{typed}`, which qsub refuses; {form.advice}"
        if name in ("x", "queue") or name.startswith("Resource_List"):
            yield f"has `{typed}`, which PBS refuses; name a queue with -q, and resources with -l"
    if "-J" in options and options.get("-r") == "n":
        yield "has `-r n`, which PBS refuses for an array; take it out"
    if "-J" in options and "-I" in options:
        yield "has `-I`, which qsub refuses for an array; take it out"
    if "%" in options.get("-J", "") and "max_run_subjobs" in options:
        yield "has `-W max_run_subjobs` as well as a % in -J, which qsub refuses; take one out"
    if "-J" not in options and ("j" in options.get("-m", "") or "max_run_subjobs" in options):
        yield "has `-m j` or `-W max_run_subjobs`, which PBS refuses unless -J makes it an array"
