"""What the manual promises, checked from what a user reads against what the cluster and the admins know."""

import re
from collections import Counter, defaultdict
from contextlib import suppress
from datetime import datetime
from itertools import pairwise, product
from math import floor, inf

from tests.support.receiver import wait_for
from tests.whole_site import answers, conditions, nodes, pruning
from tests.whole_site.books import CPU_HOURS, Purse
from tests.whole_site.oracle import JobFacts

HOUR = 3600
SEEN_BY_COLLECTOR = re.compile(r"pbs\.(account\..*|.*\.(found|changed|lost|moved|waiting))")
ROUNDING = 0.001
"""In CPU seconds. Listings give hours as floating-point numbers."""


def check(site):
    """With the collector and the server up, all must hold within a minute."""
    site.tell("(the promises are checked)")
    for _ in range(3):
        site.wait(20)
    site.api.poll()
    events = pruning.all_events(site)
    every_event_reaches_every_reader(
        events, [site.webhook, site.api.pager, site.api.live], site.interruptions
    )
    every_request_has_its_event(site, events)
    site.hooks.check(events)
    history_equals_use(site)
    answers.check(site)
    conditions.check(site, events)
    nodes.check(site, events)
    if site.books.mode != "off":
        charges_equal_use(site)
        commitments_equal_live_work(site)
        balances_add_up(site)
        statements_add_up(site)
        assert site.listing("sbank audit") == []
    holds_have_a_cause(site)
    the_gate_admits_what_is_available(site)
    assert not (complaints := site.complaints()), f"doctor is red at a healthy site: {complaints}"


def same(what, found, expected, tolerance=None):
    """Compare two mappings, and name only the differences."""

    def differs(key):
        if tolerance is None:
            return found.get(key) != expected.get(key)
        return abs(found.get(key, 0) - expected.get(key, 0)) > tolerance

    lines = [
        f"  {key}: {found.get(key)}, not {expected.get(key)}" for key in {**expected, **found} if differs(key)
    ]
    assert not lines, "\n".join([f"{what} differ from the truth:", *lines])


def every_event_reaches_every_reader(events, readers, interruptions, after=0):
    """`events` are those in the store whose numbers are above `after`."""
    stored = {event["sequence"]: event for event in events}
    assert len({event["id"] for event in events}) == len(events), "an event is stored twice"
    for reader in readers:
        with suppress(AssertionError):
            wait_for(lambda reader=reader: reader.events and reader.events[-1]["sequence"] >= max(stored), 20)
        got = [event for event in reader.events if int(event["sequence"]) > after]
        by_number = {event["sequence"]: event for event in got}
        missing = Counter(event["type"] for number, event in stored.items() if number not in by_number)
        assert not missing, (
            f"{missing.total()} of {len(stored)} events never reached {reader.name}: {dict(missing)}"
        )
        for number, event in stored.items():
            sent = by_number[number]
            same(
                f"The fields of event {number} at {reader.name}",
                sent["data"] | sent | {"data": None},
                event["data"] | event | {"data": None},
            )
        _once_and_in_order(reader.name, got, interruptions.total() if reader.may_get_repeats else 0)
        gone = [event for number, event in by_number.items() if number not in stored]
        assert not gone or interruptions["restore"], f"{reader.name} got events that are not stored: {gone}"
        _came_back_after_restore(gone, events)


def _once_and_in_order(name, got, repeats_allowed):
    """A webhook may be sent its last events again, by a collector that starts after a kill or a restore."""
    numbers = [event["sequence"] for event in got]
    assert list(dict.fromkeys(numbers)) == sorted(set(numbers)), f"{name} got events out of order"
    repeats = sum(later <= earlier for earlier, later in pairwise(numbers))
    assert repeats <= repeats_allowed, f"{name} got events again, {repeats} times"
    pairs = {(event["sequence"], event["id"]) for event in got}
    assert len(pairs) == len(set(numbers)), f"{name} got two events with one number"


def _came_back_after_restore(gone, events):
    """What the log and the hooks told has its old id. What the collector itself saw may be over by now."""
    ids = {event["id"] for event in events}
    lost = [one for one in gone if one["id"] not in ids and not _is_from_collector(one)]
    assert not lost, f"events did not come back after a restore: {lost}"


