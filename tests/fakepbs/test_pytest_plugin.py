"""The plugin, as a site's own test run meets it."""

import socket

import pytest

CRASH = (
    "import pbs\n\ndef check(job):\n    limit = 4711\n    job.nonsense = limit\n\ncheck(pbs.event().job)\n"
)
QSUB = "qsub -h -- /bin/true"


@pytest.fixture
def run_pytest(pytester, monkeypatch):
    """In a process of its own, with this plugin and only the others that are named."""
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")

    def run(*options, stdin=b""):
        command = [*pytester._getpytestargs(), "-p", "fakepbs.pytest_plugin", *options]
        return pytester.run(*command, stdin=stdin)

    return run


def test_it_is_inert_and_tests_are_isolated_under_xdist(pytester, run_pytest):
    pytester.makepyfile(
        hook="import os, pbs\npbs.left = os.environ['LEFT'] = pbs.event().job.project = 'p'\n",
        test_site=f"""
        import os, sys, pytest

        @pytest.mark.parametrize("turn", range(4))
        def test_fresh(cluster, turn):
            import pbs
            assert not hasattr(pbs, "left") and "LEFT" not in os.environ
            cluster.install_hook("hook.py")
            assert cluster.run({QSUB!r}).stdout == "0.mars\\n"

        def test_no_module_without_the_fixture():
            assert "pbs" not in sys.modules

        def test_real(real_cluster):
            raise AssertionError
        """,
    )
    run_pytest("-p", "xdist.plugin", "-n", "2").assert_outcomes(passed=5, skipped=1)


def test_time_can_be_mocked_before_the_first_cluster(pytester, run_pytest):
    pytester.makepyfile(
        hook="import time, pbs\npbs.event().reject(str(time.time()))\n",
        test_site=f"""
        import fakepbs

        def test_mocked(monkeypatch):
            monkeypatch.setattr("time.time", lambda: 5.0)
            assert fakepbs.Cluster().try_hook("hook.py", {QSUB!r}).message == "5.0"

        def test_afterwards():
            assert fakepbs.Cluster(start=7).try_hook("hook.py", {QSUB!r}).message == "7.0"
        """,
    )
    run_pytest().assert_outcomes(passed=2)


def test_failures_show_the_hooks_traceback(pytester, run_pytest):
    pytester.makepyfile(
        hook=CRASH,
        test_site=f"""
        def test_tried(cluster):
            assert cluster.try_hook("hook.py", {QSUB!r}).rejected

        def test_installed(cluster):
            cluster.install_hook("hook.py")
            assert cluster.run({QSUB!r}).returncode == 0
        """,
    )
    result = run_pytest()
    result.assert_outcomes(failed=2)
    result.stdout.fnmatch_lines(
        [
            ">*job.nonsense = limit",
            "E*UnsetAttributeNameError: job attribute 'nonsense' not found",
            "*- queuejob hook 'hook' failed -*",
            '*hook.py", line 5, in check',
        ]
    )


def test_hook_that_fails_fails_the_test_unless_it_is_marked(pytester, run_pytest):
    pytester.makepyfile(
        crash=CRASH,
        guarded="""
        import traceback, pbs
        try:
            pbs.event().job.nonsense = 1
        except Exception:
            pbs.logmsg(pbs.LOG_ERROR, traceback.format_exc())
        """,
        test_site=f"""
        import pytest
        from fakepbs.trial import HookFailed

        def test_typo_is_no_refusal(cluster):
            cluster.install_hook("crash.py")
            assert cluster.run({QSUB!r}).returncode

        def test_logged_traceback(cluster):
            assert cluster.try_hook("guarded.py", {QSUB!r}).accepted

        @pytest.mark.allow_hook_failures
        def test_marked(cluster):
            cluster.install_hook("crash.py")
            assert cluster.run({QSUB!r}).returncode
            assert "nonsense" in cluster.hook_failures()[0].failure

        def test_caught(cluster):
            with pytest.raises(HookFailed):
                cluster.try_hook("crash.py", {QSUB!r})
        """,
    )
    result = run_pytest("-rf")
    result.assert_outcomes(failed=2, passed=2)
    result.stdout.fnmatch_lines(
        [
            "queuejob hook 'crash' failed",
            "*allow_hook_failures*",
            "queuejob hook 'guarded' failed",
            "*nonsense*",
        ]
    )


def test_failure_on_a_peer_or_in_a_teardown_fails_the_test(pytester, run_pytest):
    pytester.makepyfile(
        crash=CRASH,
        test_site=f"""
        import pytest
        from fakepbs import Cluster

        @pytest.fixture
        def late(cluster):
            yield
            cluster.run({QSUB!r})

        def test_teardown(cluster, late):
            cluster.install_hook("crash.py")

        def test_peer(cluster):
            with Cluster("venus", start=cluster.now) as venus:
                cluster.add_peer(venus)
                venus.install_hook("crash.py")
                assert venus.run({QSUB!r}).returncode
        """,
    )
    result = run_pytest()
    result.assert_outcomes(passed=1, errors=1, failed=1)
    result.stdout.fnmatch_lines(["queuejob hook 'crash' failed"] * 2)


