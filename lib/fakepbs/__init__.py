"""A simulated PBS cluster for testing hooks."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fakepbs.api.contract import NotModelledError
    from fakepbs.cluster.state.occupancy import Occupancy
    from fakepbs.commands.invocation import Reply
    from fakepbs.facade import Cluster
    from fakepbs.trial import HookResult

__all__ = ["Cluster", "HookResult", "NotModelledError", "Occupancy", "Reply"]
_HOMES = {
    "Cluster": "facade",
    "HookResult": "trial",
    "NotModelledError": "api.contract",
    "Occupancy": "cluster.state.occupancy",
    "Reply": "commands.invocation",
}


def __getattr__(name: str) -> object:
    # Every pytest run imports this package for its plugin, and most never need the simulation.
    if name not in _HOMES:
        raise AttributeError(f"module 'fakepbs' has no attribute {name!r}")
    return getattr(importlib.import_module(f"fakepbs.{_HOMES[name]}"), name)
