"""How the status commands show attributes: who sees which, dates, wrapped text and JSON."""

import html
import json
import re
import time
from collections.abc import Iterator, Mapping

from fakepbs.cluster import access
from fakepbs.cluster.attributes import job_attributes, status
from fakepbs.cluster.state.model import Job
from fakepbs.cluster.state.server import VERSION
from fakepbs.commands.invocation import Invocation

_DATES = frozenset(
    """ctime mtime qtime etime stime obittime Execution_Time reserve_start reserve_end reserve_retry
    last_state_change_time last_used_time""".split()  # noqa: SIM905
)
_WIDTH = 79
_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?", re.ASCII)
Json = str | int | float | list[str] | dict[str, "Json"]


def with_dates(attributes: Mapping[str, str]) -> dict[str, str]:
    return {name: time.ctime(int(value)) if name in _DATES else value for name, value in attributes.items()}


def one_limit_a_line(attributes: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """An attribute such as max_run is repeated for each of its limits."""
    for name, value in attributes.items():
        is_limit = name.startswith(("max_", "queued_jobs_threshold")) and value.startswith("[")
        yield from ((name, part) for part in (value.split(",") if is_limit else [value]))


def of_job(call: Invocation, job: Job) -> dict[str, str]:
    """What this user may see of a job."""
    server = call.server
    hidden = set("h" if access.is_operator(server, call.user) else "hp")
    shown = {
        name: value
        for name, value in status.of_job(server, job).items()
        if not hidden & set(job_attributes.flags(name))
    }
    if not server.settings.is_on("eligible_time_enable"):
        shown.pop("eligible_time", None)
    if shown.get("interactive", "0") not in ("0", "False"):
        shown["interactive"] = "True"
    if "p" in hidden:
        invisible = {name for name, resource in server.resources.items() if "i" in resource.flags}
        shown = {name: value for name, value in shown.items() if name.partition(".")[2] not in invisible}
    if "Submit_arguments" in shown:
        words = re.findall(
            r"<jsdl-hpcpa:Argument>(.*?)</jsdl-hpcpa:Argument>", shown["Submit_arguments"], re.DOTALL
        )
        shown["Submit_arguments"] = " ".join(map(html.unescape, words))
    return shown


def printable(text: str) -> str:
    """Control characters in caret notation, other than tab and newline."""
    return re.sub(r"[\x00-\x08\x0b-\x1f]", lambda match: f"^{chr(ord(match[0]) + 64)}", text)


def _wrapped(name: str, value: str) -> Iterator[str]:
    """Lines break at the width, and after a comma if the next item would not fit."""
    line, width = f"    {name} = ", len(name) + 7
    items = value.split(",")
    for number, item in enumerate(items):
        if number and width + len(item) >= _WIDTH - 2:
            yield line
            line, width = "\t", 8
        for character in item:
            line, width = line + character, width + 1
            if width >= _WIDTH:
                yield line
                line, width = "\t", 8
        if number < len(items) - 1:
            line, width = line + ",", width + 1
    yield line


def print_full(call: Invocation, heading: str, attributes: Mapping[str, str], *, wide: bool) -> None:
    call.print(heading)
    for name, value in one_limit_a_line(with_dates(attributes)):
        value = printable(value)
        call.print(*([f"    {name} = " + value.replace("\n", "\\n")] if wide else _wrapped(name, value)))
    call.print("")


def _json_value(text: str) -> Json:
    if not _NUMBER.fullmatch(text):
        return text
    return float(text) if "." in text else int(text)


def nested(attributes: Mapping[str, str]) -> dict[str, Json]:
    """The attributes for JSON: resources and variables become objects, and numeric text becomes numbers."""
    result: dict[str, Json] = {}
    for key, value in attributes.items():
        name, _, resource = key.partition(".")
        if name == "Variable_List":
            result[name] = {one: _json_value(text) for one, text in job_attributes.environment(value).items()}
        elif not resource:
            result[name] = _json_value(value)
        elif isinstance(group := result.setdefault(name, {}), dict):
            group[resource] = _json_value(value)
    return result


def print_json(call: Invocation, section: str, objects: dict[str, Json]) -> None:
    document: dict[str, Json] = {
        "timestamp": call.server.clock.seconds,
        "pbs_version": VERSION,
        "pbs_server": call.server.name,
    }
    if objects:
        document[section] = objects
    call.print(json.dumps(document, indent="\t", separators=(",", ":\t"), ensure_ascii=False))


def read_full(text: str) -> dict[str, dict[str, str]]:
    """Read what `qstat -fw` or `pbsnodes -v` printed: the attributes under each heading."""
    objects: dict[str, dict[str, str]] = {}
    attributes: dict[str, str] = {}
    for line in filter(None, text.split("\n")):
        name, equals, value = line.partition(" = ")
        if equals:
            attributes[name.strip()] = value
        else:
            attributes = objects[line] = {}
    return objects
