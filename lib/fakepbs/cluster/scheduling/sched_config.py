"""The file sched_priv/sched_config, which the scheduler reads when it starts or gets SIGHUP."""

import re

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
"""The default settings of sched_config, and the only ones modelled."""


def write_sched_config(server: Server) -> None:
    resources = ", ".join(sorted(server.scheduled_resources))
    settings = _POLICY | {"resources": f'"{resources}"'}
    folder = server.home / "sched_priv"
    folder.mkdir(exist_ok=True)
    (folder / "sched_config").write_text("".join(f"{name}: {value}\n" for name, value in settings.items()))


def read_sched_config(server: Server) -> None:
    for line in values.config_lines((server.home / "sched_priv" / "sched_config").read_text()):
        name, _, value = (part.strip() for part in line.partition(":"))
        if name == "resources":
            server.scheduled_resources = set(re.findall(r"[\w-]+", value))
        elif value.lower().split()[:1] != _POLICY.get(name, "?").split()[:1]:
            raise NotModelledError(f"fakepbs does not model `{line}` in sched_config")
    job_states.regroup(server)
    server.backlog.forget_nodes()
