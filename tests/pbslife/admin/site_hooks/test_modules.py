"""A hook from a manifest imports the library and its own modules, on the server and on the nodes."""

import subprocess
import sys

import pytest

from pbslife.testing import install_manifest
from tests.support.hook_files import write_hook

pytestmark = pytest.mark.isolated_hooks


def test_each_hook_has_its_own_modules_and_gets_their_changes(repository, site, tmp_path):
    (tmp_path / "words.py").write_text("NAME = 'theirs'")
    body = f"import sys\nsys.path.insert(0, '{tmp_path}')\nimport words\ne.job.Account_Name = words.NAME"
    site.cluster.install_hook(write_hook(tmp_path, body), order=1)
    repository.write("lib/words.py", "from rules.joins import joined\nNAME = joined('o', 'urs')")
    repository.write("lib/rules/joins.py", "def joined(*parts):\n    return ''.join(parts)")
    repository.hook("cap", "import words\ne.job.project = words.NAME", library="lib", order=2).apply()

    def names():
        job = site.cluster.job(site.run("qsub -h -- /bin/true"))
        return job.account, job.project

    assert names() == names() == ("theirs", "ours")
    repository.write("lib/words.py", "NAME = 'newer'")
    assert "+NAME = 'newer'" in repository.apply()
    assert names() == ("theirs", "newer")


def test_a_folder_with_an_init_file_is_a_package(repository):
    repository.write("policy/__init__.py", "from .words import NO")
    repository.write("policy/words.py", "NO = 'no'")
    repository.hook("cap", "import policy\ne.reject(policy.NO)", library=["policy"]).apply()
    assert repository.refusal() == "no"


@pytest.mark.allow_hook_failures
def test_a_node_has_the_modules_and_guard(repository, site):
    repository.write("lib/words.py", "def fail():\n    return 1 / 0")
    body = """
        import words
        from pbslife.hook import emit, guard
        with guard():
            words.fail()
        with guard():
            emit("site.from.node")
    """
    repository.hook("node", body, "execjob_begin", library="lib").apply()
    site.cluster.advance(3)
    site.run("qsub -- /bin/true")
    site.cluster.advance(3)
    log = "".join(
        path.read_text() for path in (site.cluster.mom_home(site.cluster.name) / "mom_logs").iterdir()
    )
    assert 'File "lib/words.py", line 2, in fail' in log
    assert "emit() works only in a server hook" in log


def test_a_script_finds_nothing_of_the_launcher(repository):
    body = "e.reject(' '.join([__name__, *sorted(name for name in globals() if name[:4] not in '__bu_pbs')]))"
    repository.hook("cap", f"assert False\n{body}").apply()
    assert repository.refusal() == "builtins e"


@pytest.mark.fake_only
def test_a_test_installs_the_manifest_in_one_line(cluster, repository):
    repository.hook("first", "e.reject('first')").hook("second", "e.reject('second')", order=2)
    install_manifest(cluster, repository.manifest, only=["second"])
    assert repository.refusal() == "second"
    install_manifest(cluster, repository.manifest)
    assert repository.refusal() == "first"


@pytest.mark.parametrize(
    ("forge", "file"), [("github", ".github/workflows/hooks.yml"), ("gitlab", ".gitlab-ci.yml")]
)
def test_init_starts_a_repository_that_can_be_applied(repository, forge, file):
    repository.succeed("init", repository.folder, "--ci", forge)
    assert "pytest" in (repository.folder / file).read_text()
    repository.apply()
    assert (
        repository.refusal("qsub -l walltime=25:00:00 -- /bin/true")
        == "Ask for a walltime of at most 24 hours."
    )


def test_the_new_repositorys_tests_pass_until_its_hook_is_broken(repository):
    def run_tests():
        command = [sys.executable, "-m", "pytest", "-q"]
        return subprocess.run(command, cwd=repository.folder, capture_output=True, text=True).stdout

    repository.succeed("init", repository.folder)
    assert "3 passed" in run_tests()
    repository.write("lib/limits.py", "MAX_HOURS = None")
    report = run_tests()
    assert "3 failed" in report
    assert f'File "{repository.folder}/hooks/cap.py", line 12' in report
    assert "would overwrite" in repository.type("init", repository.folder).stderr
