"""Reads the `#PBS` lines of a job script as qsub does, and prices what they ask for as the gate does."""

import os
import re
import shlex
import string
from collections.abc import Collection, Iterable, Iterator, Mapping
from getopt import GetoptError, gnu_getopt
from pathlib import Path
from typing import NamedTuple

from pbslife.bank import qsub_rules
from pbslife.bank.amounts import amount_text
from pbslife.errors import PbslifeError
from pbslife.events.model import Json
from pbslife.rules import pricing, sizing
from pbslife.rules.server_settings import ServerSettings
from pbslife.rules.values import subjob_count

MAX_SCRIPT_BYTES = 100 * 2**20
"""PBS's own default limit."""
_MAX_DIRECTIVE = 65536
_QSUB_OPTIONS = "a:A:c:C:e:fhIj:J:k:l:m:M:N:o:p:q:r:R:S:u:v:VW:XzP:"
_FLAGS = {"Account_Name": "-A", "project": "-P", "array_indices_submitted": "-J"}
_PAIR = re.compile(r"""\s*([^=,]+)(?:=\s*((?:"[^"]*"|'[^']*'|[^,\s])*))?""", re.ASCII)
_ATTRIBUTE = re.compile(r"""([^=,]+)=?((?:"[^"]*"|'[^']*'|[^,]|,(?![\w. ]+=))*)""")
_DEFAULT_MAX_SUBJOBS = 10000
# TORQUE and Cray's PBS ask for a job's size with these. Ignoring one would price the job as one cpu.
_FOREIGN_SIZES = {"procs": "ncpus", "ppn": "ncpus", "mppwidth": "ncpus", "mppnppn": "ncpus", "gpus": "ngpus"}
_THIS_HOST = re.compile(r"@(localhost(\.localdomain)?|127\.0\.0\.1)(:\d+)?$", re.IGNORECASE)
_QUOTED = re.compile(r""""[^"]*"|'[^']*'|\\.""")
_COMMENT = re.compile(r"""("[^"]*"|'[^']*')|(?:^|\s)#.*""")


class Script(NamedTuple):
    name: str
    options: Mapping[str, str]
    """Keyed by qsub's flag, such as `-A`. The options of `-W` are keyed by attribute name."""
    resources: Mapping[str, str]
    defects: list[str]
    """Why qsub refuses or misreads it, although it can be priced. Each is printed after the script's name."""


class Estimate(NamedTuple):
    amount: int
    """The most that the job, or the whole array, can cost."""
    unit: pricing.Unit
    doubts: list[str]
    """Why it may be refused, or cost something else. Each is printed after the script's name."""


def _content(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_SCRIPT_BYTES + 1)
    except OSError as error:
        raise PbslifeError(f"{path}: {error.strerror}") from None
    if len(data) > MAX_SCRIPT_BYTES:
        raise PbslifeError(f"{path}: a job script can be at most {MAX_SCRIPT_BYTES >> 20} MB")
    if b"\0" in data[:64]:
        raise PbslifeError(f"{path}: not a text file that qsub can read; save it as UTF-8")
    return data


def read_script(path: Path) -> Script:
    data = _content(path)
    options: dict[str, str] = {}
    asked: dict[str, str] = {}
    defects = list(_saving_defects(data))
    for number, directive in _directives(data.decode("utf-8-sig", "replace")):
        place = f"{path}:{number}"
        if len(directive) > _MAX_DIRECTIVE:
            raise PbslifeError(f"{place}: a directive can have at most {_MAX_DIRECTIVE:,} characters")
        try:
            given = _options(directive, place)
        except PbslifeError:
            given = _options(_COMMENT.sub(r"\1", directive), place)
            defects.append(
                f"has a comment in the directive on line {number}, which qsub refuses;"
                " give it a line of its own"
            )
        # Of a script's repeated options qsub keeps the last, but of its repeated resources the first.
        for flag, value in given:
            if flag == "-l":
                for name, text in _resources(value, place):
                    asked.setdefault(name, text)
            elif flag == "-W":
                for name, text in _ATTRIBUTE.findall(value):
                    options[_FLAGS.get(name.strip(), name.strip())] = text.strip().strip("\"'")
            else:
                options[flag] = value
    asked = {name.lower(): text for name, text in asked.items()}
    for fault in qsub_rules.request_faults(asked, options.get("-J")):
        raise PbslifeError(f"{path}: {fault}")
    defects += qsub_rules.option_faults(options)
    return Script(name=str(path), options=options, resources=asked, defects=defects)


