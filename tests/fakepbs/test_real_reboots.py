"""Under --pbs-host no hook may reboot a host. No real MoM is asked: a simulated one stands in for it."""

import sys
import types
import unittest

import pytest

from fakepbs import Cluster
from fakepbs.api.module import pbs
from fakepbs.real import cluster as real
from fakepbs.real import spy
from tests.support.hook_files import write_hook


class SimulatedHost:
    """What `RealCluster` needs of its machine."""

    def __init__(self, cluster):
        self.cluster, self.home, self.conf_file = cluster, cluster.home, cluster.conf_file

    def run(self, words, user="root", *_):
        return self.cluster.run(words, user)

    def qmgr(self, directive):
        reply = self.run(["qmgr", "-c", directive])
        assert reply.returncode == 0, reply.stderr

    def delete_hook(self, name):
        self.qmgr(f"delete hook {name}")

    def wait_for_mom_hooks(self):
        pass


@pytest.fixture(autouse=True)
def _function_is_put_back(monkeypatch):
    monkeypatch.setattr(pbs, "reboot", pbs.reboot)


@pytest.fixture
def pair(monkeypatch):
    with Cluster() as simulated:
        (simulated.mom_home("mars") / "mom_priv" / "mom.lock").touch()
        monkeypatch.setattr(real, "local_server", lambda _: SimulatedHost(simulated))
        monkeypatch.setattr(real.Snapshot, "take", lambda _: None)
        monkeypatch.setattr(real.RealCluster, "advance", lambda _, seconds: simulated.advance(seconds))
        yield real.RealCluster("mars"), simulated


@pytest.mark.parametrize(
    ("call", "command"),
    [
        ("pbs.reboot()", ""),
        ("pbs.reboot(reboot_cmd='cycle')", "cycle"),
        ("from pbs import reboot as again; again('cycle')", "cycle"),
        ("e.accept()", None),
    ],
)
def test_try_hook_reports_a_reboot_that_mom_never_hears_of(pair, tmp_path, call, command):
    cluster, simulated = pair
    hook = write_hook(tmp_path, f"{call}; pbs.logmsg(pbs.LOG_DEBUG, 'too late')")
    result = cluster.try_hook(hook, event="exechost_periodic")
    assert (result.accepted, result.reboot, result.log) == (True, command, [])
    simulated.advance(60)
    assert "state = free\n" in simulated.run("pbsnodes mars").stdout


@pytest.mark.parametrize("body", ["pbs.reboot()", "from pbs import reboot as again", "act = pbs.v1.reboot"])
def test_install_hook_skips_a_hook_that_could_reboot(pair, tmp_path, body):
    cluster, simulated = pair
    with pytest.raises(unittest.SkipTest, match="could reboot a real host"):
        cluster.install_hook(write_hook(tmp_path, body), "queuejob,execjob_end")
    assert simulated.run("qmgr -c 'list hook'").stdout == ""


def test_install_hook_takes_a_hook_that_only_speaks_of_it(pair, tmp_path):
    cluster, simulated = pair
    cluster.install_hook(write_hook(tmp_path, "e.reject('reboot me')"), "execjob_end", "talk", order=3)
    assert "order = 3" in simulated.run("qmgr -c 'list hook talk'").stdout


@pytest.mark.parametrize("name", ["pbs", "pbs.v1", "pbs.v1._svr_types", "_pbs_v1"])
def test_the_function_is_replaced_in_each_module_that_has_it(monkeypatch, name):
    module = types.ModuleType(name)
    module.reboot = lambda *_: pytest.fail("the host was rebooted")
    monkeypatch.setitem(sys.modules, name, module)
    watcher = types.SimpleNamespace(report={})
    spy.Spy.prevent_reboot(watcher)
    with pytest.raises(SystemExit):
        module.reboot("cycle")
    assert watcher.report == {"reboot": "cycle"}