def _is_from_collector(event):
    is_late_refusal = event["type"] == "pbs.job.refused" and "request" not in event["data"]
    return is_late_refusal or SEEN_BY_COLLECTOR.fullmatch(event["type"])


def every_request_has_its_event(site, events):
    asked, refused = Counter(), Counter()
    for event in events:
        kind, data = event["type"], event["data"]
        when = data.get("requestor"), int(datetime.fromisoformat(event["time"]).timestamp())
        if when[0] != "root" and kind.endswith((".requested", ".announced")):
            asked[kind, *when] += 1
        elif when[0] != "root" and kind.endswith(".refused") and "request" in data:
            refused[when] += 1
        if kind == "pbs.job.altered" and not any(when[1] in span for span in site.spans_without_hooks):
            assert "requestor" in data, f"nobody is named as the author of {event}"
        if kind == "pbs.reservation.confirmed":
            assert "name" in data, f"a confirmation lacks its reservation's name: {event}"
    assert not asked - site.requests, f"events tell of requests that nobody made: {asked - site.requests}"
    unanswered = Counter((user, time) for _, user, time in (site.requests - asked).elements())
    same("The refusals, which are the requests with no other event,", refused, unanswered)


def history_equals_use(site):
    rows = pruning.all_jobs(site)
    found = {row["id"]: JobFacts(*(row[name] for name in JobFacts._fields)) for row in rows}
    assert len(found) == len(rows), "a job is listed twice"
    same("The jobs in the history", found, site.oracle.jobs())


def charges_equal_use(site):
    posted, expected = defaultdict(float), defaultdict(float)
    for row in site.listing("sbank transactions"):
        if row["job"]:
            posted[row["job"], row["account"].lower(), row["unit"]] -= row["hours"] * HOUR
    for charge in site.oracle.charges(site.books):
        expected[charge.subject, charge.account, charge.unit] += charge.amount
    same("The charges, in CPU seconds,", posted, expected, ROUNDING)


def commitments_equal_live_work(site):
    """A job that waits on the bank's hold may commit nothing, since it may never have been let in."""
    committed, least, most = defaultdict(float), defaultdict(float), defaultdict(float)
    for row in site.listing("sbank committed"):
        committed[row["job"], row["account"].lower(), row["unit"]] += row["hours"] * HOUR
    for claim in site.oracle.claims(site.books):
        if claim.account in site.books.open_accounts():
            most[claim.subject, claim.account, claim.unit] += claim.amount
            least[claim.subject, claim.account, claim.unit] += 0 if claim.is_held else claim.amount
    found = {key: amount for key, amount in committed.items() if key[1] in site.books.open_accounts()}
    expected = {key: least[key] if abs(committed[key] - least[key]) < ROUNDING else most[key] for key in most}
    same("The commitments, in CPU seconds,", found, expected, ROUNDING)


def _room(site, name, unit, claims, figure=Purse.spendable):
    """What a purse has left once its charges and these claims are paid."""
    own = [claim for claim in claims if (claim.account, claim.unit) == (name, unit)]
    spent = [(one.start, one.amount) for one in _charges(site, name, unit)]
    booked = [(claim.start, claim.amount) for claim in own if claim.start is not None]
    waiting = sum(claim.amount for claim in own if claim.start is None)
    return figure(site.books.accounts[name].purses[unit], spent, booked, site.now) - waiting


def _charges(site, name, unit):
    return [one for one in site.oracle.charges(site.books) if (one.account, one.unit) == (name, unit)]


def _left_of_cap(site, name, unit, user, claims):
    purse = site.books.accounts[name].purses[unit]
    since = purse.renewed_at(site.now)
    used = sum(one.amount for one in _charges(site, name, unit) if one.user == user and one.start >= since)
    claimed = sum(one.amount for one in claims if (one.account, one.unit, one.owner) == (name, unit, user))
    return purse.caps.get(user, inf) - used - claimed


def _shown(site, column):
    rows = site.listing("sbank balance statement -A")
    return {(row["account"].lower(), row["unit"]): row[column] * HOUR for row in rows}


