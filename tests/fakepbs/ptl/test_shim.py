"""PTL's classes on the simulated cluster: above all, that what should fail does."""

import time
from pathlib import Path

import pytest

from fakepbs import NotModelledError
from fakepbs.ptl import errors, unmodelled
from fakepbs.ptl.constants import (
    DECR,
    GE,
    GT,
    HOOK,
    INCR,
    JOB,
    LT,
    MATCH,
    MATCH_RE,
    MGR_CMD_CREATE,
    MGR_CMD_SET,
    NE,
    NODE,
    PTL_AND,
    QUEUE,
    RSC,
    SERVER,
    SET,
    UNSET,
)
from fakepbs.ptl.jobs import Job
from fakepbs.ptl.users import TEST_USER1


@pytest.fixture
def running(ptl):
    request = {"Job_Name": "first", "Resource_List.walltime": 7200, "Resource_List.mem": "1gb"}
    job = Job(attrs=request)
    job.set_sleep_time(3600)
    return ptl.server.submit(job)


@pytest.mark.parametrize(
    ("true", "false"),
    [
        ({"job_state": "R"}, {"job_state": "Q"}),
        ({"job_state": "R", "Job_Name": "first"}, {"job_state": "R", "Job_Name": "second"}),
        ({"Resource_List.walltime": 7200}, {"Resource_List.walltime": "01:00:00"}),
        ({"Resource_List.mem": "1024mb"}, {"Resource_List.mem": "1000mb"}),
        ({"Resource_List.mem": (GT, "1mb")}, {"Resource_List.mem": (LT, "1mb")}),
        ({"Job_Name": (MATCH_RE, "^f.*t$")}, {"Job_Name": (MATCH, "f.*t")}),
        ({"job_name": (NE, "second")}, {"Account_Name": (NE, "physics")}),
        ({"Account_Name": (UNSET, ""), "job_state": "R"}, {"Job_Name": (UNSET, "")}),
        ({"Exit_status": 0}, {"Account_Name": (UNSET, "")}),
        ({"run_count": (GT, 0)}, {"Resource_List.ngpus": (GT, 0)}),
        ({"Priority": 0}, {"Exit_status": (NE, 0)}),
        ({"Exit_status": 0, "array_index": 0}, {"Priority": 0, "Exit_status": 0}),
        ({"job_state=Q": 0, "job_state=H": 0}, {"job_state=Q": 0, "job_state=R": 0}),
        ({"Job_Name": (SET, "")}, {"Account_Name": (SET, "")}),
        ({"Job_Name": str.islower}, {"Job_Name": str.isupper}),
        ({"job_state=R": 1}, {"job_state=R": 2}),
        ({"job_state=Q": 0}, {"job_state=R": 0}),
        ({"job_state=R": (GE, 1)}, {"job_state=Q": (GE, 1)}),
    ],
)
def test_expect(ptl, running, true, false):
    assert ptl.server.expect(JOB, true, running, max_attempts=1)
    with pytest.raises(errors.PtlExpectError):
        ptl.server.expect(JOB, false, running, max_attempts=2)


def test_expect_waits_on_the_virtual_clock(ptl, running):
    began = time.time()
    ptl.server.expect(JOB, "queue", running, UNSET, offset=3590)
    assert 3599 < time.time() - began < 3602


def test_a_failed_expectation_shows_the_attributes_or_the_complaint(ptl, running):
    with pytest.raises(errors.PtlExpectError, match=r"(?s)0.mars has job_state = R.*Job_Name = first"):
        ptl.server.expect(JOB, {"job_state": "H"}, running, max_attempts=2)
    with pytest.raises(errors.PtlExpectError, match=r"Unknown Job Id 7\.mars"):
        ptl.server.expect(JOB, {"job_state": "H"}, "7.mars", max_attempts=2)


def test_a_failed_log_match_shows_the_nearest_lines(ptl, running):
    for _ in range(10):
        ptl.server.manager(MGR_CMD_SET, SERVER, {"comment": "noise"})
    with pytest.raises(errors.PtlLogMatchError, match=r"0\.mars;Job Queued at request of pbsuser@"):
        ptl.server.log_match("0.mars;Job Queued at request of nobody")


