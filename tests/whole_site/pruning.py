"""The admin prunes while the site works, imports the old logs again, and at last imports the archives."""

import time
from dataclasses import dataclass, field

_TOTALS = (
    "sbank transactions",
    "sbank audit",
    "pbslife usage --by day,user,account,queue",
    "pbslife usage --by node,group",
)


@dataclass
class Pruned:
    """What the listings showed before a prune and not after it, by id. An import may bring some back."""

    jobs: dict = field(default_factory=dict)
    events: dict = field(default_factory=dict)


def _by_id(site, listing):
    return {row["id"]: row for row in site.listing(listing)}


def _totals(site):
    return {listing: site.listing(listing) for listing in _TOTALS}


def all_jobs(site):
    """Those in the store, and those that were pruned."""
    rows = site.listing("pbslife jobs --subjobs")
    stored = {row["id"] for row in rows}
    return rows + [row for job, row in site.pruned.jobs.items() if job not in stored]


def all_events(site):
    """Those in the store, and those that were pruned.

    A record that comes back before the rest of its job lacks what the fold adds, so it counts as it was.
    """
    return list((_by_id(site, "pbslife events") | site.pruned.events).values())


def prune(site, before):
    """Returns the jobs that went. Unless the clock is simulated, no job may run: its use would grow."""
    site.api.poll()  # The store does not know how far a reader of the API has come.
    jobs, events = _by_id(site, "pbslife jobs --subjobs"), _by_id(site, "pbslife events")
    totals, archive = _totals(site), site.folder / f"pruned-{len(site.archives)}.jsonl.gz"
    date = time.strftime("%Y-%m-%dT%H:%M:%S", time.localtime(before))
    site.admin(f"pbslife store prune --before {date} --archive {archive}")
    site.archives.append(archive)
    assert _totals(site) == totals
    gone = {job: jobs[job] for job in jobs.keys() - _by_id(site, "pbslife jobs --subjobs").keys()}
    assert all(row["ended_at"] < before for row in gone.values())
    site.pruned.jobs |= gone
    for key in events.keys() - _by_id(site, "pbslife events").keys():
        site.pruned.events.setdefault(key, events[key])
    return gone


def import_again(site, logs):
    """Once all work has ended. The logs, and then the archives, change no total."""
    jobs, events = {row["id"]: row for row in all_jobs(site)}, {event["id"] for event in all_events(site)}
    totals = _totals(site)
    for paths in [logs], site.archives:
        site.admin(f"pbslife import {' '.join(map(str, paths))}")
        assert _totals(site) == totals
    assert _uncharged(site, _by_id(site, "pbslife jobs --subjobs")) == _uncharged(site, jobs)
    missing = events - _by_id(site, "pbslife events").keys()
    assert not missing, [site.pruned.events.get(key, key) for key in missing]
    site.pruned = Pruned()


def _uncharged(site, jobs):
    """A job can be refunded while it is pruned. The ledger is compared by itself."""
    blank = {"charged_hours": None, "charged_unit": None}
    return {job: row | blank if job in site.pruned.jobs else row for job, row in jobs.items()}
