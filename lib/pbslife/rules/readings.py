"""Tells what a queued job may have asked for, since a hook sees it only with PBS's defaults filled in."""

from pbslife.rules.resources import IN_CHUNKS, WALLTIMES, amount
from pbslife.rules.sizing import has_made_select

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pbslife.rules.server_settings import Queue

_AMOUNTS = WALLTIMES + IN_CHUNKS


def readings_of(resources: "dict[str, str]", queue: "Queue") -> "list[dict[str, str]]":
    """What a job in that queue may have asked for. The first is what it has now.

    A job that leaves a queue loses that queue's defaults and takes the next one's. A hook cannot see which
    values are defaults, so each that equals one is read both ways.
    """
    found = [resources]
    if has_made_select(resources):
        found.append(_without("select", resources))
    for name in ("select", "place", *_AMOUNTS):
        if name in resources and _is_default(name, resources[name], queue):
            found += [_without(name, one) for one in found]
    return found


def _without(name: str, resources: "dict[str, str]") -> "dict[str, str]":
    return {key: text for key, text in resources.items() if key != name}


def _is_default(name: str, text: str, queue: "Queue") -> bool:
    default = queue.defaults.get(name)
    if default is None:
        return False
    return text == default or (name in _AMOUNTS and amount(name, text) == amount(name, default))
