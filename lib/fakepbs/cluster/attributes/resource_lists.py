"""A Resource_List from request to queue: checking its values, filling in defaults, applying limits."""

from collections.abc import Collection, Mapping

from fakepbs.api.contract import NotModelledError
from fakepbs.cluster.errors import Code
from fakepbs.cluster.state.model import PREFIX, Queue, ResourceList
from fakepbs.cluster.state.server import Server
from fakepbs.cluster.state.settings import Settings
from fakepbs.rules import chunks, values
from fakepbs.rules.resources import CHECKED_BY_CLIENTS, Resource, find_resource

_NEVER_EMPTY = ("ncpus", "mpiprocs", "ompthreads", "select", "place", "min_walltime", "max_walltime")
_MOST_CHUNKS = 1_000_000


def split(attributes: Mapping[str, str]) -> tuple[dict[str, str], dict[str, str]]:
    """Separate the plain attributes from the resources, which lose their `Resource_List.` prefix."""
    plain = {name: value for name, value in attributes.items() if not name.startswith(PREFIX)}
    return plain, {name[len(PREFIX) :]: value for name, value in attributes.items() if name not in plain}


def check_syntax(server: Server, attributes: Mapping[str, str]) -> None:
    """Refuse bad values of built-in resources, as a client does before it calls the server or a hook."""
    for name, text in split(attributes)[1].items():
        if not text and name in _NEVER_EMPTY:
            raise Code.BAD_VALUE.error(f" {PREFIX}{name}")
        try:
            for chunk in chunks.parse_select(text) if name == "select" else ():
                for inner, value in chunk.resources:
                    _check_built_in(server, inner, value, f"select.{inner}")
        except ValueError:
            raise Code.BAD_VALUE.error(f" {PREFIX}{name}") from None
        _check_built_in(server, name, text, PREFIX + name)


def _check_built_in(server: Server, name: str, text: str, shown_as: str) -> None:
    try:
        if text and name in CHECKED_BY_CLIENTS:
            server.resources[name].check(text)
    except ValueError:
        raise Code.BAD_VALUE.error(f" {shown_as}") from None


def decode(server: Server, name: str, text: str, *, privileged: bool) -> str:
    """The server's spelling of one requested resource. "" stands for an unset."""
    resource = server.resources.get(name)
    if resource is None:
        raise Code.UNKNOWN_RESOURCE.error(f" {PREFIX}{name}")
    if not privileged and ("r" in resource.flags or "i" in resource.flags):
        raise Code.READ_ONLY.error(f" {PREFIX}{name}")
    if not text:
        return ""
    try:
        if name == "select":
            chunks.parse_select(text)
        elif name == "place":
            _check_groups(server, chunks.parse_place(text))
        elif name == "nodes":
            chunks.convert_nodes(text, {})
        return resource.canonical(text)
    except ValueError:
        raise (
            Code.BAD_NODES.error() if name == "nodes" else Code.BAD_VALUE.error(f" {PREFIX}{name}")
        ) from None


def _check_groups(server: Server, place: chunks.Place) -> None:
    for name in place.groups:
        if name not in server.resources:
            raise Code.UNKNOWN_RESOURCE.error(f" {PREFIX}place")
        if not server.resources[name].type.startswith("string"):
            raise Code.NOT_A_STRING.error(f" {PREFIX}place")


def from_request(
    server: Server, requested: Mapping[str, str], *, privileged: bool, set_by_hook: Collection[str]
) -> ResourceList:
    decoded = {
        name: decode(server, name, text, privileged=privileged or PREFIX + name in set_by_hook)
        for name, text in requested.items()
    }
    return ResourceList({name: text for name, text in decoded.items() if text})


def check_style(server: Server, given: Mapping[str, str]) -> None:
    """A new job may use select and place, or the older `-l ncpus` and `-l nodes`, but not both."""
    if "select" in given or "place" in given:
        if "nodes" in given:
            raise Code.NODES_WITH_SELECT.error(": nodes")
        for name in sorted(given):
            if server.resources[name].is_chunk_level:
                raise Code.ONLY_IN_SELECT.error(f": {name}")
        if "select" not in given:
            raise Code.PLACE_WITHOUT_SELECT.error()


def check_select(server: Server, select: str) -> None:
    parsed = chunks.parse_select(select)
    for chunk in parsed:
        seen = set()
        for name, text in chunk.resources:
            resource = find_resource(server.resources, name)
            if resource is None:
                raise Code.UNKNOWN_RESOURCE.error(f": {name}")
            if resource.name != name:
                raise NotModelledError(f"PBS queues a job with {name} in its select, but never runs it")
            if not resource.is_chunk_level:
                raise Code.NOT_IN_SELECT.error(f": {name}")
            if name in seen:
                raise Code.REPEATED_IN_CHUNK.error(f": {name}")
            seen.add(name)
            try:
                if resource.is_summed or resource.type == "boolean":
                    resource.check(text)
            except ValueError:
                raise Code.BAD_VALUE.error() from None
    if sum(chunk.count for chunk in parsed) > _MOST_CHUNKS:
        raise NotModelledError(f"fakepbs models at most {_MOST_CHUNKS} chunks in a request")
    if not any(chunk.count for chunk in parsed):
        raise Code.BAD_VALUE.error()


def check_walltimes(resources: ResourceList, *, is_array: bool) -> None:
    least, most = resources.seconds("min_walltime"), resources.seconds("max_walltime")
    soft, hard = resources.seconds("soft_walltime"), resources.seconds("walltime")
    if is_array and (least, most) != (None, None):
        raise Code.SHRINKING_ARRAY.error()
    if least is None and most is not None:
        raise Code.MAX_WITHOUT_MIN.error()
    if least is not None and most is not None and least > most:
        raise Code.MIN_OVER_MAX.error()
    if soft is not None and least is not None:
        raise Code.SOFT_AND_SHRINKING.error()
    if soft is not None and hard is not None and soft > hard:
        raise Code.BAD_VALUE.error()