def test_log_match_keeps_to_its_period(ptl):
    before = time.time()
    ptl.server.submit(Job())
    after = time.time()
    assert "0.mars" in ptl.server.log_match("Job Queued", starttime=before, endtime=after)[1]
    assert ptl.server.log_match("Job Queued", starttime=after, existence=False) is None
    assert ptl.server.log_match("Job Queued", endtime=before, existence=False) is None
    with pytest.raises(errors.PtlLogMatchError, match="log has"):
        ptl.server.log_match("Job Q.*workq", regexp=True, existence=False)


def test_logs_are_searched_across_midnight(ptl):
    for _ in range(2):
        ptl.server.submit(Job())
        time.sleep(86400)
    assert len(ptl.server.accounting_match(";E;", allmatch=True)) == 2


@pytest.mark.allow_hook_failures
def test_a_hook_shares_the_tests_clock_and_has_no_site_packages(ptl):
    script = (
        "import pbs, time\ntime.sleep(7)\npbs.logmsg(pbs.LOG_DEBUG, 'at %d' % time.time())\nimport requests"
    )
    ptl.server.create_import_hook("slow", {"event": "queuejob"}, script)
    began = int(time.time())
    with pytest.raises(errors.PbsSubmitError) as refusal:
        ptl.server.submit(Job())
    assert "encountered an exception" in refusal.value.msg[0]
    ptl.server.log_match(f"at {began + 7}")


def test_waiting_by_reading_the_clock_ends(ptl):
    end = time.time() + 3
    while time.time() < end:
        pass
    assert time.time() < end + 2


def test_each_test_has_a_new_cluster(ptl, running):
    ptl.server.create_hook("left", {"event": "queuejob"})
    ptl.setUp()
    assert (ptl.server.status(JOB), ptl.server.status(HOOK), ptl.server.jobs) == ([], [], {})


def test_manager_quotes_adds_and_refuses(ptl):
    ptl.server.manager(MGR_CMD_SET, QUEUE, {"comment": "a, b", "acl_users": ["x", "y"]}, "workq")
    ptl.server.manager(MGR_CMD_SET, QUEUE, {"acl_users": (INCR, "z")}, "workq")
    ptl.server.manager(MGR_CMD_SET, QUEUE, {"acl_users": (DECR, "x")}, "workq")
    wanted = {"id": "workq", "comment": "a, b", "acl_users": "y,z"}
    assert ptl.server.status(QUEUE, "comment,acl_users") == [wanted]
    with pytest.raises(errors.PbsManagerError, match="Unauthorized"):
        ptl.server.manager(MGR_CMD_SET, SERVER, {"scheduling": False}, runas=TEST_USER1)


def test_a_long_value_is_read_whole(ptl):
    select = "+".join(["1:ncpus=1:mem=1mb"] * 20)
    job_id = ptl.server.submit(Job(attrs={"Resource_List.select": select}))
    assert ptl.server.status(JOB, id=job_id)[0]["Resource_List.select"] == select


def test_counter_filter_and_select(ptl, running):
    held = ptl.server.submit(Job(attrs={"Hold_Types": None}))
    assert ptl.server.counter(JOB, "job_state") == {"job_state=R": 1, "job_state=H": 1}
    assert ptl.server.filter(JOB, {"job_state": "H"}) == {"job_state=H": [held]}
    assert ptl.server.select({"job_state": "R"}) == [running]


def test_vnodes_with_a_scheduled_resource(ptl):
    def painted(name, count, index, attributes):
        return {**attributes, "resources_available.colour": ["red", "blue"][index]}

    ptl.server.manager(MGR_CMD_CREATE, RSC, {"type": "string", "flag": "h"}, "colour")
    ptl.scheduler.add_resource("colour")
    ptl.mom.create_vnodes({"resources_available.ncpus": 1}, 2, attrfunc=painted)
    assert [node["id"] for node in ptl.server.status(NODE)] == ["mars", "mars[0]", "mars[1]"]
    job_id = ptl.server.submit(Job(attrs={"Resource_List.select": "1:colour=blue"}))
    ptl.server.expect(JOB, {"exec_vnode": "(mars[1]:ncpus=1)"}, job_id)


