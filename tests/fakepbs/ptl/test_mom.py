"""PTL's MoM on several hosts. The log lines are those of OpenPBS master."""

import time

import pytest

from fakepbs import NotModelledError
from fakepbs.ptl import errors
from fakepbs.ptl.constants import JOB, MGR_CMD_CREATE, MGR_CMD_DELETE, MGR_CMD_SET, NODE
from fakepbs.ptl.jobs import Job

TELL_HOST = "import pbs, socket\npbs.logmsg(pbs.{}, 'here is ' + socket.gethostname())\n"
BOTH = {"Resource_List.select": "2", "Resource_List.place": "scatter"}


@pytest.fixture
def num_moms():
    return 2


@pytest.fixture
def sister(ptl):
    return ptl.moms["node2"]


def count(service, text):
    return sum(text in line for line in service.log_lines(service, n="ALL"))


def states(ptl):
    return {node["id"]: node["state"] for node in ptl.server.status(NODE)}


def test_each_host_logs_its_own_hook_runs(ptl, sister):
    ptl.server.create_import_hook("h", {"event": "execjob_begin"}, TELL_HOST.format("LOG_DEBUG"))
    ptl.server.submit(Job(attrs=BOTH))
    ptl.mom.log_match("here is mars")
    sister.log_match("here is node2")
    with pytest.raises(errors.PtlLogMatchError, match="the mom log lacks"):
        sister.log_match("here is mars", max_attempts=2)


def test_a_mom_without_hooks_logs_its_jobs(ptl):
    job_id = ptl.server.submit(Job())
    with pytest.raises(errors.PtlLogMatchError, match="the mom log has"):
        ptl.mom.log_match(f"{job_id};Started", existence=False)


def test_a_setting_reaches_one_mom_by_sighup(ptl, sister):
    ptl.server.create_import_hook("h", {"event": "exechost_startup"}, TELL_HOST.format("EVENT_DEBUG4"))
    ptl.mom.signal("-HUP")
    for _ in range(2):
        sister.add_config({"$logevent": "0xffffffff"})
    assert (count(ptl.mom, "here is"), count(sister, "here is")) == (0, 1)
    sister.unset_mom_config("$logevent")
    assert (sister.parse_config(), count(sister, "here is")) == ({}, 1)
    with pytest.raises(NotModelledError, match="max_poll_downtime"):
        sister.add_config({"$max_poll_downtime": 5})


def test_one_mom_stops_and_gets_its_hooks_when_it_starts(ptl, sister):
    sister.signal("-KILL")
    ptl.server.create_import_hook("h", {"event": "execjob_end"}, "")
    assert states(ptl) == {"mars": "free", "node2": "down"}
    assert (ptl.mom.isUp(), sister.isUp(), count(sister, "h.PY;copy")) == (True, False, 0)
    sister.pi.restart()
    assert (states(ptl)["node2"], count(sister, "h.PY;copy")) == ("free", 1)
    ptl.server.log_match("successfully sent hook file .*/h.PY to node2:15002", regexp=True)


def test_files_are_sent_when_written_and_to_a_new_node(ptl, sister):
    ptl.server.add_resource("foo", "long", "h")
    for _ in range(2):
        ptl.server.create_import_hook("h", {"event": "execjob_end"}, "")
    assert (count(sister, "resourcedef;copy"), count(sister, "h.PY;copy")) == (1, 2)
    path = f"{sister.pbs_conf['PBS_HOME']}/mom_priv/hooks/resourcedef"
    assert ptl.du.cat("node2", path)["out"] == ["foo type=long flag=h"]
    ptl.server.manager(MGR_CMD_DELETE, NODE, id="node2")
    assert (count(sister, "h.HK;delete"), ptl.du.isfile("node2", path)) == (1, False)
    ptl.server.manager(MGR_CMD_CREATE, NODE, id="node2")
    assert (count(sister, "resourcedef;copy"), count(sister, "h.PY;copy")) == (2, 3)


def test_a_sister_is_split_into_vnodes_and_put_back(ptl, sister):
    sister.create_vnodes({"resources_available.ncpus": 1}, 2, delall=False)
    job = Job(attrs={"Resource_List.select": "host=mars+host=node2:ncpus=2"})
    ptl.server.expect(JOB, {"job_state": "R"}, ptl.server.submit(job))
    first, second = job.execvnode()
    assert (first.vnode, first.resources) == ("mars", {"ncpus": "1"})
    assert [part.vnode for part in second.vchunk] == ["node2[0]", "node2[1]"]
    assert [list(slot) for slot in job.exechost().hosts] == [["mars"], ["node2"]]
    assert (ptl.mom.has_vnode_defs(), sister.has_vnode_defs()) == (False, True)
    sister.revert_to_defaults()
    assert not sister.has_vnode_defs()


@pytest.mark.parametrize(("setting", "lines"), [(1, ["mars", "node2"]), (0, [])])
def test_pbs_home_means_each_hosts_own(ptl, sister, setting, lines):
    sister.add_config({"$gen_nodefile_on_sister_mom": setting})
    path = f"{ptl.server.pbs_conf['PBS_HOME']}/aux/{ptl.server.submit(Job(attrs=BOTH))}"
    assert ptl.du.run_cmd("mars", ["cat", path])["out"] == ["mars", "node2"]
    assert ptl.du.run_cmd("node2", ["cat", path])["out"] == lines
    with pytest.raises(NotModelledError, match="the host venus"):
        ptl.du.run_cmd("venus", ["qstat"])


def test_root_on_another_host_is_no_operator_unless_listed(ptl):
    assert ptl.du.run_cmd("node2", ["qmgr", "-c", "unset server managers"])["rc"] == 0
    assert ptl.du.run_cmd("node2", ["qmgr", "-c", "set server comment=x"])["rc"] != 0


@pytest.mark.parametrize(
    ("script", "status"), [("raise ValueError", 254), ("import time; time.sleep(9)", 253)]
)
@pytest.mark.allow_hook_failures
def test_a_periodic_hook_that_fails_has_an_exit_status(ptl, sister, script, status):
    ptl.server.create_import_hook("h", {"event": "exechost_periodic", "alarm": 2}, script)
    sister.log_match(f"h;Non-zero exit status {status} encountered for periodic hook")


def test_the_primary_host_says_which_string_it_cannot_add(ptl):
    ptl.server.add_resource("foo", "string", "h")
    script = (
        "import pbs\njob = pbs.event().job\njob.resources_used['foo'] = '{}' if job.in_ms_mom() else 'six'"
    )
    ptl.server.create_import_hook("h", {"event": "execjob_epilogue"}, script)
    ptl.server.submit(Job(attrs=BOTH))
    time.sleep(100)
    ptl.mom.log_match("resources_used.foo cannot be accumulated: value 'six' from mom node2 not JSON-format")


def test_only_the_flags_of_a_resource_on_a_node_can_change(ptl):
    ptl.server.add_resource("foo", "float", "h")
    ptl.server.manager(MGR_CMD_SET, NODE, {"resources_available.foo": 5}, "node2")
    ptl.server.add_resource("foo", flag="nh")
    with pytest.raises(errors.PbsManagerError, match="Resource busy on node"):
        ptl.server.add_resource("foo", "long")
