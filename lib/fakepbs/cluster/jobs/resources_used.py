"""How a job's primary host adds up what hooks have put in resources_used on each of its hosts."""

import json
import string
from collections.abc import Sequence
from dataclasses import replace

from fakepbs.cluster.attributes import status
from fakepbs.cluster.state.logs import LogClass
from fakepbs.cluster.state.model import Job, Release, Run
from fakepbs.cluster.state.server import Server
from fakepbs.rules.resources import Resource


def add_up(server: Server, job: Job, run: Run, *, with_sisters: bool) -> None:
    """A sister's resource counts only if the primary host has a value for it too."""
    sisters = [host for host in run.hosts[1:] if with_sisters and host not in run.failed_hosts]
    totals = _totals(server, job, run, sisters)
    for name in [name for name, total in totals.items() if not total]:
        _log_loss(server, job, run, name)
    run.reported = {name: total for name, total in totals.items() if total}


def in_last_phase(server: Server, job: Job, run: Run, release: Release) -> dict[str, str]:
    """The sums for the `e` record. PBS leaves out a sister that has moved up into a released host's place."""
    before = list(dict.fromkeys(chunk[0].node.mom for chunk in release.allocation))
    counted = [
        host
        for host, was in zip(run.hosts[1:], before[1:], strict=False)
        if was in run.hosts and host not in run.failed_hosts
    ]
    return {name: total for name, total in _totals(server, job, run, counted).items() if total}


def _totals(server: Server, job: Job, run: Run, hosts: Sequence[str]) -> dict[str, str | None]:
    primary = run.copies[run.hosts[0]].used
    sisters = [run.copies[host].used for host in hosts if host in run.copies]
    known = status.usage(job, replace(run, reported={}), server.clock.steady) | primary
    totals = {}
    for name in server.resources.keys() & known.keys() & set(primary).union(*sisters):
        texts = [used[name] for used in (*sisters, known) if name in used]
        if name == "mem":
            texts = [_misread(server.resources[name], text, known[name]) for text in texts[:-1]] + texts[-1:]
        totals[name] = _total(server.resources[name], texts, has_sisters=bool(run.hosts[1:]))
    return totals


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
