"""`pbs_resource`, the type of Resource_List and its like, and the chunks of an exec_vnode."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from fakepbs.api import permissions, quantities, running, schema, values
from fakepbs.api.errors import (
    BadResourceValueTypeError,
    UnsetResourceNameError,
    shown_in,
)
from fakepbs.rules.resources import Resource, find_resource

_KIND_OF_TYPE: dict[str, type] = {
    "long": values.pbs_int,
    "float": values.pbs_float,
    "size": quantities.size,
    "boolean": values.pbs_bool,
    "string": values.pbs_str,
    "string_array": values.pbs_str,
}
KIND_OF_NAME: dict[str, type] = {"select": values.select, "place": values.place, "software": values.software}
"""The resources that have a type of their own. Types that import this module add themselves here."""


def _kind(resource: Resource) -> type:
    if resource.is_duration:
        return quantities.duration
    return KIND_OF_NAME.get(resource.name) or _KIND_OF_TYPE[resource.type]


def convert(kind: type, value: object, where: str, error: type[Exception], as_is: bool = False) -> object:
    """Return what an attribute of this type holds once a hook has assigned `value`. Unset is ""."""
    accepts: tuple[type, ...] = getattr(kind, "_accepts", ())
    if value is not None and not isinstance(value, (kind, *accepts)):
        others = f",{accepts[0] if len(accepts) == 1 else accepts}" if accepts else ""
        raise error(f"value for class {where} must be 'None' or '{(kind,)}{others}'")
    if value is None or (isinstance(value, str) and not value):
        return ""
    return value if as_is or isinstance(value, kind) else kind(value)


def decode(kind: type, text: str) -> object:
    """Return what a hook reads for a text from the server."""
    if not text:
        return ""
    return exec_vnode(text) if kind is exec_vnode else values.from_text(kind, text)


def read(name: str, text: str) -> tuple[str, object]:
    """Return a resource's proper name and its value. One that is not defined stays text."""
    resource = find_resource(running.resources(), name)
    return (resource.name, decode(_kind(resource), text)) if resource else (name, text)


def _are_text() -> bool:
    return running.active is not None and running.active.resources_are_text


@dataclass(slots=True)
class ListContents:
    """The contents of one resource list."""

    name: str
    owner_kind: str = "job"
    readonly: bool = False
    unread: Mapping[str, str] | None = None
    """The values as the server gave them. They move to `loaded` when one is first read or assigned."""
    loaded: dict[str, object] = field(default_factory=dict)
    on_change: Callable[[str, object], None] | None = None

    def load(self, typed: bool = False) -> None:
        if self.unread is None:
            return
        if typed or not (_are_text() or self.name in schema.ENTITY_LIMITS):
            self.loaded.update(read(name, text) for name, text in self.unread.items())
        else:
            self.loaded.update(self.unread)
        self.unread = None


@shown_in("_base_types")
class pbs_resource:
    """Not a dict: no get(), items() or len(), and `in` says whether the server defines the resource.

    One that the server filled in looks empty to keys() and to `.name` until an item has been read.
    """

    _contents: ListContents

    def __init__(self, name: str | ListContents) -> None:
        self.__dict__["_contents"] = ListContents(name) if isinstance(name, str) else name

    @property
    def attributes(self) -> dict[str, None]:
        return dict.fromkeys(["_name", *running.resources()])

    @property
    def _name(self) -> str:
        return self._contents.name

    def __getattr__(self, name: str) -> object:
        if not name.startswith("_") and (name in self._contents.loaded or name in running.resources()):
            return self._contents.loaded.get(name)
        raise AttributeError(f"'pbs_resource' object has no attribute '{name}'")

    def __getitem__(self, name: str) -> object:
        contents = self._contents
        contents.load()
        return contents.loaded[name] if type(name) is str and name in contents.loaded else getattr(self, name)

    def __contains__(self, name: str) -> bool:
        return hasattr(self, name)

    def __setitem__(self, name: str, value: object) -> None:
        self._contents.load()
        setattr(self, name, value)

    def __setattr__(self, name: str, value: object) -> None:
        contents = self._contents
        if contents.readonly:
            raise permissions.part_of_readonly(contents.name)
        resource = find_resource(running.resources(), name)
        if resource is None and running.is_on_host():
            contents.loaded[name] = value  # MoM does not know all resources, so it leaves this to the server.
            if contents.on_change:
                contents.on_change(f"{contents.name}.{name}", "" if value is None else value)
            return
        if resource is None:
            raise UnsetResourceNameError(f"resource attribute '{name}' not found")
        if running.active:
            permissions.check(running.active, contents.owner_kind, contents.name, resource.name, value)
        where = f"<pbs_resource> attribute <{resource.name}>"
        contents.loaded[resource.name] = held = convert(
            _kind(resource), value, where, BadResourceValueTypeError, as_is=_are_text()
        )
        if contents.on_change:
            contents.on_change(f"{contents.name}.{resource.name}", held)

    def keys(self) -> list[str]:
        items = self._contents.loaded
        return [name for name in running.resources() if name in items] if items else []

    def __str__(self) -> str:
        contents = self._contents
        if contents.unread is not None:
            names = (
                contents.unread if contents.owner_kind == "resv" else sorted(contents.unread, key=str.lower)
            )
            return ",".join(f"{name}={contents.unread[name]}" for name in names)
        pairs = dict.fromkeys(self.keys()) | contents.loaded
        return ",".join(
            f'{name}="{value}"' if "," in str(value) else f"{name}={value}" for name, value in pairs.items()
        )


@shown_in("_base_types")
class vchunk:
    def __init__(self, achunk: str) -> None:
        self.vnode_name, *assignments = achunk.split(":")
        contents = ListContents("Resource_List")
        for name, _, text in (assignment.partition("=") for assignment in assignments):
            if name not in running.resources():
                raise AttributeError(f"type object 'pbs_resource' has no attribute '{name}'")
            if text:
                contents.loaded[name] = _kind(running.resources()[name])(text)
        self.chunk_resources = pbs_resource(contents)


class exec_vnode(values._generic_attr):
    def __init__(self, value: object) -> None:
        super().__init__(value)
        self.chunks = [vchunk(chunk.strip("()")) for chunk in str(value).split("+")]


KIND_OF_NAME["exec_vnode"] = exec_vnode