def test_failure_on_a_tests_own_cluster_fails_the_test(pytester, run_pytest):
    pytester.makepyfile(
        crash=CRASH,
        test_site=f"""
        import unittest, pytest
        from fakepbs import Cluster
        from fakepbs.trial import HookFailed

        def crash():
            with Cluster() as own:
                own.install_hook("crash.py")
                assert own.run({QSUB!r}).returncode

        def test_own():
            crash()

        class TestOldStyle(unittest.TestCase):
            def test_own(self):
                crash()

        @pytest.mark.allow_hook_failures
        def test_marked():
            crash()

        def test_caught():
            with Cluster() as own, pytest.raises(HookFailed):
                own.try_hook("crash.py", {QSUB!r})
        """,
    )
    result = run_pytest("-rf")
    result.assert_outcomes(failed=2, passed=2)
    result.stdout.fnmatch_lines(
        ["queuejob hook 'crash' failed", "FAILED *::test_own*", "FAILED *::test_own*"]
    )


@pytest.mark.parametrize("scope", ["module", "session"])
def test_failure_in_a_shared_fixture_fails_the_tests_that_it_concerns(pytester, run_pytest, scope):
    pytester.makepyfile(
        crash=CRASH,
        test_site=f"""
        import pytest
        from fakepbs import Cluster

        @pytest.fixture(scope={scope!r})
        def shared():
            with Cluster() as own:
                own.install_hook("crash.py")
                yield own
                own.run({QSUB!r})

        @pytest.fixture(scope={scope!r})
        def refusal(shared):
            return shared.run({QSUB!r})

        @pytest.mark.allow_hook_failures
        def test_marked(refusal):
            assert refusal.returncode

        def test_set_up_earlier(refusal):
            assert refusal.returncode

        def test_runs_it(shared):
            assert shared.run({QSUB!r}).returncode

        def test_does_not_run_it(shared):
            assert not shared.jobs()

        def test_last():
            pass
        """,
    )
    result = run_pytest("-rfE")
    result.assert_outcomes(failed=2, passed=3, errors=1)
    result.stdout.fnmatch_lines(
        ["FAILED *test_set_up_earlier*", "FAILED *test_runs_it*", "ERROR *test_last*"]
    )


@pytest.fixture
def cluster_options():
    return {"name": "venus", "start": 1_700_000_000}


@pytest.mark.cluster_options(name="pluto")
def test_marker_overrides_the_fixtures_options(cluster):
    assert (cluster.name, cluster.now) == ("pluto", 1_700_000_000)


def test_real_server_reports_failures_and_says_that_mocks_do_not_reach_it(real_cluster, pytester, run_pytest):
    pytester.makepyfile(
        crash=CRASH,
        test_site=f"""
        import pytest
        from unittest import mock
        from fakepbs.trial import HookFailed

        def test_typo_is_no_refusal(cluster):
            cluster.install_hook("crash.py")
            assert cluster.run({QSUB!r}).returncode

        def test_caught(cluster):
            with pytest.raises(HookFailed):
                cluster.try_hook("crash.py", {QSUB!r})

        def test_with_mocker(cluster, mocker):
            raise AssertionError

        def test_with_a_patch(cluster):
            with mock.patch("os.getpid") as getpid:
                getpid.assert_called()
        """,
    )
    result = run_pytest("-p", "pytest_mock", "--pbs-host", real_cluster.name)
    result.assert_outcomes(failed=2, passed=1, skipped=1)
    result.stdout.fnmatch_lines(
        ["a hook failed, says *", "*mocks do not reach. Mark such a test with fake_only."]
    )


def test_pdb_stops_inside_the_hook(pytester, run_pytest):
    pytester.makepyfile(
        crash=CRASH,
        stop="import pbs\nwho = pbs.event().requestor\nbreakpoint()\npass\n",
        test_site=f"""
        import pytest

        @pytest.mark.isolated_hooks
        def test_breakpoint(cluster):
            assert cluster.try_hook("stop.py", {QSUB!r}).accepted

        def test_post_mortem(cluster):
            cluster.try_hook("crash.py", {QSUB!r})
        """,
    )
    result = run_pytest("--pdb", stdin=b"p who.upper()\nc\np limit + 1\nc\n")
    result.stdout.fnmatch_lines(["*'ALICE'", "*4712", "*1 failed, 1 passed*"])


def test_coverage_measures_hook_files(pytester, run_pytest):
    pytester.mkdir("hooks").joinpath("site.py").write_text(
        "import pbs\nif pbs.event().requestor == 'bob':\n    pbs.event().reject()\npbs.event().accept()\n"
    )
    pytester.makepyfile(f"def test_it(cluster):\n    cluster.try_hook('hooks/site.py', {QSUB!r})")
    result = run_pytest("-p", "pytest_cov.plugin", "--cov=hooks", "--cov-report=term-missing")
    result.stdout.re_match_lines([r"hooks/site.py +4 +1 +75% +3$"])


@pytest.mark.parametrize(
    ("server", "named", "complaint"),
    [
        (None, "mars", "this machine has no PBS: cannot read *"),
        (socket.gethostname(), "another", "the PBS server of this machine is *"),
        ("elsewhere.invalid", "elsewhere.invalid", "'elsewhere.invalid' is another machine*"),
    ],
    ids=["no PBS", "another name", "only a client"],
)
def test_pbs_host_refuses_any_server_but_this_machines(pytester, monkeypatch, server, named, complaint):
    conf = pytester.path / "pbs.conf"
    if server:
        conf.write_text(f"PBS_SERVER={server}\nPBS_HOME={pytester.path}\nPBS_EXEC={pytester.path}\n")
    monkeypatch.setenv("PBS_CONF_FILE", str(conf))
    result = pytester.runpytest("--pbs-host", named)
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines([f"*--pbs-host {named}: {complaint}"])
