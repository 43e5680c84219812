"""Jobs, reservations, queues, vnodes and the server, as a hook sees them.

An attribute is decoded from the server's text when it is first read, so that an event costs only
what its hooks look at.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import ClassVar, Generic, Literal, NoReturn, Self, TypeVar, cast

from fakepbs.api import constants, permissions, quantities, resources, running, schema, values
from fakepbs.api.contract import Attributes, BatchObject, MomJob, ObjectKind
from fakepbs.api.errors import (
    BadAttributeValueError,
    BadAttributeValueTypeError,
    UnsetAttributeNameError,
    shown_in,
    wrong_argument,
)
from fakepbs.api.resources import ListContents, pbs_resource

_Item = TypeVar("_Item")
_Kind = TypeVar("_Kind", bound="_Object")


@dataclass(slots=True)
class ObjectState:
    """An object's own data. It is kept apart from the attributes that a hook can assign."""

    name: str
    texts: Attributes = field(default_factory=dict)
    readonly: bool = False
    is_request: bool = False
    """Whether the object comes from a client's request. If so, its resource lists start out loaded."""
    links: tuple[str, ...] = ()
    """The attributes that lead to whole objects. In any other attribute, an object has only its name."""
    writable_lists: tuple[str, ...] | None = None
    """If given, the other resource lists are read-only."""
    changes: dict[str, str | None] = field(default_factory=dict)
    on_host: MomJob | None = None
    """Set for a job that MoM handed to the hook, but not for one that the hook fetched from the server."""

    def note_change(self, name: str, value: object) -> None:
        self.changes[name] = values.to_text(value) or None
        running.context().withdrawn.discard(name)


class _Attribute:
    """Decodes one attribute on first reading, and leaves the value in the object's dictionary."""

    def __init__(self, name: str, kind_name: str) -> None:
        self.name, self.kind_name = name, kind_name

    def __get__(self, owner: "_Object | None", _: type) -> object:
        if owner is None:
            return self
        owner.__dict__[self.name] = value = self._read(owner)
        return value

    def _read(self, owner: "_Object") -> object:
        state = owner._state
        if self.kind_name == "pbs_resource":
            return pbs_resource(self._contents(owner))
        text = state.texts.get(self.name)
        if text is None or not (text.isascii() or text == text.encode(errors="replace").decode()):
            return None  # What is not UTF-8 never reaches Python.
        kind = _KINDS[self.kind_name]
        if text and issubclass(kind, _Object) and self.name in state.links:
            return _follow(kind, text)
        if self.name in schema.ENTITY_LIMITS:
            return text[text.rfind("[") :]  # PBS shows only the last of several limits.
        return resources.decode(kind, text)

    def _contents(self, owner: "_Object") -> ListContents:
        state, prefix = owner._state, self.name + "."
        texts = {key[len(prefix) :]: text for key, text in state.texts.items() if key.startswith(prefix)}
        locked = state.writable_lists is not None and self.name not in state.writable_lists
        contents = ListContents(self.name, owner._kind, state.readonly or locked, texts)
        contents.on_change = state.note_change
        if state.is_request:
            contents.load(typed=True)
        return contents


class _Object:
    attributes: ClassVar[dict[str, None]]
    _kind: ClassVar[str]
    _schema: ClassVar[Mapping[str, str]]
    _state: ObjectState

    def __init_subclass__(cls, table: Mapping[str, str]) -> None:
        shown_in("_svr_types")(cls)
        cls._kind, cls._schema, cls.attributes = cls.__name__[1:], table, dict.fromkeys(table)
        for name, kind_name in table.items():
            setattr(cls, name, _Attribute(name, kind_name))

    def __init__(self, state: ObjectState | str) -> None:
        """Given a name, make an object that has nothing else, as PBS does for some links."""
        if isinstance(state, str):
            state = ObjectState(state)
        name_attribute = next(iter(self._schema))
        self.__dict__.update({"_state": state, name_attribute: state.name})

    def __str__(self) -> str:
        return self._state.name

    def __setattr__(self, name: str, value: object) -> None:
        if name not in self._schema:
            raise UnsetAttributeNameError(f"{self._kind} attribute '{name}' not found")
        if self._state.readonly:
            raise permissions.part_of_readonly(name)
        if name == "Variable_List":
            raise BadAttributeValueError("attribute 'Variable_List' cannot be directly set.")
        permissions.check(running.context(), self._kind, name, None, value)
        where = f"<_{self._kind}> attribute <{name}>"
        kind = _KINDS[self._schema[name]]
        self.__dict__[name] = held = resources.convert(kind, value, where, BadAttributeValueTypeError)
        self._state.note_change(name, held)

    def __delattr__(self, name: str) -> None:
        getattr(self, name)
        self.__dict__[name] = None
        self._state.changes[name] = None
        running.context().withdrawn.add(name)


