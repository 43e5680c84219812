"""pbslife's hooks, tested with PTL. The same file runs on the fake and on a disposable PBS server:

    pytest --ptl tests/ptl
    pbs_benchpress -f tests/ptl/pbs_pbslife_hooks.py

So it imports nothing of pbslife: it installs the hooks as an admin would, and reads their spool.
"""

import json
import time
from pathlib import Path

from ptl.lib.pbs_testlib import (
    JOB,
    MATCH_RE,
    MGR_CMD_SET,
    NODE,
    RESV,
    SERVER,
    UNSET,
    Job,
    PbsAlterError,
    PbsResvAlterError,
    PbsSubmitError,
    Reservation,
)
from ptl.utils.pbs_testsuite import PBSTestSuite
from ptl.utils.pbs_testusers import TEST_USER, TEST_USER1

PROJECT = Path(__file__).resolve().parents[2]
EVENTS = ("queuejob", "modifyjob", "resvsub", "modifyresv", "resv_confirm", "resv_begin", "resv_end")
RUNNING = {"reserve_state": (MATCH_RE, "RESV_RUNNING|5")}


class PbslifeSuite(PBSTestSuite):
    def setUp(self):
        super().setUp()
        self.began = time.time()
        self.folder = f"{self.server.pbs_conf['PBS_HOME']}/server_priv/pbslife"
        package = f"{self.folder}/lib/pbslife"
        self.du.rm(path=self.folder, sudo=True, recursive=True, force=True)
        self.du.mkdir(path=package, sudo=True)
        for name in ("__init__.py", "hook", "rules"):
            source = str(PROJECT / "lib" / "pbslife" / name)
            self.du.run_copy(src=source, dest=f"{package}/{name}", recursive=True, sudo=True)
        for event in EVENTS:
            script = (PROJECT / "hooks" / f"{event}.py").read_text()
            self.server.create_import_hook(f"pbslife_{event}", {"event": event, "order": 1000}, script)
        self.server.manager(MGR_CMD_SET, NODE, {"resources_available.ncpus": 2}, self.mom.shortname)
        self.server.manager(MGR_CMD_SET, SERVER, {"log_events": 2047})

    def tearDown(self):
        # The hooks swallow their faults and log them.
        self.server.log_match(";pbslife: ", n="ALL", starttime=self.began, existence=False)
        super().tearDown()

    def spooled(self, event):
        lines = self.du.cat(filename=f"{self.folder}/spool/current.jsonl", sudo=True, logerr=False)["out"]
        return [record for record in map(json.loads, lines) if record["event"] == event]

    def held_job(self, **attributes):
        return self.server.submit(Job(TEST_USER, {"Hold_Types": None, **attributes}))

    def assert_has(self, attributes, wanted):
        self.assertEqual({name: attributes.get(name) for name in wanted}, wanted)


