"""PBSTestSuite: each test gets a new simulated cluster, set up as PTL sets up a real one."""

import logging
import unittest
from collections.abc import Mapping
from typing import ClassVar, cast

from fakepbs.ptl import simulation
from fakepbs.ptl.constants import MGR_CMD_SET, SERVER
from fakepbs.ptl.mom import MoM
from fakepbs.ptl.scheduler import Scheduler
from fakepbs.ptl.server import Hosts, Server
from fakepbs.ptl.shell import DshUtils
from fakepbs.ptl.users import MGR_USER, OPER_USER

_SERVER_SETTINGS = {
    "acl_roots": "root",
    "flatuid": True,
    "managers": f"{MGR_USER}@*,root@*",
    "operators": f"{OPER_USER}@*",
}


class PBSTestSuite(unittest.TestCase):
    logger = logging.getLogger("ptl")
    du = DshUtils()
    conf: ClassVar[dict[str, object]] = {}
    ptl_requirements: ClassVar[Mapping[str, float]] = {}
    server: ClassVar[Server]
    scheduler: ClassVar[Scheduler]
    mom: ClassVar[MoM]
    servers: ClassVar[Hosts]
    scheds: ClassVar[Hosts]
    moms: ClassVar[Hosts]
    schedulers: ClassVar[dict[str, Hosts]]

    @classmethod
    def setUpClass(cls) -> None:
        cls.enterClassContext(simulation.opened())
        cls.server = Server()
        cls.scheduler = Scheduler(cls.server)
        cls.servers = Hosts({simulation.HOST: cls.server})
        cls.scheds = cls.server.schedulers = Hosts({"default": cls.scheduler})
        cls.schedulers = {simulation.HOST: cls.scheds}
        cls._provide_moms(cls.ptl_requirements)
        cls._start_afresh()

    def _callSetUp(self) -> None:
        """A test's own setUp may look at `moms` before it calls this class's, or never call that."""
        own = getattr(getattr(self, self._testMethodName), "ptl_requirements", {})
        if self._provide_moms({**self.ptl_requirements, **own}):
            self._start_afresh()
        self.setUp()

    def setUp(self) -> None:
        self._start_afresh()

    @classmethod
    def _provide_moms(cls, needs: Mapping[str, float]) -> bool:
        """Returns whether the hosts have changed."""
        hosts, before = _mom_hosts(needs), cls.server.moms.keys()
        cls.server.moms = Hosts({host: MoM(cls.server, host) for host in hosts})
        cls.moms = cls.server.moms
        cls.mom = cast(MoM, cls.moms[hosts[0]])
        return hosts != before

    @classmethod
    def _start_afresh(cls) -> None:
        simulation.replace(cls.server.moms.keys())
        cls.server.forget()
        cls.server.manager(MGR_CMD_SET, SERVER, _SERVER_SETTINGS)
        cls.server.status(SERVER)

    @classmethod
    def is_server_licensed(cls, server: Server) -> bool:
        """OpenPBS needs no licence, so it is enough that the server answers."""
        return bool(server.status(SERVER))

    def add_pbs_python_path_to_sys_path(self) -> None:
        """Make `import pbs` work for the rest of the test."""
        self.enterContext(simulation.pbs_importable())

    def skip_test(self, reason: str = "unknown") -> None:
        self.skipTest(reason)


def _mom_hosts(needs: Mapping[str, float]) -> list[str]:
    count = int(needs.get("num_moms", 1))
    own = [] if needs.get("no_mom_on_server") else [simulation.HOST]
    return [*own, *(f"node{number}" for number in range(len(own) + 1, count + 1))]


class TestFunctional(PBSTestSuite):
    """The base of the tests in tests/functional."""