@shown_in("_svr_types")
class pbs_iter(Generic[_Item]):
    """Can be walked once; has no length and no index."""

    def __init__(self, items: Iterable[_Item]) -> None:
        self._items = iter(items)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> _Item:
        return next(self._items)


def only_for_mom_hooks(function: str) -> NoReturn:
    raise NotImplementedError(f"{function}(): only for mom hooks")


class _job(_Object, table=schema.JOB):
    def rerun(self) -> None:
        self._mark("rerun")

    def delete(self) -> None:
        self._mark("delete")

    def _mark(self, fate: Literal["rerun", "delete"]) -> None:
        if not running.is_on_host():
            only_for_mom_hooks(fate)
        fates = running.context().acts.fates
        if self._state.on_host and fates.get(str(self)) != "delete":
            fates[str(self)] = fate

    def is_checkpointed(self) -> bool:
        return False

    def in_ms_mom(self) -> str | bool:
        """On the primary host this is the text "True", so `== True` is never right."""
        return "True" if self._state.on_host and self._state.on_host.is_primary else False

    def stdout_file(self) -> str | None:
        return self._spool_file(".OU")

    def stderr_file(self) -> str | None:
        return self._spool_file(".ER")

    def _spool_file(self, suffix: str) -> str | None:
        job = self._state.on_host
        return (job.spool_stem and job.spool_stem + suffix) if job else None

    def release_nodes(self, node_list: object = None, keep_select: object = None) -> "_job | None":
        """Works only in a prologue or launch hook on the job's primary host."""
        context, state = running.context(), self._state
        host = context.request.host
        if not (host and state.on_host and context.request.event in ("execjob_prologue", "execjob_launch")):
            return None
        if state.texts.get("tolerate_node_failures", "none") == "none":
            message = f"{self}: no nodes released as job does not tolerate node failures"
            context.write(0x0006, "Hook", context.daemon, message)
            return self
        if node_list is not None:
            if isinstance(node_list, dict):
                running.not_modelled("release_nodes() with a node_list")
            context.log_internal_error("pbsv1mod_meth_release_nodes", "node_list is not a dictionary")
            return None
        try:
            changed, complaints = host.prune(str(keep_select)) if host.prune and keep_select else (None, ())
        except ValueError:
            running.not_modelled(f"keep_select={str(keep_select)!r}. A bad select can crash a real MoM.")
        for complaint in complaints:
            context.write(running.DEBUG2, "Job", str(self), complaint)
        if changed is None:
            return None
        context.acts.kept_select = str(keep_select) if changed else context.acts.kept_select
        state.texts = {**state.texts, **changed}
        for name in changed:
            self.__dict__.pop(name, None)
        return self


class _resv(_Object, table=schema.RESV):
    attributes_readonly: ClassVar[list[str]] = []


class _vnode(_Object, table=schema.VNODE):
    state: int

    def extract_state_ints(self) -> list[int]:
        return [bit for bit in sorted(constants.NODE_STATES.values()) if self.state & bit] or [0]

    def extract_state_strs(self) -> list[str]:
        return [constants.REVERSE["REVERSE_NODE_STATE"][bit] for bit in self.extract_state_ints()]


class _queue(_Object, table=schema.QUEUE):
    def job(self, jobid: str) -> _job | None:
        found = _find_job(jobid)
        return from_server(_job, found) if found and found.attributes.get("queue") == str(self) else None

    def jobs(self) -> pbs_iter[_job]:
        return _walk(_job, "job", str(self))


