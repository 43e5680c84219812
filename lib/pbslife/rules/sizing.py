"""Works out what a request will take, as PBS will once it has applied defaults and routed it.

A queuejob or resvsub hook runs before any of that. Everything here is a pure function of plain data:
`resources` is a Resource_List as text by name, and a `Site` holds what qmgr lists. A value that cannot be
read raises ValueError.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping
    from typing import Any

    Texts = Mapping[str, str]
    Size = tuple[int, int, int]
    Chunk = tuple[int, dict[str, str]]

_CONSUMED = ("ncpus", "ngpus", "mem")
_MOST_REMEMBERED = 1000
_PLACING = ("host", "vnode")
_SIZE_SHIFTS = {"k": 10, "m": 20, "g": 30, "t": 40, "p": 50}
_ACLS = ("acl_user_enable", "acl_group_enable", "acl_host_enable")
_QUEUED_LIMITS = ("max_queu", "queued_jobs_threshold", "max_array_size")


class Need:
    """What one job, subjob or occurrence takes in `queue`. For exclusive placement, the most it can take.

    `walltime_seconds` is None if nothing bounds it. `fits` is False if the queue's limits refuse it.
    `shrinks` is for shrink-to-fit, and `is_whole` says that whole nodes make it larger than it asked.
    """

    __slots__ = (
        "cpus",
        "fits",
        "gpus",
        "is_whole",
        "memory_bytes",
        "nodes",
        "queue",
        "shrinks",
        "walltime_seconds",
    )

    def __init__(self, queue: str, size: "Size", nodes: int, walltime_seconds: "int | None") -> None:
        self.queue = queue
        self.cpus, self.gpus, self.memory_bytes = size
        self.nodes = nodes
        self.walltime_seconds = walltime_seconds
        self.fits, self.shrinks, self.is_whole = True, False, False

    def __repr__(self) -> str:
        return "Need({})".format(", ".join(f"{name}={getattr(self, name)!r}" for name in self.__slots__))


class Queue:
    """A queue's settings laid over the server's. Both are qmgr's text by name: `resources_max.ncpus`."""

    def __init__(self, name: str, own: "Texts", server: "Texts") -> None:
        def layered(prefix: str) -> "dict[str, str]":
            return dict(_under(prefix, server), **_under(prefix, own))

        self.name = name
        self.minimum = _under("resources_min.", own)
        self.maximum = layered("resources_max.")
        # A maximum stands in for a missing default.
        self.defaults = {key: text for key, text in self.maximum.items() if key not in ("select", "place")}
        self.defaults.update(layered("resources_default."))
        self.chunk = dict({"ncpus": "1"}, **layered("default_chunk."))
        self.routes = own.get("queue_type", "").lower().startswith("r")
        self.destinations = [name.strip() for name in own.get("route_destinations", "").split(",") if name]
        self.enabled = own.get("enabled") == "True"
        self.is_choosy = any(own.get(name) == "True" for name in _ACLS) or any(
            name.startswith(_QUEUED_LIMITS) for name in own
        )


class Site:
    """A server's settings, from `facts`, whose keys are all optional.

    `name`: the server's. `server`: its attributes. `queues`: theirs by name, without reservations' queues.
    `nodes`: kinds of like vnodes, each with `size` and `host_size` (cpus, gpus, bytes), `queue`, `exclusive`,
    `labels` (its resources that are not amounts), and `vnodes` with their `hosts`.
    """

    def __init__(self, facts: "Mapping[str, Any] | None" = None) -> None:
        facts = facts or {}
        self.name: str = facts.get("name", "")
        self.server: Texts = facts.get("server", {})
        self.queues: Mapping[str, Texts] = facts.get("queues", {})
        self.nodes: list[Mapping[str, Any]] = facts.get("nodes", [])
        self.has_exclusive_nodes = any(kind["exclusive"] for kind in self.nodes)
        self._made: dict[str, Queue] = {}
        self._whole: dict[str, Size] = {}

    def queue(self, name: str) -> Queue:
        """An unknown queue has the server's settings alone, as a reservation does."""
        if name not in self.queues:
            return Queue(name, {}, self.server)
        if name not in self._made:
            self._made[name] = Queue(name, self.queues[name], self.server)
        return self._made[name]

    def whole_nodes(self, chunks: "list[Chunk]", place: str, queue: str) -> "Size":
        """Remembered, since a large cluster has many kinds of node and its users few kinds of request."""
        key = repr((chunks, place, queue))
        size = self._whole.get(key) or _whole_nodes(chunks, place, queue, self)
        if len(self._whole) < _MOST_REMEMBERED:
            self._whole[key] = size
        return size

    def destination(self, text: str) -> "str | None":
        """The queue that `-q text` names, or None for one on another server."""
        queue, _, server = text.partition("@")
        if server and self.name and _short(server) != _short(self.name):
            return None
        return queue or self.server.get("default_queue", "")

    def is_reservation(self, queue: str) -> bool:
        return queue[:1] in ("R", "S", "M") and queue[1:].isdigit() and queue not in self.queues


