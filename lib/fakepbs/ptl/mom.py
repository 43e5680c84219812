"""PTL's MoM: one execution host, with its configuration and its vnodes."""

import time
from collections.abc import Callable, Mapping
from pathlib import Path

from fakepbs.ptl.constants import MGR_CMD_CREATE, NODE
from fakepbs.ptl.jobs import SLEEP
from fakepbs.ptl.server import Server
from fakepbs.ptl.service import PBSInitServices, PBSService
from fakepbs.ptl.unmodelled import not_modelled

Attributes = Mapping[str, object]
Customiser = Callable[[str, int, int | str, dict[str, object]], Attributes]

_SETTINGS = ("$logevent", "$gen_nodefile_on_sister_mom", "$usecp", "$clienthost")
"""The last two only allow what a simulated MoM never refuses: copying files and hearing from a host."""


class MoM(PBSService):
    daemon = "mom"
    sleep_cmd = SLEEP

    def __init__(self, server: Server, name: str) -> None:
        super().__init__()
        self.name = self.hostname = self.shortname = self.fqdn = name
        self.pi = PBSInitServices(name)
        self.server = server
        self.config: dict[str, object] = {}
        """What `apply_config` writes. A test may replace it."""

    def is_cpuset_mom(self) -> bool:
        return False

    is_cray = is_shasta = is_cpuset_mom

    def is_only_linux(self) -> bool:
        return True

    def get_formed_path(self, *parts: str) -> str:
        return str(Path(*parts))

    def parse_config(self) -> dict[str, object]:
        lines = self._config_file.read_text().splitlines()
        self.config = {name: value for name, _, value in (line.partition(" ") for line in lines)}
        return self.config

    def apply_config(self, conf: Attributes | None = None, hup: bool = True, restart: bool = False) -> bool:
        for name in {*self.config, *(conf or ())}.difference(_SETTINGS):
            not_modelled(f"{name} in MoM's configuration")
        self.config = {**self.config, **(conf or {})}
        self._config_file.write_text("".join(f"{name} {value}\n" for name, value in self.config.items()))
        if restart:
            self.restart()
        elif hup:
            self.signal("-HUP")
        return True

    def add_config(self, conf: Attributes, hup: bool = True) -> bool:
        """As in PTL, MoM gets no signal if it has these settings already."""
        current = self.parse_config()
        is_set = all(current.get(name) == str(value) for name, value in conf.items())
        return is_set or self.apply_config(conf, hup)

    def unset_mom_config(self, name: str, hup: bool = True) -> bool:
        return self.parse_config().pop(name, None) is None or self.apply_config(hup=hup)

    def revert_to_defaults(self, delvnodedefs: bool = True) -> bool:
        if delvnodedefs:
            self.delete_vnode_defs()
        self.config = {}
        self.apply_config(hup=False)
        return self.restart()

    def create_vnode_def(
        self,
        name: str,
        attrs: Attributes,
        numnodes: int = 1,
        sharednode: bool = True,
        pre: str = "[",
        post: str = "]",
        usenatvnode: bool = False,
        attrfunc: Customiser | None = None,
        vnodes_per_host: int = 1,
    ) -> str:
        """A file that splits the host into vnodes. Its natural vnode is one of them, or gets no resources."""
        count = numnodes - usenatvnode
        customise = attrfunc or (lambda _name, _count, _index, attributes: attributes)
        nothing = {"resources_available.ncpus": 0, "resources_available.mem": 0}
        vnodes = {self.shortname: customise(name, numnodes, "", dict(attrs)) if usenatvnode else nothing}
        for index in range(count):
            first = f"{name}{pre}{index - index % vnodes_per_host}{post}"
            host = {} if sharednode else {"resources_available.host": first}
            vnode = f"{name}{pre}{index}{post}"
            vnodes[vnode] = customise(vnode, count, index, {**host, **attrs})
        defined = vnodes if numnodes else {name: attrs}
        lines = [f"{vnode}: {key}={value}\n" for vnode in defined for key, value in defined[vnode].items()]
        return "".join(["$configversion 2\n", *lines])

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
        attrfunc: Customiser | None = None,
        fname: str | None = None,
        vnodes_per_host: int = 1,
        createnode: bool = True,
        expect: bool = True,
        vname: str | None = None,
    ) -> bool:
        stem, natural = vname or self.shortname, natvnode or self.shortname
        if delall:
            self.server.delete_nodes()
        definition = self.create_vnode_def(
            stem, attrib, num, sharednode, "[", "]", usenatvnode, attrfunc, vnodes_per_host
        )
        self.insert_vnode_def(definition, fname, additive, restart)
        if createnode and not self.server.filter(NODE, "state", natural):
            self.server.manager(MGR_CMD_CREATE, NODE, None, natural)
        names = [natural] * usenatvnode + [f"{stem}[{index}]" for index in range(num - usenatvnode)]
        for name in names if expect and num else ():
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
    def _config_file(self) -> Path:
        return Path(self.pbs_conf["PBS_HOME"], "mom_priv", "config")

    @property
    def _definitions(self) -> Path:
        return Path(self.pbs_conf["PBS_HOME"], "mom_priv", "config.d")
