"""A simulated PBS cluster for testing hooks."""

import importlib
from typing import TYPE_CHECKING

# On import it takes hold of the functions in `time`, and crashes later if a test had mocked one by then.
import time_machine  # noqa: F401

if TYPE_CHECKING:
    from fakepbs.api.contract import NotModelledError
    from fakepbs.cluster.state.occupancy import Occupancy
    from fakepbs.cluster.state.settings import NoEffectWarning
    from fakepbs.commands.invocation import Reply
    from fakepbs.facade import Cluster
    from fakepbs.given_request import Request
    from fakepbs.site_dump import Site
    from fakepbs.trial import HookResult
    from fakepbs.views import AccountingRecord, HookRun, JobView, NodeView

__all__ = [
    "AccountingRecord",
    "Cluster",
    "HookResult",
    "HookRun",
    "JobView",
    "NoEffectWarning",
    "NodeView",
    "NotModelledError",
    "Occupancy",
    "Reply",
    "Request",
    "Site",
]
_HOMES = {
    "AccountingRecord": "views",
    "Cluster": "facade",
    "HookResult": "trial",
    "HookRun": "views",
    "JobView": "views",
    "NodeView": "views",
    "NoEffectWarning": "cluster.state.settings",
    "NotModelledError": "api.contract",
    "Occupancy": "cluster.state.occupancy",
    "Reply": "commands.invocation",
    "Request": "given_request",
    "Site": "site_dump",
}


def __getattr__(name: str) -> object:
    # Every pytest run imports this package for its plugin, and most never need the simulation.
    if name not in _HOMES:
        raise AttributeError(f"module 'fakepbs' has no attribute {name!r}")
    return getattr(importlib.import_module(f"fakepbs.{_HOMES[name]}"), name)