def estimate_script(script: Script, listed: Json, policies: Iterable[Json], now: float) -> Estimate:
    """`listed` are the server's settings, as `ServerSettings` takes them, or empty."""
    server = ServerSettings(listed)
    policy = pricing.PriceList(policies, server).at(now)
    unit = policy.units[policy.main_unit]
    named = script.options.get("-q", "")
    queue = server.destination(_THIS_HOST.sub("", named))
    doubts = list(_option_doubts(script.options))
    if queue is None:
        elsewhere = (
            f"goes to {named[:80]}, so it costs nothing here only if that is another server than"
            f" {server.name}; for this server's price, take out the @ and what follows it"
        )
        return Estimate(amount=0, unit=unit, doubts=[*doubts, elsewhere])
    doubts += _resource_doubts(script, listed.get("resources"))
    if server.is_reservation(queue):
        reserved = f"costs nothing if the reservation {queue[:40]} exists and admits you; see pbs_rstat"
        return Estimate(amount=0, unit=unit, doubts=[*doubts, reserved])
    try:
        needs = sizing.needs(script.resources, queue, server)
        count = subjob_count(script.options.get("-J"))
    except ValueError as error:
        raise PbslifeError(f"{script.name}: cannot read its resources: {error}") from None
    costs = policy.costs(needs, server)
    price, unit = (costs[0].amount, policy.units[costs[0].unit]) if costs else (0, unit)
    for other in (cost for cost in costs[1:] if cost.amount):
        instead = amount_text(other.amount * count, policy.units[other.unit])
        doubts.append(f"may cost {instead} instead, depending on the queue or the nodes that it gets")
    if costs and not costs[0].need.walltime_seconds:
        raise PbslifeError(
            f"{script.name} sets no walltime; add `#PBS -l walltime=HH:MM:SS` above its first command"
        )
    if server.queues and queue and queue not in server.queues:
        doubts.append(
            f"names the queue {queue[:40]}, which the server lacks; it has {', '.join(server.queues)}"
        )
    elif needs and not any(one.fits for one in needs):
        doubts.append(f"asks for more or less than {queue} allows; `qstat -Qf {queue}` shows the limits")
    limit = server.queues.get(queue, {}).get("max_array_size") or server.attributes.get("max_array_size")
    most = int(limit or _DEFAULT_MAX_SUBJOBS)
    if count > most:
        doubts.append(f"has {count:,} subjobs; PBS refuses more than max_array_size, here taken as {most:,}")
    return Estimate(amount=price * count, unit=unit, doubts=doubts)


def _option_doubts(options: Mapping[str, str]) -> Iterator[str]:
    """The options that qsub may refuse, depending on its environment and on the version of PBS."""
    exported = _QUOTED.sub("", options.get("-v", "")).split(",") + ["DISPLAY"] * ("-X" in options)
    for name in map(str.strip, exported):
        if name and "=" not in name and name not in os.environ:
            yield f"needs the variable {name[:40]}, which is not set here; qsub refuses it unless it is"
    for name in options:
        if not name.startswith("-") and name not in qsub_rules.KNOWN_ATTRIBUTES:
            yield f"has `-W {name[:40]}`, which is not known as an attribute that a user may set"


def _resource_doubts(script: Script, defined: Collection[str] | None) -> Iterator[str]:
    """`defined` names the site's own resources, if they are known."""
    chunks = qsub_rules.chunks_of(script.resources.get("select", ""))
    in_chunks = (name for chunk in chunks for name, _ in chunk)
    properties = re.findall(r":([A-Za-z][\w-]*)(?=[:+#]|$)", script.resources.get("nodes", ""))
    known = qsub_rules.KNOWN_RESOURCES | {name.lower() for name in defined or ()}
    for name in dict.fromkeys((*script.resources, *in_chunks, *properties)):
        if name in known:
            continue
        if name in _FOREIGN_SIZES:
            raise PbslifeError(
                f"{script.name}: {name} is not a PBS resource;"
                f" ask with -l select=NODES:{_FOREIGN_SIZES[name]}=NUMBER"
            )
        unsure = "so qsub refuses it unless the site has defined it"
        verdict = unsure if defined is None else "nor one of this site's"
        yield f"asks for {name[:40]}, which is not a PBS resource, {verdict}"


def _directives(text: str) -> Iterator[tuple[int, str]]:
    """The directives before the first command, with their line numbers. Continued lines are joined."""
    prefix = os.environ.get("PBS_DPREFIX", "#PBS")
    lines = enumerate(text.split("\n" if "\n" in text else "\r"), 1)
    for number, line in lines:
        line = line.strip(string.whitespace)
        if prefix and line.startswith(prefix):
            while line.endswith("\\") and len(line) <= _MAX_DIRECTIVE:
                line = line[:-1] + next(lines, (0, ""))[1].rstrip()
            yield number, line.removeprefix(prefix)
        elif line and not line.startswith(("#", ":")):
            return


def _options(directive: str, place: str) -> list[tuple[str, str]]:
    try:
        words = shlex.split(directive)
        options, rest = gnu_getopt(words, _QSUB_OPTIONS)
    except (ValueError, GetoptError) as error:
        raise PbslifeError(f"{place}: cannot read this directive: {error}") from None
    if words[-1:] == ["--"] and not rest:
        rest = ["--"]
    if rest:
        raise PbslifeError(
            f"{place}: {rest[0][:40]!r} belongs to no option; write values without spaces, or quote them"
        )
    return options


def _resources(text: str, place: str) -> Iterator[tuple[str, str]]:
    if text.startswith("preempt_targets="):
        # Its value is a list with commas, and takes all the rest.
        yield "preempt_targets", text.partition("=")[2]
        return
    if re.search("^,|,,|,$", text):
        raise PbslifeError(f"{place}: -l {text[:100]} has a comma too many; write its list without spaces")
    for name, value in _PAIR.findall(text):
        yield name.strip(string.whitespace), re.sub(r"""^(["'])(.*)\1$""", r"\2", value)


def _saving_defects(data: bytes) -> Iterator[str]:
    if data.startswith(b"\xef\xbb\xbf"):
        yield "begins with a byte order mark, so qsub ignores its #PBS lines; save it as UTF-8 without one"
    if b"\r\n" in data or b"\r" in data.partition(b"\n")[0]:
        yield "has Windows or old Mac line ends, which qsub cannot read; save it with Unix ones"
