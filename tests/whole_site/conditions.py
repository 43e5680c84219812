"""Holds, reasons and comments in the history, checked against the cluster's own."""

from collections import Counter, defaultdict
from datetime import datetime

_REASONS = {"Not enough free": "resources", "Insufficient amount": "resources", "Queue not started": "queue"}


def check(site, events):
    rows = {row["id"]: row for row in site.listing("pbslife jobs")}
    shown = site.host.listing("qstat -fw")
    replayed, logged = defaultdict(set), Counter()
    moments = {(event["type"], event.get("subject"), event["time"]) for event in events}
    # The clock may have been set back between a hold and its release.
    for event in sorted(events, key=lambda event: int(event["sequence"])):
        verb, job, data = event["type"].removeprefix("pbs.job."), event.get("subject"), event["data"]
        if verb in ("held", "released", "waiting") and job in rows:
            assert data["user"] == rows[job]["user"], f"{event} does not have its job's owner"
        if verb in ("held", "released"):
            change = set.union if verb == "held" else set.difference
            replayed[job] = change(replayed[job], data["holds"])
            logged[verb, job, data.get("requestor")] += "requestor_host" in data
            is_banks = verb == "held" and data["holds"] == "o" and data.get("requestor") == "root"
            # The log is read a second later, and by then the bank has forgotten a hold that it has released.
            is_brief = ("pbs.job.released", job, event["time"]) in moments
            is_excused = is_brief or _is_read_again(event)
            assert not is_banks or is_excused or data.get("reason"), f"the bank's hold has no reason: {event}"
    by_users = Counter({key: count for key, count in logged.items() if key[2] != "root"})
    assert +by_users == site.holds, "each qhold and qrls must be one event"
    for job_id, row in rows.items():
        job = shown.get(job_id, {}) if row["ended_at"] is None else {}
        holds = set(job.get("Hold_Types", "")) - {"n"}
        assert set(row["holds"] or "") == holds, f"{row} has other holds than {job}"
        if job:
            assert replayed[job_id] == holds, f"the events of {job_id} end in other holds than {job}"
            assert job.get("comment") in (None, row["comment"]), f"{row} has another comment than {job}"
        reason = job.get("comment", "").removeprefix("Not Running: ") if job.get("job_state") == "Q" else ""
        for start, kind in _REASONS.items():
            assert not reason.startswith(start) or row["waiting_for"] == kind, f"{row} waits as {job} says"


def _is_read_again(event):
    """A restore makes the numbers jump to its time in microseconds. This event happened before that."""
    return datetime.fromisoformat(event["time"]).timestamp() <= int(event["sequence"]) // 10**6
