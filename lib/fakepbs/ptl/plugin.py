"""The pytest plugin behind `--ptl`. It loads nothing else unless the option is given."""

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("fakepbs").addoption("--ptl", action="store_true", help="run PTL tests on the fake PBS")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    # It must be this early, because a conftest.py may import PTL too.
    if early_config.known_args_namespace.ptl:
        from fakepbs.ptl.session import Session

        early_config.pluginmanager.register(Session(early_config))