def need_in(resources: "Texts", queue: Queue, site: Site) -> Need:
    """What the request takes if it stays in `queue`."""
    filled = dict(queue.defaults, **resources)
    chunks, place = _chunks(resources, filled, queue)
    cpus, gpus, memory = [_summed(name, chunks, filled) for name in _CONSUMED]
    need = Need(
        queue.name, (cpus, gpus, memory), sum([number for number, _ in chunks]), _walltime(filled, queue)
    )
    need.fits, need.shrinks = _within_limits(need, filled, queue), "min_walltime" in filled
    if "excl" in placement(place) or site.has_exclusive_nodes:
        whole = site.whole_nodes(chunks, place, queue.name)
        need.cpus, need.gpus, need.memory_bytes = map(max, whole, (cpus, gpus, memory))
        need.is_whole = need.cpus > cpus
    return need


def needs(resources: "Texts", queue: str, site: Site) -> "list[Need]":
    """What the request takes in each of this server's execution queues that it may reach from `queue`."""
    first = site.queue(queue)
    if not first.routes:
        return [need_in(resources, first, site)]
    found: list[Need] = []
    _route(resources, first, site, {queue}, found)
    return [need for need in found if need.fits] or found


def subjob_count(indices: "str | None") -> int:
    """How many jobs `qsub -J indices` makes: 1 if it is no array."""
    if not indices:
        return 1
    count = 0
    for part in indices.partition("%")[0].split(","):
        span, _, step = part.partition(":")
        first, _, last = span.partition("-")
        count += (
            max(whole_number(last or first) - whole_number(first), 0) // max(whole_number(step or "1"), 1) + 1
        )
    return count


def placement(place: str) -> "set[str]":
    """The words of a place statement. The server accepts them in any case. `exclhost` implies `excl`."""
    words = set(place.lower().split(":"))
    return words | {"excl"} if "exclhost" in words else words


def exclusive_size(exec_vnode: str, place: str, site: Site) -> "Size":
    """The cpus, gpus and bytes of the vnodes in `exec_vnode` that the placement takes whole."""
    named = {part.strip("( )").partition(":")[0] for part in exec_vnode.split("+")}
    words, taken = placement(place), {}
    for kind in site.nodes:
        for vnode, host in zip(kind["vnodes"], kind["hosts"]):
            if vnode in named and "exclhost" in words:
                taken[host] = kind["host_size"]
            elif vnode in named and ("excl" in words or kind["exclusive"]):
                taken[vnode] = kind["size"]
    return _total(taken.values())


def whole_number(text: str) -> int:
    number = int(text)
    if number < 0:
        raise ValueError(f"{text} is negative")
    return number


def seconds(text: str) -> int:
    """Read [[hours:]minutes:]seconds[.fraction], rounded as PBS does."""
    whole, _, fraction = text.strip().partition(".")
    total = 0
    for part in whole.split(":"):
        total = total * 60 + whole_number(part or "0")
    return total + (fraction[:1] >= "5")


def size_bytes(text: str) -> int:
    text = text.strip().lower()
    shift = 3 if text.endswith("w") else 0
    text = text.rstrip("bw")
    if text[-1:] in _SIZE_SHIFTS:
        return whole_number(text[:-1]) << shift + _SIZE_SHIFTS[text[-1]]
    return whole_number(text) << shift


def amount(name: str, text: str) -> int:
    if name == "mem":
        return size_bytes(text)
    return seconds(text) if name.endswith("walltime") else whole_number(text)


