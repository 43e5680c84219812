"""The file sched_priv/sched_config, which the scheduler reads when it starts or gets SIGHUP."""

import re
from pathlib import Path

from fakepbs.api.contract import NotModelledError
from fakepbs.cluster.jobs import job_states
from fakepbs.cluster.state.server import Server
from fakepbs.rules import values

_POLICY = {
    "round_robin": "false all",
    "by_queue": "true all",
    "strict_ordering": "false all",
    "fair_share": "false all",
    "smp_cluster_dist": "pack",
}
"""The settings that a new cluster's file has. They are PBS's defaults, and the only ones modelled."""
_OTHER_DEFAULTS = {
    "backfill_prime": "false",
    "prime_exempt_anytime_queues": "false",
    "primetime_prefix": "p_",
    "nonprimetime_prefix": "np_",
    "node_sort_key": '"sort_priority high"',
    "provision_policy": '"aggressive_provision"',
    "fairshare_usage_res": "cput",
    "fairshare_entity": "euser",
    "fairshare_decay_time": "24:00:00",
    "fairshare_decay_factor": "0.5",
    "preemptive_sched": "true",
    "dedicated_prefix": "ded",
}
_PERIOD = re.compile(r"\s+(all|prime|non_prime)$")


def _path(server: Server) -> Path:
    return server.home / "sched_priv" / "sched_config"


def write_sched_config(server: Server) -> None:
    resources = ", ".join(sorted(server.scheduled_resources))
    settings = _POLICY | {"resources": f'"{resources}"'}
    _path(server).parent.mkdir(exist_ok=True)
    _path(server).write_text("".join(f"{name}: {value}\n" for name, value in settings.items()))


def add_resource(server: Server, name: str) -> None:
    """Have the scheduler check a resource. What else a test wrote in the file stays, and is not read yet."""
    server.scheduled_resources.add(name)
    text = re.sub(r'(?m)^(resources\s*:\s*"[^"]*)', rf"\1, {name}", _path(server).read_text())
    _path(server).write_text(text)


def parse(text: str) -> tuple[set[str] | None, list[str]]:
    """The resources that the file lists, if it has that line, and the lines that differ from PBS's own."""
    resources, others = None, []
    for line in values.config_lines(text):
        name, _, value = (part.strip() for part in line.partition(":"))
        default = (_POLICY | _OTHER_DEFAULTS).get(name, "?")
        if name == "resources":
            resources = set(re.findall(r"[\w-]+", value))
        elif _PERIOD.sub("", value.lower()) != _PERIOD.sub("", default):
            others.append(line)
    return resources, others


def read_sched_config(server: Server) -> None:
    resources, others = parse(_path(server).read_text())
    if others:
        raise NotModelledError(f"fakepbs does not model `{others[0]}` in sched_config")
    if resources is not None:
        server.scheduled_resources = resources
    job_states.regroup(server)
    server.backlog.forget_nodes()
