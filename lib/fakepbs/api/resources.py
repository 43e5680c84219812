"""`pbs_resource`, the type of Resource_List and its like, and the chunks of an exec_vnode."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from fakepbs.api import quantities, rules, schema, session, values
from fakepbs.api.errors import (
    BadResourceValueTypeError,
    UnsetResourceNameError,
    shown_in,
)
from fakepbs.rules.resources import Resource

_KIND_OF_TYPE: dict[str, type] = {
    "long": values.pbs_int,
    "float": values.pbs_float,
    "size": quantities.size,
    "boolean": values.pbs_bool,
    "string": values.pbs_str,
    "string_array": values.pbs_str,
}
KIND_OF_NAME: dict[str, type] = {"select": values.select, "place": values.place, "software": values.software}
"""The resources that have a type of their own. Those whose types need this module add themselves."""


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
    return exec_vnode(text) if kind is exec_vnode else values.from_server(kind, text)


def read(name: str, text: str) -> tuple[str, object]:
    """Return a resource's proper name and its value. One that is not defined stays text."""
    resource = _definition(name)
    return (resource.name, decode(_kind(resource), text)) if resource else (name, text)


def _definition(name: str) -> Resource | None:
    defined = session.resources()
    if name in defined:
        return defined[name]
    return next((resource for known, resource in defined.items() if known.lower() == name.lower()), None)


def _are_text() -> bool:
    return session.active is not None and session.active.resources_are_text


@dataclass(slots=True)
class Listing:
    """The contents of one resource list."""

    name: str
    owner_kind: str = "job"
    readonly: bool = False
    unread: Mapping[str, str] | None = None
    """The server's texts, until an item is first read or assigned."""
    items: dict[str, object] = field(default_factory=dict)
    on_change: Callable[[str, object], None] | None = None

    def load(self, typed: bool = False) -> None:
        if self.unread is None:
            return
        if typed or not (_are_text() or self.name in schema.ENTITY_LIMITS):
            self.items.update(read(name, text) for name, text in self.unread.items())
        else:
            self.items.update(self.unread)
        self.unread = None


@shown_in("_base_types")
class pbs_resource:
    """Not a dict: no get(), items() or len(), and `in` says whether the server defines the resource.

    One that the server filled in looks empty to keys() and to `.name` until an item has been read.
    """

    _listing: Listing

    def __init__(self, name: str | Listing) -> None:
        self.__dict__["_listing"] = Listing(name) if isinstance(name, str) else name

    @property
    def attributes(self) -> dict[str, None]:
        return dict.fromkeys(["_name", *session.resources()])

    @property
    def _name(self) -> str:
        return self._listing.name

    def __getattr__(self, name: str) -> object:
        if not name.startswith("_") and (name in self._listing.items or name in session.resources()):
            return self._listing.items.get(name)
        raise AttributeError(f"'pbs_resource' object has no attribute '{name}'")

    def __getitem__(self, name: str) -> object:
        listing = self._listing
        listing.load()
        return listing.items[name] if type(name) is str and name in listing.items else getattr(self, name)

    def __contains__(self, name: str) -> bool:
        return hasattr(self, name)

    def __setitem__(self, name: str, value: object) -> None:
        self._listing.load()
        setattr(self, name, value)

    def __setattr__(self, name: str, value: object) -> None:
        listing = self._listing
        if listing.readonly:
            raise rules.part_of_readonly(listing.name)
        resource = _definition(name)
        if resource is None:
            raise UnsetResourceNameError(f"resource attribute '{name}' not found")
        if session.active:
            rules.check(session.active, listing.owner_kind, listing.name, resource.name, value)
        where = f"<pbs_resource> attribute <{resource.name}>"
        listing.items[resource.name] = held = convert(
            _kind(resource), value, where, BadResourceValueTypeError, as_is=_are_text()
        )
        if listing.on_change:
            listing.on_change(f"{listing.name}.{resource.name}", held)

    def keys(self) -> list[str]:
        items = self._listing.items
        return [name for name in session.resources() if name in items] if items else []

    def __str__(self) -> str:
        listing = self._listing
        if listing.unread is not None:
            names = listing.unread if listing.owner_kind == "resv" else sorted(listing.unread, key=str.lower)
            return ",".join(f"{name}={listing.unread[name]}" for name in names)
        pairs = dict.fromkeys(self.keys()) | listing.items
        return ",".join(
            f'{name}="{value}"' if "," in str(value) else f"{name}={value}" for name, value in pairs.items()
        )


@shown_in("_base_types")
class vchunk:
    def __init__(self, achunk: str) -> None:
        self.vnode_name, *assignments = achunk.split(":")
        listing = Listing("Resource_List")
        for name, _, text in (assignment.partition("=") for assignment in assignments):
            if name not in session.resources():
                raise AttributeError(f"type object 'pbs_resource' has no attribute '{name}'")
            if text:
                listing.items[name] = _kind(session.resources()[name])(text)
        self.chunk_resources = pbs_resource(listing)


class exec_vnode(values._generic_attr):
    def __init__(self, value: object) -> None:
        super().__init__(value)
        self.chunks = [vchunk(chunk.strip("()")) for chunk in str(value).split("+")]


KIND_OF_NAME["exec_vnode"] = exec_vnode
