"""Tells what a queued job may have asked for from what PBS has filled in, since a hook sees only the sum."""

from pbslife.rules.sizing import amount

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from pbslife.rules.sizing import Queue

_TEXTS = ("select", "place")
_AMOUNTS = ("walltime", "min_walltime", "max_walltime", "ncpus", "ngpus", "mem")


def has_made_select(resources: "Mapping[str, str]") -> bool:
    """Whether the select statement looks as if PBS made it from job-wide totals."""
    select = resources.get("select", "")
    return resources.get("place") == "pack" and select.startswith("1:") and "+" not in select


def readings_of(resources: "dict[str, str]", queue: "Queue") -> "list[dict[str, str]]":
    """What a job in that queue may have asked for. The first is what it has now.

    A job that leaves a queue loses that queue's defaults and takes the next one's. A hook cannot see which
    values are defaults, so each that equals one is read both ways.
    """
    found = [resources]
    if has_made_select(resources):
        found.append(_without("select", resources))
    for name in (*_TEXTS, *_AMOUNTS):
        if (
            name in resources
            and name in queue.defaults
            and _is_same(name, resources[name], queue.defaults[name])
        ):
            found += [_without(name, one) for one in found]
    return found


def _without(name: str, resources: "dict[str, str]") -> "dict[str, str]":
    return {key: text for key, text in resources.items() if key != name}


def _is_same(name: str, one: str, other: str) -> bool:
    return one == other or (name in _AMOUNTS and amount(name, one) == amount(name, other))