def balances_add_up(site):
    claims = site.oracle.claims(site.books)
    unheld = [claim for claim in claims if not claim.is_held]
    for column, figure in ("available_hours", Purse.available), ("spendable_hours", Purse.spendable):
        found = _shown(site, column)
        expected = {
            purse: min(
                max(found.get(purse, 0), _room(site, *purse, claims, figure)),
                _room(site, *purse, unheld, figure),
            )
            for purse in product(site.books.open_accounts(), site.books.all_units())
        }
        same(f"The figures of {column}, in seconds,", found, expected, ROUNDING)


def statements_add_up(site):
    """After a step back of the clock, what lies ahead is in no statement yet."""
    billed, expected = {}, defaultdict(float)
    for row in site.listing(f"sbank statement -A --period {site.stamp(0, '%Y')}"):
        gains = sum(row[name] for name in ("opening", "deposits", "refunds", "transfers", "corrections"))
        assert abs(gains - row["charges"] - row["expired"] - row["closing"]) * HOUR < ROUNDING, row
        billed[row["account"].lower(), row["unit"]] = row["billed"] * HOUR
    for charge in site.oracle.charges(site.books):
        expected[charge.account, charge.unit] += charge.amount
    if not site.has_repeated_hours:
        same("The year's bills, in seconds,", billed, expected, ROUNDING)


def holds_have_a_cause(site):
    """And no job that is not covered waits without one.

    A job that was never let in commits nothing. It is judged as a new one is, after all that were let in.
    """
    books, claims = site.books, site.oracle.claims(site.books)
    held = {job.id for job in site.oracle.live_jobs() if "o" in job.holds}
    if books.mode != "enforce":
        assert not held, f"jobs are held in the mode {books.mode}: {held}"
        return
    committing = {row["job"] for row in site.listing("sbank committed")} if held else set()
    unheld = [claim for claim in claims if not claim.is_held]
    let_in = [claim for claim in claims if not claim.is_held or claim.subject in committing]
    for claim in (claim for claim in claims if claim.start is None):
        together = [claim, *(one for one in (unheld if claim in let_in else let_in) if one is not claim)]
        purse, room = (claim.account, claim.unit), None
        if claim.account in books.accounts_of(claim.owner):
            room = min(_room(site, *purse, together), _left_of_cap(site, *purse, claim.owner, together))
        is_covered = room is not None and room > -ROUNDING
        state = "is held, but covered" if is_covered else "is not covered, and not held"
        assert is_covered != claim.is_held, f"{claim} {state}; with it, its account has {room} left"


def the_gate_admits_what_is_available(site):
    """To the second, by the statement's figures. In the other modes it admits anything."""
    accounts, is_enforced = site.books.accounts, site.books.mode == "enforce"
    rows = site.listing("sbank balance statement -A")
    rows = [
        row
        for row in rows
        if row["unit"] == CPU_HOURS and row["user"] in accounts[row["account"].lower()].members
    ]
    if not rows:
        return
    row = site.chance.choice(rows)
    name, user = row["account"], row["user"]
    available = (
        min(row["spendable_hours"], inf if row["user_cap_hours"] is None else row["user_cap_left_hours"])
        * HOUR
    )
    fitting = max(floor(available + ROUNDING), 0)
    for seconds in filter(None, [fitting + 1, fitting]):
        job = site.pbs(user, f"qsub -h -A {name} -l walltime={seconds} -- /bin/true")
        assert bool(job) == (seconds == fitting or not is_enforced), f"{user} has {available} CPU seconds"
        if job:
            site.pbs("root", f"qdel {job}")
    site.wait(1)


def a_swapped_job_is_judged(site, job):
    """Even one that has started must leave its nodes within 20 s, if it is not covered."""
    site.wait(10)
    site.wait(10)
    begun = [claim for claim in site.oracle.claims(site.books) if claim.start is not None]
    for claim in (claim for claim in begun if claim.subject == job.id):
        assert claim.account in site.books.accounts_of(claim.owner), f"{claim} runs in a stranger's account"
        assert _room(site, claim.account, claim.unit, begun) > -ROUNDING, f"{claim} runs, and is not covered"
