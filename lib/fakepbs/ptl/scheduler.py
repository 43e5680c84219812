"""PTL's Scheduler."""

import time
from collections.abc import Mapping
from pathlib import Path

from fakepbs.ptl.constants import MGR_CMD_SET, SCHED
from fakepbs.ptl.server import Server
from fakepbs.ptl.service import PBSService

Attributes = Mapping[str, object]


class Scheduler(PBSService):
    daemon = "scheduler"

    def __init__(self, server: Server) -> None:
        super().__init__()
        self.server = server
        self.attributes = {"id": "default"}

    def run_scheduling_cycle(self) -> None:
        was_on = self.server.status(SCHED, id="default")[0]["scheduling"]
        began = time.time()
        for value in ("False", "True"):
            self.server.manager(MGR_CMD_SET, SCHED, {"scheduling": value}, "default")
        self.log_match("Starting Scheduling", starttime=began)
        if was_on == "False":
            self.server.manager(MGR_CMD_SET, SCHED, {"scheduling": was_on}, "default")

    @property
    def sched_config(self) -> dict[str, str]:
        lines = self._config_file.read_text().splitlines()
        pairs = (line.partition(":") for line in lines if line.strip() and not line.startswith("#"))
        return {name.strip(): value.strip() for name, _, value in pairs}

    def set_sched_config(self, confs: Attributes, apply: bool = True, validate: bool = True) -> bool:
        settings = {**self.sched_config, **confs}
        self._config_file.write_text("".join(f"{name}: {value}\n" for name, value in settings.items()))
        return self.apply_config() if apply else True

    def apply_config(self) -> bool:
        self.signal("-HUP")
        return True

    def add_resource(self, name: str, apply: bool = True) -> bool:
        """Have the scheduler count this resource."""
        counted = self.sched_config["resources"].strip('"')
        return self.set_sched_config({"resources": f'"{counted}, {name}"'}, apply)

    @property
    def _config_file(self) -> Path:
        return Path(self.pbs_conf["PBS_HOME"], "sched_priv", "sched_config")
