"""`pytest --ptl`, run as a user would, on projects of several shapes."""

from pathlib import Path

import pytest

PASSING = """
from tests.functional import *

class TestOne(TestFunctional):
    def test_runs(self):
        self.server.expect(JOB, {ATTR_state: "R"}, self.server.submit(Job(TEST_USER)))
"""


def test_without_the_option_nothing_is_provided(pytester):
    pytester.makepyfile(
        pbs_one=PASSING,
        test_absent="""
        import importlib.util, sys

        def test_absent():
            assert not importlib.util.find_spec("ptl") and not importlib.util.find_spec("tests")
            assert "fakepbs.ptl.suite" not in sys.modules
        """,
    )
    pytester.runpytest_subprocess().assert_outcomes(passed=1)


@pytest.mark.parametrize("mode", ["prepend", "importlib"])
def test_a_sites_own_base_class_is_kept_and_a_real_ptl_is_not(pytester, mode):
    pytester.makepyfile(
        **{
            "ptl/__init__": "raise SystemExit('the real PTL')",
            "tests/__init__": "",
            "tests/functional/__init__": """
                from ptl.utils.pbs_testsuite import *

                class TestFunctional(PBSTestSuite):
                    site = "venus"
            """,
            "tests/functional/pbs_one": PASSING + "        assert self.site == 'venus'",
        }
    )
    pytester.runpytest_subprocess("--ptl", f"--import-mode={mode}", "tests").assert_outcomes(passed=1)


@pytest.mark.parametrize("mode", ["prepend", "importlib"])
def test_tests_functional_is_supplied_beside_a_projects_own_helpers(pytester, mode):
    pytester.makepyfile(
        **{"tests/helpers": "ANSWER = 42", "tests/functional/pbs_one": "import tests.helpers" + PASSING}
    )
    pytester.runpytest_subprocess("--ptl", f"--import-mode={mode}").assert_outcomes(passed=1)


def test_what_is_not_modelled_fails_or_skips_with_its_name(pytester):
    pytester.makepyfile(
        pbs_gaps="""
        from tests.functional import *
        from ptl.utils.pbs_crayutils import CrayUtils

        class TestGaps(TestFunctional):
            cray = CrayUtils()

            def test_method(self):
                self.scheduler.add_dedicated_time()

            def test_swallowed(self):
                try:
                    self.mom.signal("-STOP")
                except:
                    pass

            def test_policy(self):
                self.server.manager(MGR_CMD_SET, SERVER, {"job_sort_formula": "ncpus"})
                self.server.submit(Job())

            @requirements(num_servers=2)
            def test_two_servers(self):
                pass

            def test_after_them(self):
                pass
        """
    )
    result = pytester.runpytest_subprocess("--ptl", "-rs")
    result.assert_outcomes(failed=3, skipped=1, passed=1)
    result.stdout.fnmatch_lines_random(
        [
            "*Scheduler.add_dedicated_time",
            "*caught this*SIGSTOP*",
            "*follow*job_sort_formula",
            "*num_servers=2*",
        ]
    )


def test_each_test_gets_the_hosts_that_it_requires(pytester):
    pytester.makepyfile(
        pbs_hosts="""
        from tests.functional import *

        @requirements(num_moms=3)
        class TestHosts(TestFunctional):
            def setUp(self):
                self.before = self.moms.keys()
                TestFunctional.setUp(self)

            def check(self, *hosts):
                assert self.before == [node["id"] for node in self.server.status(NODE)] == list(hosts)
                assert self.mom.shortname == hosts[0]

            @requirements(num_moms=2, no_mom_on_server=True)
            def test_its_own(self):
                self.check("node1", "node2")

            def test_its_class(self):
                self.check("mars", "node2", "node3")
        """
    )
    pytester.runpytest_subprocess("--ptl").assert_outcomes(passed=2)


def test_tags_select_and_time_is_virtual_only_meanwhile(pytester):
    pytester.makepyfile(
        pbs_time="""
        from tests.functional import *
        from datetime import datetime, timedelta
        from time import sleep

        class TestTime(TestFunctional):
            @tags("chosen")
            @timeout(5)
            @testparams(hours=24)
            def test_a_day(self):
                began = datetime.now()
                sleep(self.conf["TestTime.hours"] * 3600)
                assert datetime.now() - began == timedelta(days=1)

            def test_left_out(self):
                assert False

        @tags("chosen")
        class TestOldStyle(TestFunctional):
            @classmethod
            def setUpClass(cls):
                TestFunctional.setUpClass()

            def test_a_day(self):
                time.sleep(86400)

        def test_chosen_afterwards(tmp_path):
            assert abs(tmp_path.stat().st_mtime - time.time()) < 600
        """
    )
    pytester.runpytest_subprocess("--ptl", "-k", "chosen").assert_outcomes(passed=3, deselected=1)


def test_the_example_in_the_docs(pytester):
    page = (Path(__file__).resolve().parents[3] / "docs" / "ptl.md").read_text()
    pytester.makepyfile(pbs_project=page.partition("```python\n")[2].partition("```")[0])
    pytester.runpytest_subprocess("--ptl", "pbs_project.py").assert_outcomes(passed=1)


def test_what_is_not_modelled_cannot_be_turned_into_a_skip(pytester):
    skipping = """
        try:
            self.mom.signal("-STOP")
        except BaseException:
            self.skipTest("x")
"""
    pytester.makepyfile(pbs_one=PASSING + skipping)
    pytester.runpytest_subprocess("--ptl").assert_outcomes(failed=1)


def test_a_real_server_is_refused(pytester):
    result = pytester.runpytest_subprocess("--ptl", "--pbs-host", "nosuch")
    assert "--ptl runs only on the simulated cluster" in result.stderr.str()