class _server(_Object, table=schema.SERVER):
    def queue(self, qname: str) -> _queue | None:
        if qname.find("@") >= 0:
            raise AssertionError(f"Got '{qname}', please specify a queue name only (no @)")
        return find_queue(qname)

    def job(self, jobid: str) -> _job | None:
        found = _find_job(jobid)
        return from_server(_job, found) if found else None

    def resv(self, resvid: str) -> _resv | None:
        found = _look_up("resv", resvid)
        return from_server(_resv, found) if found else None

    def vnode(self, vname: str) -> _vnode | None:
        found = _look_up("vnode", vname)
        return writable_vnode(found) if found else None

    def queues(self) -> pbs_iter[_queue | None]:
        return pbs_iter(find_queue(found.name) for found in running.context().server.all("queue"))

    def jobs(self) -> pbs_iter[_job]:
        return _walk(_job, "job")

    def resvs(self) -> pbs_iter[_resv]:
        return _walk(_resv, "resv")

    def vnodes(self) -> pbs_iter[_vnode]:
        return pbs_iter(map(writable_vnode, running.context().server.all("vnode")))

    def scheduler_restart_cycle(self) -> None:
        """Only logs, since every cycle of the simulated scheduler already sees all changes."""
        running.context().note(running.DEBUG2, "requested for scheduler to restart cycle")


def from_server(kind: type[_Kind], found: BatchObject, readonly: bool = True) -> _Kind:
    """The object of a job, reservation or vnode that the server holds."""
    context = running.context()
    if context.request.host:
        return _over_the_network(kind, found)
    links = ("queue",) if kind is _vnode else ("queue", "server", "resv")
    linked = {(link, found.attributes[link]) for link in links if link in found.attributes}
    # PBS builds a vnode's queue after the vnode, but a job's or reservation's links before it.
    context.resources_are_text = kind is _vnode and not linked <= context.made
    context.made |= linked
    return kind(ObjectState(found.name, found.attributes, readonly=readonly, links=links))


def _over_the_network(kind: type[_Kind], found: BatchObject) -> _Kind:
    """A MoM hook gets a copy of the server's object. It takes any assignment, and sends none back."""
    return kind(ObjectState(found.name, found.attributes, is_request=True))


def writable_vnode(found: BatchObject, is_listed: bool = False) -> _vnode:
    """A vnode that takes the assignments that the event allows, and notes them for the server."""
    if is_listed:
        vnode = _vnode(ObjectState(found.name, found.attributes, is_request=True))
    else:
        vnode = from_server(_vnode, found, readonly=False)
    # PBS silently ignores what a periodic hook assigns to a vnode that is not from event.vnode_list.
    if is_listed or not (running.context().request.event == "periodic" or running.is_on_host()):
        vnode._state.changes = running.context().vnode_changes.setdefault(found.name, {})
    return vnode


def _shared(kind: type[_Kind], name: str, find: Callable[[], BatchObject | None]) -> _Kind | None:
    context, key = running.context(), (kind._kind, name)
    if context.request.host:
        return _over_the_network(kind, found) if (found := find()) else None
    if key not in context.shared:
        found = find()
        context.shared[key] = kind(ObjectState(name, found.attributes, readonly=True)) if found else None
        if found and key not in context.made:
            context.resources_are_text = True
    return cast(_Kind | None, context.shared[key])


def server() -> _server:
    view = running.context().server
    return cast(_server, _shared(_server, view.name, view.server))


def find_queue(name: str) -> _queue | None:
    return _shared(_queue, name, lambda: _look_up("queue", name))


def _follow(kind: type[_Object], name: str) -> _Object:
    """Return the object that an attribute such as `job.queue` names."""
    if kind is _server:
        return server()
    if kind is _queue:
        return find_queue(name) or kind(name)
    context = running.context()
    found, were_text = context.server.find("resv", name), context.resources_are_text
    resv = from_server(kind, found) if found else kind(name)
    context.resources_are_text = were_text  # The real server built this object along with the job.
    return resv


def _walk(kind: type[_Kind], of: ObjectKind, queue: str | None = None) -> pbs_iter[_Kind]:
    return pbs_iter(from_server(kind, found) for found in running.context().server.all(of, queue))


def _find_job(job_id: str) -> BatchObject | None:
    """A subjob that has not started has no object of its own, so PBS returns its array."""
    at = job_id.find("@")
    here = job_id if at < 0 else job_id[:at]
    return _look_up("job", here) or _look_up("job", re.sub(r"\[\d+\]", "[]", here))


def _look_up(kind: ObjectKind, name: object) -> BatchObject | None:
    if not isinstance(name, str):
        raise wrong_argument(f"get_{kind}", 1, name)
    return running.context().server.find(kind, name) if name else None


_KINDS: dict[str, type] = {
    name: kind
    for namespace in (vars(values), vars(quantities), vars(resources), globals(), {"str": str, "list": list})
    for name, kind in namespace.items()
    if isinstance(kind, type)
}
resources.KIND_OF_NAME["vnode"] = _vnode
