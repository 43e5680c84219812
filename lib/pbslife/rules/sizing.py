"""Works out what a request will take, as PBS will once it has applied its defaults and routed it.

A queuejob or resvsub hook runs before any of that. Throughout, `resources` is a Resource_List as text by
name. A value that cannot be read raises ValueError.
"""

from pbslife.rules import whole_nodes
from pbslife.rules.resources import IN_CHUNKS, NAMES, amount, amounts_in, largest
from pbslife.rules.values import chunk_parts, placement, seconds, size_bytes, whole_number

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from pbslife.rules.resources import Amounts
    from pbslife.rules.server_settings import Queue, ServerSettings, Texts
    from pbslife.rules.whole_nodes import Chunk

_RESTATED = ("nodes", "nodect", "min_walltime", "max_walltime", *whole_nodes.PLACING)
"""What a queued job's select statement or its longest walltime says better."""
_MOST_KNOWN, _LONGEST_KNOWN = 1000, 1000


class Need:
    """What one job, subjob or occurrence takes in `queue`. For exclusive placement, the most it can take."""

    __slots__ = (
        *("amounts", "exec_vnode", "fits", "is_reservation", "is_whole"),
        *("queue", "resources", "shrinks", "walltime_seconds"),
    )

    def __init__(
        self,
        *,
        queue: str,
        amounts: "Amounts",
        walltime_seconds: "int | None",
        resources: "Texts",
        exec_vnode: str = "",
    ) -> None:
        self.queue, self.amounts = queue, amounts
        self.resources, self.exec_vnode = resources, exec_vnode
        """What it asked for, and where it was placed if it has been. A tariff may go by either."""
        self.is_reservation = False
        self.walltime_seconds = walltime_seconds
        """None if nothing bounds it."""
        self.fits = True
        """False if the queue's limits refuse it."""
        self.shrinks = False
        """Whether it is a shrink-to-fit job."""
        self.is_whole = False
        """Whether whole nodes give it more cpus than it asked for."""


def needs(resources: "Texts", queue: str, server: "ServerSettings") -> "list[Need]":
    """What the request takes in each of this server's execution queues that it may reach from `queue`."""
    first = server.queue(queue)
    if not first.routes:
        return [need_in(resources, first, server)]
    reached: list[Need] = []
    _route(resources, first, server, {queue}, reached)
    return [need for need in reached if need.fits] or reached


def need_in(resources: "Texts", queue: "Queue", server: "ServerSettings") -> Need:
    """What the request takes if it stays in `queue`."""
    filled = dict(queue.defaults, **resources)
    # Sizing is a fifth of the gate's work, and users ask for few different sizes.
    shape = repr(dict(resources, walltime=None))
    asked, taken = queue.known_sizes.get(shape) or _sizes(resources, filled, queue, server)
    if len(queue.known_sizes) < _MOST_KNOWN and len(shape) < _LONGEST_KNOWN:
        queue.known_sizes[shape] = asked, taken
    need = Need(
        queue=queue.name, amounts=asked, walltime_seconds=_walltime(filled, queue), resources=resources
    )
    need.fits, need.shrinks = _within_limits(need, filled, queue), "min_walltime" in filled
    need.amounts, need.is_whole = taken, taken["ncpus"] > asked["ncpus"]
    return need


def _sizes(
    resources: "Texts", filled: "Texts", queue: "Queue", server: "ServerSettings"
) -> "tuple[Amounts, Amounts]":
    """What the request asks for, and what it takes with any whole nodes."""
    chunks, place = chunks_of(resources, filled, queue)
    # The sum over the chunks takes the place of a job-wide amount.
    asked = dict(amounts_in(filled), **chunk_sums(chunks))
    if "excl" in placement(place) or server.has_exclusive_nodes:
        return asked, largest(asked, whole_nodes.most_taken(chunks, place, queue.name, server.nodes))
    return asked, asked


def chunk_sums(chunks: "Iterable[Chunk]") -> "Amounts":
    """The sum of each resource that a chunk names, and the number of chunks as `nodect`."""
    sums = {"nodect": 0}
    for number, chunk in chunks:
        sums["nodect"] += number
        for name, each in amounts_in(chunk).items():
            sums[name] = sums.get(name, 0) + number * each
    return sums


def running_need(resources: "Texts", queue: str, exec_vnode: str, server: "ServerSettings") -> Need:
    """What a job takes that has its nodes."""
    whole = whole_nodes.taken(exec_vnode, resources.get("place", ""), server)
    walltime = resources.get("walltime")
    amounts = largest(amounts_in(resources), whole, {"nodect": whole_nodes.host_count(exec_vnode, server)})
    length = seconds(walltime) if walltime else None
    return Need(
        queue=queue, amounts=amounts, walltime_seconds=length, resources=resources, exec_vnode=exec_vnode
    )


def queued_needs(resources: "Texts", queue: str, server: "ServerSettings") -> "list[Need]":
    """What a job that PBS has queued can take. `resources` has the totals that PBS worked out for it."""
    totals = amounts_in(resources)
    asked = {name: text for name, text in resources.items() if name not in _RESTATED}
    if "max_walltime" in resources:
        asked["min_walltime"] = asked["max_walltime"] = resources["max_walltime"]
    if has_made_select(asked):
        # PBS records no new select statement when the totals that it was made from are altered.
        parts = (part.partition("=") for part in asked["select"].split(":"))
        asked["select"] = ":".join(name + sign + asked.get(name, text) for name, sign, text in parts)
    try:
        choices = needs(asked, queue, server)
    except ValueError:
        # A log can hold any text as a select statement.
        walltime = asked.get("max_walltime") or asked.get("walltime")
        length = seconds(walltime) if walltime else None
        return [Need(queue=queue, amounts=totals, walltime_seconds=length, resources=asked)]
    for need in choices:
        if need.queue == queue:
            need.amounts = largest(need.amounts, totals)
    return choices


