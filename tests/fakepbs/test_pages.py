"""The examples on fakepbs's pages do what the pages say. A page's first example is its hook."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from fakepbs.cli import app

DOCS = Path(__file__).parents[2] / "docs"


def read_page(name):
    page = (DOCS / name).read_text()
    hook, *tests = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    return page, hook, "\n".join(tests)


@pytest.mark.parametrize(("name", "hook_name"), [("testing-hooks.md", "cap"), ("mom-hooks.md", "quota")])
def test_fakepbs_try(name, hook_name, tmp_path, monkeypatch):
    page, hook, _ = read_page(name)
    (tmp_path / f"{hook_name}.py").write_text(hook)
    monkeypatch.chdir(tmp_path)
    command, output = re.search(r"```console\n\$ fakepbs (.*?)\n(.*?)```", page, re.DOTALL).groups()
    assert CliRunner().invoke(app, shlex.split(command)).stdout == output


@pytest.mark.parametrize(
    ("name", "hook_name", "warnings"), [("testing-hooks.md", "cap", 1), ("mom-hooks.md", "quota", 0)]
)
def test_the_tests(name, hook_name, warnings, pytester, monkeypatch):
    page, hook, tests = read_page(name)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    shutil.copytree(Path(__file__).parents[1] / "data" / "site", pytester.path / "site")
    pytester.makepyfile(**{hook_name: hook}, test_page=tests)
    result = pytester.runpytest_subprocess("-p", "fakepbs.pytest_plugin")
    result.assert_outcomes(passed=page.count("def test_"), warnings=warnings)
