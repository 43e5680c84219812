"""`why`, `wait` and the groupings of `usage`, against what the cluster knows."""

import json
from unittest import mock

SAMPLE = 12
HOLDS = {
    "u": {"user_hold"},
    "o": {"bank_hold", "admin_hold"},
    "s": {"dependency", "admin_hold", "system_hold"},
}
ENDINGS = {
    "finished": {"finished"},
    "moved": {"moved"},
    "failed": {"exit_status", "walltime", "signal", "node_failure"},
}


def check(site):
    truth = site.oracle.jobs()
    kept = sorted(truth.keys() - site.pruned.jobs.keys())
    sample = kept[:: max(1, len(kept) // SAMPLE)]
    for job in sample:
        causes = _causes(site, job)
        state = truth[job].state
        assert ("finished" in causes) == (state == "finished"), f"{job} is {state}, and why says {causes}"
        assert state not in ENDINGS or causes & ENDINGS[state], f"{job} is {state}, and why says {causes}"
    for job in [job for job in site.oracle.live_jobs("H") if not job.array or job.array.queued][:SAMPLE]:
        causes = _causes(site, job.id)
        for letter in set(job.holds) & set(HOLDS):
            assert causes & HOLDS[letter], f"{job.id} has the hold {letter}, and why says {causes}"
    held = sum(facts.cpu_seconds for facts in truth.values())
    for by in ("node", "group,year"):
        assert sum(row["cpu_seconds"] for row in site.listing(f"pbslife usage --by {by}")) == held
    _wait_gives_the_endings(site, {job: truth[job].state for job in sample})


def _causes(site, job):
    return {row["cause"] for row in site.listing(f"pbslife why {job}")}


def _wait_gives_the_endings(site, states):
    ended = {job: state for job, state in states.items() if state in ("finished", "failed", "terminated")}
    if ended:
        clock = mock.Mock(monotonic=lambda: site.now, sleep=lambda _: site.wait(5))
        with mock.patch("pbslife.cli.wait.time", clock):
            reply = site.command(f"pbslife wait {' '.join(ended)} --timeout 60 --format json")
        assert {row["id"]: row["state"] for row in json.loads(reply.stdout)} == ended
        assert reply.returncode == (set(ended.values()) != {"finished"})
