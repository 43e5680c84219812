"""What a hook could see when it failed, as plain text, so that `pbslife hooks reproduce` can show it again.

Asking the server for one object takes up to a millisecond, so only the first few of each kind are taken,
together with those that the hook had in its variables.
"""

from itertools import islice

from pbslife.hook import attributes
from pbslife.hook.hooked_events import ALTER, HOOKED_EVENTS, JOB, RESERVATION, SUBMIT
from pbslife.hook.watch import redaction
from pbslife.rules.names import RESOURCE_PREFIX

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from types import FrameType
    from typing import Any

    from pbslife.hook.watch.run import WatchedRun

MAX_OBJECTS = 20
_MAX_TEXT = 4096
_KINDS = {"_job": "jobs", "_resv": "reservations", "_queue": "queues", "_vnode": "vnodes"}
_SUBJECTS = {"_job": JOB, "_resv": RESERVATION}
LEFT_OUT = ("topology_info", "pbs_license_info", "cred_renew_tool")


def objects_in(frames: "list[FrameType]") -> "list[Any]":
    """The jobs, reservations, queues and vnodes in the variables of these frames, the innermost first."""
    values = (value for frame in reversed(frames) for value in list(frame.f_locals.values()))
    return list({id(one): one for one in values if _is_pbs_object(one)}.values())[:MAX_OBJECTS]


def _is_pbs_object(value: object) -> bool:
    return type(value).__name__ in _KINDS and type(value).__module__.startswith("pbs.")


def capture(run: "WatchedRun", held: "list[Any]") -> "dict[str, object]":
    import pbs

    event, server = run.event, pbs.server()
    known = (event.requestor, event.requestor_host)
    scene = _request(run, known)
    scene.update(server=_texts(server, known), resources=_resource_definitions(pbs.pbs_conf["PBS_HOME"]))
    named = [
        server.default_queue,
        *(getattr(getattr(event, member, None), "queue", None) for member in ("job", "job_o")),
        *(one for one in held if type(one).__name__ == "_queue"),
    ]
    # A queue that another object leads to can have nothing but its name.
    queues = [server.queue(str(queue).partition("@")[0]) for queue in named if queue]
    own = [getattr(event, member, None) for member in ("job", "job_o", "resv", "resv_o", "vnode", "vnode_o")]
    others = [one for one in held if type(one).__name__ != "_queue" and not any(one is mine for mine in own)]
    first = [
        islice(each, MAX_OBJECTS)
        for each in (server.queues(), server.jobs(), server.resvs(), server.vnodes())
    ]
    listed: dict[str, dict[str, dict[str, str]]] = {kind: {} for kind in _KINDS.values()}
    for one in (one for group in (queues, others, *first) for one in group if one is not None):
        texts = _texts(one, known)
        name = texts.pop("id", "") or texts.pop("resvid", "") or texts.pop("name", "")
        listed[_KINDS[type(one).__name__]].setdefault(name, texts)
    return dict(scene, **listed)


def _request(run: "WatchedRun", known: "Iterable[str]") -> "dict[str, object]":
    """The event's own objects. Its job or reservation is as the hook found it, and not as it left it."""
    event, member = run.event, run.hook.subject.member
    found: dict[str, object] = {}
    for name in (member + "_o", "vnode", "vnode_o"):
        if getattr(event, name, None) is not None:
            found[name] = _texts(getattr(event, name), known)
    if run.found:
        texts = run.without_copies(run.found.texts(run.hook.subject.all_names))
        hooked = HOOKED_EVENTS.get(run.hook.event_name)
        if not (hooked and hooked.action in (SUBMIT, ALTER)):
            # The lists of a stored job are empty until they are first read.
            texts = dict(_lists(run.stored(), ("Resource_List", "resources_used")), **texts)
        found[member] = _shortened(dict(texts, **redaction.stand_ins(run.found.values, known)))
    if run.hook.event_name == "movejob":
        found["src_queue"] = str(event.src_queue)
    if run.hook.event_name == "management":
        found["management"] = _management(event.management)
    return found


def _texts(source: "Any", known: "Iterable[str]") -> "dict[str, str]":
    subject = _SUBJECTS.get(type(source).__name__)
    names = subject.all_names if subject else [one for one in source.attributes if one not in LEFT_OUT]
    values = attributes.values_of(source, names)
    lists = [name for name in values if type(values[name]).__name__ == "pbs_resource"]
    texts = attributes.texts_of(values, [name for name in names if name not in lists and name[0] != "_"])
    texts.update(_lists(source, (RESOURCE_PREFIX[:-1], "resources_used") if subject else lists))
    texts.update(redaction.stand_ins(attributes.values_of(source, attributes.SECRETS), known))
    return _shortened(texts)


def _lists(source: "Any", names: "Iterable[str]") -> "dict[str, str]":
    texts = {}
    for name in names:
        if getattr(source, name, None) is not None:
            texts.update(attributes.resource_texts(getattr(source, name), name + "."))
    return texts


def _shortened(texts: "dict[str, str]") -> "dict[str, str]":
    return {name: text if name == "Variable_List" else text[:_MAX_TEXT] for name, text in texts.items()}


def _management(operation: "Any") -> "dict[str, object]":
    import pbs

    return {
        "command": pbs.REVERSE_MGR_CMDS[operation.cmd][len("MGR_CMD_") :],
        "object_type": pbs.REVERSE_MGR_OBJS[operation.objtype][len("MGR_OBJ_") :],
        "object_name": operation.objname,
        "reply_code": operation.reply_code,
        "reply_text": operation.reply_text,
        "attributes": [
            {
                "name": one.name,
                "resource": one.resource,
                "value": one.value,
                "op": pbs.REVERSE_BATCH_OPS[one.op][len("BATCH_OP_") :],
            }
            for one in operation.attribs or ()
        ],
    }


def _resource_definitions(home: str) -> "dict[str, dict[str, str]]":
    try:
        with open(f"{home}/server_priv/resourcedef", "rb") as file:
            return parse_resource_definitions(file.read().decode(errors="replace"))
    except FileNotFoundError:
        return {}


def parse_resource_definitions(text: str) -> "dict[str, dict[str, str]]":
    """The type and the flags of each of the site's own resources, from lines like `lic type=long flag=q`."""
    found = {}
    for words in (line.partition("#")[0].split() for line in text.splitlines()):
        if words:
            given = {word.partition("=")[0]: word.partition("=")[2] for word in words[1:]}
            found[words[0]] = {"type": given.get("type", "long"), "flags": given.get("flag", "")}
    return found