def for_queue(server: Server, resources: ResourceList, queue: Queue) -> ResourceList:
    """The resources that a job would have in `queue`. It loses the defaults of its last queue."""
    own = ResourceList(
        {name: text for name, text in resources.values.items() if name not in resources.defaulted}
    )
    fill_defaults(server, own, queue)
    return own


def take_defaults(resources: ResourceList, *sources: Settings) -> None:
    """Fill in what the request left out. Where there is no default, PBS uses the maximum as one."""
    for kind in "resources_default", "resources_max":
        for settings in sources:
            for name, text in settings.group(kind).items():
                is_default = kind == "resources_default" or name not in ("select", "place")
                if is_default and name not in resources.values:
                    _default(resources, name, text)


def fill_defaults(server: Server, resources: ResourceList, queue: Queue) -> None:
    take_defaults(resources, queue.settings, server.settings)
    if "select" not in resources.values:
        select, place = derive_select(server, resources)
        _default(resources, "select", select)
        if "nodes" in resources.values or "place" not in resources.values or "place" in resources.defaulted:
            _default(resources, "place", place)
    if "place" not in resources.values:
        _default(resources, "place", "free")
    _cap_shrinking(server, resources, queue)
    complete_select(server, resources, queue)


def _default(resources: ResourceList, name: str, text: str) -> None:
    resources.values[name] = text
    resources.defaulted.add(name)


def _cap_shrinking(server: Server, resources: ResourceList, queue: Queue) -> None:
    most = _maxima(server, queue).get("walltime")
    if most and "min_walltime" in resources.values and "max_walltime" not in resources.values:
        resources.values["max_walltime"] = most


def derive_select(server: Server, resources: ResourceList) -> tuple[str, str]:
    """The select and place for a request that has only `-l nodes`, or job-wide values such as `-l ncpus`."""
    given = resources.values
    if "nodes" in given:
        totals = {name: text for name, text in given.items() if name not in resources.defaulted}
        try:
            return chunks.convert_nodes(given["nodes"], totals)
        except ValueError:
            raise Code.BAD_VALUE.error() from None
    pairs = [
        (name, f'"{text}"' if any(character in text for character in "'+:=()") else text)
        for name, text in sorted(given.items())
        if server.resources[name].is_chunk_level
    ]
    return str(chunks.Chunk(1, tuple(pairs))), "pack"


def complete_select(server: Server, resources: ResourceList, queue: Queue | None) -> None:
    """Give each chunk its defaults, and make the job-wide values the sums over the chunks."""
    check_select(server, resources.values["select"])
    defaults = dict(sorted(queue.settings.group("default_chunk").items())) if queue else {}
    for name, text in sorted(server.settings.group("default_chunk").items()):
        defaults.setdefault(name, text)
    completed = []
    for chunk in chunks.parse_select(resources.values["select"], int(defaults.pop("nchunk", 1))):
        given = {
            name: _spelled_in_schedselect(server.resources[name], text) for name, text in chunk.resources
        }
        missing = tuple(pair for pair in defaults.items() if pair[0] not in given)
        completed.append(chunks.Chunk(chunk.count, (*given.items(), *missing)))
    resources.schedselect = chunks.format_select(completed)
    sum_chunks(server, resources, resources.schedselect)


def _spelled_in_schedselect(resource: Resource, text: str) -> str:
    if resource.type == "size" and text[-1] not in "bwBW":
        return text + "b"
    return resource.canonical(text) if resource.type == "boolean" else text


def sum_chunks(server: Server, resources: ResourceList, select: str) -> None:
    terms: dict[str, list[tuple[int, str]]] = {}
    parsed = chunks.parse_select(select)
    for chunk in parsed:
        for name, text in chunk.resources:
            if server.resources[name].is_summed:
                terms.setdefault(name, []).append((chunk.count, text))
    for name, parts in terms.items():
        if name not in resources.values:
            resources.defaulted.add(name)
        resources.values[name] = server.resources[name].total(parts)
    _default(resources, "nodect", str(sum(chunk.count for chunk in parsed)))


def _maxima(server: Server, queue: Queue) -> dict[str, str]:
    return {**server.settings.group("resources_max"), **queue.settings.group("resources_max")}


def exceeds(resource: Resource, left: str, right: str) -> bool:
    """Whether `left` is beyond the limit `right`. For a string resource, any other text is."""
    if resource.is_numeric:
        return resource.amount(left) > resource.amount(right)
    if resource.type == "string_array":
        return not set(values.split_list(left)) & set(values.split_list(right))
    return left != right and resource.name not in ("select", "place", "nodes")


def check_limits(server: Server, resources: ResourceList, queue: Queue) -> None:
    for limits, is_maximum in (_maxima(server, queue), True), (queue.settings.group("resources_min"), False):
        for name, limit in limits.items():
            for limited in (name, "min_walltime", "max_walltime") if name == "walltime" else (name,):
                text = resources.values.get(limited)
                if text and exceeds(
                    server.resources[name], *((text, limit) if is_maximum else (limit, text))
                ):
                    raise Code.OVER_LIMIT.error()


def refresh(server: Server, resources: ResourceList, queue: Queue) -> None:
    """Fill in the defaults again after an alteration. A select that the server derived is derived anew."""
    if "select" in resources.defaulted:
        resources.values.pop("select", None)
    fill_defaults(server, resources, queue)