class TestQueuejob(PbslifeSuite):
    def test_submission_is_recorded_and_the_job_runs(self):
        request = {"Account_Name": "physics", "Job_Name": "first", "Resource_List.select": "2:ncpus=1"}
        job_id = self.server.submit(Job(TEST_USER, request))
        self.server.expect(JOB, {"job_state": "R", **request}, job_id)
        [record] = self.spooled("queuejob")
        self.assert_has(record, {"requestor": str(TEST_USER), "subject": None, "refusal": None})
        self.assert_has(record["attributes"], request)
        self.assertTrue(int(self.began) <= record["time"] <= time.time())

    def test_the_environment_stays_out_of_the_spool(self):
        job_id = self.held_job(Variable_List="TOKEN=hunter2")
        self.server.expect(JOB, {"Variable_List": (MATCH_RE, "TOKEN=hunter2")}, job_id)
        [record] = self.spooled("queuejob")
        self.assertNotIn("hunter2", json.dumps(record))

    def test_an_account_that_would_forge_a_record_is_refused(self):
        with self.assertRaises(PbsSubmitError) as refusal:
            self.held_job(Account_Name="x\n01/01/2030 00:00:00;E;777.forged;")
        self.assertIn("accounting log", refusal.exception.msg[0])
        self.server.accounting_match("777.forged", n="ALL", existence=False)
        self.assertIn("line break", self.spooled("queuejob")[0]["refusal"])

    def test_what_a_site_hook_changed_is_recorded(self):
        script = "import pbs\npbs.event().job.project = 'apollo'\n"
        self.server.create_import_hook("site", {"event": "queuejob"}, script)
        self.held_job()
        self.assertEqual(self.spooled("queuejob")[0]["attributes"]["project"], "apollo")

    def test_what_a_site_hook_refused_leaves_no_event(self):
        self.server.create_import_hook(
            "site", {"event": "queuejob"}, "import pbs\npbs.event().reject('no')\n"
        )
        with self.assertRaises(PbsSubmitError):
            self.held_job()
        self.assertEqual(self.spooled("queuejob"), [])

    def test_a_spool_that_cannot_be_written_stops_no_job(self):
        self.du.mkdir(path=f"{self.folder}/spool/current.jsonl", sudo=True)
        self.server.expect(JOB, {"job_state": "R"}, self.server.submit(Job(TEST_USER)))
        self.server.log_match("pbslife: a queuejob event was lost", starttime=self.began)
        self.began = time.time()


class TestModifyjob(PbslifeSuite):
    def test_old_and_new_values_are_recorded(self):
        job_id = self.held_job(**{"Resource_List.walltime": "00:10:00"})
        self.server.alterjob(job_id, {"Resource_List.walltime": "00:05:00"}, runas=TEST_USER)
        self.server.accounting_match(f";a;{job_id};Resource_List.walltime=00:05:00")
        [record] = self.spooled("modifyjob")
        self.assert_has(record, {"subject": job_id, "requestor": str(TEST_USER)})
        self.assertEqual(record["attributes"], {"Resource_List.walltime": "00:05:00"})
        self.assertEqual(record["previous"]["Resource_List.walltime"], "00:10:00")

    def test_an_unset_is_explicit(self):
        job_id = self.held_job(**{"Resource_List.walltime": "00:10:00"})
        self.server.alterjob(job_id, {"Resource_List.walltime": ""})
        self.server.expect(JOB, "Resource_List.walltime", job_id, UNSET)
        self.assertEqual(self.spooled("modifyjob")[0]["attributes"], {"Resource_List.walltime": ""})

    def test_a_stranger_is_named_and_changes_nothing(self):
        job_id = self.held_job(Account_Name="physics")
        with self.assertRaises(PbsAlterError):
            self.server.alterjob(job_id, {"Account_Name": "biology"}, runas=TEST_USER1)
        self.server.expect(JOB, {"Account_Name": "physics"}, job_id)
        self.assertEqual([record["requestor"] for record in self.spooled("modifyjob")], [str(TEST_USER1)])

    def test_the_schedulers_comment_is_left_out(self):
        job_id = self.server.submit(Job(TEST_USER, {"Resource_List.select": "1:ncpus=64"}))
        self.server.expect(JOB, {"comment": (MATCH_RE, "Insufficient amount")}, job_id)
        self.assertEqual(self.spooled("modifyjob"), [])


class TestResvConfirm(PbslifeSuite):
    def test_window_and_nodes_are_recorded(self):
        resv_id, start, end = self.server.submit_resv(3600, 600)
        [record] = self.spooled("resv_confirm")
        self.assertEqual(record["subject"], resv_id)
        wanted = {
            "reserve_state": "RESV_STATE_CONFIRMED",
            "reserve_start": str(start),
            "reserve_end": str(end),
            "resv_nodes": f"({self.mom.shortname}:ncpus=1)",
            "euser": str(TEST_USER),
        }
        self.assert_has(record["attributes"], wanted)

    def test_a_denied_reservation_is_only_requested(self):
        resv_id, _, _ = self.server.submit_resv(3600, 600, select="1:ncpus=64", confirmed=False)
        self.server.log_match(f"{resv_id};Reservation denied")
        self.assertEqual(len(self.spooled("resvsub")), 1)
        self.assertEqual(self.spooled("resv_confirm"), [])


