"""How a job's primary host adds up what hooks have put in resources_used on each of its hosts."""

import json
from collections.abc import Sequence

from fakepbs.cluster.state.model import Run
from fakepbs.cluster.state.server import Server
from fakepbs.rules.resources import Resource

_ALWAYS_COLLECTED = ("cput", "mem", "cpupercent")
"""Any other resource counts only if the primary host has a value for it too."""


def add_up(server: Server, run: Run) -> None:
    primary = run.copies[run.hosts[0]].used
    sisters = [copy.used for host, copy in run.copies.items() if host != run.hosts[0]]
    sisters += (copy.used for copy in run.former_copies)
    run.reported = {}
    for name in server.resources.keys() & {*primary, *_ALWAYS_COLLECTED}:
        texts = [used[name] for used in (*sisters, primary) if name in used]
        if texts and (total := _total(server.resources[name], texts, has_sisters=bool(sisters))):
            run.reported[name] = total


def _total(resource: Resource, texts: Sequence[str], *, has_sisters: bool) -> str | None:
    """The primary host's value is the last."""
    if resource.is_numeric:
        return resource.total((1, text) for text in texts)
    if resource.type != "string" or (has_sisters and not texts[1:]):
        return texts[-1]
    try:
        merged = {key: value for text in texts for key, value in json.loads(text).items()}
    except (ValueError, AttributeError):
        return None if texts[1:] else texts[0]  # Strings can be added only if each is a JSON object.
    return f"'{json.dumps(merged)}'"
