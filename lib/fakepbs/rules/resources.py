"""Resource definitions, PBS's built-in resources, and arithmetic on their values."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from fakepbs.rules import values

CHECKED_BY_CLIENTS = frozenset(
    """cput mem walltime soft_walltime min_walltime max_walltime ncpus naccelerators nodect mpiprocs
    ompthreads file pmem vmem pvmem nice pcput""".split()  # noqa: SIM905
)
ResourceType = Literal["long", "float", "size", "boolean", "string", "string_array"]


@dataclass(frozen=True, slots=True)
class Resource:
    """A resource's definition, as `qmgr -c "list resource NAME"` gives it."""

    name: str
    type: ResourceType
    flags: str = ""
    is_duration: bool = False
    """A `long` that is written as [[HH:]MM:]SS, such as walltime."""

    @property
    def is_numeric(self) -> bool:
        return self.type in ("long", "float", "size")

    @property
    def is_chunk_level(self) -> bool:
        return "h" in self.flags

    @property
    def is_consumable(self) -> bool:
        """Whether a job takes an amount of it from a vnode."""
        return "n" in self.flags or "f" in self.flags

    @property
    def is_summed(self) -> bool:
        """Whether the job-wide value is the sum over the chunks."""
        return "q" in self.flags or self.is_consumable

    def canonical(self, text: str) -> str:
        """The server's spelling of a value. Raises ValueError if PBS refuses the value."""
        if self.is_duration:
            return values.format_duration(values.parse_duration(text))
        match self.type:
            case "long":
                return str(values.parse_integer(text))
            case "float":
                return values.format_float(float(text))
            case "size":
                return str(values.parse_size(text))
            case "boolean":
                return str(values.parse_boolean(text))
        return text

    def check(self, text: str) -> None:
        """As `canonical`, but also refuses a negative amount of a resource that PBS's commands know."""
        if (
            self.canonical(text)
            and text[0] == "-"
            and self.name in CHECKED_BY_CLIENTS
            and self.name != "nice"
        ):
            raise ValueError(text)

    def amount(self, text: str) -> float:
        """A numeric value in seconds, bytes or units."""
        if self.is_duration:
            return values.parse_duration(text)
        if self.type == "size":
            return values.parse_size(text).in_bytes()
        return float(text) if self.type == "float" else int(text)

    def format_amount(self, value: float) -> str:
        """An amount as the scheduler writes it, with sizes in kb."""
        if self.is_duration:
            return values.format_duration(value)
        if self.type == "size":
            return f"{-(-int(value) // 1024)}kb"
        return values.format_float(value) if self.type == "float" else str(int(value))

    def total(self, terms: Iterable[tuple[int, str]]) -> str:
        """The sum of (count, value) terms."""
        if self.type == "size":
            return str(values.sum_sizes([(count, values.parse_size(text)) for count, text in terms]))
        return self.format_amount(sum(count * self.amount(text) for count, text in terms))


BUILT_IN_RESOURCES: dict[str, Resource] = {
    resource.name: resource
    for resource in (
        Resource("cput", "long", "m", is_duration=True),
        Resource("mem", "size", "hqnm"),
        Resource("walltime", "long", "m", is_duration=True),
        Resource("soft_walltime", "long", "r", is_duration=True),
        Resource("min_walltime", "long", is_duration=True),
        Resource("max_walltime", "long", is_duration=True),
        Resource("ncpus", "long", "hqnm"),
        Resource("naccelerators", "long", "hqnm"),
        Resource("select", "string"),
        Resource("place", "string", "m"),
        Resource("nodes", "string"),
        Resource("nodect", "long", "qr"),
        Resource("arch", "string", "hm"),
        Resource("nchunk", "long", "hr"),
        Resource("vntype", "string_array", "h"),
        Resource("mpiprocs", "long", "hq"),
        Resource("ompthreads", "long", "h"),
        Resource("cpupercent", "long", "r"),
        Resource("energy", "float", "r"),
        Resource("file", "size", "m"),
        Resource("pmem", "size", "m"),
        Resource("vmem", "size", "hqnm"),
        Resource("pvmem", "size", "m"),
        Resource("nice", "long", "m"),
        Resource("pcput", "long", "m", is_duration=True),
        Resource("nodemask", "string", "rm"),
        Resource("hpm", "long", "qm"),
        Resource("ssinodes", "long", "m"),
        Resource("host", "string", "h"),
        Resource("vnode", "string", "h"),
        Resource("resc", "string_array"),
        Resource("software", "string"),
        Resource("site", "string", "m"),
        Resource("exec_vnode", "string", "r"),
        Resource("start_time", "long", "r"),
        Resource("partition", "string", "rm"),
        Resource("aoe", "string_array", "h"),
        Resource("eoe", "string_array", "h"),
        Resource("preempt_targets", "string_array"),
        Resource("accelerator", "boolean", "hm"),
        Resource("accelerator_model", "string", "hm"),
        Resource("accelerator_memory", "size", "hqnm"),
        Resource("accelerator_group", "string_array", "h"),
        Resource("pstate", "string", "m"),
        Resource("hbmem", "size", "hqnm"),
        Resource("pgov", "string", "m"),
        Resource("pcap_node", "long", "m"),
        Resource("pcap_accelerator", "long", "m"),
    )
}


def find_resource(resources: Mapping[str, Resource], name: str) -> Resource | None:
    """PBS takes a resource's name in any case."""
    if name in resources:
        return resources[name]
    return next((resource for known, resource in resources.items() if known.lower() == name.lower()), None)