def _under(prefix: str, attributes: "Texts") -> "dict[str, str]":
    return {name[len(prefix) :]: text for name, text in attributes.items() if name.startswith(prefix)}


def _short(server: str) -> str:
    return server.partition(":")[0].partition(".")[0].lower()


def _total(sizes: "Iterable[Size]") -> "Size":
    cpus, gpus, memory = map(sum, zip((0, 0, 0), *sizes))
    return cpus, gpus, memory


def _summed(name: str, chunks: "list[Chunk]", filled: "Texts") -> int:
    """The chunks' sum takes the place of the job-wide amount."""
    total = None
    for number, chunk in chunks:
        if name in chunk:
            total = (total or 0) + number * amount(name, chunk[name])
    if total is None:
        return amount(name, filled[name]) if name in filled else 0
    return total


def _walltime(filled: "Texts", queue: Queue) -> "int | None":
    if "min_walltime" in filled:
        # The scheduler gives a shrink-to-fit job the longest walltime it can, whatever `walltime` says.
        text = filled.get("max_walltime") or queue.maximum.get("walltime")
    else:
        text = filled.get("walltime")
    return seconds(text) if text else None


def _chunks(asked: "Texts", filled: "Texts", queue: Queue) -> "tuple[list[Chunk], str]":
    """The chunks with their defaults, and the placement."""
    if "select" in filled:
        chunks = _select_chunks(filled["select"], whole_number(queue.chunk.get("nchunk", "1")))
        place = filled.get("place", "free")
    elif "nodes" in filled:
        chunks = _nodes_chunks(filled["nodes"], asked)
        place = "scatter:excl" if "#excl" in filled["nodes"].lower() else "scatter"
    else:
        chunks = [(1, {name: filled[name] for name in _CONSUMED + _PLACING if name in filled})]
        place = asked.get("place", "pack")
    return [(number, dict(queue.chunk, **chunk)) for number, chunk in chunks], place


def _select_chunks(select: str, default_number: int) -> "list[Chunk]":
    chunks = []
    for text in _split(select, "+"):
        items = _split(text, ":")
        # The server counts `0:ncpus=4` as nothing, but the scheduler gives it four cpus.
        number = max(default_number if "=" in items[0] else whole_number(items.pop(0)), 1)
        pairs = [item.partition("=") for item in items]
        chunks.append((number, {name.strip().lower(): value.strip("\"'") for name, _, value in pairs}))
    return chunks


def _split(text: str, separator: str) -> "list[str]":
    """Split at each separator that is not inside quotes."""
    if '"' not in text and "'" not in text:
        return text.split(separator)
    parts, quote, start = [], "", 0
    for index, character in enumerate(text):
        if quote:
            quote = "" if character == quote else quote
        elif character in "\"'":
            quote = character
        elif character == separator:
            parts.append(text[start:index])
            start = index + 1
    return [*parts, text[start:]]


