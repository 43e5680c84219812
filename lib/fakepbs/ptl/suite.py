"""PBSTestSuite: each test gets a new simulated cluster, set up as PTL sets up a real one."""

import logging
import sys
import unittest
from typing import ClassVar

from fakepbs.ptl import simulation
from fakepbs.ptl.constants import MGR_CMD_SET, SERVER
from fakepbs.ptl.daemons import MoM, Scheduler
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
    server: ClassVar[Server]
    scheduler: ClassVar[Scheduler]
    mom: ClassVar[MoM]
    servers: ClassVar[Hosts]
    scheds: ClassVar[Hosts]
    moms: ClassVar[Hosts]
    schedulers: ClassVar[dict[str, Hosts]]

    @classmethod
    def setUpClass(cls) -> None:
        modules = {sys.modules[base.__module__] for base in cls.__mro__ if _is_suite(base)}
        cls.enterClassContext(simulation.opened(modules))
        cls.server = Server()
        cls.mom, cls.scheduler = MoM(cls.server), Scheduler(cls.server)
        cls.servers = Hosts({simulation.HOST: cls.server})
        cls.moms = cls.server.moms = Hosts({simulation.HOST: cls.mom})
        cls.scheds = cls.server.schedulers = Hosts({"default": cls.scheduler})
        cls.schedulers = {simulation.HOST: cls.scheds}
        cls._start_afresh()

    def setUp(self) -> None:
        self._start_afresh()

    @classmethod
    def _start_afresh(cls) -> None:
        simulation.replace()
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


def _is_suite(base: type) -> bool:
    return issubclass(base, PBSTestSuite) and base.__module__ in sys.modules


class TestFunctional(PBSTestSuite):
    """The base of the tests in tests/functional."""