def test_commands_fail_while_the_server_is_down(ptl, running):
    ptl.server.stop("-KILL")
    assert not ptl.server.isUp()
    with pytest.raises(errors.PbsDeleteError, match="cannot connect"):
        ptl.server.delete(running)
    ptl.server.start()
    ptl.server.delete(running, wait=True)


def test_only_pbs_commands_are_run(ptl, tmp_path):
    qsub = f"{ptl.server.pbs_conf['PBS_EXEC']}/bin/qsub"
    assert ptl.du.run_cmd(cmd=f"{qsub} -N 'x' -- true", as_script=True, runas=TEST_USER1)["out"] == ["0.mars"]
    for command in f"touch {tmp_path}/made", f"{qsub} -- true; touch {tmp_path}/made":
        with pytest.raises(NotModelledError):
            ptl.du.run_cmd(cmd=command, as_script=True)
    assert not (tmp_path / "made").exists()


def test_no_file_outside_the_temporary_folder_is_changed(ptl, tmp_path, monkeypatch):
    (tmp_path / "inside").mkdir()
    outside = tmp_path / "pbs.conf"
    outside.write_text("kept")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "inside"))
    for path in outside, Path(tmp_path, "inside", "..", "pbs.conf"):
        with pytest.raises(NotModelledError, match="outside the temporary folder"):
            ptl.du.rm(path=str(path), sudo=True, force=True)
    with pytest.raises(NotModelledError, match="outside the temporary folder"):
        ptl.du.create_temp_file(dirname=str(tmp_path))
    assert outside.read_text() == "kept"


def test_a_state_with_r_in_it_also_needs_the_running_substate(ptl):
    held = ptl.server.submit(Job(attrs={"Hold_Types": None}))
    assert ptl.server.expect(JOB, {"job_state": (NE, "Q")}, held, max_attempts=1)
    with pytest.raises(errors.PtlExpectError):
        ptl.server.expect(JOB, {"job_state": (NE, "R")}, held, max_attempts=1)


def test_counter_has_ptls_keys_and_honours_and(ptl, running):
    ptl.server.submit(Job(attrs={"Hold_Types": None}))
    assert ptl.server.counter(JOB, {"Resource_List.mem": "1gb"}) == {"Resource_List.mem=1048576": 1}
    both = ptl.server.counter(JOB, ["job_state", "Resource_List.mem"], attrop=PTL_AND)
    assert both == {"job_state=R": 1, "Resource_List.mem=1gb": 1}


@pytest.mark.parametrize(
    "call",
    [
        lambda ptl: ptl.server.counter(JOB, {"Resource_List.ncpus": (GT, 5)}, grandtotal=True),
        lambda ptl: ptl.server.select({"job_state": (NE, "H")}),
        lambda ptl: ptl.du.run_cmd("otherhost", ["qstat", "-B"]),
        lambda _: unmodelled.Absent("1gb") != unmodelled.Absent("1024mb"),
        lambda _: bool(unmodelled.Absent("00:00:00")),
        lambda _: str(unmodelled.Absent(60)),
    ],
)
def test_what_would_give_a_wrong_answer_raises(ptl, call):
    with pytest.raises(NotModelledError):
        call(ptl)


def test_a_reservation_is_altered_on_a_day_with_one_digit(ptl):
    """pbs_rstat pads such a day with a space, and the server's log with a zero."""
    wait = next(
        days * 86400 for days in range(1, 40) if time.localtime(time.time() + days * 86400).tm_mday == 5
    )
    ptl.server.manager(MGR_CMD_SET, SERVER, {"log_events": 2047})
    reservation, start, end = ptl.server.submit_resv(wait, 600)
    assert ptl.server.alter_a_reservation(reservation, start, end, 60, alter_e=True) == (start, end + 60)
