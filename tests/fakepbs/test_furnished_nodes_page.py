"""docs/furnished-nodes.md says what fakepbs does."""

import re
from pathlib import Path

import pytest

from fakepbs.api.hosts import tools
from fakepbs.api.hosts.furniture import Furniture

PAGE = (Path(__file__).parents[2] / "docs" / "furnished-nodes.md").read_text()
HOOK, TESTS = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)


@pytest.mark.fake_only
@pytest.mark.parametrize("name", re.findall(r"def (test_\w+)", TESTS))
def test_the_tests(cluster, name, tmp_path, monkeypatch):
    (tmp_path / "gpus.py").write_text(HOOK)
    monkeypatch.chdir(tmp_path)
    tests = {}
    exec(TESTS, tests)
    tests[name](cluster)


def test_it_lists_the_standard_programs():
    table = PAGE.partition("| Kind | Programs |")[2].partition("\n\n")[0]
    assert set(re.findall("`(.+?)`", table)) == set(tools.ON_NODES)


def test_it_names_all_that_a_node_offers():
    assert {name for name in vars(Furniture) if name[0] != "_"} <= set(re.findall(r"`(\w+)", PAGE))
