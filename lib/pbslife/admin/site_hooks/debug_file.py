"""Reads the files that PBS writes for a hook with `debug=true`.

The input file has lines such as `pbs.event().job.Resource_List[ncpus]=2`. The `.data` file beside it has, in
the same form, each object that was fetched from the server. It begins with the event's own, if the server
holds that.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from fakepbs.rules.resources import BUILT_IN_RESOURCES
from pbslife.admin.site_hooks.manifest import NODE_EVENTS
from pbslife.admin.site_hooks.reproduction import Failure
from pbslife.admin.site_hooks.trial import resource_type
from pbslife.errors import PbslifeError
from pbslife.events.model import Json
from pbslife.hook.attributes import SECRETS
from pbslife.hook.hooked_events import SERVER_EVENTS
from pbslife.hook.watch import redaction
from pbslife.hook.watch.scene import LEFT_OUT, parse_resource_definitions

MAX_BYTES = 64 << 20
_ENTRY = re.compile(r"^pbs\.([^=\n]+)=(.*?)\n?(?=^pbs\.[^=\n]+=|\Z)", re.MULTILINE | re.DOTALL)
_OF_EVENT = re.compile(r'event\(\)\.(\w+)(?:\["?(.*?)"?\])?(?:\.(.+))?')
_OF_SERVER = re.compile(r"server\(\)\.(?:(job|resv|queue|vnode)\((.*?)\)\.)?(.+)")
_RESOURCE = re.compile(r"\[([^],]*)(?:,.*)?\]$")
_VARIABLE = re.compile(r"((?:\\.|[^,=])+)=((?:\\.|[^,])*)", re.DOTALL)
_RESOURCE_LISTS = ("Resource_List.", "resources_", "default_chunk.")
_KINDS = {"job": "jobs", "resv": "reservations", "queue": "queues", "vnode": "vnodes"}

Objects = dict[str, dict[str, str]]


def failure_in(path: Path) -> Failure:
    path = path.with_suffix(".in") if path.suffix in (".data", ".out") else path
    plain, members = _event_in(path)
    event, hook = plain.get("type"), plain.get("hook_name")
    if not hook or event not in (*SERVER_EVENTS, *NODE_EVENTS):
        raise PbslifeError(f"{path} is no input file that PBS has written for a hook with debug=true")
    if event == "management":
        raise PbslifeError(f"{path}: PBS leaves the request out of a management hook's file")
    fetched = _fetched_in(path.with_suffix(".data"))
    request: Json = {"event": event, **{key: plain.get(key, "") for key in ("requestor", "requestor_host")}}
    if event in NODE_EVENTS:
        request |= _on_node(plain, members)
    else:
        request |= _on_server(event, members, fetched, path)
    request |= {"server": fetched["server"][""]} if fetched["server"] else {}
    request |= {key: fetched[kind] for kind, key in _KINDS.items() if fetched[kind] and key not in request}
    objects = list(_objects_in(request))
    for attributes in objects:
        _hide_secrets(attributes, known=(request["requestor"], request["requestor_host"]))
    own_host = request["requestor_host"] if event in NODE_EVENTS else plain.get("host")
    server_name = next((one["server"] for one in objects if "server" in one), own_host or "mars")
    return Failure(
        hook=hook,
        origin=path.stem.removeprefix("hook_"),
        story=[f"It repeats the run of the hook {hook} that PBS wrote down in {path.name}."],
        server_name=server_name.partition(".")[0],
        time=int(path.stat().st_mtime),
        request=request,
        resources=_resources(path, objects),
        other_jobs=_without_default_queue(request),
    )


def _entries(path: Path) -> Iterator[tuple[str, str]]:
    if path.stat().st_size > MAX_BYTES:
        raise PbslifeError(f"{path} has over {MAX_BYTES >> 20} MB, which is the limit")
    for key, text in _ENTRY.findall(path.read_text(encoding="utf-8-sig", errors="replace")):
        yield key, text.rstrip("\n").removeprefix('"""').removesuffix('"""')


def _event_in(path: Path) -> tuple[dict[str, str], dict[str, Objects]]:
    """The event's plain values, and its members by kind and by name. Its own job has the name ""."""
    plain: dict[str, str] = {}
    members: dict[str, Objects] = defaultdict(dict)
    for key, text in _entries(path):
        found = _OF_EVENT.fullmatch(key)
        if key == "get_local_nodename()":
            plain["host"] = text
        elif found and found[3]:
            kind, name, attribute = found[1], found[2] or "", _RESOURCE.sub(r".\1", found[3])
            # A periodic hook's vnodes and reservations have no names, and simply follow one another.
            while attribute in members[kind].get(name, ()) and kind in ("vnode", "resv"):
                members[kind][f"#{len(members[kind])}"] = members[kind].pop(name)
            members[kind].setdefault(name, {})[attribute] = text
        elif found:
            plain[found[1] if found[2] is None else f"{found[1]}[{found[2]}]"] = text
    return plain, members


