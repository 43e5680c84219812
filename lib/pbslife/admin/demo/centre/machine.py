"""The centre's nodes, queues and hooks."""

from pathlib import Path
from typing import NamedTuple

from fakepbs import Cluster
from pbslife.admin.site_hooks import changes
from pbslife.admin.site_hooks.manifest import read_manifest
from pbslife.server.pbs_server import PbsServer

FILES = Path(__file__).parents[2] / "shipped" / "demo"


class Rack(NamedTuple):
    nodes: tuple[str, ...]
    cpus: int
    memory: str
    gpus: int = 0
    queue: str | None = None
    """The queue that has these nodes to itself."""


def _named(prefix: str, count: int) -> tuple[str, ...]:
    return tuple(f"{prefix}{number:02}" for number in range(1, count + 1))


COMPUTE = Rack(_named("cn", 32), cpus=64, memory="256gb")
SHORT = Rack(_named("short", 2), cpus=64, memory="256gb", queue="short")
BIGMEM = Rack(_named("mem", 2), cpus=64, memory="2048gb", queue="bigmem")
GPU = Rack(_named("gpu", 6), cpus=32, memory="512gb", gpus=4, queue="gpu")

_LONGEST_HOURS = {"normal": 48, "long": 120, "short": 4, "bigmem": 48, "gpu": 48}


def set_up_machine(cluster: Cluster, server: PbsServer) -> None:
    cluster.add_resource("ngpus", "long", "nh")
    orders = ["create resource gpu_util type=long", "set server acl_roots=root"]
    for queue, hours in _LONGEST_HOURS.items():
        orders += [
            f"create queue {queue} queue_type=execution,enabled=true,started=true",
            f"set queue {queue} resources_max.walltime={hours}:00:00",
        ]
    orders += ["set server default_queue=normal", "delete queue workq", f"delete node {cluster.name}"]
    orders.append('set queue long Priority=10,max_run="[u:PBS_GENERIC=2]"')
    server.output("qmgr", stdin="\n".join(orders))
    for rack in COMPUTE, SHORT, BIGMEM, GPU:
        for node in rack.nodes:
            gpus = {"ngpus": rack.gpus} if rack.gpus else {}
            cluster.add_node(node, host=node, ncpus=rack.cpus, mem=rack.memory, **gpus)
            if rack.queue:
                server.output("qmgr", "-c", f"set node {node} queue={rack.queue}")


def apply_site_hooks(server: PbsServer) -> None:
    changes.apply(server, read_manifest(FILES / "hooks.toml"))