def _nodes_chunks(nodes: str, asked: "Texts") -> "list[Chunk]":
    """Convert `nodes=2:ppn=4+mars#excl`. A job-wide ncpus or mem is shared out among its nodes."""
    specs, *suffixes = nodes.lower().split("#")
    counted = []
    for spec in specs.split("+"):
        items = spec.split(":") + [item for suffix in suffixes for item in suffix.split(":")]
        options = dict(item.split("=", 1) for item in items if "=" in item)
        per_process = options.get("cpp") or options.get("ncpus") or "1"
        cpus = whole_number(options.get("ppn", "1")) * whole_number(per_process)
        counted.append((int(items[0]) if items[0].isdigit() else 1, cpus))
    factor = whole_number(asked.get("ncpus", "0")) // max(sum(number * cpus for number, cpus in counted), 1)
    shared = {}
    if "mem" in asked:
        kilobytes = -(-size_bytes(asked["mem"]) // 1024)
        shared["mem"] = f"{kilobytes // max(sum(number for number, _ in counted), 1)}kb"
    return [(number, dict(shared, ncpus=str(cpus * max(factor, 1)))) for number, cpus in counted]


def _totals(need: Need, filled: "Texts") -> "dict[str, int]":
    """The amounts that PBS compares with a queue's limits, of those that are known here."""
    totals = {"ncpus": need.cpus, "nodect": need.nodes}
    if need.gpus or "ngpus" in filled:
        totals["ngpus"] = need.gpus
    if need.memory_bytes:
        totals["mem"] = need.memory_bytes
    if need.walltime_seconds is not None:
        totals["walltime"] = need.walltime_seconds
    return totals


def _within_limits(need: Need, filled: "Texts", queue: Queue) -> bool:
    return not (queue.minimum or queue.maximum) or all(
        (name not in queue.minimum or total >= amount(name, queue.minimum[name]))
        and (name not in queue.maximum or total <= amount(name, queue.maximum[name]))
        for name, total in _totals(need, filled).items()
    )


def _route(resources: "Texts", router: Queue, site: Site, seen: "set[str]", found: "list[Need]") -> None:
    """Add the destinations in PBS's order, up to the first that is sure to take the request."""
    for name in map(site.destination, router.destinations):
        if name is None or name in seen or name not in site.queues:
            continue
        queue = site.queue(name)
        need = need_in(resources, queue, site)
        if not queue.routes:
            found.append(need)
        elif need.fits:
            _route(resources, queue, site, seen | {name}, found)
        if need.fits and _is_sure_to_take(resources, queue):
            return


def _is_sure_to_take(resources: "Texts", queue: Queue) -> bool:
    limited = (set(queue.minimum) | set(queue.maximum)) - {"walltime", "nodect", *_CONSUMED}
    mentioned = " ".join([*resources, *queue.chunk, resources.get("select", "")]).lower()
    # A shrink-to-fit job must fit with its min_walltime too.
    shrinks = "min_walltime" in resources and "walltime" in queue.minimum
    return queue.enabled and not (queue.is_choosy or shrinks or any(name in mentioned for name in limited))


def _whole_nodes(chunks: "list[Chunk]", place: str, queue: str, site: Site) -> "Size":
    """The most that the chunks can take, if each lands on the largest host that is left for it."""
    has_own_nodes = any(kind["queue"] == queue for kind in site.nodes)
    usable = [kind for kind in site.nodes if kind["queue"] == (queue if has_own_nodes else "")] or site.nodes
    words, sizes = placement(place), []
    for number, chunk in chunks:
        size = _chunk_size(chunk)
        kinds = [kind for kind in usable if _suits(kind, chunk, size)] or usable
        asked = (number * size[0], number * size[1], number * size[2])
        whole = [kind for kind in kinds if "excl" in words or kind["exclusive"]]
        hosts = 1 if "pack" in words or any(name in chunk for name in _PLACING) else number
        sizes.append(_larger(asked, _largest_hosts(whole, hosts)))
    if "pack" in words:
        cpus, gpus, memory = map(max, zip((0, 0, 0), *sizes))
        return cpus, gpus, memory
    everything = _largest_hosts(usable, sum(number for number, _ in chunks))
    cpus, gpus, memory = map(min, _total(sizes), everything)
    return cpus, gpus, memory


def _chunk_size(chunk: "Texts") -> "Size":
    cpus, gpus, memory = (amount(name, chunk.get(name, "0")) for name in _CONSUMED)
    return cpus, gpus, memory


def _larger(one: "Size", other: "Size") -> "Size":
    return max(one[0], other[0]), max(one[1], other[1]), max(one[2], other[2])


def _suits(kind: "Mapping[str, Any]", chunk: "Texts", size: "Size") -> bool:
    if any(asked > had for asked, had in zip(size, kind["host_size"])):
        return False
    if "vnode" in chunk and chunk["vnode"] not in kind["vnodes"]:
        return False
    if "host" in chunk and _short(chunk["host"]) not in map(_short, kind["hosts"]):
        return False
    labels = kind["labels"]
    return all(
        text.lower() in labels[name].lower().split(",") for name, text in chunk.items() if name in labels
    )


def _largest_hosts(kinds: "list[Mapping[str, Any]]", number: int) -> "Size":
    totals = []
    for index in range(len(_CONSUMED)):
        total, left = 0, number
        for size, count in sorted(
            ((k["host_size"][index], len(set(k["hosts"]))) for k in kinds), reverse=True
        ):
            total += size * min(count, left)
            left -= min(count, left)
        totals.append(total)
    return totals[0], totals[1], totals[2]
