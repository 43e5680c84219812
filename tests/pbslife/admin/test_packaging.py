"""hooks/ and deploy/ reach an installed package from their one copy."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from pbslife.hook.hooked_events import ALL_EVENTS, DEFAULT_EVENTS

ROOT = Path(__file__).parents[3]


def files_in(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc")
    return {path.relative_to(folder): path.read_bytes() for path in paths}


def test_the_built_package_holds_hooks_and_deploy(tmp_path):
    pytest.importorskip("setuptools")
    for name in ("hooks", "deploy", "lib"):
        shutil.copytree(
            ROOT / name,
            tmp_path / name,
            symlinks=True,
            ignore=shutil.ignore_patterns("__pycache__", "*.egg-info"),
        )
    for name in ("setup.cfg", "README.md"):
        shutil.copy(ROOT / name, tmp_path)
    build = [sys.executable, "-c", "import setuptools; setuptools.setup()", "build", "--build-lib", "built"]
    subprocess.run(build, cwd=tmp_path, check=True, capture_output=True)
    for name in ("hooks", "deploy"):
        shipped = tmp_path / "built/pbslife/admin/shipped" / name
        assert files_in(ROOT / name)
        assert files_in(shipped) == files_in(ROOT / name)


def test_the_scripts_and_the_qmgr_file_have_exactly_the_hooked_events():
    assert {path.stem for path in (ROOT / "hooks").glob("*.py")} == set(ALL_EVENTS)
    text = (ROOT / "deploy/hooks.qmgr").read_text()
    block = r'create hook pbslife_(\w+)\n.*pbslife_\1 .* hooks/\1\.py\n.*pbslife_\1 .*event="\1"$'
    assert re.findall(f"(?m)^{block}", text) == list(DEFAULT_EVENTS)
    assert sorted(re.findall(f"(?m){block}", text)) == sorted(ALL_EVENTS)
    assert text.count("create hook") == len(ALL_EVENTS)
