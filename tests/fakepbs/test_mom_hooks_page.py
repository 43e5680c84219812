"""The examples of docs/mom-hooks.md do what the page says."""

import re
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

from fakepbs.cli import app

PAGE = (Path(__file__).parents[2] / "docs" / "mom-hooks.md").read_text()
HOOK, *TESTS = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)


@pytest.fixture(autouse=True)
def hook_in_the_working_folder(tmp_path, monkeypatch):
    (tmp_path / "quota.py").write_text(HOOK)
    monkeypatch.chdir(tmp_path)


def test_fakepbs_try():
    command, output = re.search(r"```console\n\$ fakepbs (.*?)\n(.*?)```", PAGE, re.DOTALL).groups()
    assert CliRunner().invoke(app, shlex.split(command)).stdout == output


def test_the_tests(pytester, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    pytester.makepyfile(quota=HOOK, test_page="\n".join(TESTS))
    result = pytester.runpytest_subprocess("-p", "fakepbs.pytest_plugin")
    result.assert_outcomes(passed=PAGE.count("def test_"))
