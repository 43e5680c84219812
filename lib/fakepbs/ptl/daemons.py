"""PTL's MoM and Scheduler."""

import time
from collections.abc import Callable, Mapping
from pathlib import Path

from fakepbs.ptl.constants import MGR_CMD_CREATE, MGR_CMD_SET, NODE, SCHED
from fakepbs.ptl.jobs import SLEEP
from fakepbs.ptl.server import Server
from fakepbs.ptl.service import PBSService
from fakepbs.ptl.unmodelled import not_modelled

Attributes = Mapping[str, object]


class MoM(PBSService):
    daemon = "mom"
    sleep_cmd = SLEEP

    def __init__(self, server: Server) -> None:
        super().__init__()
        self.server = server

    def is_cpuset_mom(self) -> bool:
        return False

    is_cray = is_shasta = is_cpuset_mom

    def is_only_linux(self) -> bool:
        return True

    def get_formed_path(self, *parts: str) -> str:
        return str(Path(*parts))

    def add_config(self, conf: Attributes, hup: bool = True) -> bool:
        """A simulated MoM has no log and copies no files, so those settings change nothing."""
        for name in conf.keys() - {"$logevent", "$usecp"}:
            not_modelled(f"{name} in MoM's configuration")
        return True

    def create_vnodes(
        self,
        attrib: Attributes,
        num: int = 1,
        additive: bool = False,
        sharednode: bool = True,
        restart: bool = True,
        delall: bool = True,
        natvnode: str | None = None,
        usenatvnode: bool = False,
        attrfunc: Callable[[str, int, int | str, dict[str, object]], Attributes] | None = None,
        fname: str | None = None,
        vnodes_per_host: int = 1,
        createnode: bool = True,
        expect: bool = True,
        vname: str | None = None,
    ) -> bool:
        """Split the host into `num` vnodes. Its natural vnode is one of them, or else gets no resources."""
        stem, count = vname or self.shortname, num - usenatvnode
        customise = attrfunc or (lambda _name, _count, _index, attributes: attributes)
        nothing = {"resources_available.ncpus": 0, "resources_available.mem": 0}
        vnodes = {
            self.shortname: customise(stem, num, "", dict(attrib)) if usenatvnode or not num else nothing
        }
        for index in range(count):
            host = (
                {}
                if sharednode
                else {"resources_available.host": f"{stem}[{index - index % vnodes_per_host}]"}
            )
            name = f"{stem}[{index}]"
            vnodes[name] = customise(name, count, index, {**host, **attrib})

        if delall:
            self.server.delete_nodes()
        lines = [f"{name}: {key}={value}\n" for name, vnode in vnodes.items() for key, value in vnode.items()]
        self.insert_vnode_def("".join(["$configversion 2\n", *lines]), fname, additive, restart)
        if createnode and not self.server.filter(NODE, "state", natvnode or self.shortname):
            self.server.manager(MGR_CMD_CREATE, NODE, None, natvnode or self.shortname)
        for name in list(vnodes)[0 if usenatvnode else 1 :] if expect else ():
            self.server.expect(NODE, {"state": "free", **attrib}, name)
        return True

    def insert_vnode_def(
        self, vdef: str, fname: str | None = None, additive: bool = False, restart: bool = True
    ) -> None:
        if not additive:
            self.delete_vnode_defs()
        self._definitions.mkdir(parents=True, exist_ok=True)
        (self._definitions / Path(fname or f"pbs_vnode_{time.time():.3f}.def").name).write_text(vdef)
        if restart:
            self.restart()

    def has_vnode_defs(self) -> bool:
        return any(self._definitions.glob("*"))

    def delete_vnode_defs(self, vdefname: str | None = None) -> None:
        for path in self._definitions.glob(vdefname or "*"):
            path.unlink()

    @property
    def _definitions(self) -> Path:
        return Path(self.pbs_conf["PBS_HOME"], "mom_priv", "config.d")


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
