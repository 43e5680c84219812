"""Writes the pytest file that shows a hook the request on which it failed."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from pbslife.errors import PbslifeError
from pbslife.events import types
from pbslife.events.cloudevent import event_data
from pbslife.events.model import Event, Json
from pbslife.outputs.listing import printable

_USERS_OF_A_NEW_CLUSTER = ("root", "alice", "bob")
_DAEMONS = ("", "pbs_mom", "pbs_server", "PBS_Server", "Server", "Scheduler")
_SCENE_ORDER = ("server", "queues", "vnodes", "jobs", "reservations")


@dataclass(frozen=True, kw_only=True)
class Failure:
    hook: str
    origin: str
    """What the test is named after: an event's number, or a file's name."""
    story: list[str]
    """Lines for the test's heading."""
    server_name: str
    time: int
    request: Json
    """The arguments of `fakepbs.Request`."""
    resources: Mapping[str, Mapping[str, str]]
    """The `type` and the `flags` of each of the site's own."""
    manifest: str = ""
    """The path from which the hook was applied, if that is known."""
    other_jobs: list[Json] = field(default_factory=list)
    """Other forms of the request's job, where the record leaves open which of them the hook saw."""


def failure_of(event: Event) -> Failure:
    if event.type != types.HOOK_FAILED:
        raise PbslifeError(
            f"event {event.seq} is {event.type}, and no fault of a hook. `pbslife hooks status` lists those."
        )
    data = event_data(event)
    if "scene" not in data:
        raise PbslifeError(f"event {event.seq} does not hold the request; the server's log says why")
    scene = dict(data["scene"])
    resources = scene.pop("resources")
    asker = {"requestor": data.get("requestor", ""), "requestor_host": data.get("requestor_host", "")}
    when = f"{datetime.fromtimestamp(event.time, UTC):%Y-%m-%d %H:%M:%S} UTC"
    return Failure(
        hook=data["hook"],
        origin=f"event_{event.seq}",
        story=[
            f"The hook {data['hook']} failed in {data['hook_event']} on {event.cluster}, at {when}:",
            "",
            *data["traceback"].splitlines(),
        ],
        server_name=scene["server"].pop("name", event.cluster).partition(".")[0],
        time=event.time,
        request={"event": data["hook_event"], **asker, **scene},
        resources=resources,
        manifest=data["manifest"],
    )


def from_manifest(manifest: Path, hook: str) -> str:
    return f"install_manifest(cluster, {str(manifest)!r}, only=[{hook!r}])"


def from_script(script: Path, config: Path | None, failure: Failure) -> str:
    named = f", config={str(config)!r}" if config else ""
    return f"cluster.install_hook({str(script)!r}, {failure.request['event']!r}, {failure.hook!r}{named})"


def pytest_file(failure: Failure, installation: str) -> str:
    """`installation` is the line that installs the hook. Users' text is only in literals and comments."""
    request = failure.request
    ordered = sorted(request, key=lambda key: _SCENE_ORDER.index(key) if key in _SCENE_ORDER else -1)
    name = re.sub(r"\W+", "_", f"test_{failure.hook}_copes_with_{failure.origin}", flags=re.ASCII)
    lines = [
        *(
            f"# {printable(line)}".rstrip()
            for line in ("A test made by `pbslife hooks reproduce`.", *failure.story)
        ),
        "#",
        "# The values of variables and arguments are stand-ins of the same form. If the fault depends on",
        "# one, type it in. Delete what the hook does not look at.",
        "",
        *(["from dataclasses import replace", ""] if failure.other_jobs else []),
        "import pytest",
        "",
        "from fakepbs import Request",
        *(["from pbslife.testing import install_manifest"] * installation.startswith("install_manifest")),
        "",
        "",
        f"@pytest.mark.cluster_options(name={failure.server_name!r}, start={failure.time})",
        f"def {name}(cluster):",
        *(f"    {line}" for line in (*_set_up(failure), installation)),
        "    # This fails the test if the hook does. Add what you expect of the result, such as `.accepted`.",
        "    cluster.try_request(REQUEST)",
        *(f"    cluster.try_request(replace(REQUEST, job={_literal(job, 1)}))" for job in failure.other_jobs),
        "",
        "",
        "REQUEST = Request(",
        *(f"    {key}={_literal(request[key], 1)}," for key in ordered),
        ")",
    ]
    return "\n".join(lines) + "\n"


def _set_up(failure: Failure) -> Iterator[str]:
    request = failure.request
    users = {request["requestor"]: ""}
    for subject in (
        *map(request.get, ("job", "job_o", "resv", "resv_o")),
        *request.get("job_list", {}).values(),
    ):
        if subject and subject.get("euser"):
            users[subject["euser"]] = subject.get("egroup", "")
    for user, group in users.items():
        if user not in _DAEMONS and (group or user not in _USERS_OF_A_NEW_CLUSTER):
            yield f"cluster.add_user({user!r}{f', [{group!r}]' if group else ''})"
    for name, kind in failure.resources.items():
        yield f"cluster.add_resource({name!r}, {kind['type']!r}, {kind['flags']!r})"
    if request.get("host", failure.server_name) != failure.server_name:
        yield f"cluster.add_node({request['host']!r})"


def _literal(value: object, depth: int) -> str:
    indent = "    " * depth
    if isinstance(value, dict) and value:
        items = "".join(f"{indent}    {key!r}: {_literal(one, depth + 1)},\n" for key, one in value.items())
        return f"{{\n{items}{indent}}}"
    return repr(value)
