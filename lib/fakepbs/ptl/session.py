"""What `--ptl` changes in a pytest run: imports, which files are collected, and when a test passes."""

import importlib
import logging
import sys
from collections.abc import Generator
from pathlib import Path

import pytest

from fakepbs.ptl import unmodelled
from fakepbs.ptl.importer import Importer
from fakepbs.ptl.suite import PBSTestSuite

_LOG_LEVELS = {"DEBUG2": logging.DEBUG - 1, "INFOCLI": logging.INFO - 1, "INFOCLI2": logging.INFO - 2}


class Session:
    def __init__(self, config: pytest.Config) -> None:
        importer = Importer()
        importer.install()
        config.add_cleanup(importer.uninstall)
        patches = pytest.MonkeyPatch()
        config.add_cleanup(patches.undo)
        for name, level in _LOG_LEVELS.items():
            patches.setattr(logging, name, level, raising=False)

    def pytest_configure(self, config: pytest.Config) -> None:
        config.addinivalue_line("python_files", "pbs_*.py")

    def pytest_pycollect_makemodule(self, module_path: Path) -> None:
        folder = module_path.parent
        if folder.parts[-2:] != ("tests", "functional"):
            return
        loaded = sys.modules.get("tests")
        if loaded and str(folder.parent) not in loaded.__path__:
            # Another project's `tests` package was imported first, perhaps by a plugin.
            loaded.__path__ = [*loaded.__path__, str(folder.parent)]
        if not (folder / "__init__.py").exists():
            # Otherwise --import-mode=importlib would put an empty package in its place.
            importlib.import_module("tests.functional")

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        if isinstance(item, pytest.Function):
            for tagged in (item.cls, getattr(item.cls, item.name, None)):
                item.extra_keyword_matches.update(getattr(tagged, "ptl_tags", ()))
            if item.cls and issubclass(item.cls, PBSTestSuite):
                item.add_marker("allow_hook_failures")  # PTL has no way to say that a test means one.

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_teardown(self, item: pytest.Item, nextitem: pytest.Item | None) -> None:
        suite = getattr(item, "cls", None)
        if suite and suite is not getattr(nextitem, "cls", None):
            # `TestFunctional.setUpClass()` registers its clean-up on the base class, where pytest misses it.
            for base in suite.__mro__:
                if issubclass(base, PBSTestSuite):
                    base.doClassCleanups()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if unmodelled.met and not report.failed:
            report.outcome = "failed"
            report.longrepr = f"The test caught this and went on: {unmodelled.met[0]}"
        unmodelled.met.clear()
        return report
