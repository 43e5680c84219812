"""How a job's primary host adds up what hooks have put in resources_used on each of its hosts."""

import json
import string
from collections.abc import Sequence

from fakepbs.cluster.attributes import status
from fakepbs.cluster.state.logs import LogClass
from fakepbs.cluster.state.model import Job, Run
from fakepbs.cluster.state.server import Server
from fakepbs.rules.resources import Resource


def add_up(server: Server, job: Job, run: Run, *, with_sisters: bool) -> None:
    """A sister's resource counts only if the primary host has a value for it too."""
    primary = run.copies[run.hosts[0]].used
    sisters = [copy.used for host, copy in run.copies.items() if with_sisters and host != run.hosts[0]]
    run.reported, run.reported_by_primary = {}, dict(primary)
    known = status.usage(job, run, server.clock.steady) | primary
    for name in server.resources.keys() & known.keys() & set(primary).union(*sisters):
        texts = [used[name] for used in (*sisters, known) if name in used]
        if name == "mem":
            texts = [_misread(server.resources[name], text, known[name]) for text in texts[:-1]] + texts[-1:]
        if total := _total(server.resources[name], texts, has_sisters=bool(run.hosts[1:])):
            run.reported[name] = total
        else:
            _log_loss(server, job, run, name)


def _log_loss(server: Server, job: Job, run: Run, name: str) -> None:
    """The primary host names each sister whose string is not a JSON object, or else itself."""
    given = {host: copy.used[name] for host, copy in run.copies.items() if name in copy.used}
    bad = {host: text for host, text in given.items() if not _is_json_object(text)}
    for host, text in ({one: bad[one] for one in bad if one != run.hosts[0]} or bad).items():
        loss = f"resources_used.{name} cannot be accumulated: value '{text}' from mom {host} not JSON-format"
        server.mom(run.hosts[0]).log(LogClass.ERROR, "Svr", "pbs_mom", f"encode_used, Job {job.id} {loss}")


def _is_json_object(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict)
    except ValueError:
        return False


def _misread(memory: Resource, sisters: str, primary: str) -> str:
    """A sister reports its mem in kb, and PBS adds that number in the unit of the primary host's value."""
    return memory.format_amount(memory.amount(sisters)).removesuffix("kb") + primary.lstrip(string.digits)


def _total(resource: Resource, texts: Sequence[str], *, has_sisters: bool) -> str | None:
    """The primary host's value is the last."""
    if resource.is_numeric:
        return resource.total((1, text) for text in texts)
    if resource.type != "string" or (has_sisters and not texts[1:]):
        return texts[-1]
    if not all(map(_is_json_object, texts)):
        return None if texts[1:] else texts[0]  # Strings can be added only if each is a JSON object.
    merged = {key: value for text in texts for key, value in json.loads(text).items()}
    return f"'{json.dumps(merged)}'"