def _fetched_in(path: Path) -> dict[str, Objects]:
    fetched: dict[str, Objects] = defaultdict(dict)
    for key, text in _entries(path) if path.is_file() else ():
        if found := _OF_SERVER.fullmatch(key):
            attributes = fetched[found[1] or "server"].setdefault(found[2] or "", {})
            attributes.setdefault(_RESOURCE.sub(r".\1", found[3]), text)
    return fetched


def _on_node(plain: dict[str, str], members: dict[str, Objects]) -> Json:
    jobs = [*members["job"].values(), *members["job_list"].values()]
    found: Json = {
        "host": plain.get("host", ""),
        "is_primary": all(job.get("_msmom") == "True" for job in jobs),
    }
    found |= {"job": members["job"][""]} if members["job"] else {}
    found |= {kind: members[kind] for kind in ("job_list", "vnode_list", "vnode_list_fail") if members[kind]}
    found |= {"pid": int(plain["pid"])} if plain.get("pid", "").isdecimal() else {}
    if "progname" in plain:
        arguments = (text for key, text in plain.items() if key.startswith("argv["))
        found["progname"] = redaction.stand_in(plain["progname"], ())
        found["argv"] = [redaction.stand_in(argument, ()) for argument in arguments]
        own = [text for name, text in members["job"].get("", {}).items() if name not in (*SECRETS, "cookie")]
        found["env"] = {
            name: redaction.stand_in(text, own) for name, text in _variables(plain.get("env", "")).items()
        }
    return found


def _on_server(event: str, members: dict[str, Objects], fetched: dict[str, Objects], path: Path) -> Json:
    if event == "periodic":
        vnodes, reservations = members["vnode"].values(), members["resv"].values()
        return {
            "vnodes": {one.get("resources_available.vnode", one.get("Mom", "")): one for one in vnodes},
            "reservations": {f"{one.get('queue')}.{one.get('server')}": one for one in reservations},
        }
    kind = "resv" if "resv" in event else "vnode" if event == "modifyvnode" else "job"
    sent = members[kind].get("", {})
    if event in ("queuejob", "resvsub"):
        return {kind: sent}
    if not fetched[kind]:
        raise PbslifeError(
            f"{path.with_suffix('.data')} is missing or has no {kind}. In {event}, PBS writes that only "
            "there, so keep the two files together."
        )
    name, stored = next(iter(fetched[kind].items()))
    named = {{"job": "id", "resv": "resvid", "vnode": "name"}[kind]: name}
    if event in ("modifyjob", "modifyresv"):
        return {kind: named | sent, f"{kind}_o": named | stored}
    extra: dict[str, Json] = {
        "movejob": {"src_queue": stored.get("queue", "")},
        "modifyvnode": {"vnode_o": named | stored},
    }
    return {kind: named | stored, **extra.get(event, {})}


def _objects_in(request: Json) -> Iterator[dict[str, str]]:
    for key, value in request.items():
        if key in (*_KINDS.values(), "job_list", "vnode_list", "vnode_list_fail"):
            yield from value.values()
        elif isinstance(value, dict) and key != "env":
            yield value


def _variables(text: str) -> dict[str, str]:
    return {name: value for name, value in _VARIABLE.findall(text) if name.isidentifier()}


def _hide_secrets(attributes: dict[str, str], known: tuple[str, ...]) -> None:
    """The test will be committed, and the file has the user's whole environment."""
    values: dict[str, object] = dict(attributes)
    if "Variable_List" in attributes:
        values["Variable_List"] = _variables(attributes["Variable_List"])
    attributes |= redaction.stand_ins(values, known)
    for name in list(attributes):
        if name in LEFT_OUT or name.startswith(("_", "cred", "security")) or name.endswith("cookie"):
            del attributes[name]


def _resources(path: Path, objects: list[dict[str, str]]) -> dict[str, dict[str, str]]:
    """The definitions that lie near the file on its own host, or else guesses from the values."""
    for near in (folder / "resourcedef" for folder in path.absolute().parents[:3]):
        if near.is_file():
            return parse_resource_definitions(near.read_text(errors="replace"))
    seen = ((name, text) for one in objects for name, text in one.items() if name.startswith(_RESOURCE_LISTS))
    values = {name.partition(".")[2]: text for name, text in seen if "." in name and text}
    return {
        name: {"type": resource_type(text), "flags": ""}
        for name, text in values.items()
        if name not in BUILT_IN_RESOURCES
    }


def _without_default_queue(request: Json) -> list[Json]:
    """PBS writes the default queue into the file, where the hook saw none. A script can name it, too."""
    if request["event"] != "queuejob" or "queue" not in request["job"]:
        return []
    is_default = request.get("server", {}).get("default_queue") in (None, request["job"]["queue"])
    return [{name: text for name, text in request["job"].items() if name != "queue"}] if is_default else []