def bounded(choices: "list[Need]") -> "list[Need]":
    """Those that have a walltime, if any has. A queued job commits the dearest of them."""
    return [need for need in choices if need.walltime_seconds is not None] or choices


def has_made_select(resources: "Texts") -> bool:
    """Whether the select statement looks as if PBS made it from job-wide totals."""
    select = resources.get("select", "")
    return resources.get("place") == "pack" and select.startswith("1:") and "+" not in select


def _walltime(filled: "Texts", queue: "Queue") -> "int | None":
    if "min_walltime" in filled:
        # The scheduler gives a shrink-to-fit job the longest walltime it can, whatever `walltime` says.
        text = filled.get("max_walltime") or queue.maximum.get("walltime")
    else:
        text = filled.get("walltime")
    return seconds(text) if text else None


def chunks_of(asked: "Texts", filled: "Texts", queue: "Queue") -> "tuple[list[Chunk], str]":
    """The chunks with their defaults, and the placement."""
    if "select" in filled:
        usual = queue.chunk.get("nchunk", "1")
        # The server counts `0:ncpus=4` as nothing, but the scheduler gives it four cpus.
        chunks = [
            (max(amount("nodect", count or usual), 1), {name.strip().lower(): text for name, text in pairs})
            for count, pairs in chunk_parts(filled["select"])
        ]
        if not chunks:
            raise ValueError("the select statement has no chunk")
        place = filled.get("place", "free")
    elif "nodes" in filled:
        # PBS accepts an empty `-l nodes=`, and gives it one cpu.
        chunks = nodes_chunks(filled["nodes"] or "1", asked)
        place = "scatter:excl" if "#excl" in filled["nodes"].lower() else "scatter"
    else:
        chunks = [(1, {name: filled[name] for name in IN_CHUNKS + whole_nodes.PLACING if name in filled})]
        place = asked.get("place", "pack")
    return [(number, dict(queue.chunk, **chunk)) for number, chunk in chunks], place


def nodes_chunks(nodes: str, asked: "Texts") -> "list[Chunk]":
    """Convert the older `nodes=2:ppn=4+mars#excl`. A job-wide ncpus or mem is shared out among its nodes."""
    specs, *suffixes = nodes.lower().split("#")
    counted = []
    for spec in specs.split("+") if nodes else ():
        count, pairs = chunk_parts(":".join([spec or "1", *suffixes]))[0]
        options = dict(pairs)
        per_process = options.get("cpp") or options.get("ncpus") or "1"
        cpus = whole_number(options.get("ppn", "1")) * whole_number(per_process)
        gpus = {"ngpus": options["gpus"]} if "gpus" in options else {}  # Only TORQUE accepts it.
        counted.append((int(count) if count.isdigit() else 1, cpus, gpus))
    all_cpus = sum(number * cpus for number, cpus, _ in counted)
    factor = max(whole_number(asked.get("ncpus", "0")) // max(all_cpus, 1), 1)
    shared = {}
    if "mem" in asked:
        kilobytes = -(-size_bytes(asked["mem"]) // 1024)
        shared["mem"] = f"{kilobytes // max(sum(number for number, _, _ in counted), 1)}kb"
    return [(number, dict(shared, ncpus=str(cpus * factor), **gpus)) for number, cpus, gpus in counted]


def _within_limits(need: Need, filled: "Texts", queue: "Queue") -> bool:
    if not (queue.minimum or queue.maximum):
        return True
    # PBS applies a limit only to a resource that the job has.
    totals = {name: had for name, had in need.amounts.items() if had or name == "ncpus" or name in filled}
    if need.walltime_seconds is not None:
        totals["walltime"] = need.walltime_seconds
    return all(
        (name not in queue.minimum or total >= amount(name, queue.minimum[name]))
        and (name not in queue.maximum or total <= amount(name, queue.maximum[name]))
        for name, total in totals.items()
    )


def _route(
    resources: "Texts", router: "Queue", server: "ServerSettings", seen: "set[str]", reached: "list[Need]"
) -> None:
    """PBS tries a routing queue's destinations in order. Add each, until one is sure to take the request."""
    for name in map(server.destination, router.destinations):
        if name is None or name in seen or name not in server.queues:
            continue
        queue = server.queue(name)
        need = need_in(resources, queue, server)
        if not queue.routes:
            reached.append(need)
        elif need.fits:
            _route(resources, queue, server, seen | {name}, reached)
        if need.fits and _is_sure_to_take(resources, queue):
            return


def _is_sure_to_take(resources: "Texts", queue: "Queue") -> bool:
    unchecked = (set(queue.minimum) | set(queue.maximum)) - {"walltime", *NAMES}
    mentioned = " ".join([*resources, *queue.chunk, resources.get("select", "")]).lower()
    # A shrink-to-fit job must fit with its min_walltime too.
    shrinks = "min_walltime" in resources and "walltime" in queue.minimum
    may_refuse = queue.may_turn_away or shrinks or any(name in mentioned for name in unchecked)
    return queue.enabled and not may_refuse