class TestModifyresv(PbslifeSuite):
    def test_a_granted_change_is_confirmed_again(self):
        resv_id, start, end = self.server.submit_resv(3600, 600)
        self.server.alter_a_reservation(resv_id, start, end, 60, alter_e=True, runas=TEST_USER)
        [record] = self.spooled("modifyresv")
        self.assert_has(record, {"subject": resv_id, "requestor": str(TEST_USER)})
        self.assertEqual(record["attributes"]["reserve_end"], str(end + 60))
        self.assertEqual(record["previous"]["reserve_end"], str(end))
        ends = [record["attributes"]["reserve_end"] for record in self.spooled("resv_confirm")]
        self.assertEqual(ends, [str(end), str(end + 60)])

    def test_a_denied_change_is_not_confirmed(self):
        resv_id, start, end = self.server.submit_resv(3600, 600, select="1:ncpus=2")
        self.server.submit_resv(4300, 600, select="1:ncpus=2")
        self.server.alter_a_reservation(resv_id, start, end, 300, alter_e=True, whichMessage=3)
        self.assertEqual(len(self.spooled("modifyresv")), 1)
        self.assertEqual([record["subject"] for record in self.spooled("resv_confirm")].count(resv_id), 1)

    def test_a_stranger_is_named(self):
        resv_id = self.server.submit(Reservation(TEST_USER))
        self.server.expect(RESV, {"reserve_state": (MATCH_RE, "RESV_CONFIRMED|2")}, resv_id)
        with self.assertRaises(PbsResvAlterError):
            self.server.alterresv(resv_id, {"reserve_duration": 60}, runas=TEST_USER1)
        self.assertEqual([record["requestor"] for record in self.spooled("modifyresv")], [str(TEST_USER1)])


class TestResvBegin(PbslifeSuite):
    def test_begin_and_end_are_recorded_on_time(self):
        resv_id, start, end = self.server.submit_resv(10, 10)
        self.assertEqual(self.spooled("resv_begin"), [])
        self.server.expect(RESV, "queue", resv_id, UNSET, offset=end - time.time())
        [began], [ended] = self.spooled("resv_begin"), self.spooled("resv_end")
        self.assertEqual((began["subject"], ended["subject"]), (resv_id, resv_id))
        self.assertEqual(began["attributes"]["reserve_state"], "RESV_STATE_RUNNING")
        self.assertTrue(start <= began["time"] < end <= ended["time"])

    def test_each_occurrence_of_a_standing_reservation_begins(self):
        rule = "FREQ=MINUTELY;COUNT=2"
        resv_id, start, _ = self.server.submit_resv(10, 20, rrule=rule)
        self.server.expect(RESV, {**RUNNING, "reserve_index": 2}, resv_id, offset=start + 60 - time.time())
        began = [record["attributes"] for record in self.spooled("resv_begin")]
        self.assertEqual(
            [(one["reserve_index"], int(one["reserve_start"]), one["reserve_rrule"]) for one in began],
            [("1", start, rule), ("2", start + 60, rule)],
        )

    def test_a_start_that_the_server_missed_is_recorded_when_it_is_back(self):
        resv_id, start, _ = self.server.submit_resv(10, 300)
        self.server.stop()
        time.sleep(max(start + 2 - time.time(), 0))
        self.server.start()
        self.server.expect(RESV, RUNNING, resv_id)
        self.assertEqual([record["subject"] for record in self.spooled("resv_begin")], [resv_id])

    def test_a_deleted_reservation_ends_without_beginning(self):
        resv_id, start, _ = self.server.submit_resv(10, 60)
        self.server.delete(resv_id, wait=True)
        time.sleep(max(start + 2 - time.time(), 0))
        self.assertEqual(self.spooled("resv_begin"), [])
        self.assertEqual([record["subject"] for record in self.spooled("resv_end")], [resv_id])
